//! Cuts a source into batches of whole records, and keeps those that belong to the split.

use bytes::Bytes;

use super::settings::{LineSettings, SKIP_LENGTH};
use super::source::Source;
use crate::input::{FileSplit, ReadContext};
use crate::{FilePath, Result};

/// Small enough to stay in the processor's cache between validation and use.
const BATCH: usize = 128 << 10;
/// The buffer of a line larger than this is freed after use.
const MAX_IDLE_BUFFER: usize = 4 << 20;

pub(super) struct Scanner {
    pub(super) settings: LineSettings,
    source: Source,
    path: FilePath,
    context: ReadContext,
    state: State,
    /// What is left of the latest chunk.
    unread: Bytes,
    /// The position of `unread`.
    position: u64,
    /// The batch, if it lies in one chunk.
    borrowed: Bytes,
    /// Otherwise the batch: one record, copied together from several chunks.
    joined: Vec<u8>,
    batch_position: u64,
}

#[derive(PartialEq)]
enum State {
    InEarlierSplit,
    Reading,
    Done,
}

impl Scanner {
    pub(super) fn new(source: Source, settings: LineSettings, split: &FileSplit, context: &ReadContext) -> Self {
        let state = match (split.start(), split.length()) {
            (_, 0) => State::Done,
            (0, _) => State::Reading,
            _ => State::InEarlierSplit,
        };
        Self {
            position: source.start(),
            batch_position: source.start(),
            settings,
            source,
            path: split.path().clone(),
            context: context.clone(),
            state,
            unread: Bytes::new(),
            borrowed: Bytes::new(),
            joined: Vec::new(),
        }
    }

    /// Whole records with their delimiters. The last record of a file may have none.
    #[inline]
    pub(super) fn batch(&self) -> &[u8] {
        if self.joined.is_empty() { &self.borrowed } else { &self.joined }
    }

    pub(super) fn batch_position(&self) -> u64 {
        self.batch_position
    }

    /// Moves to the next batch. False after the last, and at damage that the job ignores.
    pub(super) fn advance(&mut self) -> Result<bool> {
        self.scan().or_else(|error| {
            self.context.skip_if_corrupt(&self.path, error)?;
            self.state = State::Done;
            Ok(false)
        })
    }

    fn scan(&mut self) -> Result<bool> {
        if self.state == State::InEarlierSplit {
            self.skip_earlier_records()?;
        }
        while self.state == State::Reading {
            if !self.take_many()? {
                self.take_one(self.settings.skip_length, u64::MAX)?;
            }
            if self.batch().is_empty() {
                self.state = State::Done;
                break;
            }
            if self.is_past(self.source.end()) {
                self.state = State::Done;
            }
            if self.position - self.batch_position >= self.settings.skip_length as u64 {
                let length = self.settings.skip_length;
                self.context.warn(format!(
                    "{} has lines of {length} bytes or more, which are left out because {SKIP_LENGTH} is set",
                    self.path
                ));
                continue;
            }
            if self.batch().len() > self.settings.limit.0 {
                let record = self.settings.delimiter.spans(self.batch()).next().unwrap_or_default();
                self.check_size(record.len())?;
            }
            return Ok(true);
        }
        Ok(false)
    }

    /// The previous split reads past its end to finish a record, so that record is not ours.
    fn skip_earlier_records(&mut self) -> Result<()> {
        loop {
            // A record that runs this far beyond the split leaves it nothing, however it ends.
            self.take_one(0, 2 * self.settings.delimiter.max_length() as u64)?;
            if self.batch().is_empty() || self.is_past(self.source.end()) {
                self.state = State::Done;
                return Ok(());
            }
            if self.is_past(self.source.start()) {
                self.state = State::Reading;
                return Ok(());
            }
        }
    }

    fn is_past(&self, cut: u64) -> bool {
        self.settings.delimiter.is_past(cut, self.batch(), self.position)
    }

    /// Takes records that need no check of their own: all are short, and end within the chunk and the split.
    fn take_many(&mut self) -> Result<bool> {
        self.begin_batch();
        self.fill()?;
        let in_split = self.source.end().saturating_sub(self.position).min(BATCH as u64) as usize;
        let length = in_split.min(self.unread.len()).min(self.settings.limit.0).min(self.settings.skip_length - 1);
        let end = self.settings.delimiter.last_end(&self.unread[..length]);
        self.borrowed = self.take_unread(end.unwrap_or(0));
        Ok(end.is_some())
    }

    /// Takes one record. The batch is empty if the file has ended, or `max_overrun` bytes beyond the split have not
    /// ended the record. Of a record that is `skip_length` long, only the end is kept.
    fn take_one(&mut self, skip_length: usize, max_overrun: u64) -> Result<()> {
        self.begin_batch();
        let margin = self.settings.delimiter.max_length();
        while self.fill()? {
            let end = self.end_of_record();
            let bytes = self.take_unread(end.unwrap_or(self.unread.len()));
            if end.is_some() && self.joined.is_empty() {
                self.borrowed = bytes;
                break;
            }
            self.joined.extend_from_slice(&bytes);
            if end.is_some() {
                break;
            }
            if self.position > self.source.end().saturating_add(max_overrun) {
                self.joined.clear();
                break;
            }
            if self.position - self.batch_position >= skip_length as u64 {
                self.joined.drain(..self.joined.len().saturating_sub(2 * margin));
            } else {
                self.check_size(self.joined.len().saturating_sub(margin))?;
            }
        }
        Ok(())
    }

    /// How much of `unread` finishes the record begun in `joined`, whose delimiter may lie across the two.
    fn end_of_record(&self) -> Option<usize> {
        let delimiter = &self.settings.delimiter;
        let reach = delimiter.max_length() - 1;
        let before = &self.joined[self.joined.len().saturating_sub(reach)..];
        if !before.is_empty() {
            let seam = [before, &self.unread[..reach.min(self.unread.len())]].concat();
            if let Some(end) = delimiter.first_end(&seam) {
                return Some(end - before.len());
            }
        }
        delimiter.first_end(&self.unread)
    }

    fn begin_batch(&mut self) {
        self.batch_position = self.position;
        self.borrowed = Bytes::new();
        self.joined.clear();
        self.joined.shrink_to(MAX_IDLE_BUFFER);
    }

    fn take_unread(&mut self, length: usize) -> Bytes {
        self.position += length as u64;
        self.unread.split_to(length)
    }

    /// False at the end of the file.
    fn fill(&mut self) -> Result<bool> {
        while self.unread.is_empty() {
            match self.source.next_chunk()? {
                Some(chunk) => self.unread = chunk,
                None => return Ok(false),
            }
        }
        Ok(true)
    }

    fn check_size(&self, record_length: usize) -> Result<()> {
        if record_length <= self.settings.limit.0 {
            return Ok(());
        }
        let what = match self.source {
            Source::Plain(_) => format!("the line at byte {}", self.batch_position),
            _ => "a line".to_owned(),
        };
        Err(self.settings.limit.exceeded(&self.path, what))
    }
}
