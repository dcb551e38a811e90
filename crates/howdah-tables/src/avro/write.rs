//! Writes Avro, with the table's own schema or else with one in which every value may be null.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StructArray};
use arrow::datatypes::{DataType, FieldRef, Schema};
use arrow::error::ArrowError;
use arrow_avro::schema::SCHEMA_METADATA_KEY;
use arrow_avro::writer::WriterBuilder;
use arrow_avro::writer::format::AvroBinaryFormat;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::codec::{Codec, NAMES};
use super::conform::conform;
use super::container::{Sync, block_start, header_bytes};
use super::describe::{check_fit, record, state_lengths};
use super::resolve::table_schema;
use super::schema::fields_of;
use crate::adapt::adapt;
use crate::legacy::to_legacy;
use crate::options::Options;
use crate::value::Zone;
use crate::{Error, Result};

/// As Java's writer has it.
const BLOCK_BYTES: usize = 64_000;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WriteOptions {
    schema: String,
    codec: Codec,
    /// That of the legacy calendar, if old values are to be written in it.
    legacy_zone: Option<Zone>,
}

/// A file that is being written.
pub(crate) struct AvroWriter<W> {
    out: W,
    options: WriteOptions,
    schema: Value,
    sync: Sync,
    block: Vec<u8>,
    rows: usize,
}

impl WriteOptions {
    pub(crate) fn new(options: &mut Options, fields: &[FieldRef], zone: &Zone) -> Result<Self> {
        let unit = options.choice(&["timestampUnit"], &[("micros", "micros"), ("millis", "millis")])?;
        let is_legacy = options.choice(&["datetimeRebaseMode"], &[("CORRECTED", false), ("LEGACY", true)])?;
        let string_types = options.text(&["stringTypes"])?.unwrap_or_default();
        let schema = match options.text(&["avroSchema"])? {
            Some(text) => check_fit(fields, &table_schema(&text)?).map(|()| text)?,
            None => {
                let mut schema = record(fields, "topLevelRecord", unit.unwrap_or("micros"), &mut 0)?;
                state_lengths(&mut schema, &mut string_types.split(','));
                schema.to_string()
            }
        };
        let codec = options.choice(&["compression"], &NAMES)?.unwrap_or(Codec::Snappy);
        Ok(Self { schema, codec, legacy_zone: (is_legacy == Some(true)).then(|| zone.clone()) })
    }
}

impl<W: Write> AvroWriter<W> {
    pub(crate) fn new(mut out: W, options: &WriteOptions) -> Result<Self> {
        let (sync, schema) = (uuid::Uuid::new_v4().into_bytes(), table_schema(&options.schema)?);
        out.write_all(&header_bytes(&options.schema, options.codec, &sync))?;
        Ok(Self { out, options: options.clone(), schema, sync, block: Vec::new(), rows: 0 })
    }

    pub(crate) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let unwritable = |cause| Error::Invalid(format!("cannot write a row as Avro: {cause}"));
        let batch = self.conform(batch).map_err(unwritable)?;
        let metadata = [(SCHEMA_METADATA_KEY.into(), self.schema.to_string())].into();
        let schema = Schema::new_with_metadata(batch.schema_ref().fields().clone(), metadata);
        let mut encoder = WriterBuilder::new(schema).build_encoder::<AvroBinaryFormat>().map_err(ArrowError::from)?;
        encoder.encode(&batch).map_err(ArrowError::from)?;
        for row in encoder.flush().iter() {
            self.block.extend_from_slice(&row);
            self.rows += 1;
            if self.block.len() >= BLOCK_BYTES {
                self.end_block()?;
            }
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<W> {
        if self.rows > 0 {
            self.end_block()?;
        }
        Ok(self.out)
    }

    fn conform(&self, batch: &RecordBatch) -> Result<RecordBatch, String> {
        let rows = Arc::new(StructArray::from(batch.clone())) as ArrayRef;
        let mut rows = adapt(&rows, &DataType::Struct(fields_of(&self.schema)))?;
        if let Some(zone) = &self.options.legacy_zone {
            rows = to_legacy(&rows, zone)?;
        }
        Ok(conform(&rows, &self.schema, None)?.as_struct().into())
    }

    fn end_block(&mut self) -> Result<()> {
        let stored = self.options.codec.compress(&self.block)?;
        for bytes in [&block_start(std::mem::take(&mut self.rows), stored.len())[..], &stored, &self.sync] {
            self.out.write_all(bytes)?;
        }
        self.block.clear();
        Ok(())
    }
}
