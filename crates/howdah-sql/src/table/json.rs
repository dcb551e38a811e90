//! JSON Lines files.

use std::io::BufRead;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::json::ReaderBuilder;
use datafusion::arrow::json::reader::infer_json_schema;
use datafusion::config::JsonOptions;
use howdah_hadoop::FileStatus;
use howdah_hadoop::input::{FileSplit, ReadContext};

use super::Scan;
use super::scan::Batches;
use super::text::{SAMPLE_ROWS, Text, all_of};
use crate::{Error, Result};

const ADVICE: &str = "; each line must hold one object, and CREATE EXTERNAL TABLE can give the columns' types";

/// `fields`, with the values at any depth whose type `is_text` made text.
fn as_text(fields: &[FieldRef], is_text: fn(&DataType) -> bool) -> Vec<FieldRef> {
    fields.iter().map(|field| field_as_text(field, is_text)).collect()
}

fn field_as_text(field: &FieldRef, is_text: fn(&DataType) -> bool) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::List(item) => DataType::List(field_as_text(item, is_text)),
        DataType::FixedSizeList(item, length) => DataType::FixedSizeList(field_as_text(item, is_text), *length),
        DataType::Struct(fields) => DataType::Struct(as_text(fields, is_text).into()),
        other if is_text(other) => DataType::Utf8,
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

pub(super) fn read(scan: &Scan, part: &FileSplit, input: &ReadContext) -> Result<Batches> {
    let (schema, path) = (Arc::new(scan.stored_schema().project(&scan.stored_projection())?), part.path().clone());
    // Arrow's parser would cut 1.5 down to 1 in a column of integers, where a cast from text refuses it.
    let parsed = Arc::new(Schema::new(as_text(schema.fields(), DataType::is_integer)));
    let builder = ReaderBuilder::new(parsed).with_coerce_primitive(true).with_batch_size(scan.batch_size);
    let reader = builder.build(Text::lines(part, input, |_| Ok(()))?)?;
    Ok(Box::new(reader.map(move |batch| {
        batch.and_then(|batch| cast_to(&schema, &batch)).map_err(|error| Error::reading(&path, error, ADVICE))
    })))
}

fn cast_to(schema: &SchemaRef, batch: &RecordBatch) -> Result<RecordBatch, ArrowError> {
    let strict = CastOptions { safe: false, ..Default::default() };
    let columns = batch.columns().iter().zip(schema.fields()).map(|(column, field)| {
        cast_with_options(column, field.data_type(), &strict)
            .map_err(|error| ArrowError::JsonError(format!("in the field {}: {error}", field.name())))
    });
    let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_, _>>()?, &rows)
}

pub(super) fn infer(options: &JsonOptions, files: &[FileStatus], input: &ReadContext) -> Result<Vec<FieldRef>> {
    let (mut sample, mut schema) = (Vec::new(), Schema::empty());
    for file in files {
        let mut text = Text::lines(&all_of(file), input, |_| Ok(()))?;
        for _ in 0..options.schema_infer_max_rec.unwrap_or(SAMPLE_ROWS) {
            if text.read_until(b'\n', &mut sample)? == 0 {
                break;
            }
        }
        // Inferring again after each file shows which one disagrees with those before it.
        (schema, _) =
            infer_json_schema(&sample[..], None).map_err(|error| Error::reading(&file.path, error, ADVICE))?;
    }
    Ok(as_text(schema.fields(), DataType::is_null))
}
