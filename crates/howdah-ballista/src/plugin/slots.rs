//! Which slots are really taken.
//!
//! Ballista frees a task's slot when it sends the cancellation, but a closure runs on until it next reads a record.

use std::collections::{HashMap, HashSet};

use ballista_core::serde::protobuf::AvailableVcores;
use ballista_core::serde::scheduler::TaskKey;
use parking_lot::Mutex;

/// The tasks that were launched and have not reported their end, by executor.
#[derive(Default)]
pub(crate) struct Slots(Mutex<HashMap<String, Occupants>>);

#[derive(Default)]
struct Occupants {
    cores: u32,
    /// With a count, because task numbers start again when a stage is rolled back.
    tasks: HashMap<TaskKey, u32>,
    taken: u32,
    /// Those for which an audit has held a slot back.
    cancelled: HashSet<TaskKey>,
}

impl Slots {
    pub(crate) fn add_executor(&self, executor: &str, cores: u32) {
        self.0.lock().insert(executor.to_owned(), Occupants { cores, ..Occupants::default() });
    }

    pub(crate) fn remove_executor(&self, executor: &str) {
        self.0.lock().remove(executor);
    }

    pub(super) fn take(&self, executor: &str, task: TaskKey) {
        if let Some(occupants) = self.0.lock().get_mut(executor) {
            *occupants.tasks.entry(task).or_default() += 1;
            occupants.taken += 1;
        }
    }

    /// Returns whether the slot had been held back, in which case Ballista will not offer it again by itself.
    pub(super) fn free(&self, executor: &str, task: &TaskKey) -> bool {
        let mut executors = self.0.lock();
        let Some(occupants) = executors.get_mut(executor) else { return false };
        let Some(count) = occupants.tasks.remove(task) else { return false };
        if count > 1 {
            occupants.tasks.insert(task.clone(), count - 1);
        }
        occupants.taken -= 1;
        occupants.cancelled.remove(task)
    }

    /// Whether Ballista offers a slot that is taken.
    pub(super) fn contradict(&self, budgets: &[&mut AvailableVcores]) -> bool {
        let executors = self.0.lock();
        budgets.iter().any(|budget| {
            executors.get(&budget.executor_id).is_some_and(|it| budget.vcores > it.cores.saturating_sub(it.taken))
        })
    }

    /// How many slots are taken by other tasks than those that Ballista counts as `running` there.
    pub(super) fn hold_back(&self, executor: &str, running: &HashSet<TaskKey>) -> u32 {
        let mut executors = self.0.lock();
        let Some(Occupants { tasks, cancelled, .. }) = executors.get_mut(executor) else { return 0 };
        let mut held = 0;
        for (task, count) in tasks.iter() {
            let uncounted = count - u32::from(running.contains(task));
            if uncounted > 0 {
                cancelled.insert(task.clone());
            }
            held += uncounted;
        }
        held
    }
}
