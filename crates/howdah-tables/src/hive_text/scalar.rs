//! Single values, by the rules of the Java methods that Spark's copy of Hive parses them with.

use std::borrow::Cow;

use arrow::datatypes::{DataType, Date32Type, TimeUnit};
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use base64::{Engine, alphabet};
use chrono::{Days, NaiveDate, NaiveDateTime, TimeDelta};

use crate::value::{Column, Parsing};

const BASE64: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

/// Adds the value that `bytes` spell to a column of any scalar type but STRING, or else NULL. Says if there was one.
pub(super) fn push(column: &mut Column, bytes: &[u8], parsing: &Parsing) -> bool {
    if column.push_short_decimal(bytes, parsing) {
        return true;
    }
    let text = || str::from_utf8(bytes).ok();
    let whole = match column.data_type {
        DataType::Binary => {
            column.push_bytes(&binary(bytes));
            return true;
        }
        DataType::Boolean if bytes.eq_ignore_ascii_case(b"true") => Some(1),
        DataType::Boolean => bytes.eq_ignore_ascii_case(b"false").then_some(0),
        DataType::Int8 => integer(bytes).filter(|value| i8::try_from(*value).is_ok()),
        DataType::Int16 => integer(bytes).filter(|value| i16::try_from(*value).is_ok()),
        DataType::Int32 => integer(bytes).filter(|value| i32::try_from(*value).is_ok()),
        DataType::Int64 => integer(bytes),
        DataType::Date32 => {
            usual_date(bytes).or_else(|| date(text()?)).map(|date| Date32Type::from_naive_date(date).into())
        }
        DataType::Timestamp(unit, ref zone) => text().and_then(local_time).and_then(|local| {
            let offset = if zone.is_some() { parsing.zone.later_offset_of_local(local) } else { 0 };
            let moment = local.checked_sub_signed(TimeDelta::seconds(offset.into()))?.and_utc();
            if unit == TimeUnit::Nanosecond { moment.timestamp_nanos_opt() } else { Some(moment.timestamp_micros()) }
        }),
        ref other => {
            match if other.is_floating() { text().and_then(float) } else { text().filter(|it| it.trim_ascii() == *it) }
            {
                Some(text) => return column.push_if_valid(text, parsing),
                None => None,
            }
        }
    };
    match whole {
        Some(value) => column.push_whole(value),
        None => column.push_null(),
    }
    whole.is_some()
}

/// A fraction is dropped, and no blanks are allowed.
fn integer(bytes: &[u8]) -> Option<i64> {
    let (is_negative, unsigned) = match bytes {
        [] | [b'+' | b'-' | b'.'] | [b'+' | b'-', b'.'] => return None,
        [sign @ (b'+' | b'-'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, bytes),
    };
    // The least integer has no positive twin.
    let mut negated = 0i64;
    for (at, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => negated = negated.checked_mul(10)?.checked_sub((byte - b'0').into())?,
            b'.' if unsigned[at + 1..].iter().all(u8::is_ascii_digit) => break,
            _ => return None,
        }
    }
    if is_negative { Some(negated) } else { negated.checked_neg() }
}

/// Java takes a suffix such as `1.5f`, and only its own spellings of what is not a number.
fn float(text: &str) -> Option<&str> {
    let text = text.trim_ascii();
    match text.strip_prefix(['+', '-']).unwrap_or(text) {
        "NaN" | "Infinity" => Some(text),
        unsigned if unsigned.starts_with(char::is_alphabetic) => None,
        _ => Some(text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text)),
    }
}

fn number(text: &str, lengths: std::ops::RangeInclusive<usize>) -> Option<u32> {
    text.parse().ok().filter(|_| lengths.contains(&text.len()))
}

/// A real day, written as `2026-01-02`.
fn usual_date(bytes: &[u8]) -> Option<NaiveDate> {
    let [year @ .., b'-', m1, m2, b'-', d1, d2] = <&[u8; 10]>::try_from(bytes).ok()? else { return None };
    let number =
        |digits: &[u8]| digits.iter().try_fold(0, |sum, digit| Some(10 * sum + char::from(*digit).to_digit(10)?));
    NaiveDate::from_ymd_opt(number(year)? as i32, number(&[*m1, *m2])?, number(&[*d1, *d2])?)
}

/// A day that its month lacks runs on into the next.
fn date(text: &str) -> Option<NaiveDate> {
    let (year, rest) = text.split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    let first = NaiveDate::from_ymd_opt(number(year, 4..=4)? as i32, number(month, 1..=2)?, 1)?;
    first.checked_add_days(Days::new(u64::from(number(day, 1..=2).filter(|day| (1..=31).contains(day))? - 1)))
}

/// It takes all of `2026-01-02 03:04:05`, and up to nine digits of a second.
fn local_time(text: &str) -> Option<NaiveDateTime> {
    let (day, time) = text.trim_ascii().split_once(' ')?;
    let (time, fraction) = time.split_once('.').unwrap_or((time, "0"));
    let mut parts = time.splitn(3, ':').map(|part| number(part, 1..=9).map(i64::from));
    let seconds = parts.next()?? * 3600 + parts.next()?? * 60 + parts.next()??;
    let nanoseconds = number(fraction, 1..=9)? * 10u32.pow(9 - fraction.len() as u32);
    NaiveDateTime::from(date(day)?).checked_add_signed(TimeDelta::new(seconds, nanoseconds)?)
}

/// Bytes that could be Base64, in either alphabet, are taken to be. Any others are the value itself.
fn binary(bytes: &[u8]) -> Cow<'_, [u8]> {
    if !bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/-_= \t\r\n".contains(byte)) {
        return bytes.into();
    }
    let standard = |byte: &u8| match byte {
        b'-' => Some(b'+'),
        b'_' => Some(b'/'),
        other => Some(*other).filter(|other| !other.is_ascii_whitespace()),
    };
    let mut letters: Vec<_> = bytes.iter().take_while(|byte| **byte != b'=').filter_map(standard).collect();
    letters.truncate(letters.len() - usize::from(letters.len() % 4 == 1));
    BASE64.decode(letters).ok().filter(|decoded| !decoded.is_empty()).map_or(bytes.into(), Cow::Owned)
}
