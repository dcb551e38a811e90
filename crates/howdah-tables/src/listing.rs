//! Finds a table's files.

use std::collections::BTreeSet;
use std::iter::successors;

use futures::{StreamExt, TryStreamExt, stream};
use howdah_hadoop::input::{glob_bases, match_globs};
use howdah_hadoop::{FilePath, FileStatus, FileSystems, OutputJob};

use crate::Result;
use crate::managed::{self, CONCURRENT_CALLS};

/// Which of the folders inside a table's own hold its files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subfolders {
    /// Any that is not hidden.
    All,
    /// Only those such as `day=1`.
    Partitions,
}

/// The files at or below what a comma list of globs matches, each once, without the hidden and the empty.
///
/// It refuses the files of a table whose log or layout says which of them count, such as a Delta table.
pub async fn list_files(file_systems: &FileSystems, location: &str, entered: Subfolders) -> Result<Vec<FileStatus>> {
    files_below(file_systems, matched(file_systems, location).await?, entered).await
}

/// The folders, and the files that count, which a comma list of globs matches.
pub(crate) async fn matched(file_systems: &FileSystems, location: &str) -> Result<Vec<FileStatus>> {
    let bases = glob_bases(file_systems.configuration(), location)?;
    // A path may lead into a partition of the table that a job commits to.
    let table_of =
        |base: &FilePath| successors(Some(base.clone()), FilePath::parent).find(|it| !it.name().contains('='));
    settle_all(file_systems, bases.iter().cloned().chain(bases.iter().filter_map(table_of)).collect()).await?;
    let mut found = match_globs(file_systems, location).await?;
    managed::check_above(file_systems, &bases, &found).await?;
    found.retain(|entry| entry.is_dir || counts(entry));
    Ok(found)
}

/// Waits for the commits to `folders`, and undoes those whose jobs died.
pub(crate) async fn settle_all(file_systems: &FileSystems, folders: BTreeSet<FilePath>) -> Result<()> {
    let settle = |folder: FilePath| async move { OutputJob::settle(file_systems, &folder).await };
    Ok(stream::iter(folders).map(settle).buffered(CONCURRENT_CALLS).try_collect().await?)
}

/// What counts of all that is directly inside `folders`.
pub(crate) async fn children(file_systems: &FileSystems, folders: Vec<FileStatus>) -> Result<Vec<FileStatus>> {
    let list = |folder: FileStatus| async move { inside(file_systems, &folder.path).await };
    stream::iter(folders).map(list).buffered(CONCURRENT_CALLS).try_concat().await
}

pub(crate) async fn inside(file_systems: &FileSystems, folder: &FilePath) -> Result<Vec<FileStatus>> {
    let mut found = file_systems.get(folder).await?.list(folder).await?;
    for entry in &found {
        managed::check_entry(file_systems, entry).await?;
    }
    found.retain(counts);
    Ok(found)
}

/// The files among `found` and below its folders, in order of path.
pub(crate) async fn files_below(
    file_systems: &FileSystems,
    mut found: Vec<FileStatus>,
    entered: Subfolders,
) -> Result<Vec<FileStatus>> {
    let mut files = Vec::new();
    while !found.is_empty() {
        let (folders, plain): (Vec<_>, Vec<_>) = found.into_iter().partition(|entry| entry.is_dir);
        files.extend(plain);
        found = children(file_systems, folders).await?;
        found.retain(|entry| !entry.is_dir || entered == Subfolders::All || is_partition(entry));
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files.dedup_by(|a, b| a.path == b.path);
    Ok(files)
}

pub(crate) fn is_partition(entry: &FileStatus) -> bool {
    entry.is_dir && entry.path.name().contains('=')
}

/// As in Spark, a partition column's name may start with an underscore. `hadoop fs -put` writes to `._COPYING_`.
fn counts(entry: &FileStatus) -> bool {
    let name = entry.path.name();
    let is_hidden =
        name.starts_with('.') || name.ends_with("._COPYING_") || (name.starts_with('_') && !is_partition(entry));
    !is_hidden && (entry.is_dir || entry.length > 0)
}
