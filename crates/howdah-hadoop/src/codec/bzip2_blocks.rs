//! Reads a bzip2 file from the middle, block by block.
//!
//! A block begins with a 48-bit marker at any bit position and depends on no other block. Each one is shifted to a byte
//! boundary, wrapped as a stream of its own and decoded. The marker's bits can also occur by chance inside a block,
//! about once in 35 TB, so a marker counts only if the block on its far side decodes.

use bytes::Bytes;

use super::{Codec, Decompressor};
use crate::input::SplitReader;
use crate::{Error, Result};

const BLOCK_MARKER: u64 = 0x3141_5926_5359;
const END_MARKER: u64 = 0x1772_4538_5090;
const MARKER_BITS: u64 = 48;
const CHECKSUM_BITS: u64 = 32;
const HEADER_BYTES: u64 = 4;

/// 900,000 symbols of at most 20 bits, and their tables.
const MAX_BLOCK_BYTES: u64 = 3 << 20;
/// 900,000 bytes of runs, five bytes standing for at most 259.
const MAX_DECODED_BYTES: usize = 48 << 20;
/// More chance markers than this in one block mean damage.
const MAX_FALSE_MARKERS: usize = 4;

/// The values that the byte after a marker's first can have. It rules out most positions with one look-up.
const SECOND_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut shift = 0;
    while shift < 8 {
        table[(BLOCK_MARKER >> (32 + shift)) as u8 as usize] = true;
        table[(END_MARKER >> (32 + shift)) as u8 as usize] = true;
        shift += 1;
    }
    table
};

/// The decoded blocks of a split, and then those that follow it. Positions are bit offsets in the file.
pub(crate) struct Bzip2Blocks {
    input: SplitReader,
    /// Compressed bytes from the offset `window_start` on.
    window: Vec<u8>,
    window_start: u64,
    /// The split owns the blocks whose marker begins in these bytes.
    owned: std::ops::Range<u64>,
    next: Next,
    /// The checksum of the current stream's blocks, if all of them were seen.
    stream_checksum: Option<u32>,
    decoded: u64,
    owned_length: Option<u64>,
}

#[derive(Clone, Copy)]
enum Next {
    Search,
    Header(u64),
    Marker(u64),
    End,
}

impl Bzip2Blocks {
    pub(crate) fn new(input: SplitReader) -> Self {
        let (start, end) = (input.file_split().start(), input.file_split().end());
        // As in Hadoop, the block right after the file's header belongs to the first split.
        let edge = |offset: u64| if offset == 0 { 0 } else { offset.max(HEADER_BYTES + 1) };
        Self {
            input,
            window: Vec::new(),
            window_start: start,
            owned: edge(start)..edge(end),
            next: if start == 0 { Next::Header(0) } else { Next::Search },
            stream_checksum: None,
            decoded: 0,
            owned_length: None,
        }
    }

    /// How many decoded bytes the split owns. Known once a block beyond them was returned.
    pub(crate) fn owned_length(&self) -> Option<u64> {
        self.owned_length
    }

    /// The next block, or `None` at the end of the file or if no block begins in the split.
    pub(crate) fn next_block(&mut self) -> Result<Option<Bytes>> {
        loop {
            match self.next {
                Next::End => return Ok(None),
                Next::Search => return self.first_block(),
                Next::Header(offset) => self.next = self.read_header(offset)?,
                Next::Marker(at) => match self.bits(at, MARKER_BITS)? {
                    BLOCK_MARKER => return self.decode(at)?.map(Some).ok_or_else(|| self.damaged(at, "a bad block")),
                    END_MARKER => self.next = self.read_trailer(at)?,
                    _ => return Err(self.damaged(at, "no block begins where one should")),
                },
            }
        }
    }

    /// Passing over a block that does not decode hides no damage: whoever reads the block before it goes on into this
    /// one to finish a line, and fails.
    fn first_block(&mut self) -> Result<Option<Bytes>> {
        let mut from = self.owned.start * 8;
        let mut failures = Vec::new();
        while from < self.owned.end * 8 {
            self.forget_before(from);
            let until = self.owned.end.min(from / 8 + MAX_BLOCK_BYTES);
            let Some(at) = self.find_marker(from, until)? else {
                from = until * 8;
                continue;
            };
            if self.bits(at, MARKER_BITS)? == BLOCK_MARKER {
                if let Some(block) = self.decode(at)? {
                    return Ok(Some(block));
                }
                failures.push(at);
                if failures.len() > MAX_FALSE_MARKERS {
                    return Err(self.damaged(failures[0], "a bad block"));
                }
            }
            from = at + 1;
        }
        self.next = Next::End;
        Ok(None)
    }

    fn read_header(&mut self, offset: u64) -> Result<Next> {
        if !self.fill_to(offset + 1)? {
            return Ok(Next::End);
        }
        self.forget_before(offset * 8);
        let header = self.bits(offset * 8, HEADER_BYTES * 8)? as u32;
        if !matches!(header.to_be_bytes(), [b'B', b'Z', b'h', b'1'..=b'9']) {
            return Err(self.damaged(offset * 8, "the BZh header is missing"));
        }
        self.stream_checksum = Some(0);
        Ok(Next::Marker((offset + HEADER_BYTES) * 8))
    }

