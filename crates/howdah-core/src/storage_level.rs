//! Where and how often a persisted RDD is kept.

use serde::{Deserialize, Serialize};

/// Where a persisted RDD keeps its partitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StorageLevel {
    pub(crate) memory: bool,
    pub(crate) disk: bool,
    two_copies: bool,
}

impl StorageLevel {
    /// In memory. A partition that does not fit, or is evicted, is computed again when it is needed.
    pub const MEMORY_ONLY: Self = Self { memory: true, disk: false, two_copies: false };
    /// In memory. A partition that does not fit, or is evicted, moves to the executor's disk.
    pub const MEMORY_AND_DISK: Self = Self { disk: true, ..Self::MEMORY_ONLY };
    /// On the executor's disk.
    pub const DISK_ONLY: Self = Self { memory: false, ..Self::MEMORY_AND_DISK };
    /// As `MEMORY_ONLY`, on two executors.
    pub const MEMORY_ONLY_2: Self = Self { two_copies: true, ..Self::MEMORY_ONLY };
    /// As `MEMORY_AND_DISK`, on two executors.
    pub const MEMORY_AND_DISK_2: Self = Self { two_copies: true, ..Self::MEMORY_AND_DISK };
    /// As `DISK_ONLY`, on two executors.
    pub const DISK_ONLY_2: Self = Self { two_copies: true, ..Self::DISK_ONLY };

    /// How many executors keep each partition.
    pub fn replication(self) -> usize {
        1 + usize::from(self.two_copies)
    }
}

impl std::fmt::Display for StorageLevel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let place = match (self.memory, self.disk) {
            (true, true) => "MEMORY_AND_DISK",
            (true, false) => "MEMORY_ONLY",
            (false, _) => "DISK_ONLY",
        };
        write!(f, "{place}{}", if self.two_copies { "_2" } else { "" })
    }
}
