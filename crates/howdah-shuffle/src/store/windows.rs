//! Keeps the bytes that follow a small read, since the next reducers will ask for them.
//!
//! In a wide shuffle, a reducer takes a few bytes from each of thousands of files, and opening them is nearly all of
//! its cost. A file never changes, so a window is never out of date.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;

use crate::{FileId, FileRange};

const MOST_BYTES: u64 = 16 << 20;
const LARGEST_WINDOW: u64 = 64 << 10;
/// A request for fewer files costs too little to be worth memory.
const FEWEST_RANGES: usize = 64;
/// A window must serve about this many reducers.
const FEWEST_READS: u64 = 4;
/// Reducers run in order only roughly, so a window starts with this share of it before the read.
const SHARE_BEHIND: u64 = 8;

#[derive(Debug, Default)]
pub(super) struct Windows(Mutex<Held>);

#[derive(Debug, Default)]
struct Held {
    /// The offset and the bytes of one window in each file.
    by_file: HashMap<FileId, (u64, Bytes)>,
    bytes: u64,
}

impl Windows {
    fn held(&self) -> MutexGuard<'_, Held> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The bytes of each range that lies in a window.
    pub(super) fn find(&self, ranges: &[FileRange]) -> Vec<Option<Bytes>> {
        if ranges.len() < FEWEST_RANGES {
            return vec![None; ranges.len()];
        }
        let held = self.held();
        let find = |FileRange { file, range }: &FileRange| {
            let (offset, window) = held.by_file.get(file)?;
            let (start, end) = (range.start.checked_sub(*offset)? as usize, (range.end - offset) as usize);
            (end <= window.len()).then(|| window.slice(start..end))
        };
        ranges.iter().map(find).collect()
    }

    /// What to read for `range`, which is one of `ranges` in a request, if a window is worth it.
    pub(super) fn around(&self, range: &Range<u64>, ranges: usize) -> Option<Range<u64>> {
        let files = self.held().by_file.len().max(ranges) as u64;
        let size = (MOST_BYTES / 2 / files).min(LARGEST_WINDOW);
        let start = range.start.saturating_sub(size / SHARE_BEHIND);
        (ranges >= FEWEST_RANGES && (range.end - range.start) * FEWEST_READS <= size).then_some(start..start + size)
    }

    pub(super) fn keep(&self, file: FileId, offset: u64, window: Bytes) {
        let mut held = self.held();
        held.bytes += window.len() as u64;
        held.bytes -= held.by_file.insert(file, (offset, window)).map_or(0, |(_, old)| old.len() as u64);
        if held.bytes > MOST_BYTES {
            // The files stay listed, so that their next windows are smaller.
            held.by_file.values_mut().for_each(|window| window.1 = Bytes::new());
            held.bytes = 0;
        }
    }

    pub(super) fn forget(&self) {
        *self.held() = Held::default();
    }
}
