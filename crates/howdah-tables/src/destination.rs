//! A folder that gets more files: whether it may, the partitions that it has, and rows in the order of those.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use arrow::compute::interleave_record_batch;
use arrow::row::{RowConverter, SortField};
use futures::{StreamExt, TryStreamExt, stream};
use howdah_hadoop::{FilePath, FileStatus, FileSystems, Merge, OutputJob};

use crate::error::refuse;
use crate::managed::CONCURRENT_CALLS;
use crate::names::is_same_name;
use crate::{Result, folders, managed};

const GROUPED_BATCH_ROWS: usize = 4096;

/// The folders below `root` that have a value for each of `columns`, with those values.
///
/// `enters` is asked about each folder on the way, with the position of its column and its value.
pub async fn partition_folders(
    file_systems: &FileSystems,
    root: &FilePath,
    columns: &[&str],
    mut enters: impl FnMut(usize, &str) -> bool + Send,
) -> Result<Vec<(Vec<String>, FilePath)>> {
    OutputJob::settle(file_systems, root).await?;
    let mut level = vec![(Vec::new(), root.clone())];
    for (position, column) in columns.iter().enumerate() {
        let list = |(values, folder): (Vec<String>, FilePath)| async move {
            entries(file_systems, &folder).await.map(|entries| (values, entries))
        };
        let listings: Vec<_> = stream::iter(level).map(list).buffered(CONCURRENT_CALLS).try_collect().await?;
        level = Vec::new();
        for (values, entries) in listings {
            for entry in entries {
                if let Some(value) = value_of(&entry, column).filter(|value| enters(position, value)) {
                    level.push(([&values[..], &[value]].concat(), entry.path));
                }
            }
        }
    }
    Ok(level)
}

/// Refuses to add files that are partitioned by `columns` to a folder that is laid out otherwise, or that has a log.
pub async fn check_destination(file_systems: &FileSystems, root: &FilePath, columns: &[&str]) -> Result<()> {
    check_unmanaged(file_systems, root).await?;
    let (mut folder, mut columns_left) = (root.clone(), columns.iter());
    loop {
        let (mut entries, column) = (entries(file_systems, &folder).await?, columns_left.next());
        let is_misplaced = |entry: &&FileStatus| match column {
            Some(column) => value_of(entry, column).is_none() && (entry.is_dir || entry.length > 0),
            None => entry.is_dir && entry.path.name().contains('='),
        };
        if let Some(entry) = entries.iter().find(is_misplaced) {
            let ours = if columns.is_empty() { "no column".to_owned() } else { columns.join(", ") };
            refuse!("cannot add files that are partitioned by {ours} to {root}, which holds {}", entry.path);
        }
        entries.retain(|entry| entry.is_dir && column.is_some());
        let Some(next) = entries.pop() else { return Ok(()) };
        folder = next.path;
    }
}

/// Refuses a folder whose log says which of its files count, such as a Delta table's.
pub async fn check_unmanaged(file_systems: &FileSystems, root: &FilePath) -> Result<()> {
    let inside = FileStatus::dir(root.join("part"), std::time::UNIX_EPOCH);
    managed::check_above(file_systems, std::slice::from_ref(&inside.path.clone()), &[inside]).await
}

/// Whether `folder` holds anything that is not hidden, once any commit there has been settled.
pub async fn has_data(file_systems: &FileSystems, folder: &FilePath) -> Result<bool> {
    OutputJob::settle(file_systems, folder).await?;
    Ok(!entries(file_systems, folder).await?.is_empty())
}

/// Those that are not hidden. A missing folder has none.
async fn entries(file_systems: &FileSystems, folder: &FilePath) -> Result<Vec<FileStatus>> {
    let mut entries = match file_systems.get(folder).await?.list(folder).await {
        Err(error) if error.is_not_found() => Vec::new(),
        entries => entries?,
    };
    for entry in &entries {
        managed::check_entry(file_systems, entry).await?;
    }
    entries.retain(|entry| !Merge::spares(entry.path.name()));
    Ok(entries)
}

fn value_of(entry: &FileStatus, column: &str) -> Option<String> {
    let (name, value) = folders::split(entry.path.name()).filter(|_| entry.is_dir)?;
    is_same_name(&name, column).then(|| folders::unescape(value))
}

/// The same rows, with those that agree in the columns at `keys` together, as far as `memory` bytes hold them at once.
pub fn grouped(
    batches: impl Iterator<Item = RecordBatch>,
    keys: Vec<usize>,
    memory: usize,
) -> impl Iterator<Item = Result<RecordBatch>> {
    let (mut batches, mut held, mut order) = (batches.fuse(), Vec::new(), Vec::new().into_iter());
    let mut next = move || {
        if keys.is_empty() {
            return Ok(batches.next());
        }
        if order.len() == 0 {
            let mut bytes = 0;
            held.clear();
            while bytes <= memory
                && let Some(batch) = batches.next()
            {
                bytes += batch.get_array_memory_size() + batch.num_rows() * size_of::<(usize, usize)>();
                held.push(batch);
            }
            order = group_order(&held, &keys)?.into_iter();
        }
        let rows = Vec::from_iter(order.by_ref().take(GROUPED_BATCH_ROWS));
        Ok((!rows.is_empty()).then(|| interleave_record_batch(&Vec::from_iter(&held), &rows)).transpose()?)
    };
    std::iter::from_fn(move || next().transpose())
}

/// The batch and the row of each row, by their keys, and otherwise as they came.
fn group_order(batches: &[RecordBatch], keys: &[usize]) -> Result<Vec<(usize, usize)>> {
    let Some(first) = batches.first() else { return Ok(Vec::new()) };
    let converter =
        RowConverter::new(keys.iter().map(|key| SortField::new(first.column(*key).data_type().clone())).collect())?;
    let mut groups = BTreeMap::<Vec<u8>, Vec<_>>::new();
    for (position, batch) in batches.iter().enumerate() {
        for (row, key) in converter.convert_columns(batch.project(keys)?.columns())?.iter().enumerate() {
            match groups.get_mut(key.data()) {
                Some(group) => group.push((position, row)),
                None => drop(groups.insert(key.data().to_vec(), vec![(position, row)])),
            }
        }
    }
    Ok(groups.into_values().flatten().collect())
}
