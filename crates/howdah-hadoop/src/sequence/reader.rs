//! The stored keys and values of one split.
//!
//! A split owns the records from its first sync mark up to the first mark at or after its end. The end of the header
//! counts as a mark.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use memchr::memmem;

use super::header::{Header, read_array};
use super::{SYNC_ESCAPE, SequenceCompression};
use crate::codec::Decompressor;
use crate::input::{FileSplit, ReadContext, SizeLimit, SplitReader};
use crate::varint;
use crate::{Error, FilePath, Result};

/// What a block may hold beyond the largest record. Hadoop closes a block at 1 MB by default.
const BLOCK_ALLOWANCE: usize = 16 << 20;
const SEARCH_STEP: usize = 64 << 10;

/// A split whose bytes are on their way, and whose header is not yet read.
pub(super) struct OpenedSplit {
    input: SplitReader,
    file_start: Option<SplitReader>,
    limit: SizeLimit,
}

impl OpenedSplit {
    pub(super) fn new(split: &FileSplit, context: &ReadContext) -> Result<Self> {
        let limit = SizeLimit::from_settings(context.configuration())?;
        let file_start = (split.start() > 0).then(|| context.open(&FileSplit::new(split.file().clone(), 0, 0)));
        Ok(Self { input: context.open(split), file_start, limit })
    }

    /// Reads the header and moves to the split's first record.
    pub(super) fn begin(self) -> Result<RawReader> {
        let Self { mut input, mut file_start, limit } = self;
        let header_input = file_start.as_mut().unwrap_or(&mut input);
        let header = Header::read(header_input)?;
        let header_end = header_input.position();
        let mut reader = RawReader {
            decompressor: header.compression.codec().map(Decompressor::new),
            offset: input.position(),
            header,
            input,
            limit,
            is_done: false,
            at_block: false,
            stored: Vec::new(),
            key_lengths: Buffer::default(),
            keys: Buffer::default(),
            value_lengths: Buffer::default(),
            values: Buffer::default(),
            left_in_block: 0,
        };
        reader.is_done = !reader.move_to_first_record(header_end).map_err(|error| reader.explain(error))?;
        Ok(reader)
    }
}

/// A key and a value as their classes wrote them.
pub(super) struct RawRecord<'a> {
    pub(super) header: &'a Header,
    pub(super) key: &'a [u8],
    pub(super) value: &'a [u8],
}

pub(super) struct RawReader {
    pub(super) header: Header,
    input: SplitReader,
    limit: SizeLimit,
    decompressor: Option<Decompressor>,
    is_done: bool,
    /// Where the current record or block starts in the file.
    offset: u64,
    /// Whether a sync mark was just read, as one is before every block.
    at_block: bool,
    /// Compressed bytes.
    stored: Vec<u8>,
    key_lengths: Buffer,
    keys: Buffer,
    value_lengths: Buffer,
    values: Buffer,
    left_in_block: u64,
}

/// The keys, values or lengths of a block, or a single record's key or value.
#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    /// The item taken last.
    current: Range<usize>,
}

impl Buffer {
    fn rest(&self) -> &[u8] {
        &self.bytes[self.current.end..]
    }

    /// Takes as many bytes as the next number in `lengths` says.
    fn take(&mut self, lengths: &mut Self) -> Option<()> {
        let mut rest = lengths.rest();
        let length = usize::try_from(varint::read(&mut rest).ok()?).ok().filter(|&it| it <= self.rest().len())?;
        lengths.current.end = lengths.bytes.len() - rest.len();
        self.current = self.current.end..self.current.end + length;
        Some(())
    }
}

impl RawReader {
    pub(super) fn path(&self) -> &FilePath {
        self.input.file_split().path()
    }

