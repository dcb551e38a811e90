//! Casts between numbers, and from text to them. A value that does not fit becomes NULL.

use std::str::FromStr;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray, Decimal128Array, Int64Array, PrimitiveArray};
use datafusion::arrow::compute;
use datafusion::arrow::datatypes::*;
use datafusion::common::Result;

use super::{decimal, signed, trimmed};

/// The values of an array of whole numbers, dates, timestamps or intervals.
pub(super) fn longs(array: &ArrayRef) -> Result<Int64Array> {
    Ok(match array.data_type() {
        DataType::Interval(_) => array.as_primitive::<IntervalYearMonthType>().unary(i64::from),
        _ => compute::cast(array, &DataType::Int64)?.as_primitive().clone(),
    })
}

/// The reverse of [`longs`].
pub(super) fn from_longs(longs: Int64Array, to: &DataType) -> Result<ArrayRef> {
    Ok(match to {
        DataType::Date32 => Arc::new(longs.unary_opt::<_, Date32Type>(|days| days.try_into().ok())),
        DataType::Interval(_) => Arc::new(longs.unary_opt::<_, IntervalYearMonthType>(|months| months.try_into().ok())),
        _ => compute::cast(&longs, to)?,
    })
}

pub(super) fn truncated(real: f64) -> Option<i64> {
    (real >= i64::MIN as f64 && real <= i64::MAX as f64).then_some(real as i64)
}

fn decimals(digits: Decimal128Array, to: &DataType) -> ArrayRef {
    Arc::new(digits.with_data_type(to.clone()))
}

/// Casts numbers or booleans to numbers or booleans.
pub(super) fn convert(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let reals = || compute::cast(array, &DataType::Float64).map(|reals| reals.as_primitive::<Float64Type>().clone());
    Ok(match (array.data_type(), to) {
        (&DataType::Decimal128(_, from), _) => {
            let digits = array.as_primitive::<Decimal128Type>();
            match *to {
                DataType::Decimal128(precision, scale) => {
                    let rescale = |digits| decimal::rescaled(i256::from_i128(digits), from.into(), (precision, scale));
                    decimals(digits.unary_opt(rescale), to)
                }
                DataType::Float64 => {
                    Arc::new(digits.unary_opt::<_, Float64Type>(|digits| decimal::to_double(digits, from)))
                }
                DataType::Float32 => {
                    Arc::new(digits.unary_opt::<_, Float32Type>(|digits| decimal::text(digits, from).parse().ok()))
                }
                DataType::Boolean => from_longs(digits.unary(|digits| (digits != 0).into()), to)?,
                _ => from_longs(digits.unary_opt(|digits| (digits / 10_i128.pow(from as u32)).try_into().ok()), to)?,
            }
        }
        (from, &DataType::Decimal128(precision, scale)) if from.is_floating() => {
            decimals(reals()?.unary_opt(|real| decimal::parse(&format!("{real:e}"), (precision, scale))), to)
        }
        (_, &DataType::Decimal128(precision, scale)) => {
            decimals(longs(array)?.unary_opt(|whole| decimal::rescaled(whole.into(), 0, (precision, scale))), to)
        }
        (from, _) if from.is_floating() && to.is_integer() => from_longs(reals()?.unary_opt(truncated), to)?,
        (DataType::Float64, DataType::Float32) => Arc::new(reals()?.unary::<_, Float32Type>(|real| real as f32)),
        _ => compute::cast(array, to)?,
    })
}

pub(super) fn parsed<T: ArrowPrimitiveType>(
    texts: &ArrayRef,
    parse: impl Fn(&str) -> Option<T::Native>,
) -> PrimitiveArray<T> {
    texts.as_string::<i32>().iter().map(|text| text.and_then(&parse)).collect()
}

/// Casts text to numbers or booleans.
pub(super) fn parse(texts: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    Ok(match *to {
        DataType::Float32 => Arc::new(parsed::<Float32Type>(texts, parse_real)),
        DataType::Float64 => Arc::new(parsed::<Float64Type>(texts, parse_real)),
        DataType::Decimal128(precision, scale) => {
            decimals(parsed(texts, |text| decimal::parse(text, (precision, scale))), to)
        }
        DataType::Boolean => from_longs(parsed(texts, |text| parse_boolean(text).map(i64::from)), to)?,
        _ => from_longs(parsed(texts, |text| trimmed(text).parse().ok()), to)?,
    })
}

fn parse_boolean(text: &str) -> Option<bool> {
    match &*trimmed(text).to_ascii_lowercase() {
        "t" | "true" | "y" | "yes" | "1" => Some(true),
        "f" | "false" | "n" | "no" | "0" => Some(false),
        _ => None,
    }
}

/// Takes what Java does, such as `1.5d` and `0x1p3`, and `inf` and `nan` in any case.
fn parse_real<T: FromStr>(text: &str) -> Option<T> {
    let text = trimmed(text);
    let (is_negative, size) = signed(text);
    if size.eq_ignore_ascii_case("nan") {
        return size.parse().ok().filter(|_| size == text || size == "NaN");
    }
    let without_suffix =
        text.strip_suffix(['d', 'D', 'f', 'F']).filter(|rest| rest.ends_with(|c: char| c == '.' || c.is_ascii_digit()));
    let text = without_suffix.unwrap_or(text);
    let Some(hex) = signed(text).1.strip_prefix('0').and_then(|rest| rest.strip_prefix(['x', 'X'])) else {
        return text.parse().ok();
    };
    let (digits, exponent) = hex.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let exponent = exponent.parse::<i32>().ok()?.saturating_sub(4 * fraction.len() as i32);
    let digits = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok().filter(|_| !whole.starts_with('+'))?;
    let size = digits as f64 * 2_f64.powi(exponent / 2) * 2_f64.powi(exponent - exponent / 2);
    format!("{:e}", if is_negative { -size } else { size }).parse().ok()
}
