//! Hadoop's compression codecs, read and written. A file's suffix names its codec; content is never sniffed.

mod block_framing;
mod bzip2_blocks;
mod decoder;
mod encoder;

use std::fmt;
use std::io;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub(crate) use self::bzip2_blocks::Bzip2Blocks;
pub use self::decoder::Decoder;
pub(crate) use self::decoder::Decompressor;
pub use self::encoder::Encoder;
pub(crate) use self::encoder::compress_into;
use crate::{Error, FilePath, Result};

/// A compression format, with the bytes that Hadoop's codec of the same name reads and writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Codec {
    /// `.gz`
    Gzip,
    /// `.deflate`: zlib, Hadoop's `DefaultCodec`.
    Deflate,
    /// `.bz2`, the only codec whose text files are read in parallel splits.
    Bzip2,
    /// `.zst`
    Zstd,
    /// `.snappy`: raw Snappy in Hadoop's block framing.
    Snappy,
    /// `.lz4`: raw LZ4 in Hadoop's block framing, which is not the format of the `lz4` program.
    Lz4,
}

/// Read as plain bytes, files with these suffixes would give garbage for records.
const UNSUPPORTED_SUFFIXES: [&str; 4] = ["lzo", "lzo_deflate", "xz", "zip"];

impl Codec {
    /// Every codec.
    pub const ALL: &[Self] = &[Self::Gzip, Self::Deflate, Self::Bzip2, Self::Zstd, Self::Snappy, Self::Lz4];

    /// The suffix of its files, with the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Gzip => ".gz",
            Self::Deflate => ".deflate",
            Self::Bzip2 => ".bz2",
            Self::Zstd => ".zst",
            Self::Snappy => ".snappy",
            Self::Lz4 => ".lz4",
        }
    }

    /// The codec that the suffix of `path` names, in any case, or `None` for a plain file.
    ///
    /// Fails for the suffix of a compression format that cannot be read, such as `.lzo`.
    pub fn of_file(path: &FilePath) -> Result<Option<Self>> {
        let Some((_, suffix)) = path.name().rsplit_once('.') else { return Ok(None) };
        if UNSUPPORTED_SUFFIXES.iter().any(|unsupported| unsupported.eq_ignore_ascii_case(suffix)) {
            return Err(Error::invalid(format!(
                "cannot read {path}: .{suffix} compression is not supported; recompress it with gzip, bzip2 or zstd"
            )));
        }
        Ok(Self::ALL.iter().copied().find(|codec| codec.has_suffix(suffix)))
    }

    /// The Java class that stands for it in a SequenceFile's header.
    pub(crate) fn class(self) -> &'static str {
        match self {
            Self::Gzip => "org.apache.hadoop.io.compress.GzipCodec",
            Self::Deflate => "org.apache.hadoop.io.compress.DefaultCodec",
            Self::Bzip2 => "org.apache.hadoop.io.compress.BZip2Codec",
            Self::Zstd => "org.apache.hadoop.io.compress.ZStandardCodec",
            Self::Snappy => "org.apache.hadoop.io.compress.SnappyCodec",
            Self::Lz4 => "org.apache.hadoop.io.compress.Lz4Codec",
        }
    }

    pub(crate) fn of_class(class: &str) -> Option<Self> {
        match class {
            "org.apache.hadoop.io.compress.DeflateCodec" => Some(Self::Deflate),
            _ => Self::ALL.iter().copied().find(|codec| codec.class() == class),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Deflate => "deflate",
            Self::Bzip2 => "bzip2",
            Self::Zstd => "zstd",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
        }
    }

    fn has_suffix(self, suffix: &str) -> bool {
        self.extension()[1..].eq_ignore_ascii_case(suffix)
    }

    fn damaged(self, cause: impl fmt::Display) -> io::Error {
        io::Error::new(io::ErrorKind::InvalidData, format!("the data is not valid {self} ({cause})"))
    }

    fn truncated(self) -> io::Error {
        io::Error::new(io::ErrorKind::UnexpectedEof, format!("the {self} data is truncated"))
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Takes a codec's name (`gzip`), its suffix (`gz`) or its Hadoop class.
impl FromStr for Codec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = |codec: &Self| codec.name().eq_ignore_ascii_case(text) || codec.has_suffix(text);
        Self::ALL.iter().copied().find(named).or_else(|| Self::of_class(text)).ok_or_else(|| {
            Error::invalid(format!("unknown codec {text:?}; use gzip, deflate, bzip2, zstd, snappy or lz4"))
        })
    }
}
