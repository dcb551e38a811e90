//! What all of an executor's children share.

use std::collections::HashMap;
use std::sync::Arc;

use howdah_protocol::ExecutorInfo;
use howdah_protocol::artifacts::ArtifactStore;
use howdah_protocol::folder::ExecutorFolder;
use howdah_protocol::net::{Peers, SchedulerLink};
use howdah_protocol::proto::{PlacedTask, Report, StageEvent, TaskReport, report, stage_event};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::task::TaskTracker;

/// What lasts from one session with a scheduler to the next.
pub(super) struct Machine {
    pub(super) folder: ExecutorFolder,
    pub(super) artifacts: ArtifactStore,
    /// What the slots share.
    pub(super) memory: u64,
    /// What a child may take beyond that before it is killed.
    pub(super) memory_overhead: u64,
    pub(super) settings: HashMap<String, String>,
    /// One for each core. Ballista frees a slot when it cancels a task, which may run on.
    pub(super) slots: Arc<Semaphore>,
    pub(super) runtime: Handle,
    /// The applications that have yet to be cleared away.
    pub(super) endings: TaskTracker,
}

/// The executor as one session knows it.
pub(super) struct Site {
    pub(super) machine: Arc<Machine>,
    pub(super) executor: ExecutorInfo,
    pub(super) scheduler: SchedulerLink,
    pub(super) peers: Peers,
    pub(super) reports: UnboundedSender<Report>,
}

/// A task's stage, and its position there.
#[derive(Clone, Copy)]
pub(super) struct TaskName {
    pub(super) stage: u64,
    pub(super) index: u64,
}

impl TaskName {
    pub(super) fn of(task: &PlacedTask) -> Self {
        Self { stage: task.stage, index: task.index }
    }
}

impl Site {
    pub(super) fn report(&self, kind: report::Kind) {
        // Once the session has ended, the scheduler has given up all of its tasks.
        let _ = self.reports.send(Report { kind: Some(kind) });
    }

    /// Sends news of a task to its driver.
    pub(super) fn tell(&self, task: TaskName, kind: stage_event::Kind) {
        let event = Some(StageEvent { task: task.index, kind: Some(kind), with_executor: false });
        self.report(report::Kind::Task(TaskReport { stage: task.stage, event }));
    }
}
