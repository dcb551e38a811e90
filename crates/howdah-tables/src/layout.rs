//! What is known of a table's columns, and what a format's reader is asked for.

use std::sync::Arc;

use arrow::datatypes::{FieldRef, SchemaRef};
use serde::{Deserialize, Serialize};

use crate::wire::Columns;
use crate::{Condition, Result};

/// An estimate of what one stored byte of a table stands for once it is read.
#[derive(Clone, Copy, Debug)]
pub struct Density {
    /// In rows.
    pub rows: f64,
    /// In bytes of memory.
    pub bytes: f64,
}

/// Where the columns of a table's files came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Origin {
    Declared,
    /// The names from a header, and the types from the user.
    Typed,
    /// From every row.
    Inferred,
    /// From some rows, so others may not fit.
    Sampled,
}

/// The columns of a table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub(crate) location: String,
    /// The files' own columns, then those that only partitions have.
    pub(crate) columns: Columns,
    pub(crate) stored_count: usize,
    /// The positions of the partition columns. As in Spark, what files store in these is not read.
    pub(crate) from_folders: Vec<usize>,
    pub(crate) origin: Origin,
}

/// What to read of each file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Reading {
    pub(crate) table: Layout,
    pub(crate) projection: Vec<usize>,
    pub(crate) condition: Condition,
    pub(crate) batch_rows: usize,
    pub(crate) zone: String,
}

impl Reading {
    /// The columns that the table's files have.
    pub(crate) fn stored(&self) -> &[FieldRef] {
        &self.table.columns.fields()[..self.table.stored_count]
    }

    pub(crate) fn is_stored(&self, column: usize) -> bool {
        column < self.table.stored_count && !self.table.from_folders.contains(&column)
    }

    /// The positions of the columns that a format's reader must give, in order.
    pub(crate) fn wanted(&self) -> Vec<usize> {
        self.projection.iter().copied().filter(|column| self.is_stored(*column)).collect()
    }

    pub(crate) fn wanted_schema(&self) -> Result<SchemaRef> {
        Ok(Arc::new(self.table.columns.project(&self.wanted())?))
    }

    /// The part of the condition that a file's statistics can answer.
    pub(crate) fn stored_condition(&self) -> Condition {
        self.condition.without(&self.table.from_folders)
    }
}
