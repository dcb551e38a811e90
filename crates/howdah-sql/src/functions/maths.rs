//! Functions of numbers, and those that choose between values.

use std::f64::consts::{E, LN_2, PI};
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, Float64Array};
use datafusion::arrow::datatypes::{DataType, Float64Type, i256};

use super::fault::{OrOverflow, Outcome, bad_call, bad_value};
use super::scalar::{Row, Scalars};
use super::signature::{Types, precision_and_scale};
use super::value::{Value, ok};
use crate::dialect::common_type;

type OfDouble = fn(f64) -> f64;

/// `libm` descends from the library that Java's `StrictMath` does, and is the same on every host.
const OF_DOUBLES: [(&str, OfDouble); 23] = [
    ("acos", libm::acos),
    ("acosh", |x| {
        if x >= LARGE {
            libm::log(x) + LN_2
        } else if x < 1.0 {
            f64::NAN
        } else {
            libm::log(x + (x * x - 1.0).sqrt())
        }
    }),
    ("asin", libm::asin),
    ("asinh", libm::asinh),
    ("atan", libm::atan),
    ("atanh", |x| 0.5 * (libm::log1p(x) - libm::log1p(-x))),
    ("cbrt", libm::cbrt),
    ("cos", libm::cos),
    ("cosh", libm::cosh),
    ("cot", |x| 1.0 / libm::tan(x)),
    ("csc", |x| 1.0 / libm::sin(x)),
    ("degrees", f64::to_degrees),
    ("exp", libm::exp),
    ("expm1", libm::expm1),
    ("radians", f64::to_radians),
    ("rint", f64::round_ties_even),
    ("sec", |x| 1.0 / libm::cos(x)),
    ("sign signum", |x| if x == 0.0 { x } else { x.signum() }),
    ("sin", libm::sin),
    ("sinh", libm::sinh),
    ("sqrt", f64::sqrt),
    ("tan", libm::tan),
    ("tanh", libm::tanh),
];

/// From here on, adding one to the square changes nothing.
const LARGE: f64 = (1 << 28) as f64;

pub(super) fn define(functions: &mut Scalars) {
    for (names, function) in OF_DOUBLES {
        functions.add_columnar(names, "double -> double", move |arrays, _| {
            let results: Float64Array = arrays[0].as_primitive::<Float64Type>().unary(function);
            Ok(Arc::new(results))
        });
    }
    functions.add("e", "-> double", |_| ok(E));
    functions.add("pi", "-> double", |_| ok(PI));
    functions.add("ln log", "double -> double", |r| ok(above(r.float(0), 0.0).map(libm::log)));
    functions.add("log", "double, double -> double", |r| {
        ok(above(r.float(0), 0.0).zip(above(r.float(1), 0.0)).map(|(base, x)| libm::log(x) / libm::log(base)))
    });
    functions.add("log2", "double -> double", |r| ok(above(r.float(0), 0.0).map(|x| libm::log(x) / LN_2)));
    functions.add("log10", "double -> double", |r| ok(above(r.float(0), 0.0).map(libm::log10)));
    functions.add("log1p", "double -> double", |r| ok(above(r.float(0), -1.0).map(libm::log1p)));
    functions.add("atan2", "double, double -> double", |r| ok(libm::atan2(r.float(0) + 0.0, r.float(1) + 0.0)));
    functions.add("hypot", "double, double -> double", |r| ok(libm::hypot(r.float(0), r.float(1))));
    functions.add("pow power", "double, double -> double", |r| match (r.float(0), r.float(1)) {
        (base, exponent) if base.abs() == 1.0 && !exponent.is_finite() => ok(f64::NAN),
        (base, exponent) => ok(libm::pow(base, exponent)),
    });
    functions.add("abs", "number|year-month|day-time -> $0", |r| match r.get(0) {
        Value::Float(x) => ok(x.abs()),
        Value::Decimal(x) => ok(x.abs()),
        other => ok(other.int().checked_abs().or_overflow()?),
    });
    functions.add("pmod", "any, any -> ?", pmod).typed(remainder_type);
    functions.add("factorial", "int -> bigint", |r| {
        ok((0..=20).contains(&r.int(0)).then(|| (1..=r.int(0)).product::<i64>()))
    });
    functions.add("isnan", "double|float -> boolean", |r| ok(r.float(0).is_nan())).seeing_nulls();
    functions
        .add("nanvl", "double|float, double|float -> $0", |r| Ok(r.get(r.float(0).is_nan().into()).clone()))
        .seeing_nulls()
        .typed(|types, _| {
            if types.arguments[0] != types.arguments[1] {
                types.result = DataType::Float64;
            }
            Ok(())
        });
    functions.add("width_bucket", "double, double, double, bigint -> bigint", |r| {
        ok(bucket(r.float(0), r.float(1), r.float(2), r.int(3)))
    });
    functions.add("greatest", "T, T, T... -> T", |r| ok(r.values.iter().rev().max().cloned())).seeing_nulls();
    functions
        .add("least", "T, T, T... -> T", |r| ok(r.values.iter().filter(|value| !value.is_null()).min().cloned()))
        .seeing_nulls();
    functions.add("raise_error", "string -> void", |r| bad_value!("{}", r.text(0))).seeing_nulls();
    functions
        .add("assert_true", "boolean, string? -> void", |r| match r.get(0).is_true() {
            true => Ok(Value::Null),
            false => bad_value!("{}", r.text_or(1, "the condition is not true")),
        })
        .seeing_nulls();
    define_bits(functions);
}

