//! Writes Arrow's values in the binary format of PostgreSQL's `COPY`.

use arrow::array::{Array, AsArray, BinaryArray, BooleanArray, ListArray, RecordBatch, StringArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type, TimestampMicrosecondType,
};
use howdah_hadoop::Result;

use super::binary::{EPOCH_DAYS, EPOCH_MICROS, JSONB_VERSION, put_numeric};
use crate::column::{Column, Scalar};

struct Encoder<'a> {
    column: &'a Column,
    nulls: Option<&'a NullBuffer>,
    values: Values<'a>,
}

enum Values<'a> {
    Boolean(&'a BooleanArray),
    Int16(&'a [i16]),
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    Float32(&'a [f32]),
    Float64(&'a [f64]),
    Decimal(&'a [i128], i8),
    Date(&'a [i32]),
    Time(&'a [i64]),
    Bytes(&'a BinaryArray),
    Text(&'a StringArray),
    Uuid(&'a StringArray),
    Jsonb(&'a StringArray),
    /// With the id of the elements' type.
    Array(&'a ListArray, u32, Box<Encoder<'a>>),
}

/// The rows of `batch`, whose arrays have the types of `columns`.
pub(super) fn rows(batch: &RecordBatch, columns: &[Column]) -> Result<Vec<u8>> {
    let encoders =
        columns.iter().zip(batch.columns()).map(|(column, array)| Encoder::new(column, column.element, array));
    let (encoders, mut out) = (encoders.collect::<Vec<_>>(), Vec::with_capacity(16 * columns.len() * batch.num_rows()));
    for row in 0..batch.num_rows() {
        out.extend_from_slice(&(columns.len() as u16).to_be_bytes());
        encoders.iter().try_for_each(|encoder| encoder.put(row, &mut out))?;
    }
    Ok(out)
}

impl<'a> Encoder<'a> {
    fn new(column: &'a Column, element: Option<u32>, array: &'a dyn Array) -> Self {
        let values = match (element, column.scalar) {
            (Some(element), _) => {
                let lists = array.as_list();
                Values::Array(lists, element, Box::new(Self::new(column, None, lists.values())))
            }
            (_, Scalar::Boolean) => Values::Boolean(array.as_boolean()),
            (_, Scalar::Int8) => unreachable!("no column of PostgreSQL's is so narrow"),
            (_, Scalar::Int16) => Values::Int16(array.as_primitive::<Int16Type>().values()),
            (_, Scalar::Int32) => Values::Int32(array.as_primitive::<Int32Type>().values()),
            (_, Scalar::Int64) => Values::Int64(array.as_primitive::<Int64Type>().values()),
            (_, Scalar::Float32) => Values::Float32(array.as_primitive::<Float32Type>().values()),
            (_, Scalar::Float64) => Values::Float64(array.as_primitive::<Float64Type>().values()),
            (_, Scalar::Decimal(_, scale)) => Values::Decimal(array.as_primitive::<Decimal128Type>().values(), scale),
            (_, Scalar::Date) => Values::Date(array.as_primitive::<Date32Type>().values()),
            (_, Scalar::Instant | Scalar::LocalTime) => {
                Values::Time(array.as_primitive::<TimestampMicrosecondType>().values())
            }
            (_, Scalar::Bytes) => Values::Bytes(array.as_binary()),
            (_, Scalar::Text | Scalar::Printed) => Values::Text(array.as_string()),
            (_, Scalar::Uuid) => Values::Uuid(array.as_string()),
            (_, Scalar::Jsonb) => Values::Jsonb(array.as_string()),
        };
        Self { column, nulls: array.nulls(), values }
    }

    #[inline]
    fn put(&self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(&(-1i32).to_be_bytes());
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return Ok(());
        }
        let (start, too_early) = (out.len(), || self.column.unwritable("so early a date"));
        match &self.values {
            Values::Boolean(values) => out.push(values.value(row).into()),
            Values::Int16(values) => out.extend_from_slice(&values[row].to_be_bytes()),
            Values::Int32(values) => out.extend_from_slice(&values[row].to_be_bytes()),
            Values::Int64(values) => out.extend_from_slice(&values[row].to_be_bytes()),
            Values::Float32(values) => out.extend_from_slice(&values[row].to_be_bytes()),
            Values::Float64(values) => out.extend_from_slice(&values[row].to_be_bytes()),
            Values::Decimal(values, scale) => put_numeric(values[row], *scale, out),
            Values::Date(values) => {
                let days = values[row].checked_sub(EPOCH_DAYS).filter(|days| *days != i32::MIN);
                out.extend_from_slice(&days.ok_or_else(too_early)?.to_be_bytes());
            }
            Values::Time(values) => {
                let micros = values[row].checked_sub(EPOCH_MICROS).filter(|micros| *micros != i64::MIN);
                out.extend_from_slice(&micros.ok_or_else(too_early)?.to_be_bytes());
            }
            Values::Bytes(values) => out.extend_from_slice(values.value(row)),
            Values::Text(values) => out.extend_from_slice(values.value(row).as_bytes()),
            Values::Uuid(values) => match uuid::Uuid::try_parse(values.value(row)) {
                Ok(id) => out.extend_from_slice(id.as_bytes()),
                Err(_) => {
                    return Err(self.column.unwritable(format_args!("{:.80}, which is no UUID", values.value(row))));
                }
            },
            Values::Jsonb(values) => {
                out.push(JSONB_VERSION);
                out.extend_from_slice(values.value(row).as_bytes());
            }
            Values::Array(lists, element, elements) => {
                let (first, length) = (lists.value_offsets()[row] as usize, lists.value_length(row) as usize);
                // The server finds for itself whether there are NULLs.
                for word in [1, 0, *element, length as u32, 1] {
                    out.extend_from_slice(&word.to_be_bytes());
                }
                (first..first + length).try_for_each(|at| elements.put(at, out))?;
            }
        }
        let length = i32::try_from(out.len() - start).map_err(|_| self.column.unwritable("a value of over 2 GiB"))?;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
        Ok(())
    }
}
