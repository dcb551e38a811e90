//! The numbers of stages and attempts, as tasks and the report see them.

use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// One stage's numbers. A map stage keeps them when a later job runs it again.
#[derive(Default)]
pub(super) struct Numbering {
    stage: OnceLock<usize>,
    started: Mutex<HashMap<usize, u32>>,
}

impl Numbering {
    /// The stage's number, which is the next of `stages` when it first runs.
    pub(super) fn begin(&self, stages: &AtomicUsize) -> usize {
        *self.stage.get_or_init(|| stages.fetch_add(1, Ordering::Relaxed))
    }

    pub(super) fn stage(&self) -> Option<usize> {
        self.stage.get().copied()
    }

    pub(super) fn next_attempt(&self, partition: usize) -> u32 {
        self.started.lock().get(&partition).copied().unwrap_or(0)
    }

    pub(super) fn note_start(&self, partition: usize) {
        *self.started.lock().entry(partition).or_default() += 1;
    }
}
