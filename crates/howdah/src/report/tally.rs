//! Running totals of a stage and of the program.

use super::status::Status;
use howdah_core::wire::Metrics;
use std::collections::HashSet;

/// A stage's running totals, so that drawing its bar does not visit its tasks.
#[derive(Default)]
pub(super) struct Tally {
    /// The last job that ran it.
    pub(super) job: usize,
    pub(super) done: HashSet<usize>,
    pub(super) running: usize,
    pub(super) failed: usize,
    pub(super) bytes: u64,
    pub(super) first_start_ms: Option<u64>,
    pub(super) last_success_ms: u64,
}

impl Tally {
    pub(super) fn start(&mut self, partition: usize, now_ms: u64) {
        // It runs again because its output was lost.
        self.done.remove(&partition);
        self.running += 1;
        self.first_start_ms.get_or_insert(now_ms);
    }

    pub(super) fn end(&mut self, partition: usize, status: Status, metrics: &Metrics, now_ms: u64) {
        self.running = self.running.saturating_sub(1);
        self.failed += usize::from(matches!(status, Status::Failed | Status::Lost));
        if status == Status::Succeeded {
            self.done.insert(partition);
            self.bytes += metrics.input_bytes + metrics.shuffle_read_bytes + metrics.cache_read_bytes;
            self.last_success_ms = now_ms;
        }
    }
}

/// The bytes that successful attempts moved.
#[derive(Default)]
pub(super) struct Totals {
    pub(super) input: u64,
    pub(super) local_input: u64,
    pub(super) shuffled: u64,
    pub(super) spilled: u64,
    /// Only of saves that were completed.
    pub(super) output: u64,
}

impl Totals {
    pub(super) fn add(&mut self, metrics: &Metrics, input_is_local: bool) {
        self.input += metrics.input_bytes;
        self.local_input += if input_is_local { metrics.input_bytes } else { 0 };
        self.shuffled += metrics.shuffle_write_bytes;
        self.spilled += metrics.spill_bytes;
    }
}
