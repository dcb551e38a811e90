//! Reads one split of a table.

use std::iter::{from_fn, once};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, SchemaRef};
use howdah_hadoop::FilePath;
use howdah_hadoop::input::{FileSplit, InputSplit, ReadContext};
use serde::{Deserialize, Serialize};

use crate::adapt::batch_of;
use crate::format::Format;
use crate::table::Layout;
use crate::{Condition, Error, Result, csv, folders, json, parquet, text};

pub(crate) const DEFAULT_BATCH_ROWS: usize = 8192;

/// Rows as they are read. Getting the next blocks, so it must not be done on a worker of the runtime.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>>>;

/// What a query reads of each file of a table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scan {
    pub(crate) table: Layout,
    projection: Vec<usize>,
    pub(crate) condition: Condition,
    pub(crate) batch_rows: usize,
    pub(crate) zone: String,
}

impl Scan {
    pub(crate) fn new(table: Layout, projection: Vec<usize>, zone: &str) -> Self {
        Self { table, projection, condition: Condition::ANY_ROW, batch_rows: DEFAULT_BATCH_ROWS, zone: zone.into() }
    }

    /// Lets it leave out rows that fail `condition`. It may still give some.
    #[must_use]
    pub fn with_condition(self, condition: Condition) -> Self {
        Self { condition, ..self }
    }

    /// Sets the most rows in a batch.
    #[must_use]
    pub fn with_batch_rows(self, rows: usize) -> Self {
        Self { batch_rows: rows.max(1), ..self }
    }

    /// Where the table is, as the statement gives it.
    pub fn location(&self) -> &str {
        &self.table.location
    }

    /// The columns that the table's files have.
    pub(crate) fn stored(&self) -> &[FieldRef] {
        &self.table.columns.fields()[..self.table.stored_count]
    }

    /// The positions of the columns that a format's reader must give, in order.
    pub(crate) fn wanted(&self) -> Vec<usize> {
        self.projection.iter().copied().filter(|column| !self.table.from_folders.contains(column)).collect()
    }

    pub(crate) fn wanted_schema(&self) -> Result<SchemaRef> {
        Ok(Arc::new(self.table.columns.project(&self.wanted())?))
    }

    /// The rows of `split`. Stop at the first error.
    pub fn read(self, split: &InputSplit, input: ReadContext) -> Batches {
        Box::new(split.open_parts(move |part| self.open(part, &input)).flat_map(flatten))
    }

    fn open(&self, part: &FileSplit, input: &ReadContext) -> Result<Batches> {
        let batches = match &self.table.format {
            Format::Parquet(options) => parquet::read(self, options, part, input),
            Format::Csv(options) => csv::read(self, options, part, input),
            Format::Json(options) => json::read(self, options, part, input),
            Format::Text(options) => text::read(self, options, part, input),
        }?;
        let schema = Arc::new(self.table.columns.project(&self.projection)?);
        let from_folder = |(column, field): (&usize, &FieldRef)| {
            let value = || folders::values([part.path()], field, &self.zone);
            self.table.from_folders.contains(column).then(value).transpose()
        };
        let from_folders = self.projection.iter().zip(schema.fields()).map(from_folder).collect::<Result<Vec<_>>>()?;
        Ok(Box::new(until_damage(batches, part.path(), input).map(move |batch| {
            let batch = batch?;
            let (mut stored, mut columns) = (batch.columns().iter().cloned(), Vec::new());
            for value in &from_folders {
                match value {
                    Some(value) => columns.push(folders::repeat(value, batch.num_rows())?),
                    None => columns.extend(stored.next()),
                }
            }
            Ok(batch_of(&schema, columns, batch.num_rows())?)
        })))
    }
}

pub(crate) fn flatten(opened: Result<Batches>) -> Batches {
    opened.unwrap_or_else(|error| Box::new(once(Err(error))))
}

/// The batches that `next` gives until it gives none.
pub(crate) fn batches(mut next: impl FnMut() -> Result<Option<RecordBatch>> + 'static) -> Batches {
    Box::new(from_fn(move || next().transpose()))
}

/// Ends `batches` at their first error, without it if the file is damaged and the job asks to skip such files.
pub(crate) fn until_damage(batches: Batches, path: &FilePath, input: &ReadContext) -> Batches {
    let (mut batches, path, input) = (Some(batches), path.clone(), input.clone());
    Box::new(from_fn(move || {
        let next = unless_damaged(batches.as_mut()?.next()?, &path, &input).transpose();
        if !matches!(next, Some(Ok(_))) {
            batches = None;
        }
        next
    }))
}

/// `None` if `read` met damage and the job asks to skip the rest of such files.
pub(crate) fn unless_damaged<T>(read: Result<T>, path: &FilePath, input: &ReadContext) -> Result<Option<T>> {
    match read {
        Err(Error::Storage(error)) => Ok(input.skip_if_corrupt(path, error).map(|()| None)?),
        read => read.map(Some),
    }
}
