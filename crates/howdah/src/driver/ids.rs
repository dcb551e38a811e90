//! An application's one counter.

use howdah_core::wire::CONFIGURATION_BLOB;
use std::sync::atomic::{AtomicU64, Ordering};

/// Hands out the ids of RDDs, shuffles, jobs, attempts, blobs and accumulators, in rising order.
pub(crate) struct Ids(AtomicU64);

impl Default for Ids {
    fn default() -> Self {
        Self(AtomicU64::new(CONFIGURATION_BLOB + 1))
    }
}

impl Ids {
    pub(crate) fn next(&self) -> u64 {
        self.0.fetch_add(1, Ordering::Relaxed)
    }
}
