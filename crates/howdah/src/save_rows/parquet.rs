//! Writes one partition as one Parquet file.

use super::batches::{BATCH_BYTES, batches, schema_of};
use crate::rows::failed;
use crate::{Data, Records, Result};
use howdah_hadoop::codec::Codec;
use howdah_hadoop::{Configuration, PartWriter};
use howdah_tables::parquet::{ParquetWriter, WriteOptions};
use serde::{Deserialize, Serialize};

const ROW_GROUP_SIZE: &str = "parquet.block.size";
const DEFAULT_ROW_GROUP_BYTES: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Options {
    codec: Codec,
    encoding: WriteOptions,
    row_group_bytes: usize,
}

impl Options {
    /// Refuses, before any task runs, what no task could write.
    pub(super) fn new<T: Data>(codec: Option<Codec>, settings: &Configuration) -> Result<Self> {
        schema_of::<T>()?;
        let row_group_bytes = settings.get_size(ROW_GROUP_SIZE)?.unwrap_or(DEFAULT_ROW_GROUP_BYTES) as usize;
        let codec = codec.unwrap_or(Codec::Snappy);
        Ok(Self { codec, encoding: WriteOptions::compressed(codec).map_err(failed)?, row_group_bytes })
    }

    pub(super) fn extension(&self) -> String {
        format!("{}.parquet", self.codec.extension())
    }

    pub(super) fn write<T: Data>(&self, records: Records<T>, part: &mut PartWriter) -> Result<()> {
        let mut file =
            ParquetWriter::new(part, schema_of::<T>()?, &self.encoding, self.row_group_bytes).map_err(failed)?;
        for batch in batches(records, BATCH_BYTES.min(self.row_group_bytes))? {
            file.write(&batch).map_err(failed)?;
        }
        file.finish().map(drop).map_err(failed)
    }
}
