//! Ties jobs to the save that they are part of, since their files are output only once that has committed them.

use super::record::{Record, State};
use std::thread::{self, ThreadId};

/// A save that is under way. An action runs its jobs on its caller's thread, so those of this thread belong to it.
pub(super) struct Save<'a> {
    record: &'a Record,
    first_job: usize,
    pub(super) is_committed: bool,
}

impl<'a> Save<'a> {
    pub(super) fn begin(record: &'a Record) -> Self {
        let mut state = record.state.lock();
        state.savers.push(thread::current().id());
        Self { record, first_job: state.report.jobs.len() + state.report.jobs_left_out, is_committed: false }
    }
}

impl Drop for Save<'_> {
    fn drop(&mut self) {
        let (State { savers, report, .. }, this) = (&mut *self.record.state.lock(), thread::current().id());
        if let Some(place) = savers.iter().position(|saver| *saver == this) {
            savers.swap_remove(place);
        }
        for (_, job) in report.jobs.range_mut(self.first_job..).filter(|(_, job)| job.saver == Some(this)) {
            (job.saver, job.output_committed) = (None, Some(self.is_committed));
            report.totals.output += if self.is_committed { job.output_bytes } else { 0 };
        }
    }
}

impl State {
    /// This thread, if it is inside a save.
    pub(super) fn saver(&self) -> Option<ThreadId> {
        Some(thread::current().id()).filter(|this| self.savers.contains(this))
    }
}
