//! A database's column, and the Arrow type that keeps its values.

use arrow::datatypes::{DataType, Field, Fields, TimeUnit};
use howdah_hadoop::{Error, Result};
use howdah_tables::{match_names, type_name};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::error::refuse;

/// How a value, or an element of an array, crosses the wire.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Scalar {
    Boolean,
    Int8,
    Int16,
    Int32,
    Int64,
    Float32,
    Float64,
    Decimal(u8, i8),
    Date,
    Instant,
    LocalTime,
    Bytes,
    Text,
    Uuid,
    Jsonb,
    /// Any other type, as the text that the database prints and parses.
    Printed,
}

/// How the database's comparisons relate to Howdah's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Order {
    /// They are the same.
    Same,
    /// It has an order of its own, in which values that are the same for Howdah are equal.
    Own,
    /// Only its text can be compared.
    OfText,
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) scalar: Scalar,
    /// For an array, the id of its elements' type.
    pub(crate) element: Option<u32>,
    pub(crate) order: Order,
    /// PostgreSQL's name for its type, as a cast takes it.
    pub(crate) stored_as: String,
}

impl Scalar {
    /// The nearest to a decimal of any size. A value that it cannot hold is refused when it is met.
    pub(crate) fn decimal(digits: i32, scale: i32) -> Self {
        match (digits.max(scale) - scale.min(0), scale.max(0)) {
            (digits @ 1..=38, scale) => Self::Decimal(digits as u8, scale as i8),
            (_, scale) => Self::Decimal(38, scale.min(18) as i8),
        }
    }

    /// The one that holds every value of `data_type`.
    pub(crate) fn of(data_type: &DataType) -> Option<Self> {
        Some(match data_type {
            DataType::Boolean => Self::Boolean,
            DataType::Int8 => Self::Int8,
            DataType::Int16 | DataType::UInt8 => Self::Int16,
            DataType::Int32 | DataType::UInt16 => Self::Int32,
            DataType::Int64 | DataType::UInt32 => Self::Int64,
            DataType::UInt64 => Self::Decimal(20, 0),
            DataType::Float32 => Self::Float32,
            DataType::Float64 => Self::Float64,
            &DataType::Decimal128(digits, scale @ 0..) => Self::Decimal(digits, scale),
            DataType::Date32 => Self::Date,
            DataType::Timestamp(TimeUnit::Microsecond, Some(_)) => Self::Instant,
            DataType::Timestamp(TimeUnit::Microsecond, None) => Self::LocalTime,
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView => Self::Bytes,
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Self::Text,
            _ => return None,
        })
    }

    pub(crate) fn data_type(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Int8 => DataType::Int8,
            Self::Int16 => DataType::Int16,
            Self::Int32 => DataType::Int32,
            Self::Int64 => DataType::Int64,
            Self::Float32 => DataType::Float32,
            Self::Float64 => DataType::Float64,
            Self::Decimal(digits, scale) => DataType::Decimal128(digits, scale),
            Self::Date => DataType::Date32,
            Self::Instant => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::LocalTime => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Bytes => DataType::Binary,
            Self::Text | Self::Uuid | Self::Jsonb | Self::Printed => DataType::Utf8,
        }
    }

    pub(crate) fn is_integer(self) -> bool {
        self.data_type().is_integer()
    }

    pub(crate) fn is_temporal(self) -> bool {
        self.data_type().is_temporal()
    }
}

/// The scalar of `data_type` or of its elements, and whether it is a list.
pub(crate) fn shape_of(data_type: &DataType) -> Option<(Scalar, bool)> {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) => Some((Scalar::of(item.data_type())?, true)),
        other => Some((Scalar::of(other)?, false)),
    }
}

impl Column {
    pub(crate) fn field(&self) -> Field {
        let scalar = self.scalar.data_type();
        Field::new(&self.name, if self.element.is_some() { DataType::new_list(scalar, true) } else { scalar }, true)
    }

