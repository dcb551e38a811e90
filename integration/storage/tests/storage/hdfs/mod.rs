//! The HDFS connector against real clusters that fail over, lose DataNodes, freeze, or demand Kerberos.
//!
//! These tests break things, so they run clusters of their own and leave the testbed alone.

mod commit_faults;
mod datanodes;
mod files;
mod kerberos;
mod minidfs;
mod namenodes;
mod overwrite;
mod relay;
mod secured;

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::TryStreamExt;
use howdah_hadoop::{Configuration, FilePath, FileSystem, FileSystems, FileVersion, OutputJob, Result};

const MIB: usize = 1 << 20;

/// A file system of one cluster, as a user's program would open it.
struct Client {
    all: FileSystems,
    fs: Arc<dyn FileSystem>,
    root: FilePath,
}

impl Client {
    async fn connect(mut conf: Configuration, root: &str, settings: &[(&str, &str)]) -> Result<Self> {
        for (key, value) in settings {
            conf.set(key, value)?;
        }
        let root = FilePath::parse(root, &conf)?;
        let mut all = FileSystems::new(conf);
        howdah_hdfs::register(&mut all);
        Ok(Self { fs: all.get(&root).await?, all, root })
    }

    fn path(&self, path: &str) -> FilePath {
        self.root.with_path(path)
    }

    async fn version(&self, path: &str) -> FileVersion {
        self.fs.status(&self.path(path)).await.unwrap().expect("the file exists").file_version()
    }

    async fn read(&self, file: &FileVersion, range: Range<usize>) -> Result<Vec<u8>> {
        let chunks: Vec<Bytes> = self.fs.read(file, range.start as u64..range.end as u64).await?.try_collect().await?;
        Ok(chunks.concat())
    }

    async fn read_all(&self, path: &str) -> Result<Bytes> {
        self.fs.read_all(&self.path(path)).await
    }

    async fn write(&self, path: &str, data: &Bytes) -> Result<()> {
        self.fs.write_all(&self.path(path), data.clone(), true).await
    }

    /// Runs a whole job that writes `data` under each of `names`.
    async fn run_job(&self, output: &str, overwrite: bool, names: &[&str], data: &Bytes) -> Result<()> {
        let job = OutputJob::begin(&self.all, &self.path(output), overwrite, &[]).await?;
        let mut files = Vec::new();
        for name in names {
            let written = async {
                let mut writer = job.target().create(&self.all, "0", name).await?;
                writer.write(data.clone()).await?;
                writer.finish().await
            };
            match written.await {
                Ok(file) => files.push(file),
                Err(error) => return job.abort().await.and(Err(error)),
            }
        }
        job.commit(files).await
    }

    /// Every file and folder below `dir`, hidden or not; none if it is missing.
    async fn tree(&self, dir: &str) -> Vec<String> {
        let dir = self.path(dir);
        let entries = match self.fs.list_recursive(&dir).await {
            Err(error) if error.is_not_found() => Vec::new(),
            listed => listed.unwrap(),
        };
        entries.iter().map(|entry| entry.path.relative_to(&dir).unwrap().to_owned()).collect()
    }
}

/// Bytes in which a piece that is lost, repeated or moved always shows.
fn numbered(length: usize) -> Bytes {
    let mut data = Vec::with_capacity(length + 8);
    while data.len() < length {
        data.extend_from_slice(&(data.len() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes());
    }
    Bytes::from(data).slice(..length)
}

#[track_caller]
fn assert_fails_saying<T>(outcome: Result<T>, phrases: &[&str]) -> howdah_hadoop::Error {
    let Err(error) = outcome else { panic!("it should have failed, saying {phrases:?}") };
    let message = error.to_string();
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{message:?} should say {phrases:?}");
    error
}
