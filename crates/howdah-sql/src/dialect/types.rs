//! Spark's types as Arrow's: their names, and which of them convert into which.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::{Field, Fields, IntervalUnit, TimeUnit};

use super::value::decimal::MOST_DIGITS;
use super::value::interval::Units;
pub(super) use super::value::interval::{DAY_TIME, YEAR_MONTH};

pub(super) const CALENDAR: DataType = Interval(IntervalUnit::MonthDayNano);
pub(super) const TIMESTAMP_NTZ: DataType = Timestamp(TimeUnit::Microsecond, None);

/// A type, with what Arrow cannot say of it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Type {
    pub(super) data: DataType,
    /// The units of the intervals in it, if they are not the widest.
    pub(super) units: Option<Units>,
}

impl From<DataType> for Type {
    fn from(data: DataType) -> Self {
        Self { data, units: None }
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&name_with_units(&self.data, self.units))
    }
}

impl Type {
    /// The type of a result that is made from `sources`, whose intervals lend it their units.
    pub(super) fn derived<'a>(data: DataType, sources: impl IntoIterator<Item = &'a Self>) -> Self {
        let units =
            [YEAR_MONTH, DAY_TIME].into_iter().find(|kind| holds(&data, &|inner| inner == kind)).and_then(|kind| {
                let sources = sources.into_iter().filter(|source| holds(&source.data, &|inner| *inner == kind));
                sources.map(|source| Units::of(&kind, source.units)).reduce(Units::spanning)
            });
        Self { data, units }
    }
}

/// `TIMESTAMP`: an instant, which the session's zone turns into a date and a time.
pub(crate) fn timestamp_type() -> DataType {
    Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
}

pub(crate) fn list_of(element: DataType) -> DataType {
    DataType::new_list(element, true)
}

pub(crate) fn map_of(key: DataType, value: DataType) -> DataType {
    let entry = vec![Field::new("key", key, false), Field::new("value", value, true)];
    Map(Arc::new(Field::new_struct("entries", entry, false)), false)
}

pub(crate) fn struct_of<'a>(fields: impl IntoIterator<Item = (&'a str, DataType)>) -> DataType {
    Struct(fields.into_iter().map(|(name, data)| Field::new(name, data, true)).collect())
}

/// The types that a list, map or struct is made of.
pub(crate) fn parts(data: &DataType) -> Vec<&DataType> {
    match data {
        List(element) => vec![element.data_type()],
        Map(entry, _) => parts(entry.data_type()),
        Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
        _ => Vec::new(),
    }
}

/// `data` with other parts.
fn with_parts(data: &DataType, mut new: Vec<DataType>) -> DataType {
    match data {
        List(_) => list_of(new.remove(0)),
        Map(..) => map_of(new.remove(0), new.remove(0)),
        Struct(fields) => struct_of(fields.iter().map(|field| field.name().as_str()).zip(new)),
        _ => data.clone(),
    }
}

/// Whether `data`, or a part of it at any depth, passes `test`.
pub(crate) fn holds(data: &DataType, test: &impl Fn(&DataType) -> bool) -> bool {
    test(data) || parts(data).into_iter().any(|part| holds(part, test))
}

pub(super) fn is_datetime(data: &DataType) -> bool {
    matches!(data, Date32 | Timestamp(..))
}

pub(super) fn is_interval(data: &DataType) -> bool {
    matches!(data, Interval(_) | Duration(_))
}

pub(crate) fn same_name(left: &str, right: &str) -> bool {
    left.eq_ignore_ascii_case(right) || (!left.is_ascii() && left.to_lowercase() == right.to_lowercase())
}

/// The nearest of Spark's types, for those that only DataFusion's functions and nanosecond files have.
pub(super) fn nearest(data: &DataType) -> DataType {
    match data {
        UInt8 => Int16,
        UInt16 => Int32,
        UInt32 | UInt64 => Int64,
        Float16 => Float32,
        Decimal32(precision, scale) | Decimal64(precision, scale) => Decimal128(*precision, *scale),
        LargeUtf8 | Utf8View => Utf8,
        LargeBinary | BinaryView | FixedSizeBinary(_) => Binary,
        Date64 => Date32,
        Timestamp(_, Some(_)) => timestamp_type(),
        Timestamp(_, None) => TIMESTAMP_NTZ,
        Duration(_) => DAY_TIME,
        Interval(IntervalUnit::DayTime) => CALENDAR,
        Dictionary(_, values) => nearest(values),
        LargeList(element) | FixedSizeList(element, _) => list_of(nearest(element.data_type())),
        List(_) | Map(..) | Struct(_) => {
            let (old, new): (Vec<_>, Vec<_>) =
                parts(data).into_iter().map(|part| (part.clone(), nearest(part))).unzip();
            if old == new { data.clone() } else { with_parts(data, new) }
        }
        _ => data.clone(),
    }
}

/// The name that Spark's `DESCRIBE` gives.
pub(crate) fn type_name(data: &DataType) -> String {
    name_with_units(data, None)
}