    /// This column, read as `wanted` if that can keep its values.
    pub(crate) fn read_as(&self, wanted: &DataType) -> Result<Self> {
        self.converted(wanted, |own, wanted| match (own, wanted) {
            (Scalar::Decimal(..), Scalar::Decimal(..)) => Some(wanted),
            _ if (own.is_integer() || own == Scalar::Boolean) && wanted.is_integer() => Some(wanted),
            _ => None,
        })
    }

    /// This column, as values of the type `given` are sent to it.
    pub(crate) fn written_from(&self, given: &DataType, booleans_are_integers: bool) -> Result<Self> {
        self.converted(given, |own, given| match (own, given) {
            (Scalar::Decimal(..), Scalar::Decimal(..)) => Some(given),
            (Scalar::Decimal(..), _) if given.is_integer() => Some(Scalar::Decimal(20, 0)),
            (Scalar::Boolean, _) if booleans_are_integers && given.is_integer() => Some(given),
            (_, Scalar::Boolean) if booleans_are_integers && own.is_integer() => Some(own),
            _ if own.is_integer() && (given.is_integer() || matches!(given, Scalar::Decimal(_, 0))) => Some(own),
            _ if !given.data_type().is_numeric() => None,
            (Scalar::Float64 | Scalar::Text, _) => Some(own),
            // The database rounds such a number as it would a literal, or refuses it.
            (Scalar::Float32 | Scalar::Decimal(..) | Scalar::Printed, _) => Some(Scalar::Printed),
            _ => None,
        })
    }

    /// `convert` is asked about the scalars that differ, unless the other one is text.
    fn converted(&self, other: &DataType, convert: impl Fn(Scalar, Scalar) -> Option<Scalar>) -> Result<Self> {
        let printed = |element| Self { scalar: Scalar::Printed, element, order: Order::OfText, ..self.clone() };
        let scalar = match shape_of(other) {
            Some((Scalar::Text, false)) if self.element.is_some() => return Ok(printed(None)),
            Some((other, is_list)) if is_list == self.element.is_some() => match (self.scalar, other) {
                (own, _) if own.data_type() == other.data_type() => Some(own),
                (Scalar::Boolean | Scalar::Bytes, Scalar::Text) => None,
                (_, Scalar::Text) => Some(Scalar::Printed),
                (own, _) => convert(own, other),
            },
            _ => None,
        };
        match scalar {
            Some(Scalar::Printed) => Ok(printed(self.element)),
            Some(scalar) => Ok(Self { scalar, ..self.clone() }),
            None => {
                let (own, other) = (describe(self.field().data_type()), describe(other));
                refuse!("the column {} is {own} in the database, and cannot keep its values as {other}", self.name)
            }
        }
    }

    /// The error for a value that its Arrow type cannot hold.
    pub(crate) fn unreadable(&self, value: &str) -> Error {
        let (name, data_type) = (&self.name, describe(self.field().data_type()));
        Error::invalid(format_args!(
            "the column {name} holds {value}, which {data_type} cannot keep; declare the column as STRING in CREATE \
             TABLE, or convert it in a query"
        ))
    }

    /// The error for a value that the database's type cannot hold.
    pub(crate) fn unwritable(&self, value: impl std::fmt::Display) -> Error {
        Error::invalid(format_args!("the column {} cannot keep {value}", self.name))
    }
}

fn describe(data_type: &DataType) -> String {
    match data_type {
        DataType::List(item) => format!("ARRAY<{}>", describe(item.data_type())),
        scalar => type_name(scalar),
    }
}

/// Those of `all` that `names` mean, in any case.
pub(crate) fn find<'a>(all: &'a [Column], names: &[&str], of: impl std::fmt::Display) -> Result<Vec<&'a Column>> {
    let fields: Fields = all.iter().map(Column::field).collect();
    let positions = match_names(names, &fields).or_else(|reason| refuse!("in {of}, {reason}"))?;
    let column = |(name, position): (&&str, Option<usize>)| match position {
        Some(position) => Ok(&all[position]),
        None => refuse!("{of} has no column {name}; it has {}", all.iter().map(|it| &it.name).join(", ")),
    };
    names.iter().zip(positions).map(column).collect()
}
