//! Fetches the footer and the columns of a Parquet or ORC file in few requests.

use bytes::Bytes;
use howdah_hadoop::input::{FileSplit, ReadContext, SplitReader};
use howdah_hadoop::{Error, FileVersion, Result};
use std::io::{BufRead, ErrorKind, Write};
use std::ops::Range;

/// Enough for most footers, and for all of a small file.
const TAIL_BYTES: u64 = 64 << 10;
/// Reading through a gap this small is quicker than another request.
const LARGEST_GAP: u64 = 64 << 10;
const CONCURRENT_READS: usize = 8;

pub(crate) struct Fetcher {
    file: FileVersion,
    context: ReadContext,
    coming_tail: Option<SplitReader>,
    tail: Bytes,
}

impl Fetcher {
    /// Starts fetching the end of the file, without waiting for it.
    pub(crate) fn start(file: &FileVersion, context: &ReadContext) -> Self {
        let tail = FileSplit::new(file.clone(), file.length.saturating_sub(TAIL_BYTES), TAIL_BYTES);
        Self {
            file: file.clone(),
            context: context.clone(),
            coming_tail: Some(context.open_exactly(&tail)),
            tail: Bytes::new(),
        }
    }

    /// The last bytes of the file.
    pub(crate) fn tail(&mut self) -> Result<&Bytes> {
        if let Some(reader) = self.coming_tail.take() {
            self.tail = drain(reader)?;
        }
        Ok(&self.tail)
    }

    pub(crate) fn range(&self, wanted: Range<u64>) -> Result<Bytes> {
        Ok(self.ranges(std::slice::from_ref(&wanted))?.remove(0))
    }

    /// The bytes of each of `wanted`.
    pub(crate) fn ranges(&self, wanted: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let tail = self.file.length - self.tail.len() as u64..self.file.length;
        let mut sorted = wanted.to_vec();
        sorted.sort_by_key(|range| range.start);
        let mut requests = Vec::<Range<u64>>::new();
        for range in sorted {
            match requests.last_mut() {
                _ if range.end > tail.end => {
                    return Err(Error::corrupt(&self.file.path, tail.end, "a column ends past it"));
                }
                _ if range.start >= tail.start => {}
                Some(last) if range.start <= last.end + LARGEST_GAP => last.end = last.end.max(range.end),
                _ => requests.push(range),
            }
        }
        let mut held = Vec::new();
        for group in requests.chunks(CONCURRENT_READS) {
            let split = |range: &Range<u64>| FileSplit::new(self.file.clone(), range.start, range.end - range.start);
            let readers: Vec<_> = group.iter().map(|range| self.context.open_exactly(&split(range))).collect();
            for (range, reader) in group.iter().zip(readers) {
                held.push((range.start, drain(reader)?));
            }
        }
        held.push((tail.start, self.tail.clone()));
        let slice = |range: &Range<u64>| {
            let (start, bytes) = &held[held.partition_point(|(start, _)| *start <= range.start) - 1];
            bytes.slice((range.start - start) as usize..(range.end - start) as usize)
        };
        Ok(wanted.iter().map(slice).collect())
    }
}

fn drain(mut reader: SplitReader) -> Result<Bytes> {
    let length = reader.file_split().length() as usize;
    let mut bytes = Vec::with_capacity(length);
    while bytes.len() < length {
        let position = reader.position();
        let outcome = reader.fill_buf().and_then(|chunk| match &chunk[..chunk.len().min(length - bytes.len())] {
            [] => Err(ErrorKind::UnexpectedEof.into()),
            wanted => bytes.write(wanted),
        });
        let taken = outcome.map_err(|error| reader.explain(position, error))?;
        reader.consume(taken);
    }
    Ok(bytes.into())
}
