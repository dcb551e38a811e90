//! The folder that holds all of one executor's work files.
//!
//! Its executor keeps it locked, so one that can be locked was left by an executor that was killed.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::machine::user_id;

const PREFIX: &str = "howdah-executor-";

/// A new folder that no other user can enter. Dropping this removes it.
pub struct ExecutorFolder {
    path: PathBuf,
    _lock: File,
}

impl ExecutorFolder {
    /// Makes one in `parent`, and removes those that killed executors left there.
    pub fn create(parent: &Path) -> Result<Self> {
        sweep(parent);
        let create = || {
            fs::create_dir_all(parent)?;
            // It gets its name once it is locked, or a sweep could take it.
            let mut draft = tempfile::Builder::new();
            let draft = draft.prefix("howdah-new-").permissions(PermissionsExt::from_mode(0o700)).tempdir_in(parent)?;
            let lock = File::open(draft.path())?;
            lock.lock_shared()?;
            let path = draft.path().with_file_name(format!("{PREFIX}{}", uuid::Uuid::new_v4().simple()));
            fs::rename(draft.path(), &path)?;
            io::Result::Ok(Self { path, _lock: lock })
        };
        create().map_err(Error::setup(format!("create a work folder in {} (howdah.local.dir)", parent.display())))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes it now, for a process that may exit before this is dropped.
    pub fn remove(&self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}

impl Drop for ExecutorFolder {
    fn drop(&mut self) {
        self.remove();
    }
}

/// Removes the folders that this user's dead executors left in `parent`. Gives the sizes of the files in each.
pub fn sweep(parent: &Path) -> Vec<Vec<u64>> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let ours = entries.filter(|entry| entry.file_name().to_str().is_some_and(|name| name.starts_with(PREFIX)));
    ours.filter_map(|entry| remove_if_abandoned(&entry.path())).collect()
}

pub(crate) fn remove_if_abandoned(folder: &Path) -> Option<Vec<u64>> {
    fs::symlink_metadata(folder).ok().filter(|found| found.is_dir() && found.uid() == user_id())?;
    let lock = File::open(folder).ok()?;
    lock.try_lock().ok()?;
    let sizes = file_sizes(folder);
    fs::remove_dir_all(folder).ok().map(|()| sizes)
}

fn file_sizes(folder: &Path) -> Vec<u64> {
    let sizes = |entry: fs::DirEntry| match entry.metadata() {
        Ok(found) if found.is_dir() => file_sizes(&entry.path()),
        found => Vec::from_iter(found.map(|found| found.len())),
    };
    fs::read_dir(folder).into_iter().flatten().flatten().flat_map(sizes).collect()
}
