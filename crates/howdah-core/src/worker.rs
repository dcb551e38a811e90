//! The RDD runtime of one executor: it runs tasks, and answers requests from peers and drivers.

use crate::application::Application;
use crate::blocking::runtime;
use crate::cache::Cache;
use crate::encoding::{self, Data};
use crate::memory::Pool;
use crate::settings::Settings;
use crate::task::{Interrupt, Task};
use crate::wire::{
    CONFIGURATION_BLOB, CachePiece, Notes, Outcome, PartitionId, Payload, Peer, Request, StagePlan, TaskPlan,
};
use crate::{Error, ErrorKind, Result, classify, lineage, shuffle};
use async_trait::async_trait;
use bytes::Bytes;
use howdah_hadoop::{Configuration, FileSystems};
use howdah_shuffle::ShuffleStore;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::sync::OnceCell;

/// The scheduler relays no larger outcome.
const OUTCOME_LIMIT: usize = 4 << 20;
/// Each RDD in a chain adds frames to the stack. This is ample for a debug build, and costs only address space.
const STACK_PER_RDD: usize = 16 << 10;
const STACK_FOR_CLOSURES: usize = 7 << 20;

/// How a process reaches the rest of the cluster.
#[async_trait]
pub trait Network: Send + Sync {
    /// A blob that the driver gave to the scheduler.
    async fn blob(&self, application: &str, id: u64) -> Result<Bytes>;

    /// Has `peer` answer an encoded [`Request`].
    async fn ask(&self, peer: &Peer, request: Bytes) -> Result<Bytes>;
}

/// Sends a request, and decodes its reply.
pub async fn ask<T: Data>(network: &dyn Network, peer: &Peer, request: &Request) -> Result<T> {
    encoding::from_bytes(&network.ask(peer, encoding::to_bytes(request)?).await?)
}

/// Makes the file systems for a configuration.
pub type Connectors = Arc<dyn Fn(Configuration) -> FileSystems + Send + Sync>;

/// The runtime of one executor.
pub struct Worker {
    configuration: Configuration,
    connectors: Connectors,
    disk: ShuffleStore,
    cores: usize,
    /// Shared by the applications that do not set `howdah.executor.memory`.
    cache: Arc<Cache>,
    /// Known once the executor has joined a cluster.
    place: Mutex<Option<(Peer, Arc<dyn Network>)>>,
    applications: Mutex<HashMap<String, Arc<OnceCell<Arc<Application>>>>>,
}

impl Worker {
    /// A runtime that keeps its files in `disk`. Each driver's configuration is laid over `configuration`.
    pub fn new(
        configuration: Configuration,
        connectors: Connectors,
        disk: ShuffleStore,
        cores: usize,
        memory: u64,
    ) -> Self {
        Self {
            configuration,
            connectors,
            disk,
            cores,
            cache: Cache::new(Pool::new(memory as usize, cores)),
            place: Mutex::default(),
            applications: Mutex::default(),
        }
    }

    /// Tells the runtime which executor it is. Drivers count all that it held under an earlier id as lost.
    pub fn join(&self, executor: Peer, network: Arc<dyn Network>) {
        *self.place.lock() = Some((executor, network));
        self.applications.lock().clear();
        self.cache.remove(|_| true);
    }

    /// Runs one attempt, and returns its encoded [`Outcome`]. Dropping the future cancels it.
    /// `slot` is dropped when its closures have stopped, which may be later.
    pub async fn run(&self, application: &str, stage: &[u8], task: &[u8], slot: impl Send + 'static) -> Bytes {
        let failed = |error| (Err(error), Notes::default());
        let outcome = self.attempt(application, stage, task, slot).await.unwrap_or_else(failed);
        let encoded = encoding::to_bytes(&outcome).and_then(|bytes| match bytes.len() {
            0..=OUTCOME_LIMIT => Ok(bytes),
            _ => Err(classify::invalid(
                "a task's accumulators or error message take more than 4 MiB; collect large values instead",
            )),
        });
        encoded.or_else(|error| encoding::to_bytes::<Outcome>(&failed(error))).unwrap_or_default()
    }

    async fn attempt(
        &self,
        application: &str,
        stage: &[u8],
        task: &[u8],
        slot: impl Send + 'static,
    ) -> Result<Outcome> {
        let application = self.application(application).await?;
        let stage = application.load::<StagePlan>(&encoding::from_bytes::<Payload>(stage)?).await?;
        let plan = application.load_once::<TaskPlan>(&encoding::from_bytes::<Payload>(task)?).await?;
        let stack = STACK_FOR_CLOSURES + stage.rdds.len() * STACK_PER_RDD;
        let interrupt = InterruptOnDrop(Interrupt::default());
        let executor = application.executor.clone();
        let task = Task::new(application, stage, plan, interrupt.0.clone());
        let work = move || task.run(|| shuffle::return_records(&task, |sink| lineage::encode_root(&task, sink)));
        let running = runtime().spawn_blocking(move || {
            let _held = slot;
            stacker::maybe_grow(stack, stack, work)
        });
        let (result, notes) = running.await.map_err(Error::new)?;
        Ok((result.map(|returned| (returned, executor)), notes))
    }

