//! What a statement gives back.

use super::sql_error;
use crate::Result;
use howdah_core::classify;
use howdah_sql::Table;
use serde::de::DeserializeOwned;
use std::io;

/// The result of one SQL statement. Values are written as Spark writes them, in the session's time zone.
#[derive(Clone, Debug)]
pub struct Rows(pub(super) Table);

impl Rows {
    /// The names of the columns.
    pub fn columns(&self) -> Vec<&str> {
        let fields = self.0.batches().iter().take(1).flat_map(|batch| batch.schema_ref().fields());
        fields.map(|field| &**field.name()).collect()
    }

    /// The rows as structs, whose fields are matched to columns by name, or as tuples.
    pub fn to_vec<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        for batch in self.0.batches().iter().filter(|batch| batch.num_rows() > 0) {
            rows.extend(serde_arrow::from_record_batch::<Vec<T>>(batch).map_err(classify::invalid)?);
        }
        Ok(rows)
    }

    /// Writes aligned columns, for people.
    pub fn write_table(&self, mut out: impl io::Write) -> Result<()> {
        self.0.write_aligned(&mut out).map_err(sql_error)
    }

    /// Writes CSV with a header.
    pub fn write_csv(&self, mut out: impl io::Write) -> Result<()> {
        self.0.write_csv(&mut out).map_err(sql_error)
    }

    /// Writes a JSON object on each line.
    pub fn write_json(&self, mut out: impl io::Write) -> Result<()> {
        self.0.write_json(&mut out).map_err(sql_error)
    }
}
