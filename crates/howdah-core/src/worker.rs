//! The RDD runtime of one application on one executor: it runs tasks, and answers requests from its peers.

use crate::application::Application;
use crate::blocking::{runtime, spawn_task};
use crate::cache::Cache;
use crate::credentials::DriverCredentials;
use crate::encoding::{self, Data};
use crate::memory::Pool;
use crate::network::Network;
use crate::settings::Settings;
use crate::task::{Interrupt, Task};
use crate::wire::{
    CONFIGURATION_BLOB, CREDENTIALS_BLOB, CachePiece, Notes, Outcome, PartitionId, Payload, Peer, Request, StagePlan,
    TaskPlan,
};
use crate::{Error, Result, allocator, classify, lineage, shuffle};
use bytes::Bytes;
use howdah_hadoop::{Configuration, FileSystems};
use howdah_shuffle::ShuffleStore;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::sync::OnceCell;

/// The scheduler relays no larger outcome.
const OUTCOME_LIMIT: usize = 4 << 20;
/// Each RDD in a chain adds frames to the stack. This is ample for a debug build, and costs only address space.
const STACK_PER_RDD: usize = 16 << 10;
const STACK_FOR_CLOSURES: usize = 7 << 20;

/// Makes the file systems for a configuration.
pub type Connectors = Arc<dyn Fn(Configuration) -> FileSystems + Send + Sync>;

/// Where a [`Worker`] runs, and what it has been granted there.
pub struct Place {
    /// Whose tasks it runs.
    pub application: String,
    /// The executor, as others know it.
    pub executor: Peer,
    /// The way to them.
    pub network: Arc<dyn Network>,
    /// Takes its shuffle files and spills.
    pub disk: ShuffleStore,
    /// How many slots share `memory`.
    pub cores: usize,
    /// The most that tasks and the cache may take. A driver may choose less.
    pub memory: u64,
    /// Those of `--files`, by name.
    pub files: HashMap<String, PathBuf>,
}

/// The runtime of one application on one executor.
pub struct Worker {
    place: Place,
    configuration: Configuration,
    connectors: Connectors,
    credentials: DriverCredentials,
    /// Made for the first task, from the driver's settings.
    application: OnceCell<Arc<Application>>,
}

impl Worker {
    /// The driver's configuration is laid over `configuration`.
    pub fn new(place: Place, configuration: Configuration, connectors: Connectors) -> Self {
        let credentials = DriverCredentials::new(configuration.keyring().clone(), place.network.clone());
        Self { place, configuration, connectors, credentials, application: OnceCell::new() }
    }

    /// Runs one attempt, and returns its encoded [`Outcome`]. Dropping the future cancels it.
    /// `slot` is dropped when its closures have stopped, which may be later.
    pub async fn run(&self, stage: &[u8], task: &[u8], slot: impl Send + 'static) -> Bytes {
        let failed = |error| (Err(error), Notes::default());
        let outcome = self.attempt(stage, task, slot).await.unwrap_or_else(failed);
        let encoded = encoding::to_bytes(&outcome).and_then(|bytes| match bytes.len() {
            0..=OUTCOME_LIMIT => Ok(bytes),
            _ => Err(classify::invalid(
                "a task's accumulators or error message take more than 4 MiB; collect large values instead",
            )),
        });
        encoded.or_else(|error| encoding::to_bytes::<Outcome>(&failed(error))).unwrap_or_default()
    }

    async fn attempt(&self, stage: &[u8], task: &[u8], slot: impl Send + 'static) -> Result<Outcome> {
        let application = self.application().await?;
        let stage = application.load::<StagePlan>(&encoding::from_bytes::<Payload>(stage)?).await?;
        let plan = application.load_once::<TaskPlan>(&encoding::from_bytes::<Payload>(task)?).await?;
        self.credentials.catch_up(plan.credentials).await?;
        let stack = STACK_FOR_CLOSURES + stage.rdds.len() * STACK_PER_RDD;
        let interrupt = InterruptOnDrop(Interrupt::default());
        let executor = application.executor.clone();
        let task = Task::new(application, stage, plan, interrupt.0.clone());
        let work = move || task.run(|| shuffle::return_records(&task, |sink| lineage::encode_root(&task, sink)));
        let running = spawn_task(move || {
            let _held = slot;
            stacker::maybe_grow(stack, stack, work)
        });
        let (result, notes) = running.await.map_err(Error::new)?;
        Ok((result.map(|returned| (returned, executor)), notes))
    }

    async fn application(&self) -> Result<Arc<Application>> {
        self.application.get_or_try_init(|| self.start_application()).await.cloned()
    }

    async fn start_application(&self) -> Result<Arc<Application>> {
        let Place { application: id, executor, network, disk, cores, memory, files } = &self.place;
        let (entries, ()) = tokio::try_join!(network.blob(CONFIGURATION_BLOB), self.credentials.catch_up(0))?;
        let entries: Vec<(String, String)> = encoding::from_bytes(&entries)?;
        let mut configuration = self.configuration.clone();
        entries.iter().try_for_each(|(key, value)| configuration.set(key, value))?;
        let mut settings = Settings::read(&configuration)?;
        let chosen_by_driver = |key: &str| entries.iter().any(|entry| entry.0 == key);
        // The driver tracks map outputs, so where they go is its choice alone.
        settings.shuffle_dir.take_if(|_| !chosen_by_driver("howdah.shuffle.dir"));
        let memory = settings.executor_memory.map_or(*memory, |chosen| chosen.min(*memory));
        if settings.executor_memory.is_some() {
            allocator::heed_budget(memory, *cores);
        }
        let file_systems = (self.connectors)(configuration);
        let store = shuffle::shared_store(&settings, &file_systems).await?.unwrap_or_else(|| disk.clone());
        Ok(Arc::new(Application {
            id: id.as_str().into(),
            store: store.with_compression(settings.shuffle_compression),
            spill_dir: disk.spill_dir(id)?,
            cache: Cache::new(Pool::new(memory as usize, *cores)),
            files: files.clone(),
            blobs: Mutex::default(),
            unanswered: Mutex::default(),
            executor: executor.clone(),
            network: network.clone(),
            settings,
            file_systems,
        }))
    }

    /// Answers an encoded [`Request`].
    pub async fn answer(&self, request: &[u8]) -> Result<Bytes> {
        let (request, application) = (encoding::from_bytes(request)?, self.application().await?);
        match request {
            Request::ReadCache(partition, piece) => {
                off_runtime(move || cache_piece(&application, partition, piece)).await
            }
            Request::CopyCache(partition, level, peer) => {
                off_runtime(move || Ok(lineage::copy_from(&application, &peer, partition, level)?.1)).await
            }
        }
    }

    /// Drops the cached RDD or the blob that has this id.
    pub fn release(&self, id: u64) {
        if id == CREDENTIALS_BLOB {
            let credentials = self.credentials.clone();
            runtime().spawn(async move { credentials.catch_up(u64::MAX).await });
        } else if let Some(application) = self.application.get() {
            application.blobs.lock().remove(&id);
            application.cache.remove(|key| key.1.rdd == id);
        }
    }

    /// Drops all that is cached, for a process that outlives its application.
    pub fn release_all(&self) {
        if let Some(application) = self.application.get() {
            application.blobs.lock().clear();
            application.cache.remove(|_| true);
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
