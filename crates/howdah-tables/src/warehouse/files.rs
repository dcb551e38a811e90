//! The files of the partitions that a metastore names.

use futures::{StreamExt, TryStreamExt, stream};
use howdah_hadoop::{FilePath, FileStatus, FileSystems};

use crate::error::refuse;
use crate::listing::{files_below, inside};
use crate::managed::{self, CONCURRENT_CALLS};
use crate::{Error, Result, Subfolders};

const RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";
const IGNORE_SUBFOLDERS: &str = "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs";
/// Hive writes each side of a `UNION ALL` to a folder of its own.
const UNION_FOLDER: &str = "HIVE_UNION_SUBDIR_";

/// The files in each of `folders`, which belong to the table at `table`. As in Hive, a missing folder has none.
pub(super) async fn list_partitions(
    file_systems: &FileSystems,
    table: &FilePath,
    folders: Vec<FilePath>,
    is_recursive: bool,
) -> Result<Vec<Vec<FileStatus>>> {
    let root_of = |folder: &FilePath| if folder.starts_with(table) { table.clone() } else { folder.clone() };
    crate::listing::settle_all(file_systems, folders.iter().map(root_of).collect()).await?;
    if folders.iter().any(|folder| folder != table && folder.starts_with(table)) {
        managed::check_folder(file_systems, table).await?;
    }
    let is_on = |key| file_systems.configuration().get_bool(key).map(|value| value == Some(true));
    let is_recursive = is_recursive || is_on(RECURSIVE)? || is_on("mapred.input.dir.recursive")?;
    let ignores_subfolders = is_on(IGNORE_SUBFOLDERS)?;
    let list = |folder: FilePath| async move {
        let found = match inside(file_systems, &folder).await {
            Err(Error::Storage(error)) if error.is_not_found() => Vec::new(),
            found => found?,
        };
        let counts = |entry: &FileStatus| is_recursive || !entry.is_dir || entry.path.name().starts_with(UNION_FOLDER);
        let (found, others): (Vec<_>, Vec<_>) = found.into_iter().partition(counts);
        // Hive on Tez reads such files. Spark leaves them out of some formats, and fails on others.
        if !ignores_subfolders && let Some(file) = files_below(file_systems, others, Subfolders::All).await?.first() {
            refuse!(
                "{} is in a subfolder of the table's or partition's own; set {RECURSIVE} to true to read such files, \
                 or {IGNORE_SUBFOLDERS} to leave them out",
                file.path
            );
        }
        files_below(file_systems, found, Subfolders::All).await
    };
    stream::iter(folders).map(list).buffered(CONCURRENT_CALLS).try_collect().await
}
