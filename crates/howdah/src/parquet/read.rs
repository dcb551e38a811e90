//! The RDD of a Parquet table: one partition for each split, which prefers the hosts of its blocks.

use super::columns::Columns;
use super::failed;
use super::schema::field_names;
use crate::{Context, CustomRdd, Data, Location, Records, Result, TaskContext};
use howdah_core::classify;
use howdah_hadoop::FilePath;
use howdah_hadoop::input::{FileSplit, InputSplit, ReadContext, glob_bases};
use howdah_tables::{Subfolders, default_zone, list_files, parquet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::marker::PhantomData;
use std::rc::Rc;

const IGNORE_SUBFOLDERS: &str = "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs";
const RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct ParquetRdd<T> {
    #[serde(skip)]
    paths: String,
    #[serde(skip)]
    min_partitions: usize,
    /// The folders below which partition folders begin.
    bases: Vec<FilePath>,
    /// The driver's, for timestamps in the names of folders and in the legacy calendar.
    zone: String,
    record: PhantomData<fn() -> T>,
}

impl<T> ParquetRdd<T> {
    pub(super) fn new(context: &Context, paths: &str, min_partitions: usize) -> Self {
        // A bad path is reported when the files are listed.
        let bases = glob_bases(context.configuration(), paths).unwrap_or_default();
        Self {
            paths: paths.into(),
            min_partitions,
            bases,
            zone: default_zone(context.configuration()),
            record: PhantomData,
        }
    }
}

impl<T: Data> CustomRdd for ParquetRdd<T> {
    type Item = T;
    type Partition = InputSplit;

    fn partitions(&self, context: &Context) -> Result<Vec<InputSplit>> {
        field_names::<T>().map_err(classify::invalid)?;
        let settings = context.configuration();
        let skips = settings.get_bool(IGNORE_SUBFOLDERS)? == Some(true) && settings.get_bool(RECURSIVE)? != Some(true);
        let entered = if skips { Subfolders::Partitions } else { Subfolders::All };
        context.block_on(async {
            let files = list_files(context.file_systems(), &self.paths, entered).await?;
            parquet::splits(&files, self.min_partitions, settings)
        })
    }

    fn compute(self, _: usize, split: InputSplit, task: &TaskContext) -> Result<Records<T>> {
        let (bases, input) = (HashSet::from_iter(self.bases), task.input().clone());
        let batches = split.open_parts(move |part| records::<T>(part, &bases, &self.zone, &input)).flatten();
        Ok(Records::try_new(batches.flatten_ok()))
    }

    fn preferred_locations(&self, _: usize, split: &InputSplit) -> Vec<Location> {
        Location::of_split(split)
    }
}

fn records<T: Data>(
    part: &FileSplit,
    bases: &HashSet<FilePath>,
    zone: &str,
    input: &ReadContext,
) -> impl Iterator<Item = Result<Vec<T>>> + use<T> {
    let columns = Rc::new(Columns::<T>::new(part.path(), bases, zone));
    let chooser = columns.clone();
    let batches = parquet::read_columns(part, input, zone, move |stored| chooser.choose(stored));
    batches.map(move |batch| batch.and_then(|batch| columns.records(&batch)).map_err(failed))
}
