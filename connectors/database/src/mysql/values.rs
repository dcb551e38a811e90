//! MySQL's values, to and from Arrow's.

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType};
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Timelike};
use howdah_hadoop::{Error, Result};
use mysql_async::Value;

use crate::column::{Column, Scalar};
use crate::rows::{Gathered, Values};

const ZERO_DATE: &str = "a zero date (zeroDateTimeBehavior=convertToNull in the URL reads those as NULL)";

/// About the bytes that `value` takes.
pub(super) fn size(value: &Value) -> usize {
    if let Value::Bytes(bytes) = value { 8 + bytes.len() } else { 8 }
}

pub(super) fn push(into: &mut Gathered, value: &Value, zero_dates_are_null: bool) -> Result<()> {
    let Gathered { column, values, .. } = into;
    if matches!(value, Value::NULL) || zero_dates_are_null && matches!(value, Value::Date(0, 0, 0, ..)) {
        values.push_null();
        return Ok(());
    }
    let fits = match (value, column.scalar, &mut *values) {
        (Value::Date(0, 0, 0, ..), ..) => return Err(column.unreadable(ZERO_DATE)),
        (&Value::Date(year, month, day, hour, minute, second, micros), scalar, _) => {
            let date = NaiveDate::from_ymd_opt(year.into(), month.into(), day.into());
            let time = date.and_then(|date| date.and_hms_micro_opt(hour.into(), minute.into(), second.into(), micros));
            time.and_then(|time| match scalar {
                Scalar::Date => values.push_integer(Date32Type::from_naive_date(time.date()).into()),
                _ => values.push_integer(time.and_utc().timestamp_micros()),
            })
        }
        (Value::Bytes(bytes), _, Values::Bytes(values)) => {
            values.append_value(bytes);
            Some(())
        }
        (Value::Float(float), _, Values::Float32(floats)) => {
            floats.append_value(*float);
            Some(())
        }
        (Value::Double(float), _, Values::Float64(floats)) => {
            floats.append_value(*float);
            Some(())
        }
        (_, Scalar::Decimal(digits, scale), Values::Decimal(decimals)) => {
            exact_decimal(value, digits, scale).map(|decimal| decimals.append_value(decimal))
        }
        (Value::Int(integer), ..) => values.push_integer(*integer),
        (Value::UInt(integer), ..) => i64::try_from(*integer).ok().and_then(|integer| values.push_integer(integer)),
        // One bit.
        (Value::Bytes(bits), ..) if bits.len() == 1 => values.push_integer(bits[0].into()),
        _ => None,
    };
    fits.ok_or_else(|| column.unreadable(&format!("{:.80}", value.as_sql(true))))
}

fn exact_decimal(value: &Value, digits: u8, scale: i8) -> Option<i128> {
    let text = super::session::text(value)?;
    let text = if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
    // Arrow's parser would drop further digits.
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let whole = whole.trim_start_matches(['-', '0']);
    let fits = fraction.len() <= scale as usize && whole.len() + scale as usize <= digits.into();
    fits.then(|| parse_decimal::<Decimal128Type>(text, digits, scale).ok())?
}

/// The values of `array`, which has the type of `column`.
pub(super) fn of(array: &dyn Array, column: &Column) -> Result<Vec<Value>> {
    fn each<T>(values: impl IntoIterator<Item = Option<T>>, value: impl Fn(T) -> Result<Value>) -> Result<Vec<Value>> {
        values.into_iter().map(|item| item.map_or(Ok(Value::NULL), &value)).collect()
    }
    let as_type = |data_type| cast(array, &data_type).map_err(Error::invalid);
    let time = |time: Option<NaiveDateTime>| match time.filter(|time| (0..=9999).contains(&time.year())) {
        Some(it) => {
            let [month, day, hour, minute, second] =
                [it.month(), it.day(), it.hour(), it.minute(), it.second()].map(|part| part as u8);
            Ok(Value::Date(it.year() as u16, month, day, hour, minute, second, it.nanosecond() / 1000))
        }
        None => Err(column.unwritable("a date outside the years 0 to 9999")),
    };
    match column.scalar {
        Scalar::Boolean | Scalar::Int8 | Scalar::Int16 | Scalar::Int32 | Scalar::Int64 => {
            each(as_type(DataType::Int64)?.as_primitive::<Int64Type>(), |integer| Ok(integer.into()))
        }
        Scalar::Float32 | Scalar::Float64 => each(as_type(DataType::Float64)?.as_primitive::<Float64Type>(), |float| {
            if float.is_finite() { Ok(float.into()) } else { Err(column.unwritable(float)) }
        }),
        Scalar::Date => each(array.as_primitive::<Date32Type>(), |days| {
            time(DateTime::from_timestamp(i64::from(days) * 86_400, 0).map(|it| it.naive_utc()))
        }),
        Scalar::Instant | Scalar::LocalTime => each(array.as_primitive::<TimestampMicrosecondType>(), |micros| {
            time(DateTime::from_timestamp_micros(micros).map(|it| it.naive_utc()))
        }),
        Scalar::Bytes => each(array.as_binary::<i32>(), |bytes| Ok(bytes.into())),
        _ => each(as_type(DataType::Utf8)?.as_string::<i32>(), |text| Ok(text.into())),
    }
}
