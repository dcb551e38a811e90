//! The compression of a block.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};

const STEP_BYTES: u64 = 1 << 20;
const XZ_LEVEL: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Codec {
    Null,
    Deflate,
    Snappy,
    Zstd,
    Bzip2,
    Xz,
}

/// A file's header has the first name of each.
pub(super) const NAMES: [(&str, Codec); 9] = [
    ("snappy", Codec::Snappy),
    ("deflate", Codec::Deflate),
    ("zstandard", Codec::Zstd),
    ("zstd", Codec::Zstd),
    ("bzip2", Codec::Bzip2),
    ("xz", Codec::Xz),
    ("null", Codec::Null),
    ("none", Codec::Null),
    ("uncompressed", Codec::Null),
];

impl Codec {
    pub(super) fn name(self) -> &'static str {
        NAMES.iter().find(|(_, codec)| *codec == self).map_or("", |(name, _)| name)
    }

    /// Appends what `stored` holds. `check` gets its size as that becomes known, and may stop it.
    pub(super) fn decompress(
        self,
        stored: &[u8],
        out: &mut Vec<u8>,
        check: impl Fn(usize) -> io::Result<()>,
    ) -> io::Result<()> {
        let start = out.len();
        let mut reader: Box<dyn Read> = match self {
            Self::Null => Box::new(stored),
            Self::Deflate => Box::new(flate2::bufread::DeflateDecoder::new(stored)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(stored)?),
            Self::Bzip2 => Box::new(bzip2::bufread::BzDecoder::new(stored)),
            Self::Xz => Box::new(liblzma::bufread::XzDecoder::new(stored)),
            Self::Snappy => {
                let (stored, checksum) = stored.split_last_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
                let length = snap::raw::decompress_len(stored)?;
                check(length)?;
                out.resize(start + length, 0);
                snap::raw::Decoder::new().decompress(stored, &mut out[start..])?;
                return match crc32fast::hash(&out[start..]) == u32::from_be_bytes(*checksum) {
                    true => Ok(()),
                    false => Err(io::Error::other("a block does not match its checksum")),
                };
            }
        };
        while reader.by_ref().take(STEP_BYTES).read_to_end(out)? > 0 {
            check(out.len() - start)?;
        }
        Ok(())
    }

    pub(super) fn compress(self, plain: &[u8]) -> io::Result<Vec<u8>> {
        let mut reader: Box<dyn Read> = match self {
            Self::Null => Box::new(plain),
            Self::Deflate => Box::new(flate2::bufread::DeflateEncoder::new(plain, flate2::Compression::default())),
            Self::Bzip2 => Box::new(bzip2::bufread::BzEncoder::new(plain, bzip2::Compression::default())),
            Self::Xz => Box::new(liblzma::bufread::XzEncoder::new(plain, XZ_LEVEL)),
            Self::Zstd => return zstd::bulk::compress(plain, zstd::DEFAULT_COMPRESSION_LEVEL),
            Self::Snappy => {
                let mut stored = snap::raw::Encoder::new().compress_vec(plain)?;
                stored.extend(crc32fast::hash(plain).to_be_bytes());
                return Ok(stored);
            }
        };
        let mut stored = Vec::new();
        reader.read_to_end(&mut stored).map(|_| stored)
    }
}
