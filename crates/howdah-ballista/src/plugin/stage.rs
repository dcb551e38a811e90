//! The tasks of one RDD stage on the scheduler: which wait, which run where, and what the driver has been told.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use howdah_locality::{ExecutorSite, Host, Placement, Preference, same_host};
use howdah_protocol::proto::stage_event::Kind;
use howdah_protocol::proto::{self, PlacedTask, StageEvent, Started};
use howdah_protocol::{ExecutorInfo, StageRequest, TaskRequest};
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
    /// The tasks that are kept from `placement`, because an executor may be on its way to one of their hosts.
    held: Vec<(usize, Preference)>,
    /// The hosts of each waiting task that has any, if executors are started for tasks.
    wishes: BTreeMap<usize, Arc<[Host]>>,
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
        is_elastic: bool,
    ) -> (Self, StageEvents) {
        let (events, receiver) = unbounded_channel();
        let mut state = State {
            placement: Placement::new(request.waits),
            held: Vec::new(),
            wishes: BTreeMap::new(),
            bodies: Vec::with_capacity(request.tasks.len()),
            hosts: HashMap::new(),
            running: HashMap::new(),
            printed: 0,
            unsettled: request.tasks.len(),
            events: Some(events),
        };
        state.set_executors(executors);
        let (now, mut has_executor) = (Instant::now(), has_one_of(executors));
        for (index, TaskRequest { body, preference }) in request.tasks.into_iter().enumerate() {
            state.bodies.push(body);
            let has_wish = is_elastic && !preference.hosts.is_empty() && preference.executors.is_empty();
            state.wishes.extend(has_wish.then(|| (index, preference.hosts.as_slice().into())));
            if has_wish && !preference.hosts.iter().any(&mut has_executor) {
                // A new executor is slow at first, so its tasks get the longest wait, whatever their size.
                state.held.push((index, Preference { bytes: 0, ..preference }));
            } else {
                state.placement.push(index, &preference, now);
            }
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
    pub(crate) fn hear(&self, StageEvent { task, kind, .. }: StageEvent) {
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
        let Some(executor) = state.running.remove(&task) else { return };
        let with_executor = !state.hosts.contains_key(&executor);
        state.send(StageEvent { task: task as u64, kind: Some(end), with_executor });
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
        let state = self.state.lock();
        state.placement.pending() + state.held.len()
    }

    /// The executor of each running task.
    pub(crate) fn executors_of_tasks(&self) -> Vec<String> {
        self.state.lock().running.values().cloned().collect()
    }

    /// The hosts of the first waiting tasks that have any.
    pub(crate) fn wishes(&self, limit: usize) -> Vec<Arc<[Host]>> {
        self.state.lock().wishes.values().take(limit).cloned().collect()
    }

    /// Stops holding the tasks that have no host where an executor `is_coming`. Returns whether there were any.
    pub(crate) fn release(&self, mut is_coming: impl FnMut(&Host) -> bool) -> bool {
        self.state.lock().release(|hosts| !hosts.iter().any(&mut is_coming))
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
            state.wishes.remove(&task);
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
        let mut has_executor = has_one_of(live);
        self.release(|hosts| hosts.iter().any(&mut has_executor));
    }

    fn release(&mut self, mut is_due: impl FnMut(&[Host]) -> bool) -> bool {
        let (now, before) = (Instant::now(), self.held.len());
        for (task, preference) in self.held.extract_if(.., |(_, preference)| is_due(&preference.hosts)) {
            self.placement.push(task, &preference, now);
        }
        self.held.len() < before
    }

    fn tell(&self, task: usize, kind: Kind) {
        self.send(StageEvent { task: task as u64, kind: Some(kind), with_executor: false });
    }

    fn send(&self, event: StageEvent) {
        // A driver that stopped listening has cancelled the stage.
        if let Some(events) = &self.events {
            let _ = events.send(Ok(event));
        }
    }
}

/// Tells whether one of `executors` is on a host. Many tasks share few hosts, so it remembers its answers.
fn has_one_of(executors: &[ExecutorInfo]) -> impl FnMut(&Host) -> bool {
    let mut known = HashMap::new();
    move |host| match known.get(host) {
        Some(answer) => *answer,
        None => *known.entry(host.clone()).or_insert(executors.iter().any(|it| same_host(host, &it.names))),
    }
}
