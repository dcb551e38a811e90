//! Matches a file's columns, and the names of its folders, to the fields of a record type.

use super::schema::{columns_of, field_names};
use crate::Data;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, FieldRef, Fields};
use howdah_hadoop::FilePath;
use howdah_tables::{Error, Result, folders, match_names, respell};
use itertools::Itertools;
use std::cell::RefCell;
use std::collections::HashSet;
use std::marker::PhantomData;
use std::sync::Arc;

/// Where the fields of a record come from in one file.
pub(super) struct Columns<T> {
    path: FilePath,
    /// The table's partition columns. As in Spark, folders give these even if the file stores them too.
    partition_columns: Vec<String>,
    zone: String,
    chosen: RefCell<Chosen>,
    record: PhantomData<fn() -> T>,
}

/// What is known once the file's footer has been read.
#[derive(Default)]
struct Chosen {
    /// Each with its one value.
    from_folders: Vec<(FieldRef, ArrayRef)>,
    all_names: String,
}

impl<T: Data> Columns<T> {
    pub(super) fn new(path: &FilePath, bases: &HashSet<FilePath>, zone: &str) -> Self {
        let partition_columns = folders::names(bases, path);
        Self {
            path: path.clone(),
            partition_columns,
            zone: zone.into(),
            chosen: RefCell::default(),
            record: PhantomData,
        }
    }

    /// Those of the file's columns that the record needs, under the names of its fields.
    pub(super) fn choose(&self, stored: &Fields) -> Result<Fields> {
        let names = field_names::<T>().map_err(|reason| self.mismatch(&reason))?;
        let find = |fields: &Fields| match_names(names, fields).map_err(|reason| self.mismatch(&reason));
        let as_fields = |names: &[String]| -> Fields {
            names.iter().unique_by(|name| name.to_lowercase()).map(|it| Field::new(it, DataType::Null, true)).collect()
        };
        let (in_file, in_partitions) = (find(stored)?, find(&as_fields(&self.partition_columns))?);
        let in_path = find(&as_fields(&folders::names(&HashSet::new(), &self.path)))?;
        let traced = columns_of::<T>().unwrap_or_default();

        let (mut wanted, mut chosen) = (Vec::new(), self.chosen.borrow_mut());
        for (index, &name) in names.iter().enumerate() {
            let own_type = traced.find(name).map_or(&DataType::Utf8, |(_, field)| field.data_type());
            if let (Some(position), None) = (in_file[index], in_partitions[index]) {
                let data_type = respell(stored[position].data_type(), own_type);
                wanted.push(Field::new(name, data_type, stored[position].is_nullable()));
            } else if in_path[index].is_some() {
                let field = Arc::new(Field::new(name, own_type.clone(), true));
                chosen.from_folders.push((field.clone(), folders::values([&self.path], &field, &self.zone)?));
            }
        }
        chosen.all_names = stored.iter().map(|field| field.name()).join(", ");
        if wanted.is_empty() && chosen.from_folders.is_empty() {
            let (names, all_names) = (names.join(", "), &chosen.all_names);
            return Err(self.mismatch(&format!("it has none of the columns {names}; it has {all_names}")));
        }
        Ok(wanted.into())
    }

    /// The records in `batch`, which holds the chosen columns.
    pub(super) fn records(&self, batch: &RecordBatch) -> Result<Vec<T>> {
        let chosen = self.chosen.borrow();
        let (mut fields, mut arrays) = (batch.schema_ref().fields().to_vec(), batch.columns().to_vec());
        for (field, value) in &chosen.from_folders {
            fields.push(field.clone());
            arrays.push(folders::repeat(value, batch.num_rows())?);
        }
        serde_arrow::from_arrow(&fields, &arrays).map_err(|error| {
            self.mismatch(&match reason(&error) {
                // `serde_arrow` keeps only the words of serde's errors. They choose the advice, and nothing else.
                reason if reason.contains("missing field") => {
                    format!("{reason}; make it an Option, or name one of the columns {}", chosen.all_names)
                }
                reason => format!("{reason}; give the field the column's type, in an Option if it can be null"),
            })
        })
    }

    fn mismatch(&self, reason: &str) -> Error {
        Error::Invalid(format!("cannot read {} as {}: {reason}", self.path, std::any::type_name::<T>()))
    }
}

/// What went wrong, with the column and its type.
pub(super) fn reason(error: &serde_arrow::Error) -> String {
    error.to_string().trim_start_matches("Error: ").replace("field: \"$.", "column: \"")
}
