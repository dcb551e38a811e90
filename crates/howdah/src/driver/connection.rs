//! The driver's hold on its cluster, and on the data that the application keeps there.

use super::Driver;
use super::credentials::Courier;
use super::ids::Ids;
use crate::backend::yarn::Link;
use crate::backend::{Backend, Master, Remote, Threads, peer};
use crate::report::History;
use crate::roles;
use crate::{Data, ErrorKind, Result};
use async_trait::async_trait;
use bytes::Bytes;
use howdah_core::blocking::runtime;
use howdah_core::network::{Network, Served};
use howdah_core::wire::{CONFIGURATION_BLOB, CREDENTIALS_BLOB, Delegated, Payload, Peer};
use howdah_core::{classify, encoding, folder};
use howdah_hadoop::Configuration;
use howdah_protocol::ExecutorInfo;
use howdah_shuffle::{FileRange, ShuffleStore};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio_util::task::AbortOnDropHandle;

/// How long the end of a program waits for shared shuffle data to be removed. What is left is swept later.
const CLEANUP_PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Connection {
    pub(super) cluster: Arc<dyn Backend>,
    /// `None` where tasks run in this process, and share its keyring.
    courier: Option<Courier>,
    /// The store that `howdah.shuffle.dir` names.
    pub(super) shared: Option<ShuffleStore>,
    /// Where the driver keeps large results.
    pub(super) disk: ShuffleStore,
    ids: Arc<Ids>,
    /// For each executor that failed to answer a task, that task's id. What it stored before then counts as lost.
    silent: Mutex<HashMap<String, u64>>,
    tending: Vec<AbortOnDropHandle<()>>,
}

/// The executors that were alive at one moment.
pub(crate) struct Live {
    pub(super) executors: HashMap<String, ExecutorInfo>,
    silent: HashMap<String, u64>,
}

impl Live {
    /// Whether `executor` still serves what the attempt with this id stored.
    pub(super) fn serves(&self, executor: &Peer, attempt: u64) -> bool {
        self.executors.contains_key(&executor.id) && self.silent.get(&executor.id).is_none_or(|since| attempt > *since)
    }

    pub(super) fn peers(&self) -> Vec<Peer> {
        self.executors.values().map(peer).collect()
    }

    pub(crate) fn cores(&self) -> usize {
        self.executors.values().map(|executor| executor.cores as usize).sum()
    }
}

impl Connection {
    pub(super) async fn open(driver: &Driver) -> Result<Self> {
        let (settings, configuration) = (&driver.settings, driver.file_systems.configuration());
        let disk = folder::local_store(&settings.local_dir)?;
        let shared = howdah_core::shuffle::shared_store(settings, &driver.file_systems).await?;
        let shipment = &driver.shipment;
        if !matches!(driver.master, Master::Local { .. }) {
            roles::check_would_serve()?;
        }
        let cluster: Box<dyn Backend> = match &driver.master {
            Master::Local { cores } => {
                let storage = (configuration.clone(), driver.connectors.clone());
                Box::new(Threads::new(*cores, shipment, settings, storage, disk.clone()))
            }
            Master::LocalCluster { executors, cores } => {
                Box::new(Remote::start(*executors, *cores, shipment, settings, configuration).await?)
            }
            Master::Remote { address } => Box::new(Remote::connect(address, shipment, settings).await?),
            Master::Yarn => Box::new(Remote::on_yarn(shipment, settings, configuration, &driver.history).await?),
        };
        let cluster: Arc<dyn Backend> = cluster.into();
        let courier = if matches!(driver.master, Master::Local { .. }) {
            cluster.put_blob(CREDENTIALS_BLOB, encoding::to_bytes::<Delegated>(&None)?).await?;
            None
        } else {
            Some(Courier::start(cluster.clone(), &driver.file_systems).await?)
        };
        let entries = encoding::to_bytes(&executor_settings(configuration, driver))?;
        cluster.put_blob(CONFIGURATION_BLOB, entries).await?;
        if let Some(store) = &shared {
            let unusable = |error| classify::within("cannot write to howdah.shuffle.dir", error);
            let folder =
                howdah_core::shuffle::make_shared_folder(settings, &driver.file_systems, cluster.application());
            folder.await.map_err(unusable)?;
            store.keep_alive(cluster.application()).await.map_err(|error| unusable(error.into()))?;
        }
        let tend =
            |store: &ShuffleStore| folder::tend(store.clone(), cluster.application().into(), settings.shuffle_max_age);
        let tending = shared.iter().chain([&disk]).map(tend).collect();
        Ok(Self { cluster, courier, shared, disk, ids: driver.ids.clone(), silent: Mutex::default(), tending })
    }

