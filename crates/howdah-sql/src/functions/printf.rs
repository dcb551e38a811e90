//! Formats values as `java.util.Formatter` and `java.text.DecimalFormat` do in the United States.

use std::sync::LazyLock;

use bigdecimal::{BigDecimal, RoundingMode, Zero};
use datafusion::arrow::datatypes::DataType;
use itertools::Itertools;
use regex::Regex;

use super::fault::{Outcome, bad_call};
use super::maths::bits;
use super::rounding::decimal_of;
use super::scalar::{Row, Scalars};
use super::signature::precision_and_scale;
use super::value::{Value, ok};
use crate::dialect::{double_text, float_text, type_name};

static SPECIFIER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"%(?:([0-9]{1,6})\$)?([-+ 0,(]*)([0-9]{0,6})(?:\.([0-9]{1,6}))?(?s:(.?))")
        .expect("the pattern is valid")
});

pub(super) fn define(functions: &mut Scalars) {
    functions.add("format_string printf", "string, any... -> string", format_string).seeing_nulls();
    functions.add("format_number", "number, !int -> string", |r| {
        let number = match *r.get(0) {
            _ if r.int(1) < 0 => return Ok(Value::Null),
            Value::Float(x) if x.is_nan() => return ok("NaN"),
            Value::Float(x) if x.is_infinite() => return ok(if x < 0.0 { "-∞" } else { "∞" }),
            // A tie is decided by the exact binary value, but no digits are printed past the shortest.
            Value::Float(x) => {
                decimal_of(x).filter(|short| short.fractional_digit_count() <= r.int(1)).or(x.try_into().ok())
            }
            _ => Some(exact(r.get(0), r.kind(0))),
        };
        let digits = fixed(&number.unwrap_or_default(), r.int(1).min(340), RoundingMode::HalfEven);
        ok(format!("{}{}", if is_negative(r.get(0)) { "-" } else { "" }, grouped(&digits)))
    });
}

fn exact(value: &Value, data_type: &DataType) -> BigDecimal {
    BigDecimal::new(value.digits().into(), precision_and_scale(data_type).1.into())
}

fn is_negative(value: &Value) -> bool {
    value.digits() < 0 || (value.float().is_sign_negative() && !value.float().is_nan())
}

fn fixed(number: &BigDecimal, places: i64, mode: RoundingMode) -> String {
    let digits = number.abs().with_scale_round(places, mode).into_bigint_and_scale().0.to_string();
    let places = places as usize;
    let digits = "0".repeat((places + 1).saturating_sub(digits.len())) + &digits;
    let (whole, fraction) = digits.split_at(digits.len() - places);
    if places == 0 { digits } else { format!("{whole}.{fraction}") }
}

fn scientific(number: &BigDecimal, places: i64) -> String {
    let rounded = number.abs().with_prec(places as u64 + 1);
    let exponent = if number.is_zero() { 0 } else { rounded.digits() as i64 - 1 - rounded.fractional_digit_count() };
    let (digits, scale) = rounded.into_bigint_and_scale();
    format!("{}e{exponent:+03}", fixed(&BigDecimal::new(digits, scale + exponent), places, RoundingMode::HalfUp))
}

fn grouped(digits: &str) -> String {
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",") + fraction
}

fn format_string(r: Row<'_>) -> Outcome<Value<'_>> {
    let (pattern, mut out, mut copied, mut next) = (r.text(0), String::new(), 0, 0);
    for parts in SPECIFIER.captures_iter(pattern) {
        let number = |index| parts.get(index).and_then(|digits| digits.as_str().parse::<usize>().ok());
        let specifier =
            Specifier { text: &parts[0], flags: &parts[2], width: number(3).unwrap_or(0), precision: number(4) };
        let range = parts.get_match().range();
        out += &pattern[copied..range.start];
        copied = range.end;
        let text = match &parts[5] {
            "%" => "%".into(),
            "n" => "\n".into(),
            conversion => {
                next += usize::from(number(1).is_none());
                let index = number(1).unwrap_or(next);
                if !(1..r.values.len()).contains(&index) {
                    bad_call!("there is no argument for {}", specifier.text);
                }
                let text = specifier.convert(&conversion.to_lowercase(), r.get(index), r.kind(index))?;
                if conversion.chars().all(char::is_uppercase) { text.to_uppercase() } else { text }
            }
        };
        let padding = " ".repeat(specifier.width.saturating_sub(text.encode_utf16().count()));
        out += &if specifier.flags.contains('-') { text + &padding } else { padding + &text };
    }
    ok((!r.get(0).is_null()).then(|| out + &pattern[copied..]))
}

struct Specifier<'a> {
    text: &'a str,
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
}

