//! A table at a path with so many partition folders that a query should list only those which it reads.
//!
//! The folders above the last level are all listed, so that every value has a say in its column's type. The other
//! columns come from the files that were listed.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Schema;
use howdah_hadoop::input::glob_bases;
use howdah_hadoop::{FileStatus, FileSystems};

use crate::adapt::batch_of;
use crate::listing::{children, files_below, inside, is_partition, matched};
use crate::names::is_same_name;
use crate::types::spark_fields;
use crate::{Definition, Result, Subfolders, Table, folders, open};

/// Up to this many folders are cheap to list, and then the columns do not depend on the query.
const MANY_FOLDERS: usize = 100;

/// Options that change which folders are partitions, or that ask for the columns of every file.
const NEEDING_ALL: [&str; 4] = ["basePath", "recursiveFileLookup", "mergeSchema", "samplingRatio"];

/// How far a table has been opened.
pub enum Opening {
    /// It has few folders, and all have been listed.
    Done(Table),
    /// The listing has stopped at a level of many partition folders.
    Wide(WideTable),
}

/// A table whose listing has stopped at a level of many partition folders.
pub struct WideTable {
    file_systems: FileSystems,
    definition: Definition,
    folders: Vec<FileStatus>,
}

impl Opening {
    /// Does what [`Table::open`] does, unless it meets many partition folders.
    pub async fn begin(file_systems: &FileSystems, definition: Definition) -> Result<Self> {
        if let Some(table) = open::without_listing(file_systems, &definition).await? {
            return Ok(Self::Done(table));
        }
        let needs_all = definition.options.iter().any(|(key, value)| {
            NEEDING_ALL.iter().any(|option| option.eq_ignore_ascii_case(key)) && !value.eq_ignore_ascii_case("false")
        });
        let mut folders = matched(file_systems, &definition.location).await?;
        while !needs_all && !folders.is_empty() && folders.iter().all(|entry| entry.is_dir) {
            if folders.len() > MANY_FOLDERS && folders.iter().all(is_partition) {
                return Ok(Self::Wide(WideTable { file_systems: file_systems.clone(), definition, folders }));
            }
            folders = children(file_systems, folders).await?;
        }
        all_below(file_systems, definition, folders).await.map(Self::Done)
    }
}

impl WideTable {
    /// The whole table.
    pub async fn open(&self) -> Result<Table> {
        all_below(&self.file_systems, self.definition.clone(), self.folders.clone()).await
    }

    /// The table with only some partitions, and the values of those that it lacks, if any.
    ///
    /// `choose` gets the values in some or all partition columns, with timestamps in `zone`, and says which rows are
    /// wanted. If those have no file, another partition is taken too, to give the columns.
    pub async fn open_where(
        &self,
        zone: &str,
        choose: impl Fn(&RecordBatch) -> Vec<bool>,
    ) -> Result<(Table, Option<RecordBatch>)> {
        let (file_systems, mut folders) = (&self.file_systems, self.folders.clone());
        // Folders that do not make partition columns are left to the usual listing, which says why.
        while folders.iter().all(is_partition)
            && let Ok(values) = self.values(&folders, zone)
        {
            let mut chosen = choose(&values);
            let Some((sample, found)) = self.first_with_contents(&folders, &chosen).await? else { break };
            if found.iter().all(is_partition) {
                folders = children(file_systems, folders).await?;
                continue;
            }
            chosen[sample] = true;
            let others = (0..folders.len()).filter(|index| chosen[*index] && *index != sample);
            let found = found.into_iter().chain(others.map(|index| folders[index].clone())).collect();
            let mut definition = self.definition.clone();
            let is_new = |name: &str| !self.definition.columns.iter().any(|own| is_same_name(own.name(), name));
            definition.columns.extend(values.schema_ref().fields().iter().filter(|key| is_new(key.name())).cloned());
            let unlisted = filter_record_batch(&values, &BooleanArray::from_iter(chosen.iter().map(|it| Some(!it))))?;
            let table = all_below(file_systems, definition, found).await?;
            return Ok((table, Some(unlisted).filter(|unlisted| unlisted.num_rows() > 0)));
        }
        Ok((all_below(file_systems, self.definition.clone(), folders).await?, None))
    }

    fn values(&self, folders: &[FileStatus], zone: &str) -> Result<RecordBatch> {
        let Definition { location, columns, partitioned_by, .. } = &self.definition;
        let bases = HashSet::from_iter(glob_bases(self.file_systems.configuration(), location)?);
        let mut files = folders.to_vec();
        files.iter_mut().for_each(|file| file.path = file.path.join("file"));
        let mut keys = folders::columns(&bases, &files, &spark_fields(columns), &[])?;
        keys.retain(|key| {
            partitioned_by.is_empty() || partitioned_by.iter().any(|name| is_same_name(name, key.name()))
        });
        let values = keys.iter().map(|key| folders::values(files.iter().map(|file| &file.path), key, zone));
        let values = values.collect::<Result<_>>()?;
        Ok(batch_of(&Arc::new(Schema::new(keys)), values, files.len())?)
    }

    /// The last chosen folder that is not empty, or else the last such of the others, and what it holds.
    async fn first_with_contents(
        &self,
        folders: &[FileStatus],
        chosen: &[bool],
    ) -> Result<Option<(usize, Vec<FileStatus>)>> {
        let mut order = Vec::from_iter((0..folders.len()).rev());
        order.sort_by_key(|index| !chosen[*index]);
        for index in order {
            let found = inside(&self.file_systems, &folders[index].path).await?;
            if !found.is_empty() {
                return Ok(Some((index, found)));
            }
        }
        Ok(None)
    }
}

async fn all_below(file_systems: &FileSystems, definition: Definition, found: Vec<FileStatus>) -> Result<Table> {
    open::of_files(file_systems, definition, &[], files_below(file_systems, found, Subfolders::All).await?).await
}
