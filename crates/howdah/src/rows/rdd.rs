//! The RDD of a table: one partition for each split, which prefers the hosts of its blocks.

use super::decoder::Decoder;
use super::each_file::EachFile;
use crate::parquet::schema::{columns_of, field_names};
use crate::sources::position::{self, Unit};
use crate::{Context, CustomRdd, Data, Error, Location, Records, Result, TaskContext};
use arrow_schema::{DataType, Field, FieldRef};
use howdah_core::classify;
use howdah_core::position::{Batch, Locator};
use howdah_core::records::OrRaise;
use howdah_hadoop::input::{FileSplit, InputSplit};
use howdah_tables::{Definition, Kind, Scan, Table, default_zone, map_scalars};
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

/// Rows that become records take more room than columns do, so their batches are smaller.
const BATCH_ROWS: usize = 2048;

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct TableRdd<T> {
    source: Source,
    /// The driver's, for timestamps that are stored with none.
    zone: String,
    record: PhantomData<fn() -> T>,
}

/// A table stays with the driver, and each partition has a scan of it.
#[derive(Serialize, Deserialize)]
pub(super) enum Source {
    EachFile(EachFile),
    /// The name of a format, and all else about a table that is opened when a job first needs it.
    Path(String, #[serde(skip)] Definition),
    Opened(#[serde(skip)] Option<Arc<Table>>),
}

impl<T> TableRdd<T> {
    pub(super) fn new(context: &Context, source: Source) -> Self {
        Self { source, zone: default_zone(context.configuration()), record: PhantomData }
    }
}

impl<T: Data> CustomRdd for TableRdd<T> {
    type Item = T;
    type Partition = (InputSplit, Option<Scan>);

    fn partitions(&self, context: &Context) -> Result<Vec<Self::Partition>> {
        field_names::<T>().map_err(classify::invalid)?;
        let table = match &self.source {
            Source::EachFile(files) => return Ok(files.splits(context)?.into_iter().map(|it| (it, None)).collect()),
            Source::Path(format, definition) => Arc::new(open(context, format, definition, &typed_fields::<T>())?),
            Source::Opened(table) => table.clone().expect("only the driver asks for partitions"),
        };
        let decoder = Decoder::<T>::new(table.schema().fields(), table.location()).map_err(failed)?;
        let scan = table.scan(decoder.projection().into(), &self.zone).with_batch_rows(BATCH_ROWS);
        let splits = table.splits(table.files(), context.default_parallelism()?, false, context.configuration());
        Ok(splits.map_err(failed)?.into_iter().map(|split| (split.clone(), Some(scan.narrowed_to(&split)))).collect())
    }

    fn compute(self, _: usize, (split, scan): Self::Partition, task: &TaskContext) -> Result<Records<T>> {
        position::note_opened(&split, &task.0);
        let input = task.input().clone();
        let batches: Box<dyn Iterator<Item = _>> = match (self.source, scan) {
            (Source::EachFile(files), _) => {
                let open = move |part: &FileSplit| {
                    numbered(files.records(part, &self.zone, BATCH_ROWS, &input), Unit::Row.locator(part))
                };
                Box::new(split.open_parts(open).flatten())
            }
            (_, scan) => {
                let scan = scan.expect("each partition of a table has a scan");
                let decoder = Decoder::new(scan.table_schema().fields(), scan.location()).map_err(failed)?;
                let locator = row_locator(scan.clone(), split.clone());
                Box::new(numbered(scan.read(&split, input).map(move |batch| decoder.records(&batch?)), locator))
            }
        };
        Ok(Records::new(batches.flatten()))
    }

    fn preferred_locations(&self, _: usize, (split, _): &Self::Partition) -> Vec<Location> {
        Location::of_split(split)
    }

    fn input_split((split, _): &Self::Partition) -> Option<&InputSplit> {
        Some(split)
    }
}

fn open(context: &Context, format: &str, definition: &Definition, fields: &[FieldRef]) -> Result<Table> {
    let typed = Definition { kind: Some(Kind::named(format).map_err(failed)?), ..definition.clone() };
    let table =
        context.block_on(async { Table::open_for(context.file_systems(), typed, fields).await.map_err(failed) });
    table.map_err(|error| context.point_to_default_file_system(&definition.location, error))
}

fn numbered<T>(
    batches: impl Iterator<Item = howdah_tables::Result<Vec<T>>>,
    locator: Locator,
) -> impl Iterator<Item = Batch<T>> {
    let mut given = 0;
    batches.map(move |batch| Batch::after(&mut given, batch.map_err(failed).or_raise(), &locator))
}

/// A scan's batches do not say which file they are of, so this counts the rows of each file again.
fn row_locator(scan: Scan, split: InputSplit) -> Locator {
    Rc::new(move |numbers, input| {
        let (mut number, mut parts) = (*numbers.end(), split.parts());
        while let [part, rest @ ..] = parts
            && !rest.is_empty()
        {
            let batches = scan.clone().read(&position::split_of(part), input.clone());
            let rows: u64 = batches.map(|batch| batch.map_err(failed).or_raise().num_rows() as u64).sum();
            if number <= rows {
                break;
            }
            (number, parts) = (number - rows, rest);
        }
        Unit::Row.describe(&parts[0], number..=number, input)
    })
}

/// The types to parse text as for the fields of `T`, if it shows them. Spark would make a `u64` a decimal.
fn typed_fields<T: Data>() -> Vec<FieldRef> {
    let mut signed = |scalar: &DataType| if *scalar == DataType::UInt64 { DataType::Int64 } else { scalar.clone() };
    let retype =
        |field: &FieldRef| Arc::new(Field::new(field.name(), map_scalars(field.data_type(), &mut signed), true));
    columns_of::<T>().unwrap_or_default().iter().map(retype).collect()
}

/// Keeps a store's failure as it was, so that the task is tried again if that may help.
pub(crate) fn failed(error: howdah_tables::Error) -> Error {
    match error {
        howdah_tables::Error::Unsplittable(path) => classify::invalid(format!(
            "{path} has a line break in a value, or a bad row; set the option multiLine to true, to read it as one task"
        )),
        other => howdah_hadoop::Error::from(other).into(),
    }
}
