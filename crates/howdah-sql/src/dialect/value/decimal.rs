//! Decimals as a whole number of digits and a scale. Rounding is half away from zero, as in Spark.

use datafusion::arrow::datatypes::i256;

use super::{signed, take_digits, take_mark, trimmed};

pub(in crate::dialect) const MOST_DIGITS: u8 = 38;

/// `digits` times ten to the power `exponent`, which is not negative.
pub(super) fn shifted(digits: i256, exponent: i32) -> Option<i256> {
    match 10_i128.checked_pow(exponent as u32) {
        Some(1) => Some(digits),
        Some(power) => digits.checked_mul(i256::from_i128(power)),
        None => digits.checked_mul(i256::from_i128(10).checked_pow(exponent as u32)?),
    }
}

pub(super) fn rounded_quotient(dividend: i256, divisor: i256) -> Option<i256> {
    let (quotient, remainder) = (dividend.checked_div(divisor)?, dividend.checked_rem(divisor)?.wrapping_abs());
    if remainder < divisor.wrapping_abs() - remainder {
        return Some(quotient);
    }
    quotient.checked_add(if dividend.is_negative() == divisor.is_negative() { i256::ONE } else { i256::MINUS_ONE })
}

/// The digits of the same number with another precision and scale, if it fits.
pub(super) fn rescaled(digits: i256, from_scale: i32, (precision, scale): (u8, i8)) -> Option<i128> {
    let digits = match i32::from(scale) - from_scale {
        more @ 0.. => shifted(digits, more)?,
        fewer => rounded_quotient(digits, shifted(i256::ONE, -fewer)?)?,
    };
    digits.to_i128().filter(|digits| digits.unsigned_abs() < 10_u128.pow(precision.into()))
}

/// A number as written: its sign, its digits from the first that is not zero, and the scale of those.
fn written(text: &str) -> Option<(bool, Vec<u8>, i64)> {
    let (is_negative, mut text) = signed(trimmed(text));
    let whole = take_digits(&mut text);
    let fraction = if take_mark(&mut text, '.') { take_digits(&mut text) } else { "" };
    let exponent: i32 = if text.is_empty() { 0 } else { text.strip_prefix(['e', 'E'])?.parse().ok()? };
    let digits = whole.bytes().chain(fraction.bytes()).map(|digit| digit - b'0').skip_while(|digit| *digit == 0);
    (whole.len() + fraction.len() > 0)
        .then(|| (is_negative, digits.collect(), fraction.len() as i64 - i64::from(exponent)))
}

/// The digits of `text` with this precision and scale, if it is a number that fits.
pub(in crate::dialect) fn parse(text: &str, (precision, scale): (u8, i8)) -> Option<i128> {
    let (is_negative, digits, own_scale) = written(text)?;
    let kept = digits.len() as i64 + i64::from(scale) - own_scale;
    if digits.is_empty() || kept < 0 {
        return Some(0);
    }
    let kept = Some(kept).filter(|kept| *kept <= precision.into())? as usize;
    let digit = |index: usize| i128::from(digits.get(index).copied().unwrap_or(0));
    let size = (0..kept).fold(0, |size, index| size * 10 + digit(index)) + i128::from(digit(kept) >= 5);
    (size < 10_i128.pow(precision.into())).then_some(if is_negative { -size } else { size })
}

/// The precision and scale of a literal, if a decimal can hold it.
pub(in crate::dialect) fn shape(text: &str) -> Option<(u8, i8)> {
    let (_, digits, scale) = written(text)?;
    let precision = (digits.len().max(1) as i64 - scale.min(0)).max(scale);
    (precision <= MOST_DIGITS.into()).then_some((precision as u8, scale.max(0) as i8))
}

pub(super) fn text(digits: i128, scale: i8) -> String {
    let (sign, scale) = (if digits < 0 { "-" } else { "" }, scale.max(0) as usize);
    let digits = format!("{:0width$}", digits.unsigned_abs(), width = scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    if scale == 0 { format!("{sign}{whole}") } else { format!("{sign}{whole}.{fraction}") }
}

/// The nearest double.
pub(super) fn to_double(digits: i128, scale: i8) -> Option<f64> {
    // A quotient of two exact doubles is rounded once.
    if digits.unsigned_abs() < 1 << 53 && (0..=22).contains(&scale) {
        return Some(digits as f64 / 10_i128.pow(scale as u32) as f64);
    }
    text(digits, scale).parse().ok()
}
