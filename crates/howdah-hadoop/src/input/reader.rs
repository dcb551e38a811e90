//! A blocking reader that is fed by an asynchronous read-ahead.

use std::fmt::Display;
use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::sync::{Arc, mpsc};

use bytes::{Buf, Bytes};
use futures::TryStreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;

use super::{FileSplit, ReadContext};
use crate::{Error, FileSystems, FileVersion, Result};

/// How far the fetch may run ahead of the reader.
const READ_AHEAD: usize = 4 << 20;

/// Requests beyond the split start small, since they mostly finish one line, and grow in case they do not.
const FIRST_EXTENSION: u64 = 64 << 10;
const LARGEST_EXTENSION: u64 = 64 << 20;

/// A file's bytes from the start of a split, fetched up to 4 MiB ahead.
///
/// Reading goes on past the split's end, to the end of the file, so that the last record can be finished. Those bytes
/// are requested in small, growing ranges. Dropping the reader stops the fetch.
#[derive(Debug)]
pub struct SplitReader {
    split: FileSplit,
    context: ReadContext,
    fetch: Fetch,
    next_extension: u64,
    /// Received and not yet consumed.
    chunk: Bytes,
    /// The file offset after the last byte received.
    received: u64,
}

impl ReadContext {
    /// Starts fetching the bytes of `split`, without waiting for them.
    pub fn open(&self, split: &FileSplit) -> SplitReader {
        SplitReader::new(split.clone(), self.clone(), true)
    }

    /// Like [`open`](Self::open), for a reader that stops at the split's end: nothing beyond is fetched ahead.
    pub fn open_exactly(&self, split: &FileSplit) -> SplitReader {
        SplitReader::new(split.clone(), self.clone(), false)
    }
}

impl SplitReader {
    pub(super) fn new(split: FileSplit, context: ReadContext, reads_on: bool) -> Self {
        // Nearly every split ends inside a record, so the first extension is fetched without being asked for.
        let ahead = if reads_on { FIRST_EXTENSION } else { 0 };
        let extension = split.end()..split.file().length.min(split.end() + ahead);
        let fetch = Fetch::start(&context, split.file(), vec![split.start()..split.end(), extension]);
        Self {
            received: split.start(),
            split,
            context,
            fetch,
            next_extension: 4 * FIRST_EXTENSION,
            chunk: Bytes::new(),
        }
    }

    /// The split being read.
    pub fn file_split(&self) -> &FileSplit {
        &self.split
    }

    /// The file offset of the next byte.
    pub fn position(&self) -> u64 {
        self.received - self.chunk.len() as u64
    }

    /// Turns a failure to parse the bytes at `offset` into an error that names the file and that offset.
    ///
    /// A failure of the file system that came through [`Read`] is returned as it was.
    pub fn explain(&self, offset: u64, error: io::Error) -> Error {
        match Error::carried_by(&error) {
            Some(carried) => carried.clone(),
            None if error.kind() == io::ErrorKind::UnexpectedEof && error.get_ref().is_none() => {
                self.corrupt(offset, "the file ends too early")
            }
            None => self.corrupt(offset, error),
        }
    }

    pub(crate) fn corrupt(&self, offset: u64, reason: impl Display) -> Error {
        Error::corrupt(self.split.path(), offset, reason)
    }

    /// The next bytes as the file system gave them, with no copy. `None` at the end of the file.
    pub(crate) fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        self.receive()?;
        Ok(Some(std::mem::take(&mut self.chunk)).filter(|chunk| !chunk.is_empty()))
    }

    /// Leaves `chunk` empty only at the end of the file.
    fn receive(&mut self) -> Result<()> {
        let file = self.split.file();
        while self.chunk.is_empty() && self.received < file.length {
            if self.received == self.fetch.end {
                let extension = self.received..file.length.min(self.received + self.next_extension);
                self.fetch = Fetch::start(&self.context, file, vec![extension]);
                self.next_extension = LARGEST_EXTENSION.min(4 * self.next_extension);
            }
            // A fetch that stops early, as when its runtime shuts down, must not look like the end of the file.
            let stopped = |_| Error::other(format!("reading {} stopped at byte {}", file.path, self.received));
            let (chunk, _room) = self.fetch.chunks.recv().map_err(stopped)??;
            self.context.count_bytes(self.split.end().saturating_sub(self.received).min(chunk.len() as u64));
            self.received += chunk.len() as u64;
            self.chunk = chunk;
        }
        Ok(())
    }
}

impl Read for SplitReader {
    #[inline]
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(out)?;
        self.consume(length);
        Ok(length)
    }
}

impl BufRead for SplitReader {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.chunk.is_empty() {
            self.receive()?;
        }
        Ok(&self.chunk)
    }

    #[inline]
    fn consume(&mut self, amount: usize) {
        self.chunk.advance(amount);
    }
}

/// Bytes, and their share of the read-ahead.
type Fetched = Result<(Bytes, OwnedSemaphorePermit)>;

/// A task that streams adjoining ranges of a file.
#[derive(Debug)]
struct Fetch {
    chunks: mpsc::Receiver<Fetched>,
    end: u64,
    _task: AbortOnDropHandle<()>,
}

impl Fetch {
    fn start(context: &ReadContext, file: &FileVersion, ranges: Vec<Range<u64>>) -> Self {
        let (sender, chunks) = mpsc::channel();
        let end = ranges.last().map_or(0, |range| range.end);
        let (fs, file) = (context.file_systems().clone(), file.clone());
        let task = context.runtime().spawn(async move {
            if let Err(error) = send_ranges(&fs, &file, ranges, &sender).await {
                sender.send(Err(error)).ok();
            }
        });
        Self { chunks, end, _task: AbortOnDropHandle::new(task) }
    }
}

async fn send_ranges(
    fs: &FileSystems,
    file: &FileVersion,
    ranges: Vec<Range<u64>>,
    sender: &mpsc::Sender<Fetched>,
) -> Result<()> {
    let fs = fs.get(&file.path).await?;
    let room = Arc::new(Semaphore::new(READ_AHEAD));
    for range in ranges.into_iter().filter(|range| !range.is_empty()) {
        let mut offset = range.start;
        let mut stream = fs.read(file, range.clone()).await?;
        while let Some(chunk) = stream.try_next().await? {
            offset += chunk.len() as u64;
            let share = chunk.len().min(READ_AHEAD) as u32;
            let share = room.clone().acquire_many_owned(share).await.expect("the semaphore is never closed");
            if sender.send(Ok((chunk, share))).is_err() {
                return Ok(());
            }
        }
        if offset != range.end {
            return Err(Error::changed(&file.path, format!("a read up to byte {} ended at {offset}", range.end)));
        }
    }
    Ok(())
}
