//! The tasks of one RDD stage on the scheduler: which wait, which run where, and what the driver has been told.

use std::collections::HashMap;
use std::time::Instant;

use bytes::Bytes;
use howdah_locality::{ExecutorSite, Placement};
use howdah_protocol::proto::stage_event::Kind;
use howdah_protocol::proto::{self, PlacedTask, StageEvent, Started};
use howdah_protocol::{ExecutorInfo, StageRequest};
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

/// What the tasks of one stage may print to their driver, which bounds what a slow driver leaves waiting here.
const PRINTED_BYTES: usize = 256 << 20;

/// An error ends the stage.
type Event = Result<StageEvent, String>;
pub(crate) type StageEvents = UnboundedReceiver<Event>;

/// Launches each task at most once, whatever Ballista would retry: attempts belong to the driver.
pub(crate) struct Stage {
    id: u64,
    application: String,
    common: Bytes,
    ended: CancellationToken,
    state: Mutex<State>,
}

struct State {
    placement: Placement,
    /// Each is taken when its task is launched.
    bodies: Vec<Bytes>,
    /// The host of each live executor.
    hosts: HashMap<String, String>,
    /// The executor of each running task.
    running: HashMap<usize, String>,
    printed: usize,
    unsettled: usize,
    /// Dropped after the last event.
    events: Option<UnboundedSender<Event>>,
}

impl Stage {
    pub(crate) fn new(
        id: u64,
        application: &str,
        request: StageRequest,
        executors: &[ExecutorInfo],
    ) -> (Self, StageEvents) {
        let (events, receiver) = unbounded_channel();
        let mut state = State {
            placement: Placement::new(request.waits),
            bodies: Vec::with_capacity(request.tasks.len()),
            hosts: HashMap::new(),
            running: HashMap::new(),
            printed: 0,
            unsettled: request.tasks.len(),
            events: Some(events),
        };
        state.set_executors(executors);
        let now = Instant::now();
        for (index, task) in request.tasks.into_iter().enumerate() {
            state.placement.push(index, &task.preference, now);
            state.bodies.push(task.body);
        }
        let stage = Self {
            id,
            application: application.to_owned(),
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
        self.state.lock().set_executors(live);
    }

    /// Passes on what an executor says of a task.
    pub(crate) fn hear(&self, StageEvent { task, kind }: StageEvent) {
        let (state, task) = (&mut *self.state.lock(), task as usize);
        match kind {
            Some(end @ (Kind::Finished(_) | Kind::Lost(_))) => self.settle(state, task, end),
            Some(Kind::Printed(mut printed)) if state.running.contains_key(&task) && state.printed <= PRINTED_BYTES => {
                state.printed += printed.text.len();
                if state.printed > PRINTED_BYTES {
                    printed.text = format!("(past {} MiB, what this stage prints is dropped)\n", PRINTED_BYTES >> 20);
                }
                state.tell(task, Kind::Printed(printed));
            }
            _ => {}
        }
    }

    /// Gives up the tasks of an executor that [`Self::set_executors`] no longer lists.
    pub(crate) fn lose_executor(&self, executor: &str, reason: &str) {
        let mut state = self.state.lock();
        let lost: Vec<_> = state.running.iter().filter(|(_, on)| *on == executor).map(|(task, _)| *task).collect();
        for task in lost {
            self.settle(&mut state, task, Kind::Lost(reason.to_owned()));
        }
    }

    /// Ends the stage with an error, unless it is complete.
    pub(crate) fn fail(&self, reason: String) {
        if let Some(events) = self.state.lock().events.take() {
            let _ = events.send(Err(reason));
        }
        self.ended.cancel();
    }

    fn settle(&self, state: &mut State, task: usize, end: Kind) {
        if state.running.remove(&task).is_none() {
            return;
        }
        state.tell(task, end);
        state.unsettled -= 1;
        if state.unsettled == 0 {
            state.events = None;
            self.ended.cancel();
        }
    }

    pub(crate) fn running(&self) -> usize {
        self.state.lock().running.len()
    }

    pub(crate) fn waiting(&self) -> usize {
        self.state.lock().placement.pending()
    }

    /// Starts up to `limit` tasks on `free`, a list of executors and their idle slots.
    pub(super) fn offer(&self, free: &[(&str, u32)], limit: usize, now: Instant) -> Offered {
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

        let mut started = Vec::new();
        for assignment in state.placement.assign(&mut usable, limit, now) {
            let (task, executor) = (assignment.task, usable[assignment.executor].0);
            state.running.insert(task, executor.to_owned());

            let host = state.hosts[executor].clone();
            let locality = proto::Locality::from(assignment.locality).into();
            state.tell(task, Kind::Started(Started { executor: executor.to_owned(), host, locality }));
            let placed = PlacedTask {
                application: self.application.clone(),
                stage: self.id,
                index: task as u64,
                common: self.common.clone(),
                body: std::mem::take(&mut state.bodies[task]),
            };
            started.push((positions[assignment.executor], placed));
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
    pub(super) started: Vec<(usize, PlacedTask)>,
    /// When a waiting task may accept a slot that it has just declined.
    pub(super) ask_again: Option<Instant>,
}

impl State {
    fn set_executors(&mut self, live: &[ExecutorInfo]) {
        self.hosts = live.iter().map(|executor| (executor.id.clone(), executor.host.clone())).collect();
        let sites: Vec<_> = live
            .iter()
            .map(|executor| ExecutorSite { id: executor.id.clone(), names: executor.names.clone() })
            .collect();
        self.placement.set_executors(&sites, Instant::now());
    }

    fn tell(&self, task: usize, kind: Kind) {
        // A driver that stopped listening has cancelled the stage.
        if let Some(events) = &self.events {
            let _ = events.send(Ok(StageEvent { task: task as u64, kind: Some(kind) }));
        }
    }
}
