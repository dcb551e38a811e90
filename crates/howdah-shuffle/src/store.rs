//! Where map outputs are kept, and how they go away.

mod layout;
pub(crate) mod local;
mod shared;
mod usage;
mod windows;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use object_store::ObjectStore;

use self::layout::Application;
use self::local::Local;
use self::shared::Shared;
use crate::compression::Compressor;
use crate::runs::Contents;
use crate::{BlockSource, Compression, Error, FileId, FileRange, MapOutput, Result, SpillFile};

/// Requests come from other processes, so their size is checked before any memory is taken.
const LARGEST_READ: u64 = 64 << 20;

/// The place for map outputs: a folder on this machine, or storage that all executors share.
///
/// Everything goes under a folder named `howdah-shuffle`. Clones share one limit on concurrent requests.
#[derive(Clone, Debug)]
pub struct ShuffleStore {
    backend: Backend,
    compression: Compression,
}

#[derive(Clone, Debug)]
enum Backend {
    Local(Local),
    Shared(Shared),
}

/// What [`ShuffleStore::sweep`] removed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Swept {
    /// The ids of the applications, sorted.
    pub applications: Vec<String>,
    /// The number of files.
    pub files: u64,
    /// Their total size.
    pub bytes: u64,
}

impl ShuffleStore {
    /// A store in `dir`, which is created when it is needed.
    pub fn local(dir: PathBuf) -> Self {
        Self { backend: Backend::Local(Local::new(&dir)), compression: Compression::Auto }
    }

    /// A store under `prefix` in S3, HDFS or a mounted file system.
    pub fn shared(store: Arc<dyn ObjectStore>, prefix: object_store::path::Path) -> Self {
        Self { backend: Backend::Shared(Shared::new(store, prefix)), compression: Compression::Auto }
    }

    /// The folder of an application's files, below the one that a store is made with.
    pub fn folder_of(application: &str) -> Result<String> {
        Ok(format!("{}/{}", layout::ROOT, Application::new(application)?.folder()))
    }

    /// Chooses whether writers compress their blocks. Readers need not be told.
    #[must_use]
    pub fn with_compression(self, compression: Compression) -> Self {
        Self { compression, ..self }
    }

    /// Whether every executor can read what one has written.
    pub fn is_shared(&self) -> bool {
        matches!(self.backend, Backend::Shared(_))
    }

    /// A folder for an application's spills that is removed and swept with its map outputs. Only a local store has one.
    pub fn spill_dir(&self, application: &str) -> Result<PathBuf> {
        match &self.backend {
            Backend::Local(local) => Ok(local.folder(Application::new(application)?).join(layout::SCRATCH)),
            Backend::Shared(_) => Err(Error::other("spills go to local disk, not to shared storage")),
        }
    }

    /// The bytes of each range, at most 64 MiB in all. A range that continues the one before it shares its read.
    pub async fn read(&self, ranges: &[FileRange]) -> Result<Vec<Bytes>> {
        let total = ranges.iter().fold(0u64, |total, range| total.saturating_add(range.length()));
        if total > LARGEST_READ {
            return Err(Error::other(format_args!("a shuffle read of {total} bytes is over the limit of 64 MiB")));
        }

        let mut reads: Vec<FileRange> = Vec::new();
        for next in ranges.iter().filter(|range| range.length() > 0) {
            match reads.last_mut() {
                Some(last) if last.range.end == next.range.start && last.file == next.file => {
                    last.range.end = next.range.end;
                }
                _ => reads.push(next.clone()),
            }
        }
        let answers = match &self.backend {
            Backend::Local(local) => local.read(reads).await?,
            Backend::Shared(shared) => shared.read(reads).await?,
        };

        let (mut answers, mut answer) = (answers.into_iter(), Bytes::new());
        let chunks = ranges.iter().map(|range| {
            if answer.is_empty() {
                answer = answers.next().unwrap_or_default();
            }
            answer.split_to(range.length() as usize)
        });
        Ok(chunks.collect())
    }

    /// Turns an output into a file of the caller's own, with no copy, if it is on this store's local disk.
    pub fn take(&self, output: &MapOutput) -> Option<SpillFile> {
        let Backend::Local(local) = &self.backend else { return None };
        let path = local.move_into(&self.spill_dir(&output.file().application).ok()?, output.file())?;
        Some(SpillFile::at(path, output.total_bytes()))
    }

    /// Removes every attempt's output for one shuffle.
    pub async fn remove_shuffle(&self, application: &str, shuffle: u64) -> Result<()> {
        self.remove(Application::new(application)?, Some(shuffle)).await
    }

    /// Removes all that an application has in the store.
    pub async fn remove_application(&self, application: &str) -> Result<()> {
        self.remove(Application::new(application)?, None).await
    }

    /// Records a sign of life, which protects the application from [`sweep`](Self::sweep).
    ///
    /// Call it before the first map task, and then far more often than the age that sweeps use.
    pub async fn keep_alive(&self, application: &str) -> Result<()> {
        let application = Application::new(application)?;
        match &self.backend {
            Backend::Local(local) => local.keep_alive(application).await,
            Backend::Shared(shared) => shared.keep_alive(application).await,
        }
    }

    /// Removes the applications that have neither written a file nor been kept alive for `older_than`.
    ///
    /// Files that Howdah did not write stay. If one application cannot be removed the others still are, and the first
    /// error is returned.
    pub async fn sweep(&self, older_than: Duration, now: SystemTime) -> Result<Swept> {
        let mut folders = match &self.backend {
            Backend::Local(local) => local.applications().await?,
            Backend::Shared(shared) => shared.applications().await?,
        };
        folders.sort_unstable();

        let mut swept = Swept::default();
        let mut outcome = Ok(());
        for folder in &folders {
            if let Ok(application) = Application::new(folder) {
                outcome = outcome.and(self.sweep_application(application, older_than, now, &mut swept).await);
            }
        }
        outcome.map(|()| swept)
    }

    async fn sweep_application(
        &self,
        application: Application<'_>,
        older_than: Duration,
        now: SystemTime,
        swept: &mut Swept,
    ) -> Result<()> {
        let usage = match &self.backend {
            Backend::Local(local) => local.usage(application).await?,
            Backend::Shared(shared) => shared.usage(application).await?,
        };
        if usage.newest.and_then(|newest| now.duration_since(newest).ok()).is_some_and(|age| age >= older_than) {
            self.remove(application, None).await?;
            swept.applications.push(application.folder().to_owned());
            swept.files += usage.files;
            swept.bytes += usage.bytes;
        }
        Ok(())
    }

    async fn remove(&self, application: Application<'_>, shuffle: Option<u64>) -> Result<()> {
        match &self.backend {
            Backend::Local(local) => local.remove(application, shuffle).await,
            Backend::Shared(shared) => shared.remove(application, shuffle).await,
        }
    }

    pub(crate) fn compressor(&self) -> Option<Compressor> {
        match (self.compression, &self.backend) {
            (Compression::Always, _) => Some(Compressor::default()),
            (Compression::Auto, Backend::Shared(shared)) => Some(Compressor::racing(shared.link.clone())),
            _ => None,
        }
    }

    pub(crate) async fn write(&self, file: &FileId, contents: Contents) -> Result<()> {
        match &self.backend {
            Backend::Local(local) => local.write(file, contents).await,
            Backend::Shared(shared) => shared.write(file, contents).await,
        }
    }
}

#[async_trait]
impl BlockSource for ShuffleStore {
    async fn read(&self, ranges: &[FileRange]) -> Result<Vec<Bytes>> {
        ShuffleStore::read(self, ranges).await
    }
}
