//! Spark's `CAST` and `TRY_CAST`, with ANSI on.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int64Array, new_null_array};
use datafusion::arrow::compute::{self, CastOptions};
use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::{Decimal128Type, Float64Type, IntervalMonthDayNanoType, TimeUnit, i256};
use datafusion::common::Result;

use super::calendar::{DAY, SECOND, parse_date, parse_local, parse_timestamp};
use super::interval::{Unit, Units, parse_calendar};
use super::number::{self, from_longs, longs, parsed, truncated};
use super::text::UNITS_KEY;
use super::zone::Zone;
use super::{decimal, nested, text};
use crate::dialect::types::{CALENDAR, Type, can_cast, is_datetime, is_interval, nearest, type_name};
use crate::error::refuse;
use datafusion::arrow::datatypes::Field;
use datafusion::common::ScalarValue;

/// How much of a bad value an error shows.
const MOST_SHOWN_CHARS: usize = 100;

/// `CAST(array AS to)`.
pub(crate) fn cast(array: &ArrayRef, to: &DataType, zone: Zone) -> Result<ArrayRef> {
    Cast { zone, units: None, is_lenient: false }.apply(array, to)
}

/// `TRY_CAST(array AS to)`.
pub(crate) fn try_cast(array: &ArrayRef, to: &DataType, zone: Zone) -> Result<ArrayRef> {
    Cast { zone, units: None, is_lenient: true }.apply(array, to)
}

#[derive(Clone, Copy)]
pub(super) struct Cast {
    pub(super) zone: Zone,
    /// Those of the intervals that are made or, if none are, of those that are read.
    pub(super) units: Option<Units>,
    /// Whether a bad value becomes NULL.
    pub(super) is_lenient: bool,
}

impl Cast {
    fn print(self, array: &ArrayRef) -> Result<ArrayRef> {
        text::print(array, self.zone, self.units, &|part| self.apply(part, &DataType::Utf8))
    }

    pub(super) fn apply(self, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
        let from = array.data_type();
        let by_arrow = |array: &ArrayRef, to: &DataType| {
            compute::cast_with_options(array, to, &CastOptions { safe: self.is_lenient, ..CastOptions::default() })
        };
        match (from, to) {
            _ if from == to && self.units.is_none() => Ok(array.clone()),
            (Null, _) => Ok(new_null_array(to, array.len())),
            (List(_), List(_)) | (Map(..), Map(..)) | (Struct(_), Struct(_)) if can_cast(from, to) => {
                nested::map_parts(array, to, &|part, to| self.apply(part, to))
            }
            (Timestamp(TimeUnit::Nanosecond, _), _) => {
                self.apply(&from_longs(longs(array)?.unary(|nanos| nanos.div_euclid(1000)), &nearest(from))?, to)
            }
            _ if nearest(from) != *from => self.apply(&by_arrow(array, &nearest(from))?, to),
            _ if nearest(to) != *to => Ok(by_arrow(&self.apply(array, &nearest(to))?, to)?),
            _ if !can_cast(from, to) => refuse!("{} cannot be cast to {}", type_name(from), type_name(to)),
            (_, Utf8) => self.print(array),
            _ => self.checked(array, self.or_null(array, to)?),
        }
    }

    /// Fails for the first value that became NULL.
    fn checked(self, array: &ArrayRef, result: ArrayRef) -> Result<ArrayRef> {
        if self.is_lenient || result.null_count() == array.null_count() {
            return Ok(result);
        }
        let (from, to) = (array.data_type(), Type { data: result.data_type().clone(), units: self.units });
        for row in (0..array.len()).filter(|&row| array.is_valid(row) && result.is_null(row)) {
            let value = self.print(&array.slice(row, 1))?;
            let value: String = value.as_string::<i32>().value(0).chars().take(MOST_SHOWN_CHARS).collect();
            let advice = "try_cast gives NULL instead";
            match (from, &to.data) {
                (Float32 | Float64, Decimal128(..)) if value == "NaN" || value.ends_with("Infinity") => {}
                (Utf8, _) => refuse!("cannot cast '{value}' to {to}: it is malformed or out of range; {advice}"),
                _ => refuse!("cannot cast the {} {value} to {to}: overflow; {advice}", type_name(from)),
            }
        }
        Ok(result)
    }

