//! A fresh folder on one of the stores, and short ways to use it.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use howdah_hadoop::{
    Configuration, Error, FilePath, FileSystem, FileSystems, FileVersion, Merge, OutputJob, OutputTarget, PendingFile,
    Result,
};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

pub(crate) struct Place {
    pub registry: FileSystems,
    pub fs: Arc<dyn FileSystem>,
    pub dir: FilePath,
    _local: Option<tempfile::TempDir>,
}

pub(crate) fn testbed_variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run: eval \"$(scripts/testbed up)\""))
}

/// The testbed's settings with `overrides`, and the smallest parts that S3 takes.
pub(crate) fn testbed(overrides: &[(&str, &str)]) -> FileSystems {
    let mut conf = Configuration::load_dir(testbed_variable("HADOOP_CONF_DIR").as_ref()).unwrap();
    let endpoint = conf.get("fs.s3a.endpoint").unwrap_or_default();
    assert!(endpoint.starts_with("http://127."), "HADOOP_CONF_DIR is not the testbed's");
    for (key, value) in [("fs.s3a.multipart.size", "5m")].iter().chain(overrides) {
        conf.set(key, value).unwrap();
    }
    let mut registry = FileSystems::new(conf);
    howdah_hdfs::register(&mut registry);
    howdah_s3::register(&mut registry);
    registry
}

impl Place {
    pub(crate) async fn local() -> Self {
        let temporary = tempfile::tempdir().unwrap();
        let dir = FilePath::local(temporary.path().canonicalize().unwrap()).unwrap();
        let registry = FileSystems::new(Configuration::default());
        Self { fs: registry.get(&dir).await.unwrap(), registry, dir, _local: Some(temporary) }
    }

    pub(crate) async fn hdfs() -> Self {
        Self::below("hdfs:///storage-tests", testbed(&[])).await
    }

    pub(crate) async fn s3() -> Self {
        Self::s3_with(&[]).await
    }

    pub(crate) async fn s3_with(overrides: &[(&str, &str)]) -> Self {
        Self::below("s3a://test/storage-tests", testbed(overrides)).await
    }

    async fn below(base: &str, registry: FileSystems) -> Self {
        let dir = FilePath::parse(base, registry.configuration()).unwrap().join(&uuid::Uuid::new_v4().to_string());
        Self::at(dir, registry).await
    }

    pub(crate) async fn at(dir: FilePath, registry: FileSystems) -> Self {
        Self { fs: registry.get(&dir).await.unwrap(), registry, dir, _local: None }
    }

    pub(crate) async fn remove(&self) {
        self.fs.delete(&self.dir).await.unwrap();
    }

    pub(crate) fn path(&self, name: &str) -> FilePath {
        self.dir.join(name)
    }

    pub(crate) async fn put(&self, name: &str, data: impl Into<Bytes>) -> FilePath {
        self.fs.write_all(&self.path(name), data.into(), true).await.unwrap();
        self.path(name)
    }

    pub(crate) async fn version(&self, name: &str) -> FileVersion {
        self.fs.status(&self.path(name)).await.unwrap().expect(name).file_version()
    }

    pub(crate) async fn read(&self, file: &FileVersion, range: Range<u64>) -> Result<Vec<u8>> {
        Ok(self.fs.read(file, range).await?.try_collect::<Vec<_>>().await?.concat())
    }

    pub(crate) async fn text(&self, name: &str) -> String {
        String::from_utf8(self.fs.read_all(&self.path(name)).await.unwrap().to_vec()).unwrap()
    }

    /// The name of every file in the folder, hidden or not.
    pub(crate) async fn files(&self) -> Vec<String> {
        let entries = match self.fs.list_recursive(&self.dir).await {
            Err(error) if error.is_not_found() => Vec::new(),
            listed => listed.unwrap(),
        };
        let files = entries.iter().filter(|entry| !entry.is_dir);
        files.map(|file| file.path.relative_to(&self.dir).unwrap().to_owned()).collect()
    }

