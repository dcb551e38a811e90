//! `CHAR(n)`. As in Spark, its values are filled up with spaces when they are read, since Hive stores them without.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Schema};
use serde::{Deserialize, Serialize};

use crate::adapt::{batch_of, reshape};
use crate::{Error, Result};

/// For each string in a type, from left to right, its width if it is a `CHAR`.
pub(crate) type Widths = Vec<Option<usize>>;

/// The columns that hold a `CHAR`, by name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Padding(pub(crate) BTreeMap<String, Widths>);

impl Padding {
    /// The statistics of these columns are of other values than those that are read.
    pub(crate) fn positions(&self, schema: &Schema) -> Vec<usize> {
        self.0.keys().filter_map(|name| schema.index_of(name).ok()).collect()
    }

    pub(crate) fn apply(&self, batch: RecordBatch) -> Result<RecordBatch> {
        if self.0.is_empty() {
            return Ok(batch);
        }
        let columns = batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, column)| {
            let Some(mut widths) = self.0.get(field.name()).map(|widths| widths.iter()) else {
                return Ok(column.clone());
            };
            let mut pad = |array: &ArrayRef, _: &DataType| -> Result<ArrayRef, String> {
                Ok(match array.as_string_opt::<i32>().and_then(|texts| Some((texts, (*widths.next()?)?))) {
                    Some((texts, width)) => {
                        Arc::new(texts.iter().map(|text| Some(format!("{:width$}", text?))).collect::<StringArray>())
                    }
                    None => array.clone(),
                })
            };
            reshape(column, field.data_type(), &mut pad).map_err(Error::Invalid)
        });
        Ok(batch_of(batch.schema_ref(), columns.collect::<Result<_>>()?, batch.num_rows())?)
    }
}
