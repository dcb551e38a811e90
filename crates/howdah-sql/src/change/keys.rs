//! The values of a table's partition columns, and the folders that they name.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, StringArray};
use datafusion::arrow::datatypes::DataType;
use howdah_hive::NULL_PARTITION;
use howdah_tables::folders;
use itertools::Itertools;

use crate::dialect::{Binder, Column, PartitionSpec, Zone, cast, same_name};
use crate::error::refuse;
use crate::{Error, Result};

/// The partition columns of a table. A value is text, as the metastore has it.
pub(super) struct Keys {
    pub(super) table: String,
    pub(super) columns: Vec<Column>,
    pub(super) zone: Zone,
}

impl Keys {
    pub(super) fn names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| column.field.name().as_str()).collect()
    }

    /// The value that `spec` gives to each column, if any, as it is written.
    pub(super) fn values(&self, spec: &PartitionSpec, binder: &Binder) -> Result<Vec<Option<String>>> {
        let (names, table) = (self.names(), &self.table);
        let mut values = vec![None; names.len()];
        for (name, value) in spec {
            let position = match names.iter().position(|own| same_name(own, name)) {
                Some(position) => position,
                None if names.is_empty() => refuse!("{table} is not partitioned"),
                None => refuse!("{name} is not a partition column of {table}, which has {}", names.join(", ")),
            };
            let Some(value) = value else { continue };
            let text = binder.text_of(value)?.unwrap_or_else(|| NULL_PARTITION.into());
            if text.is_empty() {
                refuse!("the value of the partition column {name} is empty");
            }
            self.canonical(position, &text)?;
            values[position] = Some(text);
        }
        Ok(values)
    }

    /// The one way in which a new folder spells this value of a column: `7` for the `INT` `07`.
    pub(super) fn canonical(&self, position: usize, text: &str) -> Result<String> {
        let Column { field, lengths, .. } = &self.columns[position];
        if text == NULL_PARTITION || text.is_empty() {
            return Ok(NULL_PARTITION.into());
        }
        if let [length] = lengths[..] {
            return Ok(length.fit(text, field.name())?.into_owned());
        }
        let value = cast(&(Arc::new(StringArray::from(vec![text])) as ArrayRef), field.data_type(), self.zone)
            .map_err(|error| Error::Query(format!("the partition column {}: {}", field.name(), Error::from(error))))?;
        Ok(cast(&value, &DataType::Utf8, self.zone)?.as_string::<i32>().value(0).to_owned())
    }

    /// The same for a value that is already stored, and so cannot be refused.
    pub(super) fn respelt(&self, position: usize, text: &str) -> String {
        self.canonical(position, text).unwrap_or_else(|_| text.to_owned())
    }

    pub(super) fn all_respelt(&self, values: &[String]) -> Vec<String> {
        values.iter().enumerate().map(|(position, text)| self.respelt(position, text)).collect()
    }

    /// Whether a partition with these `values` has those that are `wanted`, which are canonical.
    pub(super) fn matches(&self, values: &[String], wanted: &[Option<String>]) -> bool {
        let agrees = |(position, (value, wanted)): (usize, (&String, &Option<String>))| {
            wanted.as_ref().is_none_or(|wanted| value == wanted || self.respelt(position, value) == *wanted)
        };
        values.len() == self.columns.len() && values.iter().zip(wanted).enumerate().all(agrees)
    }

    /// The folder, relative to the table's, for these values of the first columns.
    pub(super) fn folder(&self, values: &[String]) -> String {
        self.names().into_iter().zip(values).map(|(name, value)| folders::name_of(name, value)).join("/")
    }
}
