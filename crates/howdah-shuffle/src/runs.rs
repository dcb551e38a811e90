//! A map task's spills, and their merge into the order of the final file.
//!
//! Each spill appends a run to one nameless file, which the system removes however the process ends. A run is a
//! series of segments in ascending order of partition. Each segment is followed by the partition and length of the
//! next, so memory holds only one entry per run however many partitions there are.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use bytes::{Buf, Bytes};

use crate::disk::{WRITE_BUFFER_BYTES, create_private_folder, read_at};
use crate::{Error, Result};

/// A frame in memory, with its partition.
pub(crate) type Buffered = (usize, Bytes);

/// The next segment's partition and length. A length of zero ends the run.
const LINK_BYTES: u64 = 16;

/// The order of the fields is the order of the merge: by partition, and then oldest run first.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Segment {
    partition: u64,
    offset: u64,
    length: u64,
}

#[derive(Debug)]
pub(crate) struct Runs {
    dir: PathBuf,
    file: Option<File>,
    length: u64,
    /// The first unread segment of each run.
    heads: BinaryHeap<Reverse<Segment>>,
}

impl Runs {
    pub(crate) fn new(dir: PathBuf) -> Self {
        Self { dir, file: None, length: 0, heads: BinaryHeap::new() }
    }

    /// Appends a run of frames that are sorted by partition.
    pub(crate) fn append(&mut self, frames: &[Buffered]) -> Result<()> {
        self.write_run(frames).map_err(|cause| Error::io("spill to", &self.dir, cause))
    }

    fn write_run(&mut self, frames: &[Buffered]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            unopened => {
                create_private_folder(&self.dir)?;
                unopened.insert(tempfile::tempfile_in(&self.dir)?)
            }
        };
        let mut out = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file);
        for (index, segment) in frames.chunk_by(|a, b| a.0 == b.0).enumerate() {
            let partition = segment[0].0 as u64;
            let length: u64 = segment.iter().map(|(_, frame)| frame.len() as u64).sum();
            if index == 0 {
                self.heads.push(Reverse(Segment { partition, offset: self.length, length }));
            } else {
                out.write_all([partition.to_le_bytes(), length.to_le_bytes()].as_flattened())?;
            }
            segment.iter().try_for_each(|(_, frame)| out.write_all(frame))?;
            self.length += length + LINK_BYTES;
        }
        out.write_all(&[0; LINK_BYTES as usize])?;
        out.flush()
    }

    /// Merges the runs with `frames`, the newest blocks. `lengths` is what each partition must come to.
    pub(crate) fn merge(self, frames: Vec<Buffered>, lengths: Vec<u64>) -> Contents {
        Contents { runs: self, frames: frames.into(), remaining: lengths.iter().sum(), lengths }
    }

    /// Reads up to `limit` bytes of `segment`, and queues what follows them in its run.
    fn read(&mut self, segment: Segment, limit: u64) -> Result<Bytes> {
        let Segment { partition, offset, length } = segment;
        let file = self.file.as_ref().ok_or_else(|| self.damaged())?;
        if length > limit {
            self.heads.push(Reverse(Segment { partition, offset: offset + limit, length: length - limit }));
            return read_at(file, &self.dir, offset..offset + limit);
        }
        let end = offset + length + LINK_BYTES;
        let mut link = read_at(file, &self.dir, offset..end)?;
        let bytes = link.split_to(length as usize);
        let next = Segment { partition: link.get_u64_le(), offset: end, length: link.get_u64_le() };
        if next.length > 0 {
            if next.partition <= partition {
                return Err(self.damaged());
            }
            self.heads.push(Reverse(next));
        }
        Ok(bytes)
    }

    fn damaged(&self) -> Error {
        Error::damaged(format_args!("a spill file in {}", self.dir.display()), "it differs from what was written")
    }
}

/// The bytes of a map output, from first to last. Reading them blocks, and frees the frames as it goes.
#[derive(Debug)]
pub(crate) struct Contents {
    runs: Runs,
    frames: VecDeque<Buffered>,
    /// What is left of each partition, and of all.
    lengths: Vec<u64>,
    remaining: u64,
}

impl Contents {
    pub(crate) fn remaining(&self) -> u64 {
        self.remaining
    }

    /// The next `length` bytes, or all that remain if that is less.
    pub(crate) fn next_part(&mut self, length: u64) -> Result<Vec<Bytes>> {
        let mut part = Vec::new();
        let end = self.remaining.saturating_sub(length);
        while self.remaining > end {
            let (partition, chunk) = self.next_chunk(self.remaining - end)?;
            let left = self.lengths.get_mut(partition).filter(|left| **left >= chunk.len() as u64);
            *left.ok_or_else(|| self.runs.damaged())? -= chunk.len() as u64;
            self.remaining -= chunk.len() as u64;
            part.push(chunk);
        }
        Ok(part)
    }

    fn next_chunk(&mut self, limit: u64) -> Result<Buffered> {
        let in_memory = self.frames.front().map_or(u64::MAX, |(partition, _)| *partition as u64);
        if self.runs.heads.peek().is_some_and(|Reverse(head)| head.partition <= in_memory)
            && let Some(Reverse(segment)) = self.runs.heads.pop()
        {
            return Ok((segment.partition as usize, self.runs.read(segment, limit)?));
        }
        let (partition, mut frame) = self.frames.pop_front().ok_or_else(|| self.runs.damaged())?;
        if frame.len() as u64 > limit {
            self.frames.push_front((partition, frame.split_off(limit as usize)));
        }
        Ok((partition, frame))
    }
}