    async fn application(&self, id: &str) -> Result<Arc<Application>> {
        let cell = self.applications.lock().entry(id.into()).or_default().clone();
        let application = cell.get_or_try_init(|| self.start_application(id)).await.cloned();
        if application.is_err() {
            self.applications.lock().retain(|other, cell| other != id || cell.initialized());
        }
        application
    }

    async fn start_application(&self, id: &str) -> Result<Arc<Application>> {
        let joining = || classify::transient(ErrorKind::Cluster, "the executor is still joining the cluster");
        let (executor, network) = self.place.lock().clone().ok_or_else(joining)?;
        let entries: Vec<(String, String)> = encoding::from_bytes(&network.blob(id, CONFIGURATION_BLOB).await?)?;
        let mut configuration = self.configuration.clone();
        entries.iter().try_for_each(|(key, value)| configuration.set(key, value))?;
        let mut settings = Settings::read(&configuration)?;
        let chosen_by_driver = |key: &str| entries.iter().any(|entry| entry.0 == key);
        // The driver tracks map outputs, so where they go is its choice alone.
        settings.shuffle_dir.take_if(|_| !chosen_by_driver("howdah.shuffle.dir"));
        let own_memory = settings.executor_memory.filter(|_| chosen_by_driver("howdah.executor.memory"));
        let file_systems = (self.connectors)(configuration);
        let store = shuffle::shared_store(&settings, &file_systems).await?.unwrap_or_else(|| self.disk.clone());
        Ok(Arc::new(Application {
            id: id.into(),
            store: store.with_compression(settings.shuffle_compression),
            spill_dir: self.disk.spill_dir(id)?,
            cache: own_memory
                .map_or_else(|| self.cache.clone(), |limit| Cache::new(Pool::new(limit as usize, self.cores))),
            _tending: crate::folder::tend(self.disk.clone(), id.into(), settings.shuffle_max_age),
            blobs: Mutex::default(),
            unanswered: Mutex::default(),
            executor,
            network,
            settings,
            file_systems,
        }))
    }

    fn running(&self, id: &str) -> Option<Arc<Application>> {
        self.applications.lock().get(id)?.get().cloned()
    }

    /// Answers an encoded [`Request`].
    pub async fn answer(&self, request: &[u8]) -> Result<Bytes> {
        match encoding::from_bytes(request)? {
            Request::ReadShuffle(ranges) => {
                encoding::to_bytes(&self.disk.read(&ranges).await.map_err(crate::wire::Unserved::from))
            }
            Request::ReadCache(application, partition, piece) => {
                let application = self.running(&application);
                off_runtime(move || application.map_or(Ok(None), |it| cache_piece(&it, partition, piece))).await
            }
            Request::CopyCache(application, partition, level, peer) => {
                let application = self.application(&application).await?;
                off_runtime(move || Ok(lineage::copy_from(&application, &peer, partition, level)?.1)).await
            }
            Request::Release(application, id) => {
                if let Some(application) = self.running(&application) {
                    application.blobs.lock().remove(&id);
                    application.cache.remove(|key| key.0 == application.id && key.1.rdd == id);
                    self.disk.remove_shuffle(&application.id, id).await?;
                }
                encoding::to_bytes(&())
            }
        }
    }

    /// Forgets an application, and removes its files from this executor's disk.
    pub async fn end_application(&self, id: &str) {
        if let Some(application) = self.running(id) {
            application.cache.remove(|key| key.0 == application.id);
        }
        self.applications.lock().remove(id);
        if let Err(error) = self.disk.remove_application(id).await {
            tracing::warn!("cannot remove the files of a finished program: {error}");
        }
    }
}

async fn off_runtime<T: Data>(reply: impl FnOnce() -> Result<T> + Send + 'static) -> Result<Bytes> {
    runtime().spawn_blocking(|| encoding::to_bytes(&reply()?)).await.map_err(Error::new)?
}

fn cache_piece(application: &Application, partition: PartitionId, index: usize) -> Result<Option<CachePiece>> {
    let Some(contents) = application.cache.get(&(application.id.clone(), partition)) else { return Ok(None) };
    let Some(piece) = contents.pieces.get(index) else { return Ok(None) };
    let blocks =
        piece.clone().read().map(|block| block.map(|block| (block.records, block.bytes))).collect::<Result<_>>()?;
    Ok(Some(CachePiece { blocks, last: (index + 1 == contents.pieces.len()).then_some(contents.updates) }))
}

struct InterruptOnDrop(Interrupt);

impl Drop for InterruptOnDrop {
    fn drop(&mut self) {
        self.0.trigger();
    }
}
