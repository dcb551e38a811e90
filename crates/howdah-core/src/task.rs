//! One attempt while it runs.

use crate::accumulate::{Accumulate, Tally};
use crate::application::Application;
use crate::blocking::{block_on, runtime};
use crate::capture::Handle;
use crate::encoding::Data;
use crate::memory::Scratch;
use crate::records::{self, Cancellation, OrRaise};
use crate::wire::{Metrics, Notes, PartitionId, Payload, Peer, StagePlan, TaskPlan};
use crate::{Error, ErrorKind, Result, position};
use bytes::Bytes;
use howdah_hadoop::FileSystems;
use howdah_hadoop::input::ReadContext;
use parking_lot::Mutex;
use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

/// Stops an attempt, whether it is computing or waiting.
#[derive(Clone, Default)]
pub(crate) struct Interrupt {
    flag: Cancellation,
    waits: CancellationToken,
}

impl Interrupt {
    pub(crate) fn trigger(&self) {
        self.flag.set();
        self.waits.cancel();
    }
}

/// Called when an attempt ends, with its error if it failed.
pub type Listener = Box<dyn FnOnce(Option<&Error>) + Send>;

/// A running attempt.
#[derive(Clone)]
pub struct Task(Arc<State>);

struct State {
    application: Arc<Application>,
    stage: Arc<StagePlan>,
    plan: Arc<TaskPlan>,
    /// The index of each RDD in the stage's list.
    rdds: HashMap<u64, usize>,
    partitions: HashMap<PartitionId, Bytes>,
    interrupt: Interrupt,
    scratch: Scratch,
    input: ReadContext,
    notes: Mutex<Notes>,
    tally: Mutex<Tally>,
    listeners: Mutex<Vec<Listener>>,
}

thread_local! {
    static CURRENT: RefCell<Option<Task>> = const { RefCell::new(None) };
    /// Those that the attempt has read. With a count of their own, threads do not contend for one at each record.
    static BROADCASTS: RefCell<Vec<(Handle, Rc<dyn Any>)>> = const { RefCell::new(Vec::new()) };
}

impl Task {
    pub(crate) fn new(
        application: Arc<Application>,
        stage: Arc<StagePlan>,
        plan: Arc<TaskPlan>,
        interrupt: Interrupt,
    ) -> Self {
        Self(Arc::new(State {
            rdds: stage.rdds.iter().enumerate().map(|(index, rdd)| (rdd.id, index)).collect(),
            partitions: plan.partitions.iter().cloned().collect(),
            scratch: Scratch::new(
                application.cache.pool.clone(),
                application.spill_dir.clone(),
                interrupt.flag.clone(),
            ),
            input: ReadContext::new(application.file_systems.clone(), runtime().clone()),
            notes: Mutex::default(),
            tally: Mutex::default(),
            listeners: Mutex::default(),
            application,
            stage,
            plan,
            interrupt,
        }))
    }

    /// Runs `work` as this attempt, then its listeners, last first. No panic gets past it.
    pub(crate) fn run<R>(&self, work: impl FnOnce() -> Result<R>) -> (Result<R>, Notes) {
        CURRENT.set(Some(self.clone()));
        let mut result = records::catch(work);
        let positions = position::take_interrupted();
        while let Some(listener) = self.last_listener() {
            let heard = records::catch(|| {
                listener(result.as_ref().err().map(|failure| &failure.0));
                Ok(())
            });
            result = result.and_then(|value| heard.map(|()| value));
        }
        CURRENT.set(None);
        BROADCASTS.take();

        let source = PartitionId { rdd: self.0.stage.scope, index: self.0.plan.partition };
        let updates = self.swap_tally(Tally::default()).close(source);
        let metrics = self.metrics();
        let mut notes = Notes { metrics, ..std::mem::take(&mut self.0.notes.lock()) };
        notes.warnings.extend(self.0.input.take_warnings());
        notes.skipped_files = self.0.input.take_skipped_files();
        let opened = notes.reading.take();
        let result = match result {
            Ok(value) => updates.map(|updates| notes.updates = updates).map(|()| value),
            Err((error, failed_in)) => {
                notes.failed_in = failed_in;
                // Other failures name their own file, or have nothing to do with a record.
                if error.kind() == ErrorKind::Program {
                    notes.reading = position::describe(&positions, self.file_systems()).or(opened);
                }
                Err(error)
            }
        };
        (result, notes)
    }

