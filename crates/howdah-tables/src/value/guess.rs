//! The narrowest type that holds all the values that have been seen.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit};

use super::Parsing;
use super::number::has_leading_zero;
use super::time::has_nanoseconds;
use crate::types::timestamp;

/// Among numbers, and among times, a later variant holds the earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Guess {
    Nothing,
    Boolean,
    Int,
    Long,
    /// Whole numbers of up to this many digits.
    Decimal(u8),
    Double,
    Date,
    Timestamp,
    Nanoseconds,
    Text,
}

impl Guess {
    /// The type for one more value, which is not NULL.
    pub(crate) fn with(self, text: &str, parsing: &Parsing) -> Self {
        if self == Self::Text { self } else { self.merge(Self::of(text.trim_ascii(), parsing)) }
    }

    pub(crate) fn merge(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (narrow, wide) if narrow == wide || narrow == Self::Nothing => wide,
            (narrow, wide) if narrow.is_number() && wide.is_number() => wide,
            (narrow, wide) if narrow >= Self::Date => wide,
            _ => Self::Text,
        }
    }

    pub(crate) fn is_number(self) -> bool {
        (Self::Int..=Self::Double).contains(&self)
    }

    fn of(text: &str, parsing: &Parsing) -> Self {
        if let Some(number) = Self::of_number(text) {
            return number;
        }
        if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
            return Self::Boolean;
        }
        if parsing.exact_date(text).is_some() {
            return Self::Date;
        }
        match parsing.moment(text, true) {
            Some(moment) if has_nanoseconds(moment) => Self::Nanoseconds,
            Some(_) => Self::Timestamp,
            None => Self::Text,
        }
    }

    /// Digits that no number would give back, such as a postal code's leading zeros, are text.
    pub(crate) fn of_number(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        match unsigned.as_bytes() {
            b"NaN" | b"Inf" | b"inf" | b"Infinity" => Some(Self::Double),
            _ if has_leading_zero(text) => None,
            digits @ [_, ..] if digits.iter().all(u8::is_ascii_digit) => match text.parse::<i64>() {
                Ok(number) => Some(if i32::try_from(number).is_ok() { Self::Int } else { Self::Long }),
                Err(_) if digits.len() > DECIMAL128_MAX_PRECISION.into() => None,
                // Spark's decimal for any BIGINT has 20 digits.
                Err(_) => Some(Self::Decimal(digits.len().max(20) as u8)),
            },
            [b'0'..=b'9' | b'.', ..] => text.parse::<f64>().is_ok_and(f64::is_finite).then_some(Self::Double),
            _ => None,
        }
    }

    /// The same, but with BIGINT for INT.
    pub(crate) fn widened(self) -> Self {
        if self == Self::Int { Self::Long } else { self }
    }

    pub(crate) fn data_type(self) -> DataType {
        match self {
            Self::Nothing | Self::Text => DataType::Utf8,
            Self::Boolean => DataType::Boolean,
            Self::Int => DataType::Int32,
            Self::Long => DataType::Int64,
            Self::Decimal(digits) => DataType::Decimal128(digits, 0),
            Self::Double => DataType::Float64,
            Self::Date => DataType::Date32,
            Self::Timestamp => timestamp(TimeUnit::Microsecond),
            Self::Nanoseconds => timestamp(TimeUnit::Nanosecond),
        }
    }
}
