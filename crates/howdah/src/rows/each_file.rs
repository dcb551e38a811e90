//! Matches each Parquet file to a record type by itself, so that the driver reads no footer and no type is changed.

use super::decoder::{Decoder, mismatch};
use crate::parquet::schema::{columns_of, field_names};
use crate::{Context, Data};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Fields};
use howdah_hadoop::FilePath;
use howdah_hadoop::input::{FileSplit, InputSplit, ReadContext, glob_bases};
use howdah_tables::{Result, Subfolders, folders, list_files, match_names, parquet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::cell::OnceCell;
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

const IGNORE_SUBFOLDERS: &str = "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs";
const RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";

#[derive(Serialize, Deserialize)]
pub(super) struct EachFile {
    #[serde(skip)]
    paths: String,
    #[serde(skip)]
    min_partitions: usize,
    /// The folders below which partition folders begin.
    bases: HashSet<FilePath>,
}

/// Where the fields of a record come from in one file.
struct Chosen<T> {
    decoder: Decoder<T>,
    /// For each column that the decoder needs, its one value if a folder gives that.
    from_folders: Vec<Option<ArrayRef>>,
}

impl EachFile {
    pub(super) fn new(context: &Context, paths: &str, min_partitions: usize) -> Self {
        // A bad path is reported when the files are listed.
        let bases = glob_bases(context.configuration(), paths).unwrap_or_default();
        Self { paths: paths.into(), min_partitions, bases: HashSet::from_iter(bases) }
    }

    pub(super) fn splits(&self, context: &Context) -> crate::Result<Vec<InputSplit>> {
        let settings = context.configuration();
        let skips = settings.get_bool(IGNORE_SUBFOLDERS)? == Some(true) && settings.get_bool(RECURSIVE)? != Some(true);
        let entered = if skips { Subfolders::Partitions } else { Subfolders::All };
        let splits = context.block_on(async {
            let files = list_files(context.file_systems(), &self.paths, entered).await?;
            parquet::splits(&files, self.min_partitions, settings)
        });
        splits.map_err(|error| context.point_to_default_file_system(&self.paths, error))
    }

    pub(super) fn records<T: Data>(
        &self,
        part: &FileSplit,
        zone: &str,
        batch_rows: usize,
        input: &ReadContext,
    ) -> impl Iterator<Item = Result<Vec<T>>> + use<T> {
        let (path, own_zone, chosen) = (part.path().clone(), zone.to_owned(), Rc::new(OnceCell::new()));
        let (partition_columns, keeper) = (folders::names(&self.bases, &path), chosen.clone());
        let batches = parquet::read_columns(part, input, zone, batch_rows, move |stored| {
            let (found, wanted) = Chosen::<T>::new(stored, &path, &partition_columns, &own_zone)?;
            keeper.get_or_init(|| found);
            Ok(wanted)
        });
        batches.map(move |batch| batch.and_then(|it| chosen.get().expect("columns are chosen first").records(&it)))
    }
}

impl<T: Data> Chosen<T> {
    /// Also returns the columns to read. As in Spark, folders give the `partition_columns` even if they are stored.
    fn new(stored: &Fields, path: &FilePath, partition_columns: &[String], zone: &str) -> Result<(Self, Fields)> {
        let source = path.to_string();
        let names = field_names::<T>().map_err(|reason| mismatch::<T>(&source, &reason))?;
        let find = |fields: &Fields| match_names(names, fields).map_err(|reason| mismatch::<T>(&source, &reason));
        let as_fields = |names: &[String]| -> Fields {
            names.iter().unique_by(|name| name.to_lowercase()).map(|it| Field::new(it, DataType::Null, true)).collect()
        };
        let (in_file, in_partitions) = (find(stored)?, find(&as_fields(partition_columns))?);
        let (in_path, traced) = (find(&as_fields(&folders::names(&HashSet::new(), path)))?, columns_of::<T>());

        let mut columns: Vec<_> = stored.iter().map(|field| (field.clone(), None)).collect();
        for (index, name) in names.iter().enumerate() {
            if in_path[index].is_some() && (in_file[index].is_none() || in_partitions[index].is_some()) {
                let own_type = traced.iter().find_map(|fields| Some(fields.find(name)?.1.data_type().clone()));
                let field = Arc::new(Field::new(*name, own_type.unwrap_or(DataType::Utf8), true));
                let column = (field.clone(), Some(folders::values([path], &field, zone)?));
                match in_file[index] {
                    Some(position) => columns[position] = column,
                    None => columns.push(column),
                }
            }
        }
        let decoder = Decoder::new(&columns.iter().map(|(field, _)| field.clone()).collect(), &source)?;
        let needed = || decoder.projection().iter().map(|&position| &columns[position]);
        let wanted = needed().filter(|(_, value)| value.is_none()).map(|(field, _)| field.clone()).collect();
        let from_folders = needed().map(|(_, value)| value.clone()).collect();
        Ok((Self { decoder, from_folders }, wanted))
    }

    fn records(&self, batch: &RecordBatch) -> Result<Vec<T>> {
        let (mut stored, mut arrays) = (batch.columns().iter().cloned(), Vec::new());
        for value in &self.from_folders {
            match value {
                Some(value) => arrays.push(folders::repeat(value, batch.num_rows())?),
                None => arrays.extend(stored.next()),
            }
        }
        self.decoder.records_of(&arrays)
    }
}
