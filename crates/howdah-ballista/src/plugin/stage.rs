//! The tasks of one RDD stage on the scheduler: which wait, which run where, and what the driver has been told.

use std::collections::HashMap;
use std::time::Instant;

use ballista_core::JobId;
use bytes::Bytes;
use howdah_locality::{ExecutorSite, Placement};
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

use super::RddTask;
use crate::{ExecutorInfo, StageRequest, TaskEvent, TaskLaunch};

/// An error ends the stage.
type Event = Result<TaskEvent, String>;

/// Launches each task at most once, whatever Ballista would retry: attempts belong to the driver.
pub(crate) struct Stage {
    id: u64,
    application: String,
    build: String,
    common: Bytes,
    ended: CancellationToken,
    state: Mutex<State>,
}

struct State {
    placement: Placement,
    /// Each is taken when its task is launched.
    bodies: Vec<Bytes>,
    /// The host of each live executor of the driver's build.
    hosts: HashMap<String, String>,
    /// The executor of each running task.
    running: HashMap<usize, String>,
    /// Tasks in order of launch, which is how Ballista numbers them.
    launched: Vec<usize>,
    job: Option<JobId>,
    unsettled: usize,
    /// Dropped after the last event.
    events: Option<UnboundedSender<Event>>,
}

impl Stage {
    pub(crate) fn new(
        id: u64,
        application: &str,
        build: &str,
        request: StageRequest,
        executors: &[ExecutorInfo],
    ) -> (Self, UnboundedReceiver<Event>) {
        let (events, receiver) = unbounded_channel();
        let mut state = State {
            placement: Placement::new(request.waits),
            bodies: Vec::with_capacity(request.tasks.len()),
            hosts: HashMap::new(),
            running: HashMap::new(),
            launched: Vec::new(),
            job: None,
            unsettled: request.tasks.len(),
            events: Some(events),
        };
        state.set_executors(executors, build);
        let now = Instant::now();
        for (index, task) in request.tasks.into_iter().enumerate() {
            state.placement.push(index, &task.preference, now);
            state.bodies.push(task.body);
        }
        let stage = Self {
            id,
            application: application.to_owned(),
            build: build.to_owned(),
            common: request.stage,
            ended: CancellationToken::new(),
            state: Mutex::new(state),
        };
        (stage, receiver)
    }

    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn application(&self) -> &str {
        &self.application
    }

    /// Cancelled once the stage is complete or has failed. Cancel it to stop further launches.
    pub(crate) fn ended(&self) -> &CancellationToken {
        &self.ended
    }

    /// Whether every task has finished or been lost.
    pub(crate) fn is_complete(&self) -> bool {
        self.state.lock().unsettled == 0
    }

    pub(crate) fn set_executors(&self, live: &[ExecutorInfo]) {
        self.state.lock().set_executors(live, &self.build);
    }

    pub(crate) fn finish(&self, task: usize, outcome: Bytes) {
        self.settle(&mut self.state.lock(), task, TaskEvent::Finished { task, outcome });
    }

    /// Gives up the tasks of an executor that [`Self::set_executors`] no longer lists.
    pub(crate) fn lose_executor(&self, executor: &str, reason: &str) {
        let mut state = self.state.lock();
        let lost: Vec<_> = state.running.iter().filter(|(_, on)| *on == executor).map(|(task, _)| *task).collect();
        for task in lost {
            self.settle(&mut state, task, TaskEvent::Lost { task, reason: reason.to_owned() });
        }
    }

    /// Gives up a task that Ballista knows by job and number. Returns whether it was this stage's.
    pub(crate) fn lose_launch(&self, job: &str, number: usize, reason: &str) -> bool {
        let mut state = self.state.lock();
        let ours = state.job.as_ref().is_some_and(|ours| ours.as_str() == job);
        if ours && let Some(&task) = state.launched.get(number) {
            self.settle(&mut state, task, TaskEvent::Lost { task, reason: reason.to_owned() });
        }
        ours
    }

    /// Ends the stage with an error, unless it is complete.
    pub(crate) fn fail(&self, reason: String) {
        if let Some(events) = self.state.lock().events.take() {
            let _ = events.send(Err(reason));
        }
        self.ended.cancel();
    }

    fn settle(&self, state: &mut State, task: usize, event: TaskEvent) {
        if state.running.remove(&task).is_none() {
            return;
        }
        state.tell(event);
        state.unsettled -= 1;
        if state.unsettled == 0 {
            state.events = None;
            self.ended.cancel();
        }
    }

    pub(super) fn running(&self) -> usize {
        self.state.lock().running.len()
    }

    pub(super) fn waiting(&self) -> usize {
        self.state.lock().placement.pending()
    }

    /// Starts up to `limit` tasks on `free`, a list of executors and their idle slots.
    pub(super) fn offer(&self, job: &JobId, free: &[(&str, u32)], limit: usize, now: Instant) -> Offered {
        let state = &mut *self.state.lock();
        let (positions, mut usable): (Vec<usize>, Vec<(&str, u32)>) = free
            .iter()
            .copied()
            .enumerate()
            .filter(|(_, (id, slots))| *slots > 0 && state.hosts.contains_key(*id))
            .unzip();
        if usable.is_empty() || self.ended.is_cancelled() {
            return Offered::default();
        }
        state.job.get_or_insert_with(|| job.clone());
        let mut started = Vec::new();
        for assignment in state.placement.assign(&mut usable, limit, now) {
            let (task, executor) = (assignment.task, usable[assignment.executor].0);
            state.running.insert(task, executor.to_owned());
            state.launched.push(task);
            let host = state.hosts[executor].clone();
            state.tell(TaskEvent::Started { task, executor: executor.to_owned(), host, locality: assignment.locality });
            let launch = TaskLaunch {
                application: self.application.clone(),
                stage: self.common.clone(),
                task: std::mem::take(&mut state.bodies[task]),
            };
            started.push((positions[assignment.executor], RddTask { stage: self.id, index: task, launch }));
        }
        // With no slot left over, the next task to end brings the next offer.
        let declined = usable.iter().any(|(_, slots)| *slots > 0);
        Offered { started, ask_again: state.placement.next_deadline().filter(|_| declined) }
    }
}

/// What a stage made of an offer.
#[derive(Default)]
pub(super) struct Offered {
    /// Each task with the position of its executor in the offer.
    pub(super) started: Vec<(usize, RddTask)>,
    /// When a waiting task may accept a slot that it has just declined.
    pub(super) ask_again: Option<Instant>,
}

impl State {
    fn set_executors(&mut self, live: &[ExecutorInfo], build: &str) {
        let usable = || live.iter().filter(|executor| executor.build == build);
        self.hosts = usable().map(|executor| (executor.id.clone(), executor.host.clone())).collect();
        let sites: Vec<_> =
            usable().map(|executor| ExecutorSite { id: executor.id.clone(), names: executor.names.clone() }).collect();
        self.placement.set_executors(&sites, Instant::now());
    }

    fn tell(&self, event: TaskEvent) {
        // A driver that stopped listening has cancelled the stage.
        if let Some(events) = &self.events {
            let _ = events.send(Ok(event));
        }
    }
}
