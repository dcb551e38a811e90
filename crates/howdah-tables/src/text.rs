//! Plain text, as a table of one column.

use std::sync::Arc;

use arrow::array::{ArrayBuilder, ArrayRef, AsArray, RecordBatch, StringBuilder};
use arrow::datatypes::{DataType, FieldRef};
use howdah_hadoop::input::{FileSplit, ReadContext};
use serde::{Deserialize, Serialize};

use crate::adapt::batch_of;
use crate::batches::{BATCH_BYTES, batches};
use crate::error::refuse;
use crate::layout::{Origin, Reading};
use crate::lines::{LineOptions, Lines};
use crate::options::Options;
use crate::types::field;
use crate::{Batches, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReadOptions {
    lines: LineOptions,
    is_one_row: bool,
}

impl ReadOptions {
    pub(crate) fn new(options: &mut Options) -> Result<Self> {
        Ok(Self { lines: LineOptions::new(options)?, is_one_row: options.flag(&["wholetext"])?.unwrap_or(false) })
    }

    pub(crate) fn may_be_cut(&self) -> bool {
        self.lines.may_be_cut() && !self.is_one_row
    }
}

pub(crate) fn check_columns(fields: &[FieldRef]) -> Result<()> {
    match fields {
        [only] if *only.data_type() == DataType::Utf8 => Ok(()),
        _ => refuse!("plain text has one column, of type STRING, besides any partition columns; for more, use CSV"),
    }
}

pub(crate) fn columns(declared: Vec<FieldRef>) -> Result<(Vec<FieldRef>, Origin)> {
    let fields = if declared.is_empty() { vec![field("value", DataType::Utf8)] } else { declared };
    check_columns(&fields).map(|()| (fields, Origin::Declared))
}

pub(crate) fn read(reading: &Reading, options: &ReadOptions, part: &FileSplit, input: &ReadContext) -> Result<Batches> {
    let (mut lines, schema) = (Lines::open(part, &options.lines, input)?, reading.wanted_schema()?);
    let (most_rows, advance) =
        (reading.batch_rows, if options.is_one_row { Lines::advance_to_end } else { Lines::advance });
    Ok(batches(move || {
        let mut values = StringBuilder::new();
        while values.len() < most_rows && values.values_slice().len() < BATCH_BYTES && advance(&mut lines)? {
            if values.values_slice().len() + lines.line().len() > i32::MAX as usize {
                refuse!("{} has a line of 2 GiB or more, which no string can hold", lines.path());
            }
            values.append_value(lines.line());
        }
        let (rows, values) = (values.len(), Arc::new(values.finish()) as ArrayRef);
        Ok((rows > 0).then(|| batch_of(&schema, vec![values; schema.fields().len()], rows)).transpose()?)
    }))
}

/// As in Spark, NULL is an empty line.
pub(crate) fn write(batch: &RecordBatch, out: &mut String) {
    out.extend(batch.column(0).as_string::<i32>().iter().flat_map(|line| [line.unwrap_or_default(), "\n"]));
}