    pub(super) async fn close(&self, history: &History) {
        self.tending.iter().for_each(AbortOnDropHandle::abort);
        self.cluster.shutdown().await;
        if let Some(courier) = &self.courier {
            courier.finish().await;
        }
        for store in self.shared.iter().chain([&self.disk]) {
            let removal =
                tokio::time::timeout(CLEANUP_PATIENCE, store.remove_application(self.cluster.application())).await;
            if let Err(cause) =
                removal.map_err(|late| late.to_string()).and_then(|done| done.map_err(|error| error.to_string()))
            {
                history.warn(format!("some shuffle files are left ({cause}); `howdah sweep` removes them"));
            }
        }
    }

    /// Sends tokens and secrets that are new, and returns their version.
    pub(super) async fn deliver_credentials(&self) -> Result<u64> {
        match &self.courier {
            Some(courier) => courier.deliver().await,
            None => Ok(0),
        }
    }

    pub(crate) fn application(&self) -> &str {
        self.cluster.application()
    }

    pub(crate) fn executors(&self) -> Vec<ExecutorInfo> {
        self.cluster.executors()
    }

    pub(crate) fn yarn(&self) -> Option<&Link> {
        self.cluster.yarn()
    }

    pub(crate) fn live(&self) -> Live {
        Live {
            executors: self.executors().into_iter().map(|executor| (executor.id.clone(), executor)).collect(),
            silent: self.silent.lock().clone(),
        }
    }

    pub(super) fn note_silent(&self, executor: String, attempt: u64) {
        let mut silent = self.silent.lock();
        let since = silent.entry(executor).or_default();
        *since = attempt.max(*since);
    }

    /// Encodes `value` for executors. Past `inline_limit` bytes the scheduler holds it until the upload is dropped.
    pub(crate) async fn upload<T: Data>(self: &Arc<Self>, value: &T, inline_limit: usize) -> Result<Upload> {
        let bytes = encoding::to_bytes(value)?;
        if bytes.len() < inline_limit {
            return Ok(Upload {
                payload: Payload::Inline(bytes),
                connection: self.clone(),
                is_kept_by_executors: true,
            });
        }
        let id = self.ids.next();
        let upload = Upload { payload: Payload::Blob(id), connection: self.clone(), is_kept_by_executors: true };
        self.cluster.put_blob(id, bytes).await?;
        Ok(upload)
    }

    /// Has every executor drop what it holds under `id`. One that does not hear drops it when the program ends.
    pub(crate) async fn release(&self, id: u64) {
        let executors = self.executors();
        futures::future::join_all(executors.iter().map(|executor| self.cluster.release(executor, id))).await;
    }

    pub(super) fn release_later(self: Arc<Self>, id: u64) {
        runtime().spawn(async move { self.release(id).await });
    }

    /// Removes the files of a shuffle, or of a job's results, in the background.
    pub(super) fn remove_files_later(self: Arc<Self>, id: u64) {
        runtime().spawn(async move {
            match &self.shared {
                Some(store) => drop(store.remove_shuffle(self.cluster.application(), id).await),
                None => self.release(id).await,
            }
        });
    }
}

/// The driver's configuration as executors get it: with secrets only if they are shared, and with nothing that depends on where it runs.
fn executor_settings(configuration: &Configuration, driver: &Driver) -> Vec<(String, String)> {
    let mut entries =
        if configuration.shares_secrets() { configuration.entries() } else { configuration.shareable_entries() };
    entries.extend(driver.settings.shuffle_dir.as_ref().map(|dir| ("howdah.shuffle.dir".into(), dir.to_string())));
    // Between machines LZ4 is quicker than the network.
    if matches!(driver.master, Master::Remote { .. } | Master::Yarn)
        && driver.settings.shuffle_dir.is_none()
        && configuration.get("howdah.shuffle.compress").is_none()
    {
        entries.push(("howdah.shuffle.compress".into(), "true".into()));
    }
    entries
}

#[async_trait]
impl Network for Connection {
    async fn blob(&self, _: u64) -> Result<Bytes> {
        Err(classify::permanent(ErrorKind::Cluster, "only executors fetch blobs"))
    }

    async fn read_shuffle(&self, peer: &Peer, ranges: &[FileRange]) -> Result<Served> {
        self.cluster.read_shuffle(peer, ranges).await
    }

    async fn ask(&self, _: &Peer, _: Bytes) -> Result<Bytes> {
        Err(classify::permanent(ErrorKind::Cluster, "only executors read each other's caches"))
    }
}

/// A value that tasks can load for as long as this is kept.
pub(crate) struct Upload {
    pub(crate) payload: Payload,
    connection: Arc<Connection>,
    is_kept_by_executors: bool,
}

impl Upload {
    /// For a value that one task loads and no executor keeps, so that its end costs no call to each of them.
    pub(super) fn for_one_task(mut self) -> Self {
        self.is_kept_by_executors = false;
        self
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Payload::Blob(id) = self.payload {
            let connection = self.connection.clone();
            runtime().spawn(async move { connection.cluster.remove_blob(id).await });
            if self.is_kept_by_executors {
                self.connection.clone().release_later(id);
            }
        }
    }
}
