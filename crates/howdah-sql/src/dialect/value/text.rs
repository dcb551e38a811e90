//! Values as Spark prints them, which is also `CAST(... AS STRING)`.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, StringArray};
use datafusion::arrow::compute;
use datafusion::arrow::datatypes::*;
use datafusion::common::Result;
use howdah_tables::{double_text, float_text};

use super::calendar::{date_text, timestamp_text};
use super::decimal;
use super::interval::{Units, calendar_text};
use super::zone::Zone;

/// The key, in the metadata of a result's column, of the units of its intervals.
pub(in crate::dialect) const UNITS_KEY: &str = "howdah.interval";

fn each<T: ArrowPrimitiveType>(array: &ArrayRef, text: impl Fn(T::Native) -> String) -> StringArray {
    array.as_primitive::<T>().iter().map(|value| value.map(&text)).collect()
}

/// `inner` prints the parts of a nested value.
pub(super) fn print(
    array: &ArrayRef,
    zone: Zone,
    units: Option<Units>,
    inner: &dyn Fn(&ArrayRef) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let units = Units::of(array.data_type(), units);
    let rows =
        |text: &dyn Fn(usize) -> String| (0..array.len()).map(|row| array.is_valid(row).then(|| text(row))).collect();
    let texts: StringArray = match array.data_type() {
        DataType::Float32 => each::<Float32Type>(array, float_text),
        DataType::Float64 => each::<Float64Type>(array, double_text),
        DataType::Decimal128(_, scale) => each::<Decimal128Type>(array, |digits| decimal::text(digits, *scale)),
        DataType::Binary => array.as_binary::<i32>().iter().map(|bytes| bytes.map(String::from_utf8_lossy)).collect(),
        DataType::Date32 => each::<Date32Type>(array, |days| date_text(days.into())),
        DataType::Timestamp(_, own) => {
            let zone = if own.is_some() { zone } else { Zone::UTC };
            each::<TimestampMicrosecondType>(array, |micros| timestamp_text(micros, zone))
        }
        DataType::Duration(_) => each::<DurationMicrosecondType>(array, |micros| units.text(micros)),
        DataType::Interval(IntervalUnit::YearMonth) => {
            each::<IntervalYearMonthType>(array, |months| units.text(months.into()))
        }
        DataType::Interval(_) => each::<IntervalMonthDayNanoType>(array, calendar_text),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            let values = inner(list.values())?;
            rows(&|row| format!("[{}]", joined(list.value_offsets(), row, |index| at(&values, index).to_owned())))
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let (keys, values) = (inner(map.keys())?, inner(map.values())?);
            let entry = |index| format!("{} -> {}", at(&keys, index), at(&values, index));
            rows(&|row| format!("{{{}}}", joined(map.value_offsets(), row, entry)))
        }
        DataType::Struct(_) => {
            let fields = array.as_struct().columns().iter().map(inner).collect::<Result<Vec<_>>>()?;
            rows(&|row| format!("{{{}}}", fields.iter().map(|field| at(field, row)).collect::<Vec<_>>().join(", ")))
        }
        _ => return Ok(compute::cast(array, &DataType::Utf8)?),
    };
    Ok(Arc::new(texts))
}

pub(super) fn at(texts: &ArrayRef, index: usize) -> &str {
    if texts.is_null(index) { "null" } else { texts.as_string::<i32>().value(index) }
}

fn joined(offsets: &[i32], row: usize, text: impl Fn(usize) -> String) -> String {
    (offsets[row] as usize..offsets[row + 1] as usize).map(text).collect::<Vec<_>>().join(", ")
}
