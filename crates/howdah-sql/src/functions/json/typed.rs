//! Converts between JSON and values of a type.

use std::borrow::Cow;

use base64::Engine;
use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};
use datafusion::arrow::datatypes::{DataType, TimeUnit};

use super::tree::{Json, NOT_NUMBERS, Quoted};
use crate::dialect::{Zone, double_text, float_text, parse_date, parse_timestamp, type_name};
use crate::functions::bytes::BASE64;
use crate::functions::calendar::{DAY, SECOND};
use crate::functions::column::within;
use crate::functions::fault::{Fault, OrOverflow, Outcome, bad_call};
use crate::functions::maths::bits;
use crate::functions::signature::entry_types;
use crate::functions::time_pattern::TimePattern;
use crate::functions::value::Value;

pub(super) fn check_readable(data_type: &DataType) -> Outcome<()> {
    match data_type {
        DataType::Struct(fields) => fields.iter().try_for_each(|field| check_readable(field.data_type())),
        DataType::List(item) => check_readable(item.data_type()),
        DataType::Map(..) if entry_types(data_type).0 == &DataType::Utf8 => check_readable(entry_types(data_type).1),
        DataType::Map(..) | DataType::Interval(_) | DataType::Duration(_) | DataType::Timestamp(_, None) => {
            bad_call!("the type {} is not supported in a schema", type_name(data_type))
        }
        _ => Ok(()),
    }
}

/// As in Spark's permissive mode, what does not fit is NULL, and text that is no JSON is a struct of NULLs.
pub(super) fn read<'a>(text: &'a str, data_type: &DataType, zone: Zone) -> Outcome<Value<'a>> {
    let json = match (Json::parse(text, false), data_type) {
        _ if text.trim().is_empty() => return Ok(Value::Null),
        (Some(Json::Null), _) => None,
        (Some(object @ Json::Object(_)), DataType::List(item)) if matches!(item.data_type(), DataType::Struct(_)) => {
            Some(Json::Array(vec![object]))
        }
        (json, _) => json,
    };
    let unfit = if matches!(data_type, DataType::Struct(_)) { Value::List(Vec::new()) } else { Value::Null };
    Ok(json.and_then(|json| fitted(json, data_type, zone)).unwrap_or(unfit))
}

/// A struct loses only the field that does not fit, but an array or a map is lost whole.
fn fitted<'a>(json: Json<'a>, data_type: &DataType, zone: Zone) -> Option<Value<'a>> {
    Some(match (json, data_type) {
        (Json::Null, _) => Value::Null,
        (Json::Text(text), DataType::Utf8) => Value::Text(text),
        (other, DataType::Utf8) => other.to_string().into(),
        (Json::Bool(truth), DataType::Boolean) => truth.into(),
        (Json::Integer(digits), integer) if integer.is_integer() => {
            digits.parse::<i64>().ok().filter(|number| matches!(number >> (bits(integer) - 1), 0 | -1))?.into()
        }
        (Json::Integer(number) | Json::Float(number), _) if data_type.is_floating() || data_type.is_decimal() => {
            number_of(number, data_type)?
        }
        (Json::Text(text), _) if data_type.is_floating() && NOT_NUMBERS.contains(&&*text) => {
            number_of(&text, data_type)?
        }
        (Json::Text(text), DataType::Decimal128(..)) => number_of(&text.replace(',', ""), data_type)?,
        (Json::Text(text), DataType::Binary) => BASE64.decode(&*text).ok().filter(|_| text.len() % 4 == 0)?.into(),
        (Json::Text(text), DataType::Date32) => parse_date(&text)?.into(),
        (Json::Text(text), DataType::Timestamp(..)) => parse_timestamp(&text, zone)?.into(),
        (Json::Integer(seconds), DataType::Timestamp(..)) => seconds.parse::<i64>().ok()?.checked_mul(SECOND)?.into(),
        (Json::Array(items), DataType::List(item)) => {
            items.into_iter().map(|json| fitted(json, item.data_type(), zone)).collect::<Option<_>>()?
        }
        (Json::Object(members), DataType::Map(..)) => {
            let entry = |(key, json)| Some((Value::Text(key), fitted(json, entry_types(data_type).1, zone)?));
            Value::Map(members.into_iter().map(entry).collect::<Option<_>>()?)
        }
        (Json::Object(members), DataType::Struct(fields)) => {
            let mut values = vec![Value::Null; fields.len()];
            for (key, json) in members {
                if let Some((index, value)) =
                    fields.find(&key).and_then(|(index, field)| Some((index, fitted(json, field.data_type(), zone)?)))
                {
                    values[index] = value;
                }
            }
            values.into()
        }
        _ => return None,
    })
}

