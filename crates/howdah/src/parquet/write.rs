//! Writes one partition as one Parquet file.

use super::schema::columns_of;
use crate::{Data, Error, Records, Result};
use arrow_schema::Schema;
use howdah_core::{classify, footprint};
use howdah_hadoop::codec::Codec;
use howdah_hadoop::{Configuration, PartWriter};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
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
    row_group_bytes: usize,
}

impl Options {
    /// Refuses, before any task runs, what no task could write.
    pub(super) fn new<T: Data>(codec: Option<Codec>, settings: &Configuration) -> Result<Self> {
        columns_of::<T>().map_err(classify::invalid)?;
        let row_group_bytes = settings.get_size(ROW_GROUP_SIZE)?.unwrap_or(DEFAULT_ROW_GROUP_BYTES) as usize;
        let options = Self { codec: codec.unwrap_or(Codec::Snappy), row_group_bytes };
        options.compression().map(|_| options)
    }

    pub(super) fn extension(&self) -> String {
        format!("{}.parquet", self.codec.extension())
    }

    fn compression(&self) -> Result<Compression> {
        match self.codec {
            Codec::Snappy => Ok(Compression::SNAPPY),
            Codec::Gzip => Ok(Compression::GZIP(Default::default())),
            Codec::Zstd => Ok(Compression::ZSTD(Default::default())),
            Codec::Lz4 => Ok(Compression::LZ4_RAW),
            other => {
                Err(classify::invalid(format_args!("Parquet has no {other:?} codec; use snappy, gzip, zstd or lz4")))
            }
        }
    }

    pub(super) fn write<T: Data>(&self, records: Records<T>, part: &mut PartWriter) -> Result<()> {
        let fields = columns_of::<T>().map_err(classify::invalid)?;
        let properties = WriterProperties::builder().set_compression(self.compression()?).build();
        let mut batch = ArrayBuilder::from_arrow(&fields).map_err(unfit::<T>)?;
        let mut file = ArrowWriter::try_new(part, Arc::new(Schema::new(fields)), Some(properties)).map_err(failed)?;
        let (mut records, mut bytes) = (records.peekable(), 0);
        while let Some(record) = records.next() {
            bytes += size_of::<T>().max(1) + footprint::heap_size(&record);
            batch.push(&record).map_err(unfit::<T>)?;
            if bytes >= BATCH_BYTES.min(self.row_group_bytes) || records.peek().is_none() {
                bytes = 0;
                file.write(&batch.to_record_batch().map_err(unfit::<T>)?).map_err(failed)?;
                if file.memory_size() >= self.row_group_bytes {
                    file.flush().map_err(failed)?;
                }
            }
        }
        file.close().map(drop).map_err(failed)
    }
}

fn unfit<T>(error: serde_arrow::Error) -> Error {
    let reason = super::columns::reason(&error);
    classify::invalid(format_args!(
        "a record of type {} cannot be written as Parquet: {reason}",
        std::any::type_name::<T>()
    ))
}

/// Keeps a store's failure as it was, so that the task is tried again if that may help.
fn failed(error: ParquetError) -> Error {
    match howdah_hadoop::Error::carried_by(&error) {
        Some(carried) => carried.into(),
        None => classify::invalid(format_args!("cannot write Parquet: {error}")),
    }
}
