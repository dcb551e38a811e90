//! The lines of a split, one at a time, each with its ending.

use std::ops::Range;

use howdah_hadoop::FilePath;
use howdah_hadoop::input::{FileSplit, ReadContext};
use howdah_hadoop::text::{DecodedText, LineReader};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::options::Options;

/// How a file's bytes become lines, where that differs from the job's settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LineOptions {
    ending: Option<String>,
    encoding: Option<String>,
}

impl LineOptions {
    pub(crate) fn new(options: &mut Options) -> Result<Self> {
        let ending = options.separator(&["lineSep", "terminator"])?;
        Ok(Self { ending, encoding: options.text(&["encoding", "charset"])? })
    }

    pub(crate) fn may_be_cut(&self) -> bool {
        self.ending.is_none() && self.encoding.is_none()
    }
}

enum Source {
    Split(Box<LineReader>),
    Whole(DecodedText),
    Ended,
}

pub(crate) struct Lines {
    source: Source,
    custom_ending: Option<String>,
    text: String,
    /// The current line in `text`, where the next starts, and how far past that no ending starts.
    line: Range<usize>,
    next: usize,
    searched: usize,
    /// How many lines and bytes have been passed, with the current line.
    number: u64,
    bytes: u64,
    starts_file: bool,
    path: FilePath,
    input: ReadContext,
}

impl Lines {
    /// Starts fetching `part`, without waiting for it.
    pub(crate) fn open(part: &FileSplit, options: &LineOptions, input: &ReadContext) -> Result<Self> {
        let source = match &options.encoding {
            Some(encoding) => Source::Whole(DecodedText::open_as(part, input, encoding)?),
            None if is_cut(part) => Source::Split(Box::new(LineReader::open(part, input)?)),
            None => Source::Whole(DecodedText::open(part, input)?),
        };
        Ok(Self {
            source,
            custom_ending: options.ending.clone(),
            text: String::new(),
            line: 0..0,
            next: 0,
            searched: 0,
            number: 0,
            bytes: 0,
            starts_file: part.start() == 0,
            path: part.path().clone(),
            input: input.clone(),
        })
    }

    /// Moves to the next line, if there is one.
    pub(crate) fn advance(&mut self) -> Result<bool> {
        let ending = loop {
            match (self.find_ending(), &self.source) {
                (Some(ending), _) => break ending,
                (None, Source::Ended) if self.next == self.text.len() => return Ok(false),
                (None, Source::Ended) => break self.text.len()..self.text.len(),
                (None, _) => self.fill("a line")?,
            }
        };
        self.take(ending);
        Ok(true)
    }

    /// Makes all that is left the current line, if anything is.
    pub(crate) fn advance_to_end(&mut self) -> Result<bool> {
        while !matches!(self.source, Source::Ended) {
            self.fill("a file that is read as one record")?;
        }
        self.take(self.text.len()..self.text.len());
        Ok(!self.line.is_empty())
    }

    fn take(&mut self, ending: Range<usize>) {
        self.number += 1;
        self.bytes += (ending.end - self.next) as u64;
        (self.line, self.next, self.searched) = (self.next..ending.start, ending.end, ending.end);
    }

    pub(crate) fn line(&self) -> &str {
        &self.text[self.line.clone()]
    }

    pub(crate) fn ending(&self) -> &str {
        &self.text[self.line.end..self.next]
    }

    /// The number of the current line in its file, if the split can know it.
    pub(crate) fn number(&self) -> Option<u64> {
        self.starts_file.then_some(self.number)
    }

    pub(crate) fn bytes_passed(&self) -> u64 {
        self.bytes
    }

    pub(crate) fn path(&self) -> &FilePath {
        &self.path
    }

    pub(crate) fn check_size(&self, what: &str, bytes: usize) -> Result<()> {
        Ok(self.input.check_record_size(&self.path, what, bytes)?)
    }

    fn find_ending(&mut self) -> Option<Range<usize>> {
        let (from, rest) = (self.searched, &self.text.as_bytes()[self.searched..]);
        let found = match &self.custom_ending {
            Some(ending) => memchr::memmem::find(rest, ending.as_bytes()).map(|at| (at, ending.len())),
            None => memchr::memchr2(b'\n', b'\r', rest).and_then(|at| match &rest[at..] {
                [b'\r', b'\n', ..] => Some((at, 2)),
                [b'\r'] if !matches!(self.source, Source::Ended) => None,
                _ => Some((at, 1)),
            }),
        };
        // An ending may lie across two chunks.
        let longest = self.custom_ending.as_ref().map_or(2, String::len);
        self.searched = from.max(self.text.len().saturating_sub(longest - 1));
        found.map(|(at, length)| from + at..from + at + length)
    }

    fn fill(&mut self, what: &str) -> Result<()> {
        self.text.drain(..self.next);
        (self.line, self.searched, self.next) = (0..0, self.searched - self.next, 0);
        self.check_size(what, self.text.len())?;
        let has_more = match &mut self.source {
            Source::Split(reader) => {
                reader.next_strs()?.map(|lines| self.text.extend(lines.flat_map(|line| [line, "\n"]))).is_some()
            }
            Source::Whole(text) => text
                .next_chunk()?
                .map(|chunk| self.text.push_str(str::from_utf8(&chunk).expect("decoded text is UTF-8")))
                .is_some(),
            Source::Ended => false,
        };
        if !has_more {
            self.source = Source::Ended;
        }
        Ok(())
    }
}

pub(crate) fn is_cut(part: &FileSplit) -> bool {
    part.length() < part.file().length
}