    /// The files that a job reading the folder would see.
    pub(crate) async fn visible_files(&self) -> Vec<String> {
        let is_hidden = |name: &String| name.split('/').any(|part| part.starts_with(['_', '.']));
        self.files().await.into_iter().filter(|name| !is_hidden(name)).collect()
    }

    /// Every file as `name=content`.
    pub(crate) async fn contents(&self) -> Vec<String> {
        let mut contents = Vec::new();
        for name in self.files().await {
            contents.push(format!("{name}={}", self.text(&name).await));
        }
        contents
    }

    /// Begins a job whose output is `out`.
    pub(crate) async fn begin(&self, overwrite: bool) -> Result<OutputJob> {
        OutputJob::begin(&self.registry, &self.path("out"), overwrite, &[]).await
    }

    pub(crate) async fn begin_merge(&self) -> OutputJob {
        OutputJob::begin_merge(&self.registry, &self.path("out")).await.unwrap()
    }

    /// Runs a whole job that merges `files` into `out`.
    pub(crate) async fn run_merge(&self, files: &[(&str, &str)], merge: Merge) -> Result<()> {
        let (job, mut pending) = (self.begin_merge().await, Vec::new());
        for (name, text) in files {
            pending.push(self.attempt(&job, name, text.to_string()).await);
        }
        job.merge(pending, merge).await
    }

    /// Every file in `out` as `name=content`, without the ids of jobs.
    pub(crate) async fn merged(&self) -> Vec<String> {
        let without_id = |file: &str| {
            let is_id = |start: &usize| {
                file.get(start + 1..start + 33).is_some_and(|id| id.bytes().all(|it| it.is_ascii_hexdigit()))
            };
            let start = file.match_indices('-').map(|(start, _)| start).find(is_id);
            start.map_or(file.to_owned(), |start| format!("{}{}", &file[..start], &file[start + 33..]))
        };
        let mut files: Vec<_> = self.contents().await.iter().map(|file| without_id(&file["out/".len()..])).collect();
        files.sort();
        files
    }

    pub(crate) async fn try_attempt(
        &self,
        target: &OutputTarget,
        name: &str,
        data: impl Into<Bytes>,
    ) -> Result<PendingFile> {
        let mut writer = target.create(&self.registry, "attempt", name).await?;
        writer.write(data.into()).await?;
        writer.finish().await
    }

    pub(crate) async fn attempt(&self, job: &OutputJob, name: &str, data: impl Into<Bytes>) -> PendingFile {
        self.try_attempt(&job.target(), name, data).await.unwrap()
    }

    /// Runs a whole job that writes `files` to `out`.
    pub(crate) async fn run_job(&self, overwrite: bool, files: &[(&str, &'static str)]) {
        let job = self.begin(overwrite).await.unwrap();
        let mut pending = Vec::new();
        for (name, text) in files {
            pending.push(self.attempt(&job, name, *text).await);
        }
        job.commit(pending).await.unwrap();
    }
}

pub(crate) fn random_bytes(seed: u64, length: usize) -> Bytes {
    // A short random block that no power of two divides, because debug builds make random bytes slowly.
    let mut block = vec![0; 10_007];
    SmallRng::seed_from_u64(seed).fill_bytes(&mut block);
    Bytes::from(block.repeat(length / block.len() + 1)).slice(..length)
}

/// Asserts that `outcome` is an error whose message holds all of `words`, and returns it.
#[track_caller]
pub(crate) fn fails_with<T: Debug>(outcome: Result<T>, words: &[&str]) -> Error {
    let error = outcome.expect_err("it should have failed");
    assert!(words.iter().all(|word| error.to_string().contains(word)), "wanted {words:?} in: {error}");
    error
}

/// Waits for something that happens in the background.
pub(crate) async fn eventually(what: &str, holds: impl AsyncFn() -> bool) {
    for _ in 0..1200 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("it never came true that {what}");
}
