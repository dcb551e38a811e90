//! What an executor keeps for one driver.

use crate::cache::Cache;
use crate::encoding::{self, Data};
use crate::network::Network;
use crate::settings::Settings;
use crate::wire::{Payload, Peer};
use crate::{Result, classify};
use howdah_hadoop::FileSystems;
use howdah_shuffle::ShuffleStore;
use parking_lot::Mutex;
use std::any::Any;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::OnceCell;

type Decoded = Arc<dyn Any + Send + Sync>;

pub(crate) struct Application {
    pub(crate) id: Arc<str>,
    pub(crate) executor: Peer,
    pub(crate) network: Arc<dyn Network>,
    pub(crate) settings: Settings,
    pub(crate) file_systems: FileSystems,
    /// Where map outputs go: the executor's disk, or `howdah.shuffle.dir`.
    pub(crate) store: ShuffleStore,
    pub(crate) spill_dir: PathBuf,
    pub(crate) cache: Arc<Cache>,
    /// Those of `--files`, by name.
    pub(crate) files: HashMap<String, PathBuf>,
    pub(crate) blobs: Mutex<HashMap<u64, Arc<OnceCell<Decoded>>>>,
    /// When each executor last failed to answer for its cache.
    pub(crate) unanswered: Mutex<HashMap<String, Instant>>,
}

impl Application {
    /// Decodes `payload`. A blob is fetched and decoded once, however many tasks want it.
    pub(crate) async fn load<T: Data>(&self, payload: &Payload) -> Result<Arc<T>> {
        let id = match payload {
            Payload::Inline(bytes) => return encoding::from_bytes(bytes).map(Arc::new),
            Payload::Blob(id) => *id,
        };
        let cell = self.blobs.lock().entry(id).or_default().clone();
        let fetch = async || self.fetch::<T>(id).await.map(|value| value as Decoded);
        let decoded = cell.get_or_try_init(fetch).await?.clone();
        decoded.downcast().map_err(|_| classify::invalid("a broadcast value was read as another type"))
    }

    /// Decodes a `payload` that only one task wants. Nothing is kept, so the driver has nothing to release.
    pub(crate) async fn load_once<T: Data>(&self, payload: &Payload) -> Result<Arc<T>> {
        match payload {
            Payload::Inline(_) => self.load(payload).await,
            Payload::Blob(id) => self.fetch(*id).await,
        }
    }

    async fn fetch<T: Data>(&self, blob: u64) -> Result<Arc<T>> {
        let bytes = self.network.blob(blob).await?;
        // Decoding may be long, and must not hold up the threads that send heartbeats.
        let decode = move || encoding::from_bytes::<T>(&bytes).map(Arc::new);
        tokio::task::spawn_blocking(decode).await.map_err(crate::Error::new)?
    }
}
