//! The cache of artifacts that one user's servers on one machine share.
//!
//! An entry appears only once it has been verified, and with a fixed time of modification, so one that has been written
//! to since is known without reading it. Whoever uses an entry holds a shared lock on it, which keeps it from eviction.

use std::collections::HashMap;
use std::fs::{self, File, FileTimes};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use ring::digest::{Context, SHA256};
use tempfile::NamedTempFile;

use super::digest::{hexadecimal, is_digest};
use crate::error::{Error, Result};
use crate::machine::user_id;
use crate::proto::Artifact;

/// The number is the version of what is kept inside.
const FOLDER: &str = "howdah-artifacts-1";
const DRAFT: &str = "draft-";
const NOTE: &str = "note-";
/// An entry's time of modification, after the epoch.
const VERIFIED: Duration = Duration::from_secs(1_000_000_000);
const NOTE_LIFE: Duration = Duration::from_secs(7 * 24 * 3600);
/// Covers the moment between making a draft and locking it.
const DRAFT_GRACE: Duration = Duration::from_secs(10);

/// A folder of verified artifacts. Cheap to clone.
#[derive(Clone, Debug)]
pub struct ArtifactStore {
    dir: Arc<Path>,
    limit: u64,
    /// Files outside the folder, by digest.
    provided: Arc<HashMap<String, PathBuf>>,
}

/// An entry that stays until this is dropped.
#[derive(Clone)]
pub struct Held {
    /// Where it is. It may be run, but not written.
    pub path: PathBuf,
    /// Open for reading.
    pub file: Arc<File>,
}

impl ArtifactStore {
    /// This user's store in `parent`. Entries that nobody uses are evicted to keep it within `limit` bytes.
    pub fn open(parent: &Path, limit: u64) -> Result<Self> {
        let open = || {
            fs::create_dir_all(parent)?;
            let dir = std::path::absolute(parent.join(format!("{FOLDER}-{}", user_id())))?;
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
            // Anyone can make a folder of that name in /tmp, and we would run what they put there.
            let found = fs::symlink_metadata(&dir)?;
            if !found.is_dir() || found.uid() != user_id() || found.mode() & 0o077 != 0 {
                return Err(io::Error::other(format!("{} is not this user's alone", dir.display())));
            }
            Ok(Self { dir: dir.into(), limit, provided: Arc::default() })
        };
        open().map_err(Error::setup(format!("keep uploaded files in {} (howdah.artifacts.dir)", parent.display())))
    }

    /// Also holds `files`, by digest, which the caller has verified and keeps in place.
    #[must_use]
    pub fn providing(self, files: HashMap<String, PathBuf>) -> Self {
        Self { provided: Arc::new(files), ..self }
    }

    /// Refuses artifacts that could never fit together.
    pub fn check_room(&self, artifacts: &[Artifact]) -> Result<()> {
        let total = artifacts.iter().fold(0u64, |total, artifact| total.saturating_add(artifact.length));
        if total <= self.limit {
            return Ok(());
        }
        Err(Error::Refused(format!(
            "the program and its files have {total} bytes, and the servers keep {}; put large files in HDFS or S3, or \
             raise howdah.artifacts.maxSize on the servers",
            self.limit
        )))
    }

    /// The entry for `artifact`, if there is a sound one.
    pub fn hold(&self, artifact: &Artifact) -> Option<Held> {
        if let Some(path) = self.provided.get(&artifact.sha256) {
            return Some(Held { path: path.clone(), file: File::open(path).ok()?.into() });
        }
        let path = is_digest(&artifact.sha256).then(|| self.dir.join(&artifact.sha256))?;
        let file = File::open(&path).ok()?;
        file.try_lock_shared().ok()?;
        let found = file.metadata().ok()?;
        let is_untouched = found.modified().ok()? == SystemTime::UNIX_EPOCH + VERIFIED;
        (is_untouched && found.nlink() > 0 && found.len() == artifact.length).then(|| {
            let _ = file.set_times(FileTimes::new().set_accessed(SystemTime::now()));
            Held { path, file: file.into() }
        })
    }

    /// Stores `parts` if they are `artifact`.
    pub async fn receive(&self, artifact: &Artifact, parts: impl Stream<Item = Result<Bytes>>) -> Result<Held> {
        let failed =
            || Error::setup(format!("store {} in {} (howdah.artifacts.dir)", artifact.name, self.dir.display()));
        let draft = NamedTempFile::with_prefix_in(DRAFT, &self.dir).map_err(failed())?;
        let file = File::open(draft.path()).and_then(|file| file.lock_shared().map(|()| file)).map_err(failed())?;
        let (mut parts, mut state, mut length) = (pin!(parts), (draft, Context::new(&SHA256)), 0);
        while let Some(part) = parts.try_next().await? {
            length += part.len() as u64;
            if length > artifact.length {
                break;
            }
            let write = move || {
                let (mut draft, mut digest) = state;
                digest.update(&part);
                draft.write_all(&part).map(|()| (draft, digest))
            };
            state = off_runtime(write).await.map_err(failed())?;
        }
        let (draft, digest) = state;
        if length != artifact.length || hexadecimal(digest) != artifact.sha256 {
            return Err(Error::Refused(format!(
                "{} does not have the SHA-256 that its driver gave; if it changed meanwhile, run the program again",
                artifact.name
            )));
        }
        let (store, artifact) = (self.clone(), artifact.clone());
        off_runtime(move || store.publish(&artifact, draft, file)).await.map_err(failed())
    }

    fn publish(&self, artifact: &Artifact, draft: NamedTempFile, file: File) -> io::Result<Held> {
        if let Some(sooner) = self.hold(artifact) {
            return Ok(sooner);
        }
        // A file that is open for writing cannot be run.
        let (draft, path) = (draft.into_temp_path(), self.dir.join(&artifact.sha256));
        file.sync_data()?;
        file.set_permissions(PermissionsExt::from_mode(0o500))?;
        file.set_times(
            FileTimes::new().set_accessed(SystemTime::now()).set_modified(SystemTime::UNIX_EPOCH + VERIFIED),
        )?;
        draft.persist(&path)?;
        self.trim();
        Ok(Held { path, file: file.into() })
    }

    /// Evicts the entries that have been unused for longest, and removes what killed processes left.
    pub fn trim(&self) {
        let mut entries = Vec::new();
        for entry in fs::read_dir(&self.dir).into_iter().flatten().flatten() {
            let (Ok(name), Ok(found)) = (entry.file_name().into_string(), entry.metadata()) else { continue };
            let age = found.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default();
            if is_digest(&name) {
                entries.push((found.accessed().ok(), found.len(), entry.path()));
            } else if (name.starts_with(DRAFT) && age > DRAFT_GRACE) || (name.starts_with(NOTE) && age > NOTE_LIFE) {
                remove_unless_held(&entry.path());
            }
        }
        entries.sort();
        let mut total: u64 = entries.iter().map(|entry| entry.1).sum();
        for (_, length, path) in entries {
            if total > self.limit && remove_unless_held(&path) {
                total -= length;
            }
        }
    }

    /// Where the digest of a file is noted. Any change to the file leads to another place.
    pub(super) fn note_of(&self, file: &fs::Metadata) -> PathBuf {
        let (device, inode, length) = (file.dev(), file.ino(), file.len());
        self.dir.join(format!("{NOTE}{device}-{inode}-{length}-{}.{}", file.ctime(), file.ctime_nsec()))
    }
}

fn remove_unless_held(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock().is_ok() && fs::remove_file(path).is_ok())
}

async fn off_runtime<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
