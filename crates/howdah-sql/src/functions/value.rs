//! One value of any of Spark's types, ordered as Spark orders it.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::fault::Outcome;

/// A value without its type. Text and bytes are borrowed from their column where they can be.
#[derive(Clone, Debug, Default)]
pub(super) enum Value<'a> {
    #[default]
    Null,
    Bool(bool),
    /// Any integer, or the days, microseconds or months of a date, timestamp or interval.
    Int(i64),
    Float(f64),
    /// The digits, without the point.
    Decimal(i128),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    /// An array, the fields of a struct, or the months, days and microseconds of a calendar interval.
    List(Vec<Value<'a>>),
    Map(Vec<(Value<'a>, Value<'a>)>),
}

pub(super) fn ok<'a>(value: impl Into<Value<'a>>) -> Outcome<Value<'a>> {
    Ok(value.into())
}

/// Signatures have already checked the type, so these give an empty value only for NULL.
impl<'a> Value<'a> {
    pub(super) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub(super) fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    pub(super) fn int(&self) -> i64 {
        if let Self::Int(value) = self { *value } else { 0 }
    }

    pub(super) fn float(&self) -> f64 {
        if let Self::Float(value) = self { *value } else { 0.0 }
    }

    /// The digits of a decimal or of an integer.
    pub(super) fn digits(&self) -> i128 {
        if let Self::Decimal(value) = self { *value } else { self.int().into() }
    }

    pub(super) fn text(&self) -> &str {
        if let Self::Text(value) = self { value } else { "" }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        if let Self::Bytes(value) = self { value } else { self.text().as_bytes() }
    }

    pub(super) fn list(&self) -> &[Value<'a>] {
        if let Self::List(values) = self { values } else { &[] }
    }

    pub(super) fn entries(&self) -> &[(Value<'a>, Value<'a>)] {
        if let Self::Map(entries) = self { entries } else { &[] }
    }

    pub(super) fn owned(&self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(*value),
            Self::Int(value) => Value::Int(*value),
            Self::Float(value) => Value::Float(*value),
            Self::Decimal(value) => Value::Decimal(*value),
            Self::Text(value) => value.to_string().into(),
            Self::Bytes(value) => value.to_vec().into(),
            Self::List(values) => values.iter().map(Self::owned).collect(),
            Self::Map(entries) => Value::Map(entries.iter().map(|(key, value)| (key.owned(), value.owned())).collect()),
        }
    }

    /// What an owned copy holds outside of itself.
    pub(super) fn heap_bytes(&self) -> usize {
        match self {
            Self::List(values) => values.iter().map(Self::total_bytes).sum(),
            Self::Map(entries) => entries.iter().map(|(key, value)| key.total_bytes() + value.total_bytes()).sum(),
            _ => self.bytes().len(),
        }
    }

    pub(super) fn total_bytes(&self) -> usize {
        size_of::<Self>() + self.heap_bytes()
    }

    /// NULL is the least and NaN the greatest, and the two zeros are equal.
    pub(super) fn compare(&self, other: &Value) -> Ordering {
        match (self, other) {
            (Self::Int(left), Value::Int(right)) => left.cmp(right),
            (Self::Decimal(left), Value::Decimal(right)) => left.cmp(right),
            (Self::Float(left), Value::Float(right)) => {
                left.partial_cmp(right).unwrap_or_else(|| left.is_nan().cmp(&right.is_nan()))
            }
            (Self::Null, _) | (_, Value::Null) => other.is_null().cmp(&self.is_null()),
            (Self::Bool(left), Value::Bool(right)) => left.cmp(right),
            (Self::List(left), Value::List(right)) => {
                let unequal =
                    left.iter().zip(right).map(|(left, right)| left.compare(right)).find(|order| order.is_ne());
                unequal.unwrap_or_else(|| left.len().cmp(&right.len()))
            }
            _ => self.bytes().cmp(other.bytes()),
        }
    }
}

impl Ord for Value<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.compare(other)
    }
}

impl PartialOrd for Value<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.compare(other).is_eq()
    }
}

impl Eq for Value<'_> {}

macro_rules! values_from {
    ($($source:ty => $variant:ident),+) => {
        $(impl<'a> From<$source> for Value<'a> {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        })+
    };
}

values_from!(bool => Bool, i32 => Int, u32 => Int, i64 => Int, f64 => Float, i128 => Decimal);
values_from!(&'a str => Text, String => Text, &'a [u8] => Bytes, Vec<u8> => Bytes, Vec<Value<'a>> => List);

impl From<usize> for Value<'_> {
    fn from(value: usize) -> Self {
        Self::Int(value as i64)
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<'a, T: Into<Value<'a>>> FromIterator<T> for Value<'a> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self::List(values.into_iter().map(Into::into).collect())
    }
}
