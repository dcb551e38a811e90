//! Hadoop's framing of Snappy and LZ4.
//!
//! A block is its uncompressed length, then chunks until that length is produced. A chunk is its compressed length and
//! its bytes. Lengths are big-endian u32. There is no magic number and no checksum.

use std::io::{self, BufRead, Read, Write};

use super::Codec;

/// Hadoop's own chunks hold at most 256 KiB unless its buffer size was raised.
const MAX_CHUNK: usize = 64 << 20;

/// Neither codec expands a byte further, which bounds the buffer that a false length can claim.
const MAX_EXPANSION: usize = 255;

/// What the `lz4` program and Snappy's framed format begin with.
const FOREIGN_MAGIC: [usize; 2] = [0x0422_4d18, 0xff06_0000];

#[derive(Default)]
pub(super) struct BlockReader {
    left_in_block: usize,
    compressed: Vec<u8>,
    chunk: Vec<u8>,
    unread: std::ops::Range<usize>,
}

impl BlockReader {
    pub(super) fn read(&mut self, codec: Codec, input: &mut impl BufRead, out: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            if self.left_in_block > 0 {
                self.read_chunk(codec, input)?;
            } else if input.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                // An empty stream is a zero length. Another stream may have been concatenated to it.
                self.left_in_block = read_length(codec, input)?;
                if FOREIGN_MAGIC.contains(&self.left_in_block) {
                    return Err(codec.damaged(
                        "it has the frame format of a command-line tool, not Hadoop's framing; use gzip or zstd there",
                    ));
                }
            }
        }
        let length = (&self.chunk[self.unread.clone()]).read(out)?;
        self.unread.start += length;
        Ok(length)
    }

    fn read_chunk(&mut self, codec: Codec, input: &mut impl BufRead) -> io::Result<()> {
        let length = read_length(codec, input)?;
        if length > MAX_CHUNK {
            return Err(codec.damaged(format_args!("a chunk claims {length} bytes, and the limit is 64 MiB")));
        }
        self.compressed.clear();
        if input.take(length as u64).read_to_end(&mut self.compressed)? < length {
            return Err(codec.truncated());
        }

        let mut room = self.left_in_block.min(MAX_CHUNK).min(length.saturating_mul(MAX_EXPANSION));
        if codec == Codec::Snappy {
            room = room.min(snap::raw::decompress_len(&self.compressed).map_err(|cause| codec.damaged(cause))?);
        }
        if self.chunk.len() < room {
            self.chunk = vec![0; room];
        }
        let chunk = &mut self.chunk[..room];
        let produced = match codec {
            Codec::Snappy => {
                snap::raw::Decoder::new().decompress(&self.compressed, chunk).map_err(|e| codec.damaged(e))
            }
            _ => lz4_flex::block::decompress_into(&self.compressed, chunk).map_err(|e| codec.damaged(e)),
        }?;
        self.left_in_block -= produced;
        self.unread = 0..produced;
        Ok(())
    }
}

fn read_length(codec: Codec, input: &mut impl Read) -> io::Result<usize> {
    let mut bytes = [0; 4];
    match input.read_exact(&mut bytes) {
        Ok(()) => Ok(u32::from_be_bytes(bytes) as usize),
        // An error with a payload is the file system's own, whatever its kind.
        Err(error) if error.get_ref().is_none() && error.kind() == io::ErrorKind::UnexpectedEof => {
            Err(codec.truncated())
        }
        Err(error) => Err(error),
    }
}

/// Writes each call's bytes as one block, up to what Hadoop's reader can hold.
pub(super) struct BlockWriter<W> {
    codec: Codec,
    out: W,
    compressed: Vec<u8>,
    is_empty: bool,
}

impl<W: Write> BlockWriter<W> {
    pub(super) fn new(codec: Codec, out: W) -> Self {
        Self { codec, out, compressed: Vec::new(), is_empty: true }
    }

    pub(super) fn finish(mut self) -> io::Result<W> {
        if self.is_empty {
            self.out.write_all(&[0; 4])?;
        }
        Ok(self.out)
    }
}

impl<W: Write> Write for BlockWriter<W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if data.is_empty() {
            return Ok(0);
        }
        // Even if it does not compress at all, a chunk of this size fits Hadoop's buffer of 256 KiB.
        let block = &data[..data.len().min(if self.codec == Codec::Snappy { 218_422 } else { 261_100 })];
        let length = if self.codec == Codec::Snappy {
            self.compressed.resize(snap::raw::max_compress_len(block.len()), 0);
            snap::raw::Encoder::new().compress(block, &mut self.compressed)?
        } else {
            self.compressed.resize(lz4_flex::block::get_maximum_output_size(block.len()), 0);
            lz4_flex::block::compress_into(block, &mut self.compressed).map_err(io::Error::other)?
        };
        self.out.write_all(&(block.len() as u32).to_be_bytes())?;
        self.out.write_all(&(length as u32).to_be_bytes())?;
        self.out.write_all(&self.compressed[..length])?;
        self.is_empty = false;
        Ok(block.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