    fn read_trailer(&mut self, at: u64) -> Result<Next> {
        let stored = self.bits(at + MARKER_BITS, CHECKSUM_BITS)? as u32;
        if self.stream_checksum.is_some_and(|computed| computed != stored) {
            return Err(self.damaged(at, "the stream's checksum is wrong"));
        }
        Ok(Next::Header((at + MARKER_BITS + CHECKSUM_BITS).div_ceil(8)))
    }

    /// Decodes the block at `at` and moves past it, or returns `None` if there is no sound block there.
    fn decode(&mut self, at: u64) -> Result<Option<Bytes>> {
        self.forget_before(at);
        let checksum = self.bits(at + MARKER_BITS, CHECKSUM_BITS)? as u32;
        let mut end = at + MARKER_BITS + CHECKSUM_BITS;
        let mut block = Vec::new();
        for _ in 0..=MAX_FALSE_MARKERS {
            let Some(marker) = self.find_marker(end + 1, at / 8 + MAX_BLOCK_BYTES)? else { break };
            end = marker;
            let stream = self.as_stream(at, end, checksum);
            if let Ok(true) = Decompressor::new(Codec::Bzip2).read_all(&stream, MAX_DECODED_BYTES, &mut block) {
                if at / 8 >= self.owned.end {
                    self.owned_length.get_or_insert(self.decoded);
                }
                self.decoded += block.len() as u64;
                self.stream_checksum = self.stream_checksum.map(|so_far| so_far.rotate_left(1) ^ checksum);
                self.next = Next::Marker(end);
                return Ok(Some(block.into()));
            }
        }
        Ok(None)
    }

    /// The bits from `start` to `end` as a stream of one block, whose checksum is then also the stream's.
    fn as_stream(&self, start: u64, end: u64, checksum: u32) -> Vec<u8> {
        let (length, shift) = (end - start, start % 8);
        // The marker at `end` is in the window too, so one more byte is there to shift from.
        let source = &self.window[(start / 8 - self.window_start) as usize..][..length.div_ceil(8) as usize + 1];
        let mut stream = b"BZh9".to_vec();
        stream.extend(source.windows(2).map(|pair| (u16::from_be_bytes([pair[0], pair[1]]) >> (8 - shift)) as u8));

        let odd_bits = (length % 8) as u32;
        let mut trailer = (u128::from(END_MARKER) << 32 | u128::from(checksum)) << (48 - odd_bits);
        if odd_bits > 0 {
            trailer |= u128::from(stream.pop().unwrap_or_default() & !(0xff >> odd_bits)) << 120;
        }
        stream.extend(&trailer.to_be_bytes()[..10 + usize::from(odd_bits > 0)]);
        stream
    }

    /// The first marker of either kind at or after `from` that begins before the byte `until`.
    fn find_marker(&mut self, from: u64, until: u64) -> Result<Option<u64>> {
        let mut byte = from / 8;
        // A marker touches up to seven bytes, and a checksum always follows it.
        while byte < until && self.fill_to(byte + 7)? {
            let rest = &self.window[(byte - self.window_start) as usize..];
            for bytes in rest.windows(7).take((until - byte) as usize) {
                if SECOND_BYTES[usize::from(bytes[1])] {
                    let word = big_endian(bytes);
                    for shift in 0..8 {
                        let bits = word >> (8 - shift) & ((1 << MARKER_BITS) - 1);
                        if matches!(bits, BLOCK_MARKER | END_MARKER) && byte * 8 + shift >= from {
                            return Ok(Some(byte * 8 + shift));
                        }
                    }
                }
                byte += 1;
            }
        }
        Ok(None)
    }

    fn bits(&mut self, at: u64, count: u64) -> Result<u64> {
        let end = (at + count).div_ceil(8);
        if !self.fill_to(end)? {
            return Err(self.input.corrupt(at / 8, Codec::Bzip2.truncated()));
        }
        let bytes = &self.window[(at / 8 - self.window_start) as usize..(end - self.window_start) as usize];
        Ok(big_endian(bytes) >> (end * 8 - at - count) & ((1 << count) - 1))
    }

    /// Extends the window to the byte `end`. False if the file is shorter.
    fn fill_to(&mut self, end: u64) -> Result<bool> {
        while self.window_start + (self.window.len() as u64) < end {
            match self.input.next_chunk()? {
                Some(chunk) => self.window.extend_from_slice(&chunk),
                None => return Ok(false),
            }
        }
        Ok(true)
    }

    fn forget_before(&mut self, at: u64) {
        let length = ((at / 8 - self.window_start) as usize).min(self.window.len());
        // Moving the rest of the window for each of many tiny streams would take quadratic time.
        if length >= self.window.len() / 2 {
            self.window.drain(..length);
            self.window_start += length as u64;
        }
    }

    fn damaged(&self, at: u64, cause: &str) -> Error {
        self.input.corrupt(at / 8, Codec::Bzip2.damaged(format_args!("{cause}, or the file is truncated")))
    }
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte))
}
