//! Opens a Delta table at its current version.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::datatypes::Schema;
use futures::{StreamExt, TryStreamExt, stream};
use howdah_hadoop::input::glob_bases;
use howdah_hadoop::{FilePath, FileStatus, FileSystems};

use crate::delta::{self, LOG_FOLDER, Snapshot};
use crate::error::refuse;
use crate::format::Format;
use crate::layout::{Layout, Origin};
use crate::managed::CONCURRENT_CALLS;
use crate::options::Options;
use crate::sources::{Owner, Sources};
use crate::stored::Survey;
use crate::table::{Table, off_runtime};
use crate::wire::Columns;
use crate::{Kind, Result, parquet};

/// Whether `location` is one folder, with no wildcard, that has a log.
pub(crate) async fn is_at(file_systems: &FileSystems, location: &str) -> Result<bool> {
    let settings = file_systems.configuration();
    let (bases, literal) = (glob_bases(settings, location)?, FilePath::parse(location, settings).ok());
    let Some(root) = literal.filter(|root| bases == [root.clone()]) else { return Ok(false) };
    let log = file_systems.get(&root).await?.status(&root.join(LOG_FOLDER)).await;
    // The path may be a file. If it cannot be reached at all, listing it says why.
    Ok(log.ok().flatten().is_some_and(|log| log.is_dir))
}

pub(crate) async fn open(file_systems: &FileSystems, location: &str, options: &[(String, String)]) -> Result<Table> {
    let mut options = Options::new(options);
    let parquet = parquet::ReadOptions::new(&mut options)?;
    options.finish(Kind::Delta)?;
    let root = FilePath::parse(location, file_systems.configuration())?;
    if file_systems.get(&root).await?.status(&root.join(LOG_FOLDER)).await?.is_none() {
        refuse!("{root} is not a Delta table: it has no {LOG_FOLDER}; give the table's own folder, with no wildcard");
    }
    let folder = root.clone();
    let Snapshot { columns, stored, names_by_id, partition_columns, files: listed } =
        off_runtime(file_systems, move |input| delta::replay(&folder, input)).await?;
    let mut found = find(file_systems, listed.iter().filter_map(|file| file.path.parent()).collect()).await?;
    let (mut files, mut owners, mut deletions) = (Vec::new(), HashMap::new(), HashMap::new());
    for file in listed {
        let Some(status) = found.remove(&file.path) else {
            refuse!("{} is missing, though the log of the Delta table {root} lists it", file.path);
        };
        files.push(status);
        deletions.extend(file.deletions.map(|vector| (file.path.clone(), vector)));
        if !partition_columns.is_empty() {
            owners.insert(file.path, vec![Owner { form: 0, values: file.values }]);
        }
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    let layout = Layout {
        location: location.into(),
        stored_count: columns.len(),
        columns: Columns(Arc::new(Schema::new(columns))),
        from_folders: partition_columns,
        origin: Origin::Declared,
    };
    let stored = Columns(Arc::new(Schema::new(stored)));
    let mut format = Format::Delta(delta::ReadOptions { parquet, root, stored, names_by_id, deletions });
    off_runtime(file_systems, move |input| {
        let declared = layout.columns.fields().to_vec();
        let (_, _, density) = format.columns(Survey { files: &files, declared, in_folders: &[], input })?;
        Ok(Table { layout, sources: Arc::new(Sources { owners, ..Sources::of_one(format) }), files, density })
    })
    .await
}

/// What `folders` hold. The log does not say where a file's blocks are.
async fn find(file_systems: &FileSystems, folders: BTreeSet<FilePath>) -> Result<HashMap<FilePath, FileStatus>> {
    let list = |folder: FilePath| async move { file_systems.get(&folder).await?.list(&folder).await };
    let found: Vec<_> = stream::iter(folders).map(list).buffer_unordered(CONCURRENT_CALLS).try_concat().await?;
    Ok(found.into_iter().map(|file| (file.path.clone(), file)).collect())
}
