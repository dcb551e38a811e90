//! Rows as they pass between tasks.

use std::fmt;
use std::io::{Cursor, Read, Seek};
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::ipc::reader::{FileReader, FileReaderBuilder};
use datafusion::arrow::ipc::writer::FileWriter;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::dialect::{Zone, cast};

/// The task's encoding knows this name, and does not look for structs inside, which would encode the rows twice.
pub const OPAQUE: &str = "howdah::Opaque";
/// More than a table's types and a query's expressions together can nest.
const DEEPEST_TYPE: usize = 10_000;
/// Room for the schema and the padding of most batches.
const IPC_OVERHEAD: usize = 8 << 10;

/// Some rows. It is encoded as an Arrow IPC file, since the reader of a stream refuses types nested 60 deep.
#[derive(Clone, Debug)]
pub struct Batch(pub RecordBatch);

impl Batch {
    /// No rows, which is also how a schema travels.
    pub(super) fn empty(schema: SchemaRef) -> Self {
        Self(RecordBatch::new_empty(schema))
    }

    /// No rows, with these columns in Spark's types.
    pub fn of_columns(columns: &[FieldRef]) -> Self {
        let column = |field: &FieldRef| Field::new(field.name(), howdah_tables::spark_type(field.data_type()), true);
        Self::empty(Arc::new(Schema::new(Vec::from_iter(columns.iter().map(column)))))
    }

    /// The same rows, with the columns of `model`, which has as many.
    pub fn conformed_to(&self, model: &Self) -> crate::Result<Self> {
        let column = |(values, field): (_, &FieldRef)| {
            let unfit =
                |error| crate::Error::Query(format!("the column {}: {}", field.name(), crate::Error::from(error)));
            cast(values, field.data_type(), Zone::UTC).map_err(unfit)
        };
        let columns = self.0.columns().iter().zip(model.0.schema_ref().fields()).map(column);
        Ok(Self(RecordBatch::try_new(model.0.schema(), columns.collect::<crate::Result<_>>()?)?))
    }

    fn encode(&self) -> Result<Vec<u8>, ArrowError> {
        let mut writer =
            FileWriter::try_new(Vec::with_capacity(bytes_of(&self.0)? + IPC_OVERHEAD), self.0.schema_ref())?;
        writer.write(&self.0)?;
        writer.into_inner()
    }
}

pub(super) fn read_ipc<R: Read + Seek>(file: R) -> Result<FileReader<R>, ArrowError> {
    FileReaderBuilder::new().with_max_footer_fb_depth(DEEPEST_TYPE).build(file)
}

/// The size of the rows themselves, though they may be a slice of far more.
pub(super) fn bytes_of(batch: &RecordBatch) -> Result<usize, ArrowError> {
    batch.columns().iter().map(|column| column.to_data().get_slice_memory_size()).sum()
}

struct Ipc<'a>(&'a Batch);

impl Serialize for Batch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct(OPAQUE, &Ipc(self))
    }
}

impl Serialize for Ipc<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0.encode().map_err(ser::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for Batch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(OPAQUE, IpcVisitor)
    }
}

/// Reads the bytes where they lie.
struct IpcVisitor;

impl<'de> de::Visitor<'de> for IpcVisitor {
    type Value = Batch;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an Arrow IPC file")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<Batch, D::Error> {
        deserializer.deserialize_bytes(self)
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Batch, E> {
        let mut reader = read_ipc(Cursor::new(bytes)).map_err(E::custom)?;
        let batch = reader.next().transpose().map_err(E::custom)?;
        Ok(batch.map_or_else(|| Batch::empty(reader.schema()), Batch))
    }
}