    pub(super) fn next(&mut self) -> Result<Option<RawRecord<'_>>> {
        if !self.advance().map_err(|error| self.explain(error))? {
            return Ok(None);
        }
        let (key, value) =
            (&self.keys.bytes[self.keys.current.clone()], &self.values.bytes[self.values.current.clone()]);
        if key.len() + value.len() > self.limit.0 {
            return Err(self.too_large("a record"));
        }
        Ok(Some(RawRecord { header: &self.header, key, value }))
    }

    /// Blames the current record or block.
    pub(super) fn explain(&self, error: io::Error) -> Error {
        self.input.explain(self.offset, error)
    }

    /// False if the split has none.
    fn move_to_first_record(&mut self, header_end: u64) -> io::Result<bool> {
        let end = self.input.file_split().end();
        if let Some(rest_of_header) = header_end.checked_sub(self.input.position()) {
            io::copy(&mut (&mut self.input).take(rest_of_header), &mut io::sink())?;
            return Ok(header_end < end);
        }
        let mark = [&SYNC_ESCAPE[..], &self.header.sync].concat();
        let mut window = Vec::new();
        while self.input.position() - (window.len() as u64) < end {
            let available = self.input.fill_buf()?;
            let (kept, added) = (window.len(), available.len().min(SEARCH_STEP));
            if added == 0 {
                break;
            }
            window.extend_from_slice(&available[..added]);
            if let Some(at) = memmem::find(&window, &mark) {
                self.input.consume(at + mark.len() - kept);
                self.at_block = true;
                return Ok(self.input.position() - (mark.len() as u64) < end);
            }
            self.input.consume(added);
            window.drain(..window.len().saturating_sub(mark.len() - 1));
        }
        Ok(false)
    }

    fn advance(&mut self) -> io::Result<bool> {
        let in_blocks = matches!(self.header.compression, SequenceCompression::Block(_));
        while self.left_in_block == 0 {
            self.offset = self.input.position();
            if in_blocks && self.at_block && !self.is_done {
                self.read_block()?;
                continue;
            }
            if self.is_done || self.left_in_file() == 0 {
                return Ok(false);
            }
            match read_array(&mut self.input)? {
                SYNC_ESCAPE => self.read_sync()?,
                _ if in_blocks => return Err(io::Error::other("a block does not start with a sync mark")),
                length => return self.read_record(u32::from_be_bytes(length).into()).map(|()| true),
            }
        }
        self.left_in_block -= 1;
        let taken = self.keys.take(&mut self.key_lengths).and(self.values.take(&mut self.value_lengths));
        if taken.is_none() || (self.left_in_block == 0 && !self.is_block_used_up()) {
            return Err(io::Error::other("a block's lengths do not match its keys and values"));
        }
        Ok(true)
    }

    fn read_sync(&mut self) -> io::Result<()> {
        if read_array(&mut self.input)? != self.header.sync {
            return Err(io::Error::other("a sync mark differs from the header's"));
        }
        self.is_done = self.offset >= self.input.file_split().end();
        self.at_block = true;
        Ok(())
    }

    fn read_record(&mut self, length: u64) -> io::Result<()> {
        let key_length = u64::from(u32::from_be_bytes(read_array(&mut self.input)?));
        if key_length > length {
            return Err(io::Error::other("a key is longer than its record"));
        }
        // Compression can make a value larger, so the limit itself is checked once it is decompressed.
        self.check_length(length, self.limit.0 + BLOCK_ALLOWANCE, "a record")?;
        read_exactly(&mut self.input, key_length as usize, &mut self.keys.bytes)?;
        let value_length = (length - key_length) as usize;
        match &mut self.decompressor {
            None => read_exactly(&mut self.input, value_length, &mut self.values.bytes)?,
            Some(decompressor) => {
                read_exactly(&mut self.input, value_length, &mut self.stored)?;
                if !decompressor.read_all(&self.stored, self.limit.0, &mut self.values.bytes)? {
                    return Err(self.too_large("a record").into());
                }
            }
        }
        self.keys.current = 0..self.keys.bytes.len();
        self.values.current = 0..self.values.bytes.len();
        Ok(())
    }

    fn read_block(&mut self) -> io::Result<()> {
        self.at_block = false;
        self.left_in_block = varint::read(&mut self.input)? as u64;
        let buffers: [fn(&mut Self) -> &mut Buffer; 4] =
            [|it| &mut it.key_lengths, |it| &mut it.keys, |it| &mut it.value_lengths, |it| &mut it.values];
        for buffer in buffers {
            let bytes = std::mem::take(&mut buffer(self).bytes);
            *buffer(self) = Buffer { bytes: self.read_buffer(bytes)?, current: 0..0 };
        }
        if self.left_in_block == 0 && !self.is_block_used_up() {
            return Err(io::Error::other("a block holds records but counts none"));
        }
        Ok(())
    }

    /// Decompresses the next part of a block into `bytes`.
    fn read_buffer(&mut self, mut bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        let (length, limit) = (varint::read(&mut self.input)? as u64, self.limit.0 + BLOCK_ALLOWANCE);
        self.check_length(length, limit, "a block")?;
        read_exactly(&mut self.input, length as usize, &mut self.stored)?;
        let decompressor = self.decompressor.as_mut().expect("a file with blocks has a codec");
        match decompressor.read_all(&self.stored, limit, &mut bytes)? {
            true => Ok(bytes),
            false => Err(self.too_large("a block").into()),
        }
    }

    fn is_block_used_up(&self) -> bool {
        [&self.key_lengths, &self.keys, &self.value_lengths, &self.values].iter().all(|it| it.rest().is_empty())
    }

    fn left_in_file(&self) -> u64 {
        self.input.file_split().file().length - self.input.position()
    }

    fn check_length(&self, length: u64, limit: usize, what: &str) -> io::Result<()> {
        if length > self.left_in_file() {
            return Err(io::Error::other(format!("{what} of {length} bytes runs past the end of the file")));
        }
        if length > limit as u64 {
            return Err(self.too_large(what).into());
        }
        Ok(())
    }

    fn too_large(&self, what: &str) -> Error {
        self.limit.exceeded(self.path(), format_args!("{what} at byte {}", self.offset))
    }
}

#[inline]
fn read_exactly(input: &mut SplitReader, length: usize, out: &mut Vec<u8>) -> io::Result<()> {
    out.resize(length, 0);
    input.read_exact(out)
}