    fn last_listener(&self) -> Option<Listener> {
        self.0.listeners.lock().pop()
    }

    /// The attempt that this thread runs.
    pub fn current() -> Option<Self> {
        CURRENT.with_borrow(Clone::clone)
    }

    /// Which attempt it is.
    pub fn plan(&self) -> &TaskPlan {
        &self.0.plan
    }

    /// The executor that runs it.
    pub fn executor(&self) -> &Peer {
        &self.0.application.executor
    }

    /// Its memory and spill folder.
    pub fn scratch(&self) -> &Scratch {
        &self.0.scratch
    }

    /// Reads input, and counts the bytes.
    pub fn input(&self) -> &ReadContext {
        &self.0.input
    }

    /// The file systems, with the driver's configuration.
    pub fn file_systems(&self) -> &FileSystems {
        &self.0.application.file_systems
    }

    /// Where the file of `--files` that has this name is.
    pub fn file(&self, name: &str) -> Result<&std::path::Path> {
        let missing = || crate::classify::invalid(format_args!("no file named {name:?} was given with --files"));
        self.0.application.files.get(name).map(|path| path.as_path()).ok_or_else(missing)
    }

    /// Whether its result is no longer wanted.
    pub fn is_cancelled(&self) -> bool {
        self.0.interrupt.flag.is_set()
    }

    /// Ends the attempt here if it was cancelled.
    #[inline]
    pub fn check_cancelled(&self) {
        self.0.interrupt.flag.check();
    }

    /// Blocks until `future` is ready or the attempt is cancelled.
    pub fn wait<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        block_on(self.0.interrupt.waits.run_until_cancelled(future)).ok_or_else(records::cancelled)
    }

    /// The value of a payload, such as a broadcast.
    pub fn load<T: Data>(&self, payload: &Payload) -> Result<Arc<T>> {
        self.wait(self.0.application.load(payload))?
    }

    /// The value of a broadcast, or `None` if this thread runs no attempt.
    #[inline]
    pub fn broadcast<T: Data>(handle: Handle) -> Option<Rc<Arc<T>>> {
        let loaded =
            BROADCASTS.with_borrow(|all| all.iter().find(|entry| entry.0 == handle).map(|entry| entry.1.clone()));
        loaded.and_then(|value| value.downcast().ok()).or_else(|| {
            let task = Self::current()?;
            handle.check_context(task.0.stage.context).or_raise();
            let value = Rc::new(task.load::<T>(&Payload::Blob(handle.id())).or_raise());
            BROADCASTS.with_borrow_mut(|all| all.push((handle, value.clone())));
            Some(value)
        })
    }

    /// Adds a listener for the end of the attempt.
    pub fn listen(&self, listener: Listener) {
        self.0.listeners.lock().push(listener);
    }

    /// Adds to an accumulator.
    pub fn accumulate<T: Accumulate>(&self, accumulator: Handle, value: T) {
        accumulator.check_context(self.0.stage.context).or_raise();
        self.0.tally.lock().add(accumulator, value);
    }

    /// What it has done so far.
    pub fn metrics(&self) -> Metrics {
        Metrics {
            input_bytes: self.0.input.bytes_read(),
            spill_bytes: self.0.scratch.spilled(),
            ..self.0.notes.lock().metrics
        }
    }

    /// Records something for the driver.
    pub fn note(&self, write: impl FnOnce(&mut Notes)) {
        write(&mut self.0.notes.lock());
    }

    pub(crate) fn application(&self) -> &Arc<Application> {
        &self.0.application
    }

    pub(crate) fn stage(&self) -> &StagePlan {
        &self.0.stage
    }

    pub(crate) fn rdd(&self, id: u64) -> Option<&crate::wire::RddPlan> {
        self.0.rdds.get(&id).map(|index| &self.0.stage.rdds[*index])
    }

    pub(crate) fn description(&self, partition: PartitionId) -> &[u8] {
        self.0.partitions.get(&partition).map_or(&[], |bytes| bytes)
    }

    pub(crate) fn swap_tally(&self, tally: Tally) -> Tally {
        std::mem::replace(&mut self.0.tally.lock(), tally)
    }
}
