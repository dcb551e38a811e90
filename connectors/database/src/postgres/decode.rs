//! Reads a result in PostgreSQL's binary format, straight into Arrow.

use std::pin::pin;

use futures::TryStreamExt;
use howdah_hadoop::{Error, Result};

use super::binary::{COPY_HEADER, COPY_TRAILER, EPOCH_DAYS, EPOCH_MICROS, decimal_of};
use super::session::{Session, raw};
use crate::column::Scalar;
use crate::dialect::Sql;
use crate::rows::{Gathered, Rows, Values};

/// Why a value is refused.
type Unfit = &'static str;
const MALFORMED: Unfit = "a value of an unexpected length";

impl Session {
    pub(super) async fn read_rows(&self, query: &Sql, rows: &mut Rows) -> Result<()> {
        // `COPY` is the faster, but takes no parameters.
        if query.values.is_empty() {
            return self.copy_rows(&query.text, rows).await;
        }
        let mut result = pin!(self.stream(query).await?);
        while let Some(row) = result.try_next().await.map_err(|error| self.failed(error))? {
            for (position, column) in rows.columns.iter_mut().enumerate() {
                push(column, raw(&row, position))?;
            }
            if rows.end_row(row.raw_size_bytes()) {
                rows.flush().await?;
            }
        }
        Ok(())
    }

    async fn copy_rows(&self, query: &str, rows: &mut Rows) -> Result<()> {
        let copy = self.client.copy_out(&format!("COPY ({query}) TO STDOUT (FORMAT binary)")).await;
        let (mut messages, mut header) = (pin!(copy.map_err(|error| self.failed(error))?), COPY_HEADER);
        let malformed = || Error::invalid(format_args!("{} sent a row that is not in binary format", self.server));
        // The server sends each row as one message, and the header with the first.
        while let Some(message) = messages.try_next().await.map_err(|error| self.failed(error))? {
            let row = message.strip_prefix(std::mem::take(&mut header)).ok_or_else(malformed)?;
            if row == COPY_TRAILER {
                continue;
            }
            let mut fields = row.get(2..).ok_or_else(malformed)?;
            for column in &mut rows.columns {
                push(column, take_value(&mut fields).ok_or_else(malformed)?)?;
            }
            if !fields.is_empty() {
                return Err(malformed());
            }
            if rows.end_row(row.len()) {
                rows.flush().await?;
            }
        }
        Ok(())
    }
}

#[inline]
fn take_integer(bytes: &mut &[u8]) -> Option<i32> {
    let (integer, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(i32::from_be_bytes(*integer))
}

/// A value follows its length, which is -1 for NULL.
#[inline]
fn take_value<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(take_integer(bytes)?) {
        Ok(length) => bytes.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}

#[inline]
fn push(into: &mut Gathered, value: Option<&[u8]>) -> Result<()> {
    let pushed = match into.column.element {
        None => push_scalar(&mut into.values, into.column.scalar, value),
        Some(_) => push_array(into, value),
    };
    pushed.map_err(|unfit| into.column.unreadable(unfit))
}

fn push_array(into: &mut Gathered, array: Option<&[u8]>) -> Result<(), Unfit> {
    into.present.append(array.is_some());
    let mut bytes = array.unwrap_or_default();
    // The dimensions, whether there are NULLs, the elements' type, then each dimension's length and first index.
    let length = match [(); 5].map(|()| take_integer(&mut bytes)) {
        [None | Some(0), ..] => 0,
        [Some(1), _, _, Some(length), Some(1)] => usize::try_from(length).map_err(|_| MALFORMED)?,
        [Some(1), ..] => return Err("an array whose first index is not 1"),
        _ => return Err("an array of several dimensions"),
    };
    into.lengths.push(length);
    (0..length)
        .try_for_each(|_| push_scalar(&mut into.values, into.column.scalar, take_value(&mut bytes).ok_or(MALFORMED)?))
}

#[inline]
fn push_scalar(values: &mut Values, scalar: Scalar, value: Option<&[u8]>) -> Result<(), Unfit> {
    fn sized<const N: usize>(bytes: &[u8]) -> Result<[u8; N], Unfit> {
        bytes.try_into().map_err(|_| MALFORMED)
    }
    let Some(bytes) = value else {
        values.push_null();
        return Ok(());
    };
    match (scalar, values) {
        (Scalar::Date, Values::Int32(dates)) => {
            let days = Some(i32::from_be_bytes(sized(bytes)?)).filter(|days| *days != i32::MIN);
            dates.append_value(days.and_then(|days| days.checked_add(EPOCH_DAYS)).ok_or("an infinite date")?);
        }
        (Scalar::Instant | Scalar::LocalTime, Values::Int64(times)) => {
            let micros = Some(i64::from_be_bytes(sized(bytes)?)).filter(|micros| *micros != i64::MIN);
            times.append_value(micros.and_then(|it| it.checked_add(EPOCH_MICROS)).ok_or("an infinite time")?);
        }
        (Scalar::Decimal(digits, scale), Values::Decimal(decimals)) => {
            decimals.append_value(decimal_of(bytes, digits, scale).ok_or("NaN, an infinity or too many digits")?);
        }
        (Scalar::Uuid, Values::Bytes(texts)) => {
            texts.append_value(uuid::Uuid::from_bytes(sized(bytes)?).hyphenated().encode_lower(&mut [0; 36]));
        }
        (Scalar::Jsonb, Values::Bytes(texts)) => texts.append_value(bytes.get(1..).ok_or(MALFORMED)?),
        (_, Values::Bytes(values)) => values.append_value(bytes),
        (_, Values::Float32(floats)) => floats.append_value(f32::from_be_bytes(sized(bytes)?)),
        (_, Values::Float64(floats)) => floats.append_value(f64::from_be_bytes(sized(bytes)?)),
        (_, integers) => {
            let integer = match bytes.len() {
                1 => bytes[0].into(),
                2 => i16::from_be_bytes(sized(bytes)?).into(),
                4 => i32::from_be_bytes(sized(bytes)?).into(),
                _ => i64::from_be_bytes(sized(bytes)?),
            };
            integers.push_integer(integer).ok_or("a number that is too large")?;
        }
    }
    Ok(())
}
