//! The names and indexes of map outputs, which travel between processes.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Names the file of one map attempt. Stores refuse an id that could name anything outside their folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileId {
    /// The driver's id: up to 128 ASCII letters, digits, `-` and `_`.
    pub application: Arc<str>,
    /// The shuffle, within the application.
    pub shuffle: u64,
    /// The map task, within the shuffle.
    pub map: u32,
    /// The attempt, within the map task.
    pub attempt: u64,
}

impl fmt::Display for FileId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the output of map {} (attempt {}) of shuffle {}", self.map, self.attempt, self.shuffle)
    }
}

/// Some bytes of a map output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRange {
    /// The file.
    pub file: FileId,
    /// The offsets within it.
    pub range: Range<u64>,
}

impl FileRange {
    pub(crate) fn length(&self) -> u64 {
        self.range.end.saturating_sub(self.range.start)
    }
}

/// Where each partition lies in the file of a finished map attempt.
///
/// It takes four bytes a partition in memory, shared by its clones. Its serialized form lists the partitions'
/// lengths, which a variable-length encoding keeps shorter still.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Lengths", try_from = "Lengths")]
pub struct MapOutput {
    file: FileId,
    /// The low 32 bits of each partition's start, and then of the file's length.
    low_offsets: Arc<[u32]>,
    /// For each time the high bits change, the first index into `low_offsets` that they apply to, and their value.
    high_offsets: Vec<(usize, u32)>,
}

#[derive(Serialize, Deserialize)]
struct Lengths {
    file: FileId,
    lengths: Vec<u64>,
}

impl MapOutput {
    /// The sum of `lengths` must fit in 64 bits.
    pub(crate) fn new(file: FileId, lengths: &[u64]) -> Self {
        let mut high_offsets = Vec::new();
        let mut offset = 0;
        let low_offsets = std::iter::once(&0).chain(lengths).enumerate().map(|(index, length)| {
            if (offset + length) >> 32 != offset >> 32 {
                high_offsets.push((index, ((offset + length) >> 32) as u32));
            }
            offset += length;
            offset as u32
        });
        Self { file, low_offsets: low_offsets.collect(), high_offsets }
    }

    /// The file. It does not exist if [`total_bytes`](Self::total_bytes) is zero.
    pub fn file(&self) -> &FileId {
        &self.file
    }

    /// The number of partitions.
    pub fn partitions(&self) -> usize {
        self.low_offsets.len() - 1
    }

    /// The length of the file.
    pub fn total_bytes(&self) -> u64 {
        self.offset(self.partitions())
    }

    /// The stored size of a partition.
    pub fn partition_bytes(&self, partition: usize) -> u64 {
        let Range { start, end } = self.range(partition);
        end - start
    }

    /// The offsets of a partition, which are empty for one past the last. Each partition starts where the one before
    /// it ends.
    pub fn range(&self, partition: usize) -> Range<u64> {
        self.offset(partition)..self.offset(partition.saturating_add(1))
    }

    /// What a reducer fetches for `partition`.
    pub fn file_range(&self, partition: usize) -> FileRange {
        FileRange { file: self.file.clone(), range: self.range(partition) }
    }

    fn offset(&self, index: usize) -> u64 {
        let index = index.min(self.partitions());
        let changes = &self.high_offsets[..self.high_offsets.partition_point(|&(from, _)| from <= index)];
        u64::from(changes.last().map_or(0, |&(_, high)| high)) << 32 | u64::from(self.low_offsets[index])
    }
}

impl From<MapOutput> for Lengths {
    fn from(output: MapOutput) -> Self {
        let lengths = (0..output.partitions()).map(|partition| output.partition_bytes(partition)).collect();
        Self { file: output.file, lengths }
    }
}

impl TryFrom<Lengths> for MapOutput {
    type Error = &'static str;

    fn try_from(Lengths { file, lengths }: Lengths) -> Result<Self, Self::Error> {
        lengths.iter().try_fold(0u64, |sum, &length| sum.checked_add(length)).ok_or("the map output is too long")?;
        Ok(Self::new(file, &lengths))
    }
}
