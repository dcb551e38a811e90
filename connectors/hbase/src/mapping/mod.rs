//! A table's rows as typed columns, by Hive's `hbase.columns.mapping`.

mod codec;
mod decode;
mod encode;
mod place;
mod pushdown;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use howdah_hadoop::Configuration;
use howdah_tables::{Columns, Error, Result};
use serde::{Deserialize, Serialize};

use self::codec::Codec;
use self::place::{MAPPING, Place, Rules};

const PUT_TIMESTAMP: &str = "hbase.put.timestamp";
/// Each names Java code, or an encoding of structs, that decides what the bytes mean.
const FOREIGN: [&str; 4] = [
    "hbase.composite.key.class",
    "hbase.composite.key.factory",
    "hbase.struct.serialization.class",
    "serialization.type",
];

/// Where each column of a SQL table is in HBase, and how it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mapping {
    schema: Columns,
    places: Vec<Place>,
    /// They hold the delimiters of Hive's text.
    properties: Vec<(String, String)>,
    put_timestamp: Option<i64>,
}

impl Mapping {
    /// From a table's columns, and its properties with those of its SerDe.
    pub fn new(columns: &[FieldRef], properties: &HashMap<String, String>) -> Result<Self> {
        if let Some(key) = properties.keys().find(|key| FOREIGN.iter().any(|foreign| key.ends_with(foreign))) {
            return Err(Error::Invalid(format!("{key} is not supported; declare those columns as BINARY with #b")));
        }
        let missing = || Error::Invalid(format!("an HBase table needs {MAPPING}, such as ':key,family:qualifier'"));
        let places = Rules::new(properties)?.places(properties.get(MAPPING).ok_or_else(missing)?, columns)?;
        let number = |text: &String| {
            text.trim().parse::<i64>().map_err(|_| Error::Invalid(format!("{PUT_TIMESTAMP} is {text:?}, not a number")))
        };
        let fields = columns.iter().map(|column| Field::clone(column).with_nullable(true));
        let shareable = properties.iter().filter(|(key, _)| !Configuration::is_secret(key));
        let mapping = Self {
            schema: Columns(Arc::new(Schema::new(Vec::from_iter(fields)))),
            places,
            properties: shareable.map(|(key, value)| (key.clone(), value.clone())).collect(),
            put_timestamp: properties.get(PUT_TIMESTAMP).map(number).transpose()?.filter(|timestamp| *timestamp >= 0),
        };
        // A type that cannot be read is refused now, and not by a task.
        mapping.decode(&[], "UTC")?;
        Ok(mapping)
    }

    /// The columns. Any may be NULL.
    pub fn schema(&self) -> SchemaRef {
        self.schema.0.clone()
    }

    /// Only the columns at these positions.
    pub fn project(&self, columns: &[usize]) -> Result<Self> {
        let schema = Columns(Arc::new(self.schema.project(columns)?));
        Ok(Self { schema, places: columns.iter().map(|&at| self.places[at].clone()).collect(), ..self.clone() })
    }

    fn columns(&self) -> impl Iterator<Item = (&FieldRef, &Place)> {
        self.schema.fields().iter().zip(&self.places)
    }

    fn codec<'a>(&'a self, zone: &'a str) -> Codec<'a> {
        Codec { properties: &self.properties, zone }
    }
}
