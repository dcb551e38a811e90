//! Decompression of whole streams, one after another.

use std::io::{self, BufRead, Read};

use zstd::stream::raw::Operation;

use super::Codec;
use super::block_framing::BlockReader;

/// Decompresses a reader: every stream in it, if several were concatenated. Empty input gives no bytes.
///
/// Input that ends inside a stream is an error, never a normal end.
pub struct Decoder<R> {
    input: R,
    decompressor: Option<Decompressor>,
}

impl<R: BufRead> Decoder<R> {
    /// Decompresses `input` with `codec`, or passes it through if there is none. Reads nothing yet.
    pub fn new(codec: Option<Codec>, input: R) -> Self {
        Self { input, decompressor: codec.map(Decompressor::new) }
    }

    /// The compressed input.
    pub fn get_ref(&self) -> &R {
        &self.input
    }
}

impl<R: BufRead> Read for Decoder<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match &mut self.decompressor {
            Some(decompressor) => decompressor.read(&mut self.input, out),
            None => self.input.read(out),
        }
    }
}

/// A codec's state apart from its input, so that the many small streams of a SequenceFile can share it.
pub(crate) struct Decompressor {
    codec: Codec,
    engine: Option<Engine>,
    inside_stream: bool,
    blocks: BlockReader,
}

impl Decompressor {
    pub(crate) fn new(codec: Codec) -> Self {
        Self { codec, engine: None, inside_stream: false, blocks: BlockReader::default() }
    }

    /// Returns 0 only when `input` has ended between two streams.
    fn read(&mut self, input: &mut impl BufRead, out: &mut [u8]) -> io::Result<usize> {
        let codec = self.codec;
        if out.is_empty() {
            return Ok(0);
        }
        if matches!(codec, Codec::Snappy | Codec::Lz4) {
            return self.blocks.read(codec, input, out);
        }
        loop {
            let available = input.fill_buf()?;
            let at_end = available.is_empty();
            if at_end && !self.inside_stream {
                return Ok(0);
            }
            let engine = match &mut self.engine {
                Some(engine) => engine,
                none => none.insert(Engine::new(codec)?),
            };
            let step = engine.step(available, out).map_err(|cause| codec.damaged(cause))?;
            input.consume(step.consumed);
            self.inside_stream = !step.ended;
            if step.ended {
                match engine {
                    Engine::Zlib(zlib) if codec == Codec::Deflate => zlib.reset(true),
                    Engine::Zstd(_) => {}
                    _ => self.engine = None,
                }
            }
            if step.produced > 0 {
                return Ok(step.produced);
            }
            if !step.ended && step.consumed == 0 {
                return Err(if at_end { codec.truncated() } else { codec.damaged("it cannot be decoded further") });
            }
        }
    }

    /// Replaces `out` with the decompressed `input`. Returns false, early, if that is longer than `limit`.
    pub(crate) fn read_all(&mut self, mut input: &[u8], limit: usize, out: &mut Vec<u8>) -> io::Result<bool> {
        out.clear();
        let mut length = 0;
        while length <= limit {
            if length == out.len() {
                out.resize(length + length.clamp(256, 1 << 20), 0);
            }
            match self.read(&mut input, &mut out[length..])? {
                0 => break,
                produced => length += produced,
            }
        }
        out.truncate(length);
        Ok(length <= limit)
    }
}

enum Engine {
    Zlib(flate2::Decompress),
    Bzip2(bzip2::Decompress),
    Zstd(zstd::stream::raw::Decoder<'static>),
}

struct Step {
    consumed: usize,
    produced: usize,
    ended: bool,
}

impl Engine {
    fn new(codec: Codec) -> io::Result<Self> {
        Ok(match codec {
            Codec::Gzip => Self::Zlib(flate2::Decompress::new_gzip(15)),
            Codec::Deflate => Self::Zlib(flate2::Decompress::new(true)),
            Codec::Bzip2 => Self::Bzip2(bzip2::Decompress::new(false)),
            Codec::Zstd => Self::Zstd(zstd::stream::raw::Decoder::new()?),
            Codec::Snappy | Codec::Lz4 => unreachable!("{codec} is read in blocks"),
        })
    }

    fn step(&mut self, input: &[u8], out: &mut [u8]) -> io::Result<Step> {
        let (consumed, produced, ended) = match self {
            Self::Zlib(zlib) => {
                let (read, written) = (zlib.total_in(), zlib.total_out());
                let status = zlib.decompress(input, out, flate2::FlushDecompress::None)?;
                (zlib.total_in() - read, zlib.total_out() - written, status == flate2::Status::StreamEnd)
            }
            Self::Bzip2(bzip2) => {
                let (read, written) = (bzip2.total_in(), bzip2.total_out());
                let status = bzip2.decompress(input, out)?;
                (bzip2.total_in() - read, bzip2.total_out() - written, status == bzip2::Status::StreamEnd)
            }
            Self::Zstd(zstd) => {
                let status = zstd.run_on_buffers(input, out)?;
                (status.bytes_read as u64, status.bytes_written as u64, status.remaining == 0)
            }
        };
        Ok(Step { consumed: consumed as usize, produced: produced as usize, ended })
    }
}
