//! The pieces of input that tasks read.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{BlockHost, FilePath, FileVersion};

/// Bounds on the files that are open ahead of the one being read.
const MAX_FILES_AHEAD: usize = 16;
const MAX_BYTES_AHEAD: u64 = 4 << 20;

/// A range of one file's bytes. Its format decides which records that range stands for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileSplit {
    file: FileVersion,
    start: u64,
    length: u64,
}

impl FileSplit {
    /// The `length` bytes of `file` from `start`, or as many of them as it has.
    pub fn new(file: FileVersion, start: u64, length: u64) -> Self {
        let start = start.min(file.length);
        Self { start, length: length.min(file.length - start), file }
    }

    /// The file, as it was when listed.
    pub fn file(&self) -> &FileVersion {
        &self.file
    }

    /// Where the file is.
    pub fn path(&self) -> &FilePath {
        &self.file.path
    }

    /// The offset of the first byte.
    pub fn start(&self) -> u64 {
        self.start
    }

    /// The number of bytes.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// The offset after the last byte.
    pub fn end(&self) -> u64 {
        self.start + self.length
    }
}

/// What one task reads, and the machines that hold it. It has several parts only if small files were packed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputSplit {
    pub(super) parts: Vec<FileSplit>,
    pub(super) hosts: Vec<BlockHost>,
    pub(super) cached_hosts: Vec<BlockHost>,
}

impl InputSplit {
    /// The file ranges, in reading order.
    pub fn parts(&self) -> &[FileSplit] {
        &self.parts
    }

    /// The machines that hold most of it on disk. Empty for stores without locality.
    pub fn hosts(&self) -> &[BlockHost] {
        &self.hosts
    }

    /// The machines that hold all of it in memory.
    pub fn cached_hosts(&self) -> &[BlockHost] {
        &self.cached_hosts
    }

    /// The bytes in all parts.
    pub fn length(&self) -> u64 {
        self.parts.iter().map(FileSplit::length).sum()
    }

    /// The result of `open` for each part in turn.
    ///
    /// Up to 16 small parts, of 4 MiB together, are opened ahead of their turn, so their round trips overlap.
    pub fn open_parts<R, F: FnMut(&FileSplit) -> R>(&self, mut open: F) -> impl Iterator<Item = R> + use<R, F> {
        let mut waiting = VecDeque::from(self.parts.clone());
        let mut opened = VecDeque::new();
        std::iter::from_fn(move || {
            while let Some(part) = waiting.front() {
                let bytes_ahead = part.length + opened.iter().skip(1).map(|(length, _)| length).sum::<u64>();
                if !opened.is_empty() && (opened.len() > MAX_FILES_AHEAD || bytes_ahead > MAX_BYTES_AHEAD) {
                    break;
                }
                opened.push_back((part.length, open(part)));
                waiting.pop_front();
            }
            opened.pop_front().map(|(_, reader)| reader)
        })
    }
}
