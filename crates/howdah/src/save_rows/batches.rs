//! Turns records into columns.

use crate::parquet::schema::columns_of;
use crate::rows::reason;
use crate::{Data, Error, Records, Result};
use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use howdah_core::{classify, footprint};
use howdah_tables::{map_scalars, round_decimals};
use serde_arrow::ArrayBuilder;
use std::sync::Arc;

/// Records are turned into columns this many bytes at a time.
pub(crate) const BATCH_BYTES: usize = 1 << 20;

/// A column for each field of `T`.
pub(crate) fn schema_of<T: Data>() -> Result<SchemaRef> {
    Ok(Arc::new(Schema::new(columns_of::<T>().map_err(classify::invalid)?)))
}

/// The same with each scalar type changed.
pub(crate) fn changed(schema: &Schema, mut change: impl FnMut(&DataType) -> DataType) -> Vec<FieldRef> {
    let field = |field: &FieldRef| Field::clone(field).with_data_type(map_scalars(field.data_type(), &mut change));
    schema.fields().iter().map(field).map(Arc::new).collect()
}

/// For where there are no unsigned types. A count is more use as a `BIGINT` than as the decimal that holds any `u64`.
pub(crate) fn signed(scalar: &DataType) -> DataType {
    if *scalar == DataType::UInt64 { DataType::Int64 } else { scalar.clone() }
}

/// The records in batches of about `most_bytes`, with the columns of [`schema_of`].
pub(crate) fn batches<T: Data>(records: Records<T>, most_bytes: usize) -> Result<Records<RecordBatch>> {
    Ok(Records::try_new(try_batches(records.map(Ok), most_bytes)?))
}

/// The same outside a task. Stop at the first error.
pub(crate) fn try_batches<T: Data>(
    records: impl Iterator<Item = Result<T>>,
    most_bytes: usize,
) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
    let schema = schema_of::<T>()?;
    // `serde_arrow` would cut a decimal's further digits off, so it gathers them as text.
    let gathered = changed(&schema, |scalar| if scalar.is_decimal() { DataType::Utf8 } else { scalar.clone() });
    let (mut batch, mut records) = (ArrayBuilder::from_arrow(&gathered).map_err(unfit::<T>)?, records.fuse());
    let mut next = move || {
        let mut bytes = 0;
        while bytes < most_bytes.max(1)
            && let Some(record) = records.next().transpose()?
        {
            bytes += size_of::<T>().max(1) + footprint::heap_size(&record);
            batch.push(&record).map_err(unfit::<T>)?;
        }
        if bytes == 0 {
            return Ok(None);
        }
        round_decimals(&batch.to_record_batch().map_err(unfit::<T>)?, &schema).map(Some).map_err(unwritable::<T>)
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

fn unfit<T>(error: serde_arrow::Error) -> Error {
    unwritable::<T>(reason(&error))
}

fn unwritable<T>(reason: String) -> Error {
    let name = std::any::type_name::<T>();
    classify::invalid(format_args!("a record of type {name} cannot be written as columns: {reason}"))
}