impl Specifier<'_> {
    fn convert(&self, conversion: &str, value: &Value, data_type: &DataType) -> Outcome<String> {
        let (allowed_flags, has_precision) = match conversion {
            "s" | "b" => ("-", true),
            "d" => ("-+ 0,(", false),
            "x" | "o" => ("-0", false),
            "f" => ("-+ 0,(", true),
            "e" => ("-+ 0(", true),
            _ => bad_call!("{} is not supported; the conversions are s, b, d, x, o, f, e, n and %", self.text),
        };
        let lacks_width = self.width == 0 && self.flags.contains(['-', '0']);
        if lacks_width
            || !self.flags.chars().all(|flag| allowed_flags.contains(flag))
            || (self.precision.is_some() && !has_precision)
        {
            bad_call!("{} is not a valid format", self.text);
        }
        let (places, is_integer) = (self.precision.unwrap_or(6) as i64, data_type.is_integer());
        let text = match (conversion, value) {
            ("b", _) => (!matches!(value, Value::Null | Value::Bool(false))).to_string(),
            (_, Value::Null) => "null".into(),
            ("s", Value::Text(text)) => text.to_string(),
            ("s", Value::Bool(truth)) => truth.to_string(),
            ("s", Value::Int(number)) if is_integer => number.to_string(),
            ("s", Value::Float(x)) if data_type == &DataType::Float32 => float_text(*x as f32),
            ("s", Value::Float(x)) => double_text(*x),
            ("s", Value::Decimal(_)) => exact(value, data_type).to_plain_string(),
            ("d", Value::Int(number)) if is_integer => {
                return Ok(self.signed(*number < 0, number.unsigned_abs().to_string()));
            }
            ("x" | "o", Value::Int(number)) if is_integer => {
                let unsigned = *number as u64 & (u64::MAX >> (64 - bits(data_type)));
                return Ok(self
                    .signed(false, if conversion == "x" { format!("{unsigned:x}") } else { format!("{unsigned:o}") }));
            }
            ("f" | "e", Value::Float(x)) if x.is_nan() => return Ok("NaN".into()),
            ("f" | "e", Value::Float(x)) if x.is_infinite() => {
                return Ok(Specifier { flags: &self.flags.replace(['0', ','], ""), ..*self }
                    .signed(*x < 0.0, "Infinity".into()));
            }
            ("f" | "e", Value::Float(x)) => {
                let number = decimal_of(*x).unwrap_or_default();
                let digits = if conversion == "f" {
                    fixed(&number, places, RoundingMode::HalfUp)
                } else {
                    scientific(&number, places)
                };
                return Ok(self.signed(is_negative(value), digits));
            }
            _ => bad_call!("{} is not supported for the type {}; cast it", self.text, type_name(data_type)),
        };
        Ok(text.chars().take(self.precision.unwrap_or(usize::MAX)).collect())
    }

    fn signed(&self, is_negative: bool, digits: String) -> String {
        let digits = if self.flags.contains(',') { grouped(&digits) } else { digits };
        let (before, after) = match is_negative {
            true if self.flags.contains('(') => ("(", ")"),
            true => ("-", ""),
            false => (self.flags.matches(['+', ' ']).next().unwrap_or_default(), ""),
        };
        let zeros = if self.flags.contains('0') {
            self.width.saturating_sub(before.len() + digits.len() + after.len())
        } else {
            0
        };
        format!("{before}{}{digits}{after}", "0".repeat(zeros))
    }
}
