//! Finds the ends of records in a slice of bytes.

use std::ops::Range;

use memchr::memmem::{self, Finder};
use memchr::{memchr, memchr_iter, memchr2, memrchr, memrchr2};

/// What ends a record.
pub(super) enum Delimiter {
    /// LF, CR or CRLF.
    Newline,
    Byte(u8),
    Bytes {
        finder: Box<Finder<'static>>,
        /// Whether two occurrences can share bytes, as with `||`. Only the earlier one is then a delimiter.
        overlaps: bool,
    },
}

impl Delimiter {
    pub(super) fn new(bytes: &[u8]) -> Self {
        match bytes {
            [] => Self::Newline,
            [byte] => Self::Byte(*byte),
            _ => Self::Bytes {
                finder: Box::new(Finder::new(bytes).into_owned()),
                overlaps: (1..bytes.len()).any(|length| bytes.ends_with(&bytes[..length])),
            },
        }
    }

    pub(super) fn max_length(&self) -> usize {
        match self {
            Self::Newline => 2,
            Self::Byte(_) => 1,
            Self::Bytes { finder, .. } => finder.needle().len(),
        }
    }

    /// The first delimiter in `bytes`.
    #[inline]
    fn find(&self, bytes: &[u8]) -> Option<Range<usize>> {
        match self {
            Self::Byte(byte) => memchr(*byte, bytes).map(|at| at..at + 1),
            Self::Newline => {
                memchr2(b'\n', b'\r', bytes).map(|at| at..at + 1 + usize::from(bytes[at..].starts_with(b"\r\n")))
            }
            Self::Bytes { finder, .. } => finder.find(bytes).map(|at| at..at + finder.needle().len()),
        }
    }

    /// The end of the first delimiter that the bytes after `bytes` cannot lengthen.
    pub(super) fn first_end(&self, bytes: &[u8]) -> Option<usize> {
        let end = self.find(bytes)?.end;
        (end < bytes.len() || !matches!((self, bytes), (Self::Newline, [.., b'\r']))).then_some(end)
    }

    /// The end of the last such delimiter. `bytes` must start with a record.
    pub(super) fn last_end(&self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Byte(byte) => memrchr(*byte, bytes).map(|at| at + 1),
            Self::Newline => memrchr2(b'\n', b'\r', bytes.strip_suffix(b"\r").unwrap_or(bytes)).map(|at| at + 1),
            Self::Bytes { finder, overlaps } => {
                let at = if *overlaps { finder.find_iter(bytes).last() } else { memmem::rfind(bytes, finder.needle()) };
                at.map(|at| at + finder.needle().len())
            }
        }
    }

    /// Whether the record after `record`, which ends at `position`, belongs to a split that starts at `cut` or later.
    ///
    /// The splits on both sides of a cut ask this, one to stop and one to start. So the answer may rest only on bytes
    /// from `cut` on.
    pub(super) fn is_past(&self, cut: u64, record: &[u8], position: u64) -> bool {
        let Self::Bytes { finder, overlaps } = self else { return position > cut };
        let delimiter = finder.needle();
        let length = delimiter.len();
        if !overlaps {
            return position >= cut.saturating_add(length as u64);
        }
        // In `|||`, where the delimiter is depends on where the search began. An occurrence that overlaps no earlier
        // one is a delimiter wherever it began, so the first of those is the meeting point.
        if position < cut.saturating_add(2 * length as u64 - 1) {
            return false;
        }
        let ending = [delimiter, &record[record.len().saturating_sub(2 * length)..]].concat();
        finder.find(&ending[ending.len().saturating_sub(2 * length - 1)..ending.len() - 1]).is_none()
    }

    /// The records in `batch`, without their delimiters.
    #[inline]
    pub(super) fn spans<'a>(&'a self, batch: &'a [u8]) -> Spans<'a> {
        Spans { delimiter: self.simplest_for(batch), batch, at: 0 }
    }

    /// How many records `batch` has.
    pub(super) fn count(&self, batch: &[u8]) -> usize {
        match (self.simplest_for(batch), batch.last()) {
            (Self::Byte(byte), Some(last)) => memchr_iter(*byte, batch).count() + usize::from(last != byte),
            _ => self.spans(batch).count(),
        }
    }

    /// Most text has no CR, and a search for one byte is faster.
    fn simplest_for(&self, batch: &[u8]) -> &Self {
        match self {
            Self::Newline if memchr(b'\r', batch).is_none() => &Self::Byte(b'\n'),
            _ => self,
        }
    }
}

pub(super) struct Spans<'a> {
    delimiter: &'a Delimiter,
    batch: &'a [u8],
    at: usize,
}

impl Iterator for Spans<'_> {
    type Item = Range<usize>;

    #[inline]
    fn next(&mut self) -> Option<Range<usize>> {
        let start = self.at;
        let rest = self.batch.get(start..).filter(|rest| !rest.is_empty())?;
        let delimiter = self.delimiter.find(rest).unwrap_or(rest.len()..rest.len());
        self.at += delimiter.end;
        Some(start..start + delimiter.start)
    }
}
