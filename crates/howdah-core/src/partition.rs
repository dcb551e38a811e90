//! The name of a partition, under which it is computed, cached and counted.

use serde::{Deserialize, Serialize};

/// One partition of one RDD.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PartitionId {
    /// The RDD.
    pub rdd: u64,
    /// The partition's index.
    pub index: usize,
}
