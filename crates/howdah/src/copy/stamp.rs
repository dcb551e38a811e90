//! A digest of what a store says about a file, which is another one after any write.

use super::listing::CONCURRENT_CALLS;
use futures::{StreamExt, stream};
use howdah_hadoop::{FilePath, FileStatus, FileSystem};
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

/// Twice the longest step of the clock by which a kernel dates changes to files.
const TICK: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub(super) digest: [u8; 16],
    is_local: bool,
}

impl Stamp {
    /// `None` if a change to `file` might not show, or if it is empty and so costs nothing to compare.
    pub(super) async fn of(store: &dyn FileSystem, file: &FileStatus) -> Option<Self> {
        if file.length == 0 || file.open_length.is_some() {
            return None;
        }
        let path =
            if file.path.scheme() == "file" { file.path.clone() } else { store.resolve(&file.path).await.ok()? };
        let version = file.version.trim_matches('"');
        let changed = match path.scheme() {
            // Any program can set the time of modification back, but not this one.
            "file" => {
                let metadata = tokio::fs::metadata(path.path()).await.ok()?;
                // A file system that keeps whole seconds hides a second write within one.
                Some((metadata.ctime(), metadata.ctime_nsec())).filter(|time| metadata.is_file() && time.1 != 0)?
            }
            "hdfs" => (0, 0),
            // Some servers give no ETag, or all zeros.
            "s3a" if version.split('-').next()?.contains(|digit| digit != '0') => (0, 0),
            _ => return None,
        };
        let text = format!("{path}\0{}\0{version}\0{}.{}", file.length, changed.0, changed.1);
        Some(Self { digest: Md5::digest(text).into(), is_local: path.scheme() == "file" })
    }

    /// The stamp of a file that has just been published. A listing after the job might see another writer's file.
    pub(super) async fn of_written(store: &dyn FileSystem, path: &FilePath) -> Option<Self> {
        Self::of(store, &store.status(path).await.ok()??).await
    }

    /// The stamps of `files`. Once this returns, any write to one of them changes its stamp.
    pub(super) async fn of_all(
        store: &dyn FileSystem,
        files: impl Iterator<Item = Option<&FileStatus>>,
    ) -> Vec<Option<Self>> {
        let stamps = stream::iter(files).map(|file| async move { Self::of(store, file?).await });
        let stamps: Vec<_> = stamps.buffered(CONCURRENT_CALLS).collect().await;
        Self::settle(stamps.iter().flatten()).await;
        stamps
    }

    /// Waits until a write can no longer get the same time as the one that any of `stamps` saw.
    pub(super) async fn settle(mut stamps: impl Iterator<Item = &Self>) {
        if stamps.any(|stamp| stamp.is_local) {
            tokio::time::sleep(TICK).await;
        }
    }
}