fn name_with_units(data: &DataType, units: Option<Units>) -> String {
    let data = nearest(data);
    let inner = || parts(&data).into_iter().map(|part| name_with_units(part, units));
    match &data {
        Null => "void".into(),
        Boolean => "boolean".into(),
        Int8 => "tinyint".into(),
        Int16 => "smallint".into(),
        Int32 => "int".into(),
        Int64 => "bigint".into(),
        Float32 => "float".into(),
        Float64 => "double".into(),
        Decimal128(precision, scale) => format!("decimal({precision},{scale})"),
        Utf8 => "string".into(),
        Date32 => "date".into(),
        Timestamp(_, Some(_)) => "timestamp".into(),
        Timestamp(_, None) => "timestamp_ntz".into(),
        Interval(IntervalUnit::MonthDayNano) => "interval".into(),
        Interval(_) | Duration(_) => format!("interval {}", Units::of(&data, units)),
        List(_) => format!("array<{}>", inner().collect::<String>()),
        Map(..) => format!("map<{}>", inner().collect::<Vec<_>>().join(",")),
        Struct(fields) => {
            let fields = fields.iter().zip(inner()).map(|(field, name)| format!("{}:{name}", field.name()));
            format!("struct<{}>", fields.collect::<Vec<_>>().join(","))
        }
        other => other.to_string().to_lowercase(),
    }
}

/// The decimal type that holds every value of a whole or decimal type.
pub(super) fn digits(data: &DataType) -> Option<(u8, i8)> {
    Some(match data {
        Int8 => (3, 0),
        Int16 => (5, 0),
        Int32 => (10, 0),
        Int64 => (20, 0),
        Decimal128(precision, scale) => (*precision, *scale),
        _ => return None,
    })
}

/// The type that the branches of a `CASE` or a `UNION` are widened to.
pub(crate) fn common_type(types: &[DataType]) -> Option<DataType> {
    types.iter().try_fold(Null, |common, next| wider(&common, next, true))
}

/// The type in which two values are compared. The fields of structs are matched by position alone.
pub(super) fn comparison_type(left: &DataType, right: &DataType) -> Option<DataType> {
    wider(left, right, false)
}

fn wider(left: &DataType, right: &DataType, names_matter: bool) -> Option<DataType> {
    let names_agree = |left: &Fields, right: &Fields| {
        left.len() == right.len()
            && (!names_matter || left.iter().zip(right).all(|(left, right)| same_name(left.name(), right.name())))
    };
    Some(match (left, right) {
        _ if left == right => left.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Utf8, other) | (other, Utf8) => match other {
            _ if other.is_integer() => Int64,
            _ if other.is_numeric() => Float64,
            Boolean | Binary | Date32 | Timestamp(..) => nearest(other),
            _ => return None,
        },
        _ if left.is_integer() && right.is_integer() => {
            if left.primitive_width() > right.primitive_width() { left } else { right }.clone()
        }
        _ if left.is_numeric() && right.is_numeric() => match digits(left).zip(digits(right)) {
            Some(((left_digits, left_scale), (right_digits, right_scale))) => {
                let whole = (left_digits as i8 - left_scale).max(right_digits as i8 - right_scale);
                let scale = left_scale.max(right_scale).min(MOST_DIGITS as i8 - whole);
                Decimal128((whole + scale) as u8, scale)
            }
            None => Float64,
        },
        (Timestamp(_, Some(_)), other) | (other, Timestamp(_, Some(_))) if is_datetime(other) => timestamp_type(),
        _ if is_datetime(left) && is_datetime(right) => TIMESTAMP_NTZ,
        (Struct(left), Struct(right)) if !names_agree(left, right) => return None,
        (List(_), List(_)) | (Map(..), Map(..)) | (Struct(_), Struct(_)) => {
            let pairs = parts(left).into_iter().zip(parts(right));
            with_parts(left, pairs.map(|(left, right)| wider(left, right, names_matter)).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

/// Whether `CAST` takes this pair.
pub(super) fn can_cast(from: &DataType, to: &DataType) -> bool {
    let (from, to) = (&nearest(from), &nearest(to));
    let one_way = |from: &DataType, to: &DataType| match from {
        Boolean | Timestamp(_, Some(_)) => to.is_numeric(),
        Interval(IntervalUnit::YearMonth) | Duration(_) => digits(to).is_some(),
        _ => false,
    };
    match (from, to) {
        (_, Utf8) => true,
        (List(_), List(_)) | (Map(..), Map(..)) | (Struct(_), Struct(_)) => {
            let (from, to) = (parts(from), parts(to));
            from.len() == to.len() && from.into_iter().zip(to).all(|(from, to)| can_cast(from, to))
        }
        _ => can_cast_implicitly(from, to) || one_way(from, to) || one_way(to, from),
    }
}

/// Whether a function that wants `to` takes `from`.
pub(super) fn can_cast_implicitly(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        _ if from == to => true,
        (Null, _) => true,
        (Utf8, other) | (other, Utf8) => !other.is_nested() && *other != Null,
        (List(from), List(to)) => can_cast_implicitly(from.data_type(), to.data_type()),
        _ => (from.is_numeric() && to.is_numeric()) || (is_datetime(from) && is_datetime(to)),
    }
}
