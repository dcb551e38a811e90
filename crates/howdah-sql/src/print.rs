//! Rows as they are printed: each value as Spark would cast it to a string.

use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::csv;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::arrow::util::display::FormatOptions;
use datafusion::arrow::util::pretty::pretty_format_batches_with_options;

use crate::dialect::{Zone, to_text};
use crate::{Batch, Result};

/// A whole result.
#[derive(Clone, Debug)]
pub struct Table {
    batches: Vec<RecordBatch>,
    time_zone: String,
}

impl Table {
    /// The first batch, which may be empty, gives the names of the columns and the units of intervals.
    pub fn new(batches: Vec<Batch>, time_zone: String) -> Result<Self> {
        let Some(columns) = batches.first().map(|first| first.0.schema()) else {
            return Ok(Self { batches: Vec::new(), time_zone });
        };
        let named = |Batch(batch): Batch| with_columns(&batch, &columns, |column, _| Ok(column.clone()));
        Ok(Self { batches: batches.into_iter().map(named).collect::<Result<_>>()?, time_zone })
    }

    /// The rows.
    pub fn batches(&self) -> &[RecordBatch] {
        &self.batches
    }

    /// Writes aligned columns.
    pub fn write_aligned(&self, out: &mut dyn Write) -> Result<()> {
        let batches = self.batches.iter().map(|batch| self.as_text(batch)).collect::<Result<Vec<_>>>()?;
        Ok(writeln!(out, "{}", pretty_format_batches_with_options(&batches, &FormatOptions::new().with_null("NULL"))?)?)
    }

    /// Writes CSV with a header.
    pub fn write_csv(&self, out: &mut dyn Write) -> Result<()> {
        // Arrow's writer panics if its output fails, so it gets one that cannot.
        for (index, batch) in self.batches.iter().enumerate() {
            let mut text = Vec::new();
            csv::WriterBuilder::new().with_header(index == 0).build(&mut text).write(&self.as_text(batch)?)?;
            out.write_all(&text)?;
        }
        Ok(())
    }

    /// Writes a JSON object on each line.
    pub fn write_json(&self, out: &mut dyn Write) -> Result<()> {
        for batch in &self.batches {
            // Only the dialect knows the units of an interval.
            let batch = self.with_text(batch, |kind| matches!(kind, DataType::Interval(_) | DataType::Duration(_)))?;
            let mut text = Vec::new();
            howdah_tables::write_json_lines(&batch, &self.time_zone, true, &mut text)?;
            out.write_all(&text)?;
        }
        Ok(())
    }

    /// Bytes are left for Arrow to print in hexadecimal, since they need not be text.
    fn as_text(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        self.with_text(batch, |kind| !kind.is_integer() && !kind.is_string() && !kind.is_binary())
    }

    fn with_text(&self, batch: &RecordBatch, is_cast: fn(&DataType) -> bool) -> Result<RecordBatch> {
        let zone = Zone::parse(&self.time_zone)?;
        with_columns(batch, batch.schema_ref(), |column, field| {
            Ok(if is_cast(column.data_type()) { to_text(column, field, zone)? } else { column.clone() })
        })
    }
}

/// The batch with each column changed, under the names and metadata of `labels`.
fn with_columns(
    batch: &RecordBatch,
    labels: &Schema,
    change: impl Fn(&ArrayRef, &Field) -> Result<ArrayRef>,
) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(labels.fields()).map(|(column, field)| change(column, field));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    let field = |(column, label): (&ArrayRef, &FieldRef)| {
        Field::new(label.name(), column.data_type().clone(), true).with_metadata(label.metadata().clone())
    };
    let schema = Schema::new(columns.iter().zip(labels.fields()).map(field).collect::<Vec<_>>());
    Ok(crate::execution::batch(&Arc::new(schema), columns, batch.num_rows())?)
}