fn number_of(text: &str, data_type: &DataType) -> Option<Value<'static>> {
    Some(match *data_type {
        DataType::Decimal128(precision, scale) => {
            // A huge exponent would otherwise be multiplied out.
            let number =
                text.parse::<BigDecimal>().ok().filter(|number| number.fractional_digit_count().abs() < 2000)?;
            let digits = number.with_scale_round(scale.into(), RoundingMode::HalfUp).into_bigint_and_scale().0;
            within(digits.to_i128()?, precision).ok()?.into()
        }
        DataType::Float32 => f64::from(text.parse::<f32>().ok()?).into(),
        _ => text.parse::<f64>().ok()?.into(),
    })
}

/// The JSON of a value. A struct leaves out its NULL fields.
pub(super) fn written(value: &Value, data_type: &DataType, zone: Zone) -> Outcome<String> {
    let quoted = |text: &str| Quoted(text).to_string();
    let time =
        |pattern, micros, zone| Ok::<_, Fault>(quoted(&TimePattern::for_printing(pattern)?.print(micros, zone, "")?));
    let member =
        |key: &str, value, data_type| written(value, data_type, zone).map(|value| format!("{}:{value}", Quoted(key)));
    let joined = |parts: Outcome<Vec<String>>| parts.map(|parts| parts.join(","));
    Ok(match (value, data_type) {
        (Value::Null, _) => "null".into(),
        (Value::Bool(truth), _) => truth.to_string(),
        (Value::Int(number), integer) if integer.is_integer() => number.to_string(),
        (Value::Float(x), _) if !x.is_finite() => quoted(&double_text(*x)),
        (Value::Float(x), DataType::Float32) => float_text(*x as f32),
        (Value::Float(x), _) => double_text(*x),
        (Value::Decimal(digits), DataType::Decimal128(_, scale)) => decimal_text(*digits, *scale),
        (Value::Text(text), _) => quoted(text),
        (Value::Bytes(bytes), _) => quoted(&BASE64.encode(bytes)),
        (Value::Int(days), DataType::Date32) => time("yyyy-MM-dd", days.checked_mul(DAY).or_overflow()?, Zone::UTC)?,
        (Value::Int(micros), DataType::Timestamp(TimeUnit::Microsecond, None)) => {
            time("yyyy-MM-dd'T'HH:mm:ss.SSS", *micros, Zone::UTC)?
        }
        (Value::Int(micros), DataType::Timestamp(TimeUnit::Microsecond, _)) => {
            time("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", *micros, zone)?
        }
        (Value::List(items), DataType::List(item)) => {
            format!("[{}]", joined(items.iter().map(|value| written(value, item.data_type(), zone)).collect())?)
        }
        (Value::List(values), DataType::Struct(fields)) => {
            let present = values.iter().zip(fields).filter(|(value, _)| !value.is_null());
            format!(
                "{{{}}}",
                joined(present.map(|(value, field)| member(field.name(), value, field.data_type())).collect())?
            )
        }
        (Value::Map(entries), _) => {
            let (key_type, value_type) = entry_types(data_type);
            let members = entries.iter().map(|(key, value)| {
                let key = match key {
                    Value::Text(text) => Cow::Borrowed(&**text),
                    Value::Int(number) => number.to_string().into(),
                    Value::Bool(_) | Value::Float(_) | Value::Decimal(_) => {
                        written(key, key_type, zone)?.replace('"', "").into()
                    }
                    _ => bad_call!("keys of the type {} are not supported", type_name(key_type)),
                };
                member(&key, value, value_type)
            });
            format!("{{{}}}", joined(members.collect())?)
        }
        _ => bad_call!("the type {} is not supported", type_name(data_type)),
    })
}

/// Java's `BigDecimal` prints an exponent below a millionth.
fn decimal_text(digits: i128, scale: i8) -> String {
    let length = digits.unsigned_abs().to_string().len() as i64;
    match length - 1 - i64::from(scale) {
        exponent @ ..-6 => format!("{}E{exponent}", BigDecimal::new(digits.into(), length - 1).to_plain_string()),
        _ => BigDecimal::new(digits.into(), scale.into()).to_plain_string(),
    }
}
