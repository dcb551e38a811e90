//! Finds a table's files.

use futures::{StreamExt, TryStreamExt, stream};
use howdah_hadoop::input::{glob_bases, match_globs};
use howdah_hadoop::{FileStatus, FileSystems};

use crate::{Result, managed};

pub(crate) const CONCURRENT_CALLS: usize = 32;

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
    let (mut files, mut found) = (Vec::new(), match_globs(file_systems, location).await?);
    managed::check_above(file_systems, &glob_bases(file_systems.configuration(), location)?, &found).await?;
    while !found.is_empty() {
        let (folders, plain): (Vec<_>, Vec<_>) = found.into_iter().partition(|entry| entry.is_dir);
        files.extend(plain.into_iter().filter(|file| file.length > 0 && !is_hidden(file)));
        let list = |folder: FileStatus| async move { file_systems.get(&folder.path).await?.list(&folder.path).await };
        found = stream::iter(folders).map(list).buffered(CONCURRENT_CALLS).try_concat().await?;
        for entry in &found {
            managed::check_entry(file_systems, entry).await?;
        }
        let is_wanted = |entry: &FileStatus| !entry.is_dir || entered == Subfolders::All || is_partition(entry);
        found.retain(|entry| !is_hidden(entry) && is_wanted(entry));
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files.dedup_by(|a, b| a.path == b.path);
    Ok(files)
}

fn is_partition(entry: &FileStatus) -> bool {
    entry.is_dir && entry.path.name().contains('=')
}

/// As in Spark, a partition column's name may start with an underscore. `hadoop fs -put` writes to `._COPYING_`.
fn is_hidden(entry: &FileStatus) -> bool {
    let name = entry.path.name();
    name.starts_with('.') || name.ends_with("._COPYING_") || (name.starts_with('_') && !is_partition(entry))
}
