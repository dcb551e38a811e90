//! Finds a table's files, and their format.

use futures::{StreamExt, TryStreamExt, stream};
use howdah_hadoop::input::match_globs;
use howdah_hadoop::{FileStatus, FileSystems};

use crate::Result;
use crate::error::refuse;
use crate::options::Format;

const CONCURRENT_LISTINGS: usize = 32;

/// The files at or below what a comma list of globs matches, each once, without the hidden and the empty.
pub(super) async fn files(file_systems: &FileSystems, location: &str) -> Result<Vec<FileStatus>> {
    let (mut files, mut found) = (Vec::new(), match_globs(file_systems, location).await?);
    while !found.is_empty() {
        let (folders, plain): (Vec<_>, Vec<_>) = found.into_iter().partition(|entry| entry.is_dir);
        files.extend(plain.into_iter().filter(|file| file.length > 0));
        let list = |folder: FileStatus| async move { file_systems.get(&folder.path).await?.list(&folder.path).await };
        found = stream::iter(folders).map(list).buffered(CONCURRENT_LISTINGS).try_concat().await?;
        found.retain(|entry| !is_hidden(entry));
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files.dedup_by(|a, b| a.path == b.path);
    Ok(files)
}

/// As in Spark, a partition column's name may start with an underscore.
fn is_hidden(entry: &FileStatus) -> bool {
    let name = entry.path.name();
    name.starts_with('.') || (name.starts_with('_') && !(entry.is_dir && name.contains('=')))
}

/// The one format that the names of all of `files` stand for.
pub(super) fn format_of(location: &str, files: &[FileStatus]) -> Result<Format> {
    let of_file = |file: &FileStatus| -> Result<Format> {
        let Some(format) = Format::of_name(&file.path)? else {
            refuse!(
                "the name of {} does not end in .parquet, .csv, .tsv, .json, .jsonl or .ndjson; leave it out with a \
                 glob, or use CREATE EXTERNAL TABLE ... STORED AS",
                file.path
            )
        };
        Ok(format)
    };
    let Some(first) = files.first() else {
        refuse!("{location} holds no data to take columns from; names that start with _ or . are never read")
    };
    let format = of_file(first)?;
    for file in files {
        if of_file(file)? != format {
            refuse!("{} and {} are in different formats; choose one with a glob", first.path, file.path);
        }
    }
    Ok(format)
}
