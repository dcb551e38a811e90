//! Turns columns into records, by the names of their fields.

use crate::Data;
use crate::parquet::schema::{columns_of, field_names};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, FieldRef, Fields};
use howdah_tables::{Error, Result, match_names, relabel, respell};
use itertools::Itertools;
use std::marker::PhantomData;
use std::sync::Arc;

/// Makes a `T` of each row of some columns.
pub(crate) struct Decoder<T> {
    /// The columns that `T` has fields for, and the same as `T` spells them.
    projection: Vec<usize>,
    fields: Vec<FieldRef>,
    source: String,
    all_names: String,
    record: PhantomData<fn() -> T>,
}

impl<T: Data> Decoder<T> {
    /// For rows of `columns`. `source` says whose they are, in errors.
    pub(crate) fn new(columns: &Fields, source: &str) -> Result<Self> {
        let mismatch = |reason: String| mismatch::<T>(source, &reason);
        let (names, traced) = (field_names::<T>().map_err(mismatch)?, columns_of::<T>().unwrap_or_default());
        let found = names.iter().zip(match_names(names, columns).map_err(mismatch)?);
        let respelled = found.filter_map(|(name, position)| {
            let own_type = traced.find(name).map_or(&DataType::Utf8, |(_, field)| field.data_type());
            let column = &columns[position?];
            Some((position?, Arc::new(Field::new(*name, respell(column.data_type(), own_type), column.is_nullable()))))
        });
        let (projection, fields): (Vec<_>, _) = respelled.unzip();
        let all_names = columns.iter().map(|field| field.name()).join(", ");
        if projection.is_empty() {
            return Err(mismatch(format!("it has none of the columns {}; it has {all_names}", names.join(", "))));
        }
        Ok(Self { projection, fields, source: source.into(), all_names, record: PhantomData })
    }

    /// The positions of the columns that it needs.
    pub(crate) fn projection(&self) -> &[usize] {
        &self.projection
    }

    /// The records in a batch of those columns.
    pub(crate) fn records(&self, projected: &RecordBatch) -> Result<Vec<T>> {
        self.records_of(projected.columns())
    }

    pub(super) fn records_of(&self, projected: &[ArrayRef]) -> Result<Vec<T>> {
        let mismatch = |reason: String| mismatch::<T>(&self.source, &reason);
        let arrays = projected.iter().zip(&self.fields).map(|(array, field)| relabel(array, field.data_type()));
        let arrays: Vec<_> = arrays.try_collect().map_err(mismatch)?;
        serde_arrow::from_arrow(&self.fields, &arrays).map_err(|error| {
            mismatch(match reason(&error) {
                // `serde_arrow` keeps only the words of serde's errors. They choose the advice, and nothing else.
                reason if reason.contains("missing field") => {
                    format!("{reason}; make it an Option, or name one of the columns {}", self.all_names)
                }
                reason => format!("{reason}; give the field the column's type, in an Option if it can be null"),
            })
        })
    }
}

pub(super) fn mismatch<T>(source: &str, reason: &str) -> Error {
    Error::Invalid(format!("cannot read {source} as {}: {reason}", std::any::type_name::<T>()))
}

/// What went wrong, with the column and its type.
pub(crate) fn reason(error: &serde_arrow::Error) -> String {
    error.to_string().trim_start_matches("Error: ").replace("field: \"$.", "column: \"")
}
