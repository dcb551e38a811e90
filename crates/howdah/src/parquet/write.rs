//! Writes one partition as one Parquet file.

use super::schema::columns_of;
use crate::rows::{failed, reason};
use crate::{Data, Error, Records, Result};
use arrow_schema::{DataType, Field, FieldRef, Schema};
use howdah_core::{classify, footprint};
use howdah_hadoop::codec::Codec;
use howdah_hadoop::{Configuration, PartWriter};
use howdah_tables::parquet::{ParquetWriter, WriteOptions};
use howdah_tables::{map_scalars, round_decimals};
use serde::{Deserialize, Serialize};
use serde_arrow::ArrayBuilder;
use std::sync::Arc;

const ROW_GROUP_SIZE: &str = "parquet.block.size";
const DEFAULT_ROW_GROUP_BYTES: u64 = 64 << 20;
/// Records are turned into columns this many bytes at a time.
const BATCH_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Options {
    codec: Codec,
    encoding: WriteOptions,
    row_group_bytes: usize,
}

impl Options {
    /// Refuses, before any task runs, what no task could write.
    pub(super) fn new<T: Data>(codec: Option<Codec>, settings: &Configuration) -> Result<Self> {
        columns_of::<T>().map_err(classify::invalid)?;
        let row_group_bytes = settings.get_size(ROW_GROUP_SIZE)?.unwrap_or(DEFAULT_ROW_GROUP_BYTES) as usize;
        let codec = codec.unwrap_or(Codec::Snappy);
        Ok(Self { codec, encoding: WriteOptions::compressed(codec).map_err(failed)?, row_group_bytes })
    }

    pub(super) fn extension(&self) -> String {
        format!("{}.parquet", self.codec.extension())
    }

    pub(super) fn write<T: Data>(&self, records: Records<T>, part: &mut PartWriter) -> Result<()> {
        let schema = Arc::new(Schema::new(columns_of::<T>().map_err(classify::invalid)?));
        // `serde_arrow` would cut a decimal's further digits off, so it gathers them as text.
        let as_text = |field: &FieldRef| {
            let mut change = |scalar: &DataType| if scalar.is_decimal() { DataType::Utf8 } else { scalar.clone() };
            Arc::new(Field::clone(field).with_data_type(map_scalars(field.data_type(), &mut change)))
        };
        let gathered: Vec<_> = schema.fields().iter().map(as_text).collect();
        let mut batch = ArrayBuilder::from_arrow(&gathered).map_err(unfit::<T>)?;
        let mut file =
            ParquetWriter::new(part, schema.clone(), &self.encoding, self.row_group_bytes).map_err(failed)?;
        let (mut records, mut bytes) = (records.peekable(), 0);
        while let Some(record) = records.next() {
            bytes += size_of::<T>().max(1) + footprint::heap_size(&record);
            batch.push(&record).map_err(unfit::<T>)?;
            if bytes >= BATCH_BYTES.min(self.row_group_bytes) || records.peek().is_none() {
                bytes = 0;
                let rows = round_decimals(&batch.to_record_batch().map_err(unfit::<T>)?, &schema);
                file.write(&rows.map_err(unwritable::<T>)?).map_err(failed)?;
            }
        }
        file.finish().map(drop).map_err(failed)
    }
}

fn unfit<T>(error: serde_arrow::Error) -> Error {
    unwritable::<T>(reason(&error))
}

fn unwritable<T>(reason: String) -> Error {
    classify::invalid(format_args!(
        "a record of type {} cannot be written as Parquet: {reason}",
        std::any::type_name::<T>()
    ))
}
