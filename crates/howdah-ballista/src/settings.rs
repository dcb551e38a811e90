//! The settings of a scheduler or an executor.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use howdah_hadoop::{Configuration, FilePath};
use howdah_locality::Waits;
use howdah_protocol::artifacts::ArtifactStore;

/// Ballista's own default.
const EXECUTOR_WAIT: Duration = Duration::from_secs(180);
const ARTIFACT_BYTES: u64 = 4 << 30;

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) waits: Waits,
    pub(crate) places_scans: bool,
    pub(crate) shuffle_dir: Option<FilePath>,
    pub(crate) memory: Option<u64>,
    pub(crate) memory_overhead: Option<u64>,
    /// How long a SQL job is kept once its last executor is lost.
    pub(crate) executor_wait: Duration,
    artifact_dir: PathBuf,
    artifact_bytes: u64,
    /// Artifacts that are on this machine already, by digest.
    pub(crate) provided: HashMap<String, PathBuf>,
}

impl Settings {
    pub(crate) fn read(conf: &Configuration) -> howdah_hadoop::Result<Self> {
        let wait = conf.get_duration("howdah.locality.wait")?;
        let node = conf.get_duration("howdah.locality.wait.node")?.or(wait);
        let rack = conf.get_duration("howdah.locality.wait.rack")?.or(wait);
        let folder = |key| conf.get(key).filter(|dir| !dir.is_empty());
        Ok(Self {
            waits: Waits { process: wait, node, rack },
            places_scans: conf.get_bool("howdah.locality.enabled")?.unwrap_or(true),
            shuffle_dir: folder("howdah.shuffle.dir").map(|dir| FilePath::parse(&dir, conf)).transpose()?,
            memory: conf.get_size("howdah.executor.memory")?,
            memory_overhead: conf.get_size("howdah.executor.memoryOverhead")?,
            executor_wait: conf.get_duration("howdah.executor.wait")?.unwrap_or(EXECUTOR_WAIT),
            artifact_dir: folder("howdah.artifacts.dir").map_or_else(std::env::temp_dir, PathBuf::from),
            artifact_bytes: conf.get_size("howdah.artifacts.maxSize")?.unwrap_or(ARTIFACT_BYTES),
            provided: HashMap::new(),
        })
    }

    pub(crate) fn artifact_store(&self) -> howdah_protocol::Result<ArtifactStore> {
        Ok(ArtifactStore::open(&self.artifact_dir, self.artifact_bytes)?.providing(self.provided.clone()))
    }
}