    fn or_null(self, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
        let from = array.data_type();
        let unit = |interval| Units::of(interval, self.units).1;
        match (from, to) {
            (Utf8, _) => self.parse(array, to),
            _ if is_interval(from) && *from != CALENDAR && from == to => {
                let size = if unit(to) == Unit::Second { 1 } else { unit(to).size() };
                from_longs(longs(array)?.unary(|amount| amount - amount % size), to)
            }
            _ if from == to => Ok(array.clone()),
            _ if is_datetime(from) && is_datetime(to) => {
                from_longs(longs(array)?.unary_opt(|value| self.between_datetimes(value, from, to)), to)
            }
            (Timestamp(..), _) if to.is_integer() => {
                from_longs(longs(array)?.unary(|micros| micros.div_euclid(SECOND)), to)
            }
            (Timestamp(..), _) => {
                let seconds = longs(array)?.unary::<_, Float64Type>(|micros| micros as f64 / SECOND as f64);
                number::convert(&(Arc::new(seconds) as ArrayRef), to)
            }
            (Duration(_), Decimal128(..)) if unit(from) == Unit::Second => {
                let seconds = longs(array)?.unary::<_, Decimal128Type>(i128::from).with_data_type(Decimal128(19, 6));
                number::convert(&(Arc::new(seconds) as ArrayRef), to)
            }
            _ if is_interval(from) => {
                let size = unit(from).size();
                let counts: Int64Array = longs(array)?.unary(|amount| amount / size);
                number::convert(&(Arc::new(counts) as ArrayRef), to)
            }
            (_, Timestamp(..)) => from_longs(micros_of_seconds(array)?, to),
            (Decimal128(_, scale), _) if is_interval(to) => {
                let size = i256::from(unit(to).size());
                let amount = |digits| decimal::rescaled(i256::from_i128(digits) * size, (*scale).into(), (19, 0));
                from_longs(
                    array.as_primitive::<Decimal128Type>().unary_opt(|digits| amount(digits)?.try_into().ok()),
                    to,
                )
            }
            _ if is_interval(to) => from_longs(longs(array)?.unary_opt(|count| count.checked_mul(unit(to).size())), to),
            _ => number::convert(array, to),
        }
    }

    fn parse(self, texts: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
        match to {
            Binary => Ok(compute::cast(texts, to)?),
            Date32 => from_longs(parsed(texts, |text| parse_date(text).map(i64::from)), to),
            Timestamp(_, Some(_)) => from_longs(parsed(texts, |text| parse_timestamp(text, self.zone)), to),
            Timestamp(_, None) => from_longs(parsed(texts, |text| Some(parse_local(text)?.0)), to),
            _ if *to == CALENDAR => Ok(Arc::new(parsed::<IntervalMonthDayNanoType>(texts, parse_calendar))),
            _ if is_interval(to) => from_longs(parsed(texts, |text| Units::of(to, self.units).parse(text)), to),
            _ => number::parse(texts, to),
        }
    }

    fn between_datetimes(self, value: i64, from: &DataType, to: &DataType) -> Option<i64> {
        let local = match from {
            Date32 => value.checked_mul(DAY)?,
            Timestamp(_, Some(_)) => self.zone.to_local(value),
            _ => value,
        };
        Some(match to {
            Date32 => local.div_euclid(DAY),
            Timestamp(_, Some(_)) => self.zone.to_instant(local),
            _ => local,
        })
    }
}

fn micros_of_seconds(seconds: &ArrayRef) -> Result<Int64Array> {
    Ok(match seconds.data_type() {
        Decimal128(_, scale) => seconds.as_primitive::<Decimal128Type>().unary_opt(|digits| {
            let micros = decimal::shifted(i256::from_i128(digits), 6)? / decimal::shifted(i256::ONE, (*scale).into())?;
            micros.to_i128()?.try_into().ok()
        }),
        Float32 | Float64 => {
            let seconds = compute::cast(seconds, &Float64)?;
            seconds.as_primitive::<Float64Type>().unary_opt(|seconds| truncated(seconds * SECOND as f64))
        }
        _ => longs(seconds)?.unary(|seconds| seconds.saturating_mul(SECOND)),
    })
}

/// A result's column as strings.
pub(crate) fn to_text(array: &ArrayRef, field: &Field, zone: Zone) -> Result<ArrayRef> {
    let units = field.metadata().get(UNITS_KEY).and_then(|units| Units::named(units));
    Cast { zone, units, is_lenient: false }.apply(array, &DataType::Utf8)
}

pub(in crate::dialect) fn print_one(value: &ScalarValue, units: Option<Units>, zone: Zone) -> Result<String> {
    Ok(text::at(&Cast { zone, units, is_lenient: false }.apply(&value.to_array()?, &DataType::Utf8)?, 0).to_owned())
}
