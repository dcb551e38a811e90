//! Deletes what only the target has.

use super::listing::CONCURRENT_CALLS;
use super::runner::Runner;
use super::summary::Tally;
use crate::Result;
use futures::{StreamExt, stream};
use howdah_hadoop::{self as hadoop, FilePath, FileSystem};
use std::collections::BTreeMap;

/// Deletes those of the tally's extra files that are `chosen`, and returns whether they have all gone.
pub(super) fn delete_files(
    runner: &Runner,
    store: &dyn FileSystem,
    chosen: impl Fn(&FilePath) -> bool,
    tally: &mut Tally,
) -> Result<bool> {
    let files: Vec<_> = tally.extra.keys().copied().filter(|path| chosen(path)).collect();
    let deletions = stream::iter(&files).map(|&path| async move { (path, delete_file(store, path).await) });
    let mut deletions = deletions.buffered(CONCURRENT_CALLS);
    runner.wait(async {
        while let Some((path, deleted)) = deletions.next().await {
            match deleted {
                Ok(()) => tally.count_as_deleted(path),
                Err(error @ hadoop::Error::Unreachable { .. }) => return Err(error.into()),
                Err(error) => (tally.complain)(format!("{path}: it could not be deleted: {error}")),
            }
        }
        Ok(())
    })?;
    Ok(!files.iter().any(|path| tally.extra.contains_key(path)))
}

async fn delete_file(store: &dyn FileSystem, path: &FilePath) -> hadoop::Result<()> {
    // Such a name is listed with a stand-in for its bad bytes, and deleting what is missing succeeds.
    if path.path().contains(char::REPLACEMENT_CHARACTER) && store.status(path).await?.is_none() {
        return Err(hadoop::Error::invalid("its name is not UTF-8; delete it by hand"));
    }
    store.delete(path).await
}

/// Deletes `folders`, the deepest first. One that has gained a file since it was listed stays.
pub(super) fn delete_folders<'a>(
    runner: &Runner,
    store: &dyn FileSystem,
    folders: &[&'a FilePath],
    tally: &mut Tally<'a>,
) -> Result<()> {
    let mut levels = BTreeMap::<_, Vec<_>>::new();
    for &folder in folders {
        levels.entry(folder.path().matches('/').count()).or_default().push(folder);
    }
    runner.wait(async {
        for level in levels.into_values().rev() {
            let deletions =
                stream::iter(level).map(|folder| async move { (folder, delete_if_empty(store, folder).await) });
            let mut deletions = deletions.buffered(CONCURRENT_CALLS);
            while let Some((folder, deleted)) = deletions.next().await {
                match deleted {
                    Ok(is_gone) => tally.deleted_folders.extend(is_gone.then_some(folder)),
                    Err(error @ hadoop::Error::Unreachable { .. }) => return Err(error.into()),
                    Err(error) => (tally.complain)(format!("{folder}: it could not be deleted: {error}")),
                }
            }
        }
        Ok(())
    })
}

async fn delete_if_empty(store: &dyn FileSystem, folder: &FilePath) -> hadoop::Result<bool> {
    match store.list(folder).await {
        Ok(entries) if entries.is_empty() => store.delete(folder).await.map(|()| true),
        // A bucket's folder goes with its last file.
        Err(error) if error.is_not_found() => Ok(true),
        listed => listed.map(|_| false),
    }
}
