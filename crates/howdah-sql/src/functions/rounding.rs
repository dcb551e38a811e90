//! Rounds numbers. Like Spark, it rounds a double by the decimal digits that it is printed with.

use bigdecimal::{BigDecimal, RoundingMode};
use datafusion::arrow::datatypes::DataType;

use super::fault::{Fault, OrOverflow, Outcome};
use super::scalar::{Row, Scalars};
use super::signature::{Types, precision_and_scale};
use super::value::{Value, ok};

pub(super) fn define(functions: &mut Scalars) {
    for (name, mode) in [("round", RoundingMode::HalfUp), ("bround", RoundingMode::HalfEven)] {
        functions.add(name, "number, =int? -> $0", move |r| round(r, mode)).typed(rounded_type);
    }
    for (names, mode) in [("ceil ceiling", RoundingMode::Ceiling), ("floor", RoundingMode::Floor)] {
        functions.add(names, "double|decimal|bigint -> bigint", move |r| whole(r, mode)).typed(|types, _| {
            if let DataType::Decimal128(precision, scale) = types.arguments[0] {
                types.result = DataType::Decimal128(precision - scale as u8 + u8::from(scale > 0), 0);
            }
            Ok(())
        });
        functions.add(names, "decimal, =!int -> $0", move |r| round(r, mode)).typed(rounded_type);
    }
}

fn rounded_type(types: &mut Types, constants: &[Value]) -> Outcome<()> {
    if let DataType::Decimal128(precision, scale) = types.result {
        let (whole, wanted) = (i64::from(precision) - i64::from(scale) + 1, constants.get(1).map_or(0, Value::int));
        let scale = wanted.clamp(0, scale.into());
        types.result = DataType::Decimal128((whole + scale).max(1 - wanted).min(38) as u8, scale as i8);
    }
    Ok(())
}

fn whole(r: Row<'_>, mode: RoundingMode) -> Outcome<Value<'_>> {
    match r.get(0) {
        Value::Float(x) if x.abs() > i64::MAX as f64 => Err(Fault::overflow()),
        Value::Float(x) if mode == RoundingMode::Floor => ok(x.floor() as i64),
        Value::Float(x) => ok(x.ceil() as i64),
        _ => round(r, mode),
    }
}

fn round(r: Row<'_>, mode: RoundingMode) -> Outcome<Value<'_>> {
    let wanted = r.int(1);
    if let Value::Float(x) = *r.get(0) {
        let Some(exact) = decimal_of(x) else { return ok(x) };
        // No double has digits beyond these places.
        let rounded = exact.with_scale_round(wanted.clamp(-400, exact.fractional_digit_count().max(0)), mode);
        return ok(rounded.to_scientific_notation().parse::<f64>().ok());
    }
    let dropped = i64::from(precision_and_scale(r.kind(0)).1) - wanted;
    let rounded = match drop_digits(r.get(0).digits(), dropped, mode) {
        rounded if rounded == 0 || wanted >= 0 => rounded,
        rounded => power_of_ten(-wanted).and_then(|unit| rounded.checked_mul(unit)).or_overflow()?,
    };
    if r.kind(0).is_decimal() { ok(rounded) } else { ok(i64::try_from(rounded).ok().or_overflow()?) }
}

/// The shortest digits that identify `x`, unless it is infinite or NaN.
pub(super) fn decimal_of(x: f64) -> Option<BigDecimal> {
    format!("{x:e}").parse().ok()
}

pub(super) fn power_of_ten(exponent: i64) -> Option<i128> {
    10i128.checked_pow(exponent.try_into().ok()?)
}

fn drop_digits(digits: i128, count: i64, mode: RoundingMode) -> i128 {
    if count <= 0 {
        return digits;
    }
    let (kept, rest, against_half) = match power_of_ten(count) {
        Some(unit) => (digits / unit, digits % unit, (digits % unit).abs().cmp(&(unit / 2))),
        None => (0, digits, std::cmp::Ordering::Less),
    };
    let is_away = match mode {
        RoundingMode::Ceiling => rest > 0,
        RoundingMode::Floor => rest < 0,
        RoundingMode::HalfEven => against_half.is_gt() || (against_half.is_eq() && kept % 2 != 0),
        _ => against_half.is_ge(),
    };
    kept + if is_away { rest.signum() } else { 0 }
}
