//! The driver: it holds the lineage, cuts it into stages, and decides what runs again after a failure.

pub(crate) mod broadcasts;
mod caller;
mod connection;
mod counters;
mod credentials;
mod deep;
mod ending;
mod failures;
mod graph;
mod ids;
mod job;
mod map_outputs;
mod numbering;
mod round;
mod shuffle;
mod stage;
mod staleness;
pub(crate) mod totals;
mod walk;

pub(crate) use caller::{CALLER, Labels};
pub(crate) use connection::{Connection, Upload};
pub(crate) use deep::deep;
pub(crate) use graph::{Body, Edge, Layout, Node, Origin, Shuffle};
pub(crate) use job::{Answer, run_job};
pub(crate) use walk::Walk;

use crate::backend::{Master, Shipment};
use crate::report::History;
use crate::{Error, ErrorKind, Result};
use broadcasts::Broadcasts;
use caller::Groups;
use counters::ScriptCounters;
use howdah_core::blocking::block_on;
use howdah_core::classify;
use howdah_core::settings::Settings;
use howdah_core::worker::Connectors;
use howdah_hadoop::FileSystems;
use howdah_protocol::limits::NEVER;
use ids::Ids;
use parking_lot::Mutex;
use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;
use tokio_util::sync::CancellationToken;
use totals::Accumulators;

const EXECUTOR_WAIT: Duration = Duration::from_secs(30);

/// What a [`crate::Context`] and its clones share.
pub(crate) struct Driver {
    /// Tells its broadcasts and accumulators from those of any other context.
    pub(crate) token: u32,
    pub(crate) master: Master,
    shipment: Shipment,
    pub(crate) settings: Settings,
    pub(crate) file_systems: FileSystems,
    pub(crate) connectors: Connectors,
    pub(crate) history: History,
    pub(crate) accumulators: Accumulators,
    pub(crate) counters: ScriptCounters,
    pub(crate) groups: Groups,
    pub(crate) broadcasts: Arc<Broadcasts>,
    pub(crate) args: Vec<String>,
    /// The RDDs that SQL can name, by their names in lower case. `None` once their context has been dropped.
    pub(crate) views: Mutex<Option<BTreeMap<String, Box<dyn Any + Send>>>>,
    /// Made by the first job, so a program that only plans starts no cluster.
    connection: Mutex<Option<Arc<Connection>>>,
    ids: Arc<Ids>,
    stopped: CancellationToken,
    /// A child of `stopped` that the running jobs watch.
    running: Mutex<CancellationToken>,
    busy: AtomicUsize,
    stages_begun: AtomicUsize,
    /// How many map outputs have come out differently when they were made again.
    changes: AtomicU64,
}

/// Marks work that an interruption must let clean up after itself.
pub(crate) struct Busy<'a>(&'a Driver);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.busy.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Driver {
    pub(crate) fn new(
        master: Master,
        shipment: Shipment,
        file_systems: FileSystems,
        connectors: Connectors,
        history: History,
        args: Vec<String>,
    ) -> Result<Self> {
        let stopped = CancellationToken::new();
        let settings = Settings::read(file_systems.configuration())?;
        history.show(&settings, &master)?;
        Ok(Self {
            token: rand::random(),
            changes: AtomicU64::new(0),
            settings,
            master,
            shipment,
            file_systems,
            connectors,
            history,
            accumulators: Accumulators::default(),
            counters: ScriptCounters::default(),
            groups: Groups::default(),
            broadcasts: Arc::default(),
            args,
            views: Mutex::new(Some(BTreeMap::new())),
            connection: Mutex::default(),
            ids: Arc::default(),
            running: Mutex::new(stopped.child_token()),
            stopped,
            busy: AtomicUsize::new(0),
            stages_begun: AtomicUsize::new(0),
        })
    }

    pub(crate) fn next_id(&self) -> u64 {
        self.ids.next()
    }

    pub(crate) fn connect(&self) -> Result<Arc<Connection>> {
        let mut connection = self.connection.lock();
        match &*connection {
            Some(connection) => Ok(connection.clone()),
            None => Ok(connection.insert(Arc::new(self.wait(Connection::open(self))?)).clone()),
        }
    }

    pub(crate) fn connected(&self) -> Option<Arc<Connection>> {
        self.connection.lock().clone()
    }

    /// How long a job waits while there is no executor. On YARN that is a queue doing its work, so it has no limit.
    pub(crate) fn executor_wait(&self) -> Duration {
        self.settings.executor_wait.unwrap_or(if self.master == Master::Yarn { NEVER } else { EXECUTOR_WAIT })
    }

    pub(crate) fn busy(&self) -> Busy<'_> {
        self.busy.fetch_add(1, Ordering::SeqCst);
        Busy(self)
    }

    /// Blocks until `work` is done, or until the jobs are cancelled.
    pub(crate) fn wait<T, E: Into<Error>>(&self, work: impl Future<Output = Result<T, E>>) -> Result<T> {
        let (running, caller) = (self.running.lock().clone(), CALLER.with_borrow(|it| it.cancel.clone()));
        let name = Labels::current(self.token).group;
        let group = name.as_deref().map(|name| self.groups.join(name)).unwrap_or_default();
        let work = running.run_until_cancelled(caller.run_until_cancelled(group.run_until_cancelled(work)));
        let done = deep(|| block_on(work)).flatten().flatten();
        let reason = match name {
            _ if self.stopped.is_cancelled() => "the program was interrupted, or its context stopped".into(),
            Some(name) if group.is_cancelled() => format!("the job was cancelled with its group {name:?}"),
            _ => "the job was cancelled".into(),
        };
        done.ok_or_else(|| classify::permanent(ErrorKind::Cancelled, reason))?.map_err(Into::into)
    }

    pub(crate) fn cancel_jobs(&self) {
        std::mem::replace(&mut *self.running.lock(), self.stopped.child_token()).cancel();
    }

    /// Cancels the running jobs and all later ones. Returns whether any is now cleaning up.
    pub(crate) fn interrupt(&self) -> bool {
        self.stopped.cancel();
        self.busy.load(Ordering::SeqCst) > 0
    }
}
