//! Reads one split of a table.

use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use howdah_hadoop::input::{FileSplit, InputSplit, ReadContext};
use serde::{Deserialize, Serialize};

use super::{csv, hive, json, parquet};
use crate::options::{Format, Kind};
use crate::{Batch, Result};

pub(super) type Batches = Box<dyn Iterator<Item = Result<RecordBatch>>>;

/// What a query reads of each file of a table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scan {
    pub(super) location: String,
    pub(super) format: Format,
    /// The table's columns. The first `stored_columns` are in its files.
    pub(super) table: Batch,
    pub(super) stored_columns: usize,
    pub(super) is_inferred: bool,
    pub(super) projection: Vec<usize>,
    /// Rows that fail it may be left out.
    pub(super) filter: Option<Bytes>,
    pub(super) batch_size: usize,
    /// Whether the filter skips Parquet's row groups, and whether it also skips single rows.
    pub(super) prunes: bool,
    pub(super) filters_rows: bool,
}

impl Scan {
    pub(crate) fn location(&self) -> &str {
        &self.location
    }

    pub(super) fn stored_schema(&self) -> SchemaRef {
        Arc::new(Schema::new(self.table.0.schema_ref().fields()[..self.stored_columns].to_vec()))
    }

    /// The stored columns that are wanted, in the order in which they are.
    pub(super) fn stored_projection(&self) -> Vec<usize> {
        self.projection.iter().copied().filter(|&column| column < self.stored_columns).collect()
    }

    /// The rows of `split`. It blocks, so it must not run on a worker of the runtime. Stop at the first error.
    pub fn read(self, split: &InputSplit, input: ReadContext) -> impl Iterator<Item = Result<Batch>> + use<> {
        let scan = Arc::new(self);
        split
            .open_parts(move |part| scan.open(part, &input))
            .flat_map(|opened| match opened {
                Ok(batches) => batches,
                Err(error) => Box::new(std::iter::once(Err(error))),
            })
            .map(|batch| batch.map(Batch))
    }

    fn open(&self, part: &FileSplit, input: &ReadContext) -> Result<Batches> {
        let batches = match self.format.kind {
            Kind::Parquet => parquet::read(self, part, input),
            Kind::Csv => csv::read(self, part, input),
            Kind::Json => json::read(self, part, input),
        }?;
        let schema = Arc::new(self.table.0.schema_ref().project(&self.projection)?);
        let folder_value = |(&column, field): (&usize, &Arc<_>)| {
            (column >= self.stored_columns).then(|| hive::values([part.path()].into_iter(), field)).transpose()
        };
        let folder_values =
            self.projection.iter().zip(schema.fields()).map(folder_value).collect::<Result<Vec<_>>>()?;
        Ok(Box::new(batches.map(move |batch| {
            let batch = batch?;
            let (mut stored, mut columns) = (batch.columns().iter().cloned(), Vec::new());
            for value in &folder_values {
                match value {
                    Some(value) => columns.push(take(value, &UInt32Array::from(vec![0; batch.num_rows()]), None)?),
                    None => columns.extend(stored.next()),
                }
            }
            let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &rows)?)
        })))
    }
}
