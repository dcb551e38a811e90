//! A schema that can travel to tasks.

use std::io::Cursor;
use std::ops::Deref;

use arrow::datatypes::SchemaRef;
use arrow_ipc::reader::FileReaderBuilder;
use arrow_ipc::writer::FileWriter;
use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

/// Arrow's reader of streams stops at 64 levels of nesting. That of files can be told a number.
const MOST_LEVELS: usize = 1000;

/// A schema that serde can write.
#[derive(Clone, Debug)]
pub struct Columns(pub SchemaRef);

impl Deref for Columns {
    type Target = SchemaRef;

    fn deref(&self) -> &SchemaRef {
        &self.0
    }
}

impl Serialize for Columns {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let file = FileWriter::try_new(Vec::new(), &self.0).and_then(FileWriter::into_inner);
        serializer.serialize_bytes(&file.map_err(ser::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for Columns {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let file = Cursor::new(Bytes::deserialize(deserializer)?);
        let reader = FileReaderBuilder::new().with_max_footer_fb_depth(MOST_LEVELS).build(file);
        Ok(Self(reader.map_err(de::Error::custom)?.schema()))
    }
}
