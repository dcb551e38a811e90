//! A file's columns, in the types that Spark gives them.

use std::ops::Range;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, IntervalUnit, TimeUnit};
use orc_rust::proto::Type;
use orc_rust::proto::r#type::Kind;

use crate::types::{field, list_of, map_of, timestamp};

/// The attribute in which Spark notes a type that ORC lacks.
pub(super) const SPARK_TYPE: &str = "spark.sql.catalyst.type";
const MOST_DEPTH: usize = 128;

/// One of a file's own columns.
pub(super) struct Column {
    pub(super) name: String,
    /// The positions among the file's types of its own and of those inside it.
    pub(super) ids: Range<usize>,
    /// What to ask the library for.
    pub(super) decoded: DataType,
    pub(super) data_type: DataType,
}

/// `None` unless `types` are a struct, and then each of its fields with all that is inside that, in order.
pub(super) fn columns(types: &[Type]) -> Option<Vec<Column>> {
    let root = types.first().filter(|it| it.kind() == Kind::Struct && it.subtypes.len() == it.field_names.len())?;
    let mut next = 1;
    let column = |(name, &id): (&String, &u32)| {
        let (decoded, data_type) = describe(types, id, &mut next, 0)?;
        Some(Column { name: name.clone(), ids: id as usize..next, decoded, data_type })
    };
    root.field_names.iter().zip(&root.subtypes).map(column).collect()
}

/// The type that the library is to give, and Spark's.
fn describe(types: &[Type], id: u32, next: &mut usize, depth: usize) -> Option<(DataType, DataType)> {
    let own = types.get(*next).filter(|_| id as usize == *next && depth < MOST_DEPTH)?;
    *next += 1;
    let inside: Vec<_> = own.subtypes.iter().map(|&id| describe(types, id, next, depth + 1)).collect::<Option<_>>()?;
    let (decoded, sparks): (Vec<_>, Vec<_>) = inside.into_iter().unzip();
    let kind = Kind::try_from(own.kind.unwrap_or_default()).ok()?;
    let noted = own.attributes.iter().find(|pair| pair.key() == SPARK_TYPE).map_or("", |pair| pair.value());
    let stored = |inside: Vec<DataType>| match (kind, &inside[..]) {
        (Kind::Struct, _) if inside.len() == own.field_names.len() => {
            Some(DataType::Struct(own.field_names.iter().zip(inside).map(|(name, it)| field(name, it)).collect()))
        }
        (Kind::List, [item]) => Some(list_of(item.clone())),
        (Kind::Map, [key, value]) => Some(map_of(key.clone(), value.clone())),
        // Reading it is refused, but the other columns can be read.
        (Kind::Union, _) => Some(DataType::Binary),
        (_, []) => scalar(kind, own),
        _ => None,
    };
    let data_type = match kind {
        Kind::Timestamp | Kind::TimestampInstant => timestamp(TimeUnit::Microsecond),
        Kind::Long if noted == "timestamp_ntz" => DataType::Timestamp(TimeUnit::Microsecond, None),
        Kind::Long if noted.starts_with("interval ") => DataType::Duration(TimeUnit::Microsecond),
        Kind::Int if noted.starts_with("interval ") => DataType::Interval(IntervalUnit::YearMonth),
        _ => stored(sparks)?,
    };
    Some((stored(decoded)?, data_type))
}

fn scalar(kind: Kind, own: &Type) -> Option<DataType> {
    Some(match kind {
        Kind::Boolean => DataType::Boolean,
        Kind::Byte => DataType::Int8,
        Kind::Short => DataType::Int16,
        Kind::Int => DataType::Int32,
        Kind::Long => DataType::Int64,
        Kind::Float => DataType::Float32,
        Kind::Double => DataType::Float64,
        Kind::String | Kind::Varchar | Kind::Char => DataType::Utf8,
        Kind::Binary => DataType::Binary,
        Kind::Date => DataType::Date32,
        // As nanoseconds, years such as 9999 would overflow.
        Kind::Timestamp | Kind::TimestampInstant => DataType::Decimal128(DECIMAL128_MAX_PRECISION, 9),
        Kind::Decimal if (1..=38).contains(&own.precision()) && own.scale() <= own.precision() => {
            DataType::Decimal128(own.precision() as u8, own.scale() as i8)
        }
        _ => return None,
    })
}