fn define_bits(functions: &mut Scalars) {
    type Shift = (&'static str, fn(i32, u32) -> i32, fn(i64, u32) -> i64);
    let shifts: [Shift; 3] = [
        ("shiftleft", i32::wrapping_shl, i64::wrapping_shl),
        ("shiftright", i32::wrapping_shr, i64::wrapping_shr),
        ("shiftrightunsigned", |x, by| (x as u32).wrapping_shr(by) as i32, |x, by| (x as u64).wrapping_shr(by) as i64),
    ];
    for (name, of_int, of_bigint) in shifts {
        functions.add(name, "int|bigint, int -> $0", move |r| match r.kind(0) {
            DataType::Int32 => ok(of_int(r.int(0) as i32, r.int(1) as u32)),
            _ => ok(of_bigint(r.int(0), r.int(1) as u32)),
        });
    }
    functions.add(
        "bit_count",
        "!integer|boolean -> int",
        |r| ok(r.int(0).count_ones() + u32::from(r.get(0).is_true())),
    );
    functions.add("bit_get getbit", "integer, int -> tinyint", |r| match (r.int(1), bits(r.kind(0))) {
        (position, bits) if (0..bits).contains(&position) => ok((r.int(0) >> position) & 1),
        (position, bits) => bad_value!("there is no bit {position} in a number of {bits} bits"),
    });
    functions.add("bin", "bigint -> string", |r| ok(format!("{:b}", r.int(0))));
    functions.add("conv", "string, int, int -> string", |r| conv(r.text(0).trim_matches(' '), r.int(1), r.int(2)));
}

pub(super) fn bits(integer: &DataType) -> i64 {
    integer.primitive_width().unwrap_or(1) as i64 * 8
}

/// NaN counts as above.
fn above(x: f64, limit: f64) -> Option<f64> {
    (x > limit || x.is_nan()).then_some(x)
}

/// As for `%`, a decimal remainder has no more digits before its point than either argument.
fn remainder_type(types: &mut Types, _: &[Value]) -> Outcome<()> {
    let common = match common_type(&types.arguments) {
        Some(DataType::Null) => DataType::Float64,
        Some(common) if common.is_numeric() => common,
        _ => bad_call!("the arguments must be numbers"),
    };
    types.result = common.clone();
    if common.is_decimal() && !types.arguments.contains(&DataType::Null) {
        let [(left, left_scale), (right, right_scale)] =
            [0, 1].map(|index| precision_and_scale(&types.arguments[index]));
        let (whole, scale) = ((left - left_scale as u8).min(right - right_scale as u8), left_scale.max(right_scale));
        types.result = DataType::Decimal128(whole + scale as u8, scale);
    } else {
        types.arguments.fill(common);
    }
    Ok(())
}

fn pmod(r: Row<'_>) -> Outcome<Value<'_>> {
    match (r.get(0), r.get(1)) {
        (_, divisor) if divisor.float() == 0.0 && divisor.digits() == 0 => bad_value!("division by zero"),
        (Value::Float(x), Value::Float(divisor)) => match x % divisor {
            rest if rest < 0.0 && r.kind(0) == &DataType::Float32 => ok(f64::from((rest + divisor) as f32) % divisor),
            rest if rest < 0.0 => ok((rest + divisor) % divisor),
            rest => ok(rest),
        },
        (Value::Int(x), Value::Int(divisor)) => match x.wrapping_rem(*divisor) {
            rest if rest < 0 && *divisor > 0 => ok(rest + divisor),
            rest => ok(rest),
        },
        _ => {
            let [x, divisor] = [0, 1].map(|index| {
                let places = precision_and_scale(&r.types.result).1 - precision_and_scale(r.kind(index)).1;
                i256::from_i128(r.get(index).digits()) * i256::from_i128(10i128.pow(places as u32))
            });
            let rest = x % divisor;
            ok(if rest.is_negative() && divisor.is_positive() { rest + divisor } else { rest }
                .to_i128()
                .or_overflow()?)
        }
    }
}

fn bucket(x: f64, from: f64, to: f64, buckets: i64) -> Option<i64> {
    if buckets <= 0 || buckets == i64::MAX || x.is_nan() || from == to || !from.is_finite() || !to.is_finite() {
        return None;
    }
    let (is_before, is_after) = if from < to { (x < from, x >= to) } else { (x > from, x <= to) };
    Some(match (is_before, is_after) {
        (true, _) => 0,
        (_, true) => buckets + 1,
        _ => ((buckets as f64 * (x - from) / (to - from)) as i64).saturating_add(1),
    })
}

/// The number is unsigned, unless the base that it goes to is negative.
fn conv<'a>(text: &str, from: i64, to: i64) -> Outcome<Value<'a>> {
    if !(2..=36).contains(&from) || !(2..=36).contains(&to.abs()) || text.is_empty() {
        return Ok(Value::Null);
    }
    let (mut is_negative, base) = (text.starts_with('-'), to.unsigned_abs());
    let mut digits = text[is_negative.into()..].chars().map_while(|digit| digit.to_digit(from as u32));
    let number = digits.try_fold(0u64, |number, digit| number.checked_mul(from as u64)?.checked_add(digit.into()));
    let mut number = number.or_overflow()?;
    let has_top_bit = (number as i64) < 0;
    if is_negative && to > 0 {
        number = if has_top_bit { u64::MAX } else { number.wrapping_neg() };
    } else if to < 0 && has_top_bit {
        (number, is_negative) = (number.wrapping_neg(), true);
    }
    let rests = std::iter::successors(Some(number), |rest| (*rest >= base).then(|| rest / base));
    let digits: Vec<_> = rests.filter_map(|rest| char::from_digit((rest % base) as u32, 36)).collect();
    let sign = (is_negative && to < 0).then_some('-');
    ok(sign.into_iter().chain(digits.into_iter().rev()).collect::<String>().to_uppercase())
}
