//! Compression, at the levels that Hadoop uses by default.

use std::io::{self, BufWriter, Write};

use bzip2::write::BzEncoder;
use flate2::write::{GzEncoder, ZlibEncoder};

use super::Codec;
use super::block_framing::BlockWriter;
use crate::Result;

const ZSTD_LEVEL: i32 = 3;

/// Gathers small writes for the compressor. It is also the usual size of a Snappy or LZ4 block.
const BUFFER: usize = 192 << 10;

/// Compresses what is written to it. Small writes are cheap.
///
/// The output is complete only after [`finish`](Self::finish).
///
/// ```
/// use std::io::{Read, Write};
/// use howdah_hadoop::codec::{Codec, Decoder, Encoder};
///
/// let mut encoder = Encoder::new(Some(Codec::Snappy), Vec::new())?;
/// encoder.write_all(b"one line\n")?;
/// let file = encoder.finish()?;
///
/// let mut text = String::new();
/// Decoder::new(Some(Codec::Snappy), &file[..]).read_to_string(&mut text)?;
/// assert_eq!(text, "one line\n");
/// # Ok::<(), howdah_hadoop::Error>(())
/// ```
pub struct Encoder<W: Write>(Sink<W>);

enum Sink<W: Write> {
    Plain(W),
    Compressed(Box<BufWriter<Compressor<W>>>),
}

impl<W: Write> Encoder<W> {
    /// Compresses into `out` with `codec`, or passes bytes straight through if there is none.
    pub fn new(codec: Option<Codec>, out: W) -> Result<Self> {
        Ok(Self(match codec {
            None => Sink::Plain(out),
            Some(codec) => Sink::Compressed(Box::new(BufWriter::with_capacity(BUFFER, Compressor::new(codec, out)?))),
        }))
    }

    /// Ends the stream and returns the writer.
    pub fn finish(self) -> Result<W> {
        match self.0 {
            Sink::Plain(out) => Ok(out),
            Sink::Compressed(buffered) => Ok(buffered.into_inner().map_err(|error| error.into_error())?.finish()?),
        }
    }
}

impl<W: Write> Write for Encoder<W> {
    #[inline]
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            Sink::Plain(out) => out.write(data),
            Sink::Compressed(out) => out.write(data),
        }
    }

    #[inline]
    fn write_all(&mut self, data: &[u8]) -> io::Result<()> {
        match &mut self.0 {
            Sink::Plain(out) => out.write_all(data),
            Sink::Compressed(out) => out.write_all(data),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.0 {
            Sink::Plain(out) => out.flush(),
            Sink::Compressed(out) => out.flush(),
        }
    }
}

/// Appends `data` to `out` as one complete stream.
pub(crate) fn compress_into(codec: Codec, data: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let mut compressor = Compressor::new(codec, out)?;
    if let Compressor::Zstd(zstd) = &mut compressor {
        // Told the size, zstd sets up tables for it and not for an endless stream.
        zstd.set_pledged_src_size(Some(data.len() as u64))?;
    }
    compressor.write_all(data)?;
    compressor.finish().map(drop)
}

enum Compressor<W: Write> {
    Gzip(GzEncoder<W>),
    Deflate(ZlibEncoder<W>),
    Bzip2(BzEncoder<W>),
    Zstd(zstd::stream::write::Encoder<'static, W>),
    Blocks(BlockWriter<W>),
}

impl<W: Write> Compressor<W> {
    fn new(codec: Codec, out: W) -> io::Result<Self> {
        Ok(match codec {
            Codec::Gzip => Self::Gzip(GzEncoder::new(out, flate2::Compression::default())),
            Codec::Deflate => Self::Deflate(ZlibEncoder::new(out, flate2::Compression::default())),
            Codec::Bzip2 => Self::Bzip2(BzEncoder::new(out, bzip2::Compression::best())),
            Codec::Zstd => {
                let mut zstd = zstd::stream::write::Encoder::new(out, ZSTD_LEVEL)?;
                zstd.include_checksum(true)?;
                Self::Zstd(zstd)
            }
            Codec::Snappy | Codec::Lz4 => Self::Blocks(BlockWriter::new(codec, out)),
        })
    }

    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Gzip(out) => out,
            Self::Deflate(out) => out,
            Self::Bzip2(out) => out,
            Self::Zstd(out) => out,
            Self::Blocks(out) => out,
        }
    }

    fn finish(self) -> io::Result<W> {
        match self {
            Self::Gzip(out) => out.finish(),
            Self::Deflate(out) => out.finish(),
            Self::Bzip2(out) => out.finish(),
            Self::Zstd(out) => out.finish(),
            Self::Blocks(out) => out.finish(),
        }
    }
}

impl<W: Write> Write for Compressor<W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.writer().write(data)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}
