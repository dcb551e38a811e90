//! The report with its clock, as the driver writes it and the live views read it.

use super::model::Report;
use parking_lot::Mutex;
use std::thread::ThreadId;
use std::time::Instant;

/// What the live views read.
pub(super) struct Record {
    pub(super) start: Instant,
    pub(super) state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) report: Report,
    /// How many attempts the report holds.
    pub(super) attempts: usize,
    /// The threads that are inside a save, once for each.
    pub(super) savers: Vec<ThreadId>,
    pub(super) running_jobs: usize,
    /// When the current stretch of work began.
    pub(super) busy_since_ms: u64,
    /// When a job last ended.
    pub(super) idle_since_ms: Option<u64>,
}

impl Record {
    pub(super) fn now_ms(&self) -> u64 {
        self.start.elapsed().as_millis() as u64
    }

    pub(super) fn json(&self) -> String {
        let report = &mut self.state.lock().report;
        if !report.finished {
            report.elapsed_ms = self.now_ms();
        }
        serde_json::to_string(report).expect("a report holds only text and numbers")
    }
}
