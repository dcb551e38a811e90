//! The waiting tasks of one stage of a Ballista SQL job, placed as RDD tasks are.

use std::collections::HashSet;
use std::time::Instant;

use ballista_scheduler::state::execution_stage::RunningStage;
use howdah_locality::{Assignment, ExecutorSite, Placement, Preference, Waits};

use super::blocks;

/// Ballista's own queue stays the truth: it puts failed tasks back, and this one follows.
pub(super) struct Queue {
    placement: Placement,
    queued: HashSet<usize>,
    executors: Vec<String>,
}

impl Queue {
    pub(super) fn new(waits: Waits) -> Self {
        Self { placement: Placement::new(waits), queued: HashSet::new(), executors: Vec::new() }
    }

    /// Takes up to `limit` partitions out of `stage` for the slots in `free`.
    pub(super) fn assign(
        &mut self,
        stage: &mut RunningStage,
        executors: &[ExecutorSite],
        free: &mut [(&str, u32)],
        limit: usize,
        now: Instant,
    ) -> Vec<Assignment> {
        if !executors.iter().map(|executor| &executor.id).eq(&self.executors) {
            self.executors = executors.iter().map(|executor| executor.id.clone()).collect();
            self.placement.set_executors(executors, now);
        }
        let mut pending = stage.pending.next_slice(usize::MAX);
        for &partition in pending.iter().filter(|partition| self.queued.insert(**partition)) {
            let preference = stage.plan.children().into_iter().find_map(|input| blocks::preference(input, partition));
            self.placement.push(partition, preference.unwrap_or(&Preference::default()), now);
        }
        let mut assigned = self.placement.assign(free, limit, now);
        assigned.retain(|assignment| self.queued.remove(&assignment.task) && pending.contains(&assignment.task));
        pending.retain(|partition| self.queued.contains(partition));
        stage.pending.reschedule(pending);
        assigned
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.placement.next_deadline()
    }
}
