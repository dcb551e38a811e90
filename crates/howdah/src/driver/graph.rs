//! The lineage: one node per RDD, with its record type erased.

use super::Driver;
use super::deep;
use super::map_outputs::MapOutputs;
use super::numbering::Numbering;
use crate::{Location, Partitioning, Result, StorageLevel};
use bytes::Bytes;
use howdah_core::registry::Parcel;
use howdah_core::wire::{PartitionId, Peer};
use howdah_hadoop::input::InputSplit;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

/// A call in the user's program, shown as `map at main.rs:12`.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    name: &'static str,
    site: &'static std::panic::Location<'static>,
}

impl Origin {
    #[track_caller]
    pub(crate) fn here(name: &'static str) -> Self {
        Self { name, site: std::panic::Location::caller() }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}:{}", self.name, self.site.file().rsplit('/').next().unwrap_or_default(), self.site.line())
    }
}

/// What a partition reads.
#[derive(Clone)]
pub(crate) enum Edge {
    /// The partition with this index, within the same task.
    Narrow(Arc<Node>, usize),
    /// The blocks for the reducer with this index.
    Shuffle(Arc<Shuffle>, usize),
}

impl Edge {
    /// The RDD whose records pass along this edge.
    pub(crate) fn source(&self) -> &Arc<Node> {
        match self {
            Self::Narrow(node, _) => node,
            Self::Shuffle(shuffle, _) => &shuffle.writer,
        }
    }
}

/// The link between the tasks that write a shuffle and those that read it.
pub(crate) struct Shuffle {
    pub(crate) id: u64,
    /// The RDD whose partitions are the map tasks. Each has one record, its `MapResult`.
    pub(crate) writer: Arc<Node>,
    /// Held while a job runs map tasks, so that a second job waits for them instead of repeating them.
    pub(super) running: tokio::sync::Mutex<()>,
    pub(super) numbering: Arc<Numbering>,
    pub(super) state: Mutex<MapOutputs>,
}

/// The driver's side of a planned RDD.
pub(crate) trait Layout: Send + Sync {
    fn partitions(&self) -> usize;
    /// What the executor needs to compute the partition.
    fn description(&self, index: usize) -> Result<Bytes>;
    fn edges(&self, index: usize) -> Vec<Edge>;
    fn locations(&self, index: usize) -> Vec<Location>;
    /// The files that the partition itself reads.
    fn split(&self, index: usize) -> Option<&InputSplit>;
}

/// A planned RDD.
pub(crate) struct Body {
    pub(crate) operator: Parcel,
    pub(crate) layout: Box<dyn Layout>,
    pub(crate) partitioning: Option<Partitioning>,
    /// One edge to each RDD that any partition reads.
    pub(crate) parents: Vec<Edge>,
}

type Planner = Box<dyn Fn() -> Result<Arc<Body>> + Send + Sync>;

enum State {
    /// Planning may list files or run a job, so it waits for the first action.
    Unplanned(Planner),
    Planned(Arc<Body>),
}

/// How an RDD is persisted, and which executors have each partition.
pub(super) struct Persisted {
    /// What executors keep the partitions under. With a new one, a task that is still running cannot add a stale one.
    pub(super) id: u64,
    pub(super) level: StorageLevel,
    pub(super) holders: HashMap<usize, Vec<Peer>>,
}

pub(crate) struct Node {
    pub(crate) id: u64,
    pub(crate) origin: Origin,
    pub(crate) driver: Arc<Driver>,
    /// `None` only while the node is dropped.
    state: Mutex<Option<State>>,
    pub(super) persisted: Mutex<Option<Persisted>>,
    pub(crate) checkpoint: Mutex<Option<String>>,
    pub(crate) name: Mutex<Option<String>>,
}

impl Node {
    pub(crate) fn new(driver: &Arc<Driver>, origin: Origin, planner: Planner) -> Arc<Self> {
        let id = driver.next_id();
        driver.broadcasts.rdd_made(id);
        Arc::new(Self {
            id,
            origin,
            driver: driver.clone(),
            state: Mutex::new(Some(State::Unplanned(planner))),
            persisted: Mutex::default(),
            checkpoint: Mutex::default(),
            name: Mutex::default(),
        })
    }

    /// Plans this RDD and all that it reads, the first time that it succeeds.
    pub(crate) fn body(&self) -> Result<Arc<Body>> {
        let mut state = self.state.lock();
        match state.as_ref().expect("the node is alive") {
            State::Planned(body) => Ok(body.clone()),
            State::Unplanned(planner) => {
                let body = deep(planner).map_err(|error| howdah_core::classify::locate(self.origin, error))?;
                *state = Some(State::Planned(body.clone()));
                Ok(body)
            }
        }
    }

    pub(crate) fn partitions(&self) -> Result<usize> {
        Ok(self.body()?.layout.partitions())
    }

    /// Cuts the lineage: from now on the partitions come from `body`.
    pub(crate) fn replace(&self, body: Arc<Body>) {
        let _outdated = self.state.lock().replace(State::Planned(body));
    }

    pub(crate) fn storage_level(&self) -> Option<StorageLevel> {
        self.persisted.lock().as_ref().map(|persisted| persisted.level)
    }

    pub(crate) fn persist(&self, level: StorageLevel) {
        if self.storage_level() != Some(level) {
            self.unpersist();
            let id = self.driver.next_id();
            *self.persisted.lock() = Some(Persisted { id, level, holders: HashMap::new() });
        }
    }

    pub(crate) fn unpersist(&self) {
        let persisted = self.persisted.lock().take();
        if let Some((persisted, connection)) = persisted.zip(self.driver.connected()) {
            howdah_core::blocking::block_on(connection.release(persisted.id));
        }
    }

    /// Drops the cached partitions if they may be older than the change `basis`.
    pub(super) fn rebase_cache(&self, basis: u64) -> Result<()> {
        let (driver, mut persisted) = (&self.driver, self.persisted.lock());
        let Some(persisted) = persisted.as_mut().filter(|persisted| persisted.id < basis) else { return Ok(()) };
        let stale = std::mem::replace(&mut persisted.id, driver.next_id());
        persisted.holders.clear();
        driver.connected().into_iter().for_each(|connection| connection.release_later(stale));
        driver.accumulators.take_back(self.id, ..)
    }

    pub(super) fn note_cached(&self, PartitionId { rdd, index }: PartitionId, executor: Peer, holds: bool) {
        if let Some(persisted) = self.persisted.lock().as_mut().filter(|persisted| persisted.id == rdd) {
            let holders = persisted.holders.entry(index).or_default();
            holders.retain(|holder| holder.id != executor.id);
            holders.extend(holds.then_some(executor));
        }
    }

    /// This node and every node that it draws on, each once.
    pub(crate) fn ancestry(self: &Arc<Self>) -> Result<Vec<Arc<Body>>> {
        let (mut bodies, mut waiting) = (HashMap::new(), vec![self.clone()]);
        while let Some(node) = waiting.pop() {
            if let std::collections::hash_map::Entry::Vacant(unseen) = bodies.entry(node.id) {
                waiting.extend(unseen.insert(node.body()?).parents.iter().map(|edge| edge.source().clone()));
            }
        }
        Ok(bodies.into_values().collect())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Some(persisted) = self.persisted.get_mut()
            && let Some(connection) = self.driver.connected()
        {
            connection.release_later(persisted.id);
        }
        self.driver.broadcasts.rdd_dropped(self.id);
        let state = self.state.get_mut().take();
        deep(|| drop(state));
    }
}
