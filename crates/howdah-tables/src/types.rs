//! Spark's types in Arrow, and the one type that holds the values of two.

use std::sync::Arc;

use arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DataType, Field, FieldRef, Fields, IntervalUnit, Schema, SchemaRef, TimeUnit,
};

use crate::names::{match_names, names_of};

/// Spark's `TIMESTAMP`, which is an instant.
pub(crate) fn timestamp(unit: TimeUnit) -> DataType {
    DataType::Timestamp(unit, Some("UTC".into()))
}

pub(crate) fn field(name: &str, data_type: DataType) -> FieldRef {
    Arc::new(Field::new(name, data_type, true))
}

pub(crate) fn with_type(field: &Field, data_type: DataType) -> FieldRef {
    Arc::new(Field::new(field.name(), data_type, field.is_nullable()))
}

pub(crate) fn list_of(item: DataType) -> DataType {
    DataType::new_list(item, true)
}

pub(crate) fn map_of(key: DataType, value: DataType) -> DataType {
    let pair = vec![Field::new("key", key, false), Field::new("value", value, true)];
    DataType::Map(Arc::new(Field::new_struct("entries", pair, false)), false)
}

/// The types of the keys and the values among a map's `entries`.
pub(crate) fn key_and_value(entries: &Field) -> (&DataType, &DataType) {
    match entries.data_type() {
        DataType::Struct(pair) if pair.len() == 2 => (pair[0].data_type(), pair[1].data_type()),
        _ => (&DataType::Null, &DataType::Null),
    }
}

/// `data_type` with each type directly inside it changed.
pub(crate) fn map_children(data_type: &DataType, mut change: impl FnMut(&DataType) -> DataType) -> DataType {
    let mut change = |field: &FieldRef| with_type(field, change(field.data_type()));
    match data_type {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(change).collect()),
        DataType::List(item) => DataType::List(change(item)),
        DataType::Map(entries, sorted) => DataType::Map(change(entries), *sorted),
        other => other.clone(),
    }
}

/// `data_type` with each of its scalar types changed, in the order in which Parquet stores them.
pub fn map_scalars(data_type: &DataType, change: &mut impl FnMut(&DataType) -> DataType) -> DataType {
    match data_type {
        DataType::Struct(_) | DataType::List(_) | DataType::Map(..) => {
            map_children(data_type, |child| map_scalars(child, change))
        }
        scalar => change(scalar),
    }
}

/// The same for all of `fields`.
pub(crate) fn change_scalars(fields: &[FieldRef], mut change: impl FnMut(&DataType) -> DataType) -> SchemaRef {
    let fields = fields.iter().map(|field| with_type(field, map_scalars(field.data_type(), &mut change)));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

pub(crate) fn spark_fields(fields: &[FieldRef]) -> Fields {
    fields.iter().map(|it| field(it.name(), spark_type(it.data_type()))).collect()
}

/// The type that Spark gives to these values, in one layout. Nanoseconds stay, since Spark has no type to hold them.
pub fn spark_type(data_type: &DataType) -> DataType {
    use DataType::*;
    match data_type {
        UInt8 => Int16,
        UInt16 => Int32,
        UInt32 => Int64,
        UInt64 => Decimal128(20, 0),
        Float16 => Float32,
        LargeUtf8 | Utf8View => Utf8,
        LargeBinary | BinaryView | FixedSizeBinary(_) => Binary,
        Date64 => Date32,
        &(Decimal32(digits, scale) | Decimal64(digits, scale) | Decimal256(digits, scale))
            if digits <= DECIMAL128_MAX_PRECISION =>
        {
            Decimal128(digits, scale)
        }
        Timestamp(unit, zone) => Timestamp(TimeUnit::Microsecond.max(*unit), zone.as_ref().map(|_| "UTC".into())),
        Dictionary(_, values) => spark_type(values),
        List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
            list_of(spark_type(item.data_type()))
        }
        Map(entries, _) => {
            let (key, value) = key_and_value(entries);
            map_of(spark_type(key), spark_type(value))
        }
        Struct(fields) => Struct(spark_fields(fields)),
        other => other.clone(),
    }
}

/// The integer type that Spark stores an interval as.
pub(crate) fn interval_as_integer(data_type: &DataType) -> Option<DataType> {
    match data_type {
        DataType::Interval(IntervalUnit::YearMonth) => Some(DataType::Int32),
        DataType::Duration(TimeUnit::Microsecond) => Some(DataType::Int64),
        _ => None,
    }
}

/// A type as SQL writes it.
pub fn type_name(data_type: &DataType) -> String {
    use DataType::*;
    match spark_type(data_type) {
        Int8 => "TINYINT".into(),
        Int16 => "SMALLINT".into(),
        Int32 => "INT".into(),
        Int64 => "BIGINT".into(),
        Float32 => "FLOAT".into(),
        Float64 => "DOUBLE".into(),
        Utf8 => "STRING".into(),
        Date32 => "DATE".into(),
        Decimal128(digits, scale) => format!("DECIMAL({digits},{scale})"),
        Timestamp(_, Some(_)) => "TIMESTAMP".into(),
        Timestamp(_, None) => "TIMESTAMP_NTZ".into(),
        Interval(IntervalUnit::YearMonth) => "INTERVAL YEAR TO MONTH".into(),
        Duration(TimeUnit::Microsecond) => "INTERVAL DAY TO SECOND".into(),
        List(_) => "ARRAY".into(),
        Map(..) => "MAP".into(),
        Struct(_) => "STRUCT".into(),
        other => other.to_string().to_uppercase(),
    }
}

/// Two types that no one type holds.
pub(crate) enum Conflict {
    /// The names that lead to them, outermost first, and the types.
    Types(Vec<String>, String, String),
    Names(String),
}

/// All of `known`, then the fields that only `more` has. Both are in Spark's types.
pub(crate) fn merge_fields(known: &Fields, more: &Fields) -> Result<Fields, Conflict> {
    let mut merged = known.to_vec();
    for (other, position) in more.iter().zip(match_names(&names_of(more), known).map_err(Conflict::Names)?) {
        let Some(one) = position.map(|position| &mut merged[position]) else {
            merged.push(other.clone());
            continue;
        };
        let data_type = merge(one.data_type(), other.data_type()).map_err(|mut conflict| {
            if let Conflict::Types(path, ..) = &mut conflict {
                path.insert(0, one.name().clone());
            }
            conflict
        })?;
        *one = field(one.name(), data_type);
    }
    Ok(merged.into())
}

fn merge(one: &DataType, other: &DataType) -> Result<DataType, Conflict> {
    use DataType::*;
    Ok(match (one, other) {
        _ if one == other => one.clone(),
        (Struct(one), Struct(other)) => Struct(merge_fields(one, other)?),
        (List(one), List(other)) => list_of(merge(one.data_type(), other.data_type())?),
        (Map(one, _), Map(other, _)) => {
            let (one, other) = (key_and_value(one), key_and_value(other));
            map_of(merge(one.0, other.0)?, merge(one.1, other.1)?)
        }
        _ => widen(one, other)
            .or_else(|| widen(other, one))
            .ok_or_else(|| Conflict::Types(Vec::new(), type_name(one), type_name(other)))?,
    })
}

/// The widenings that Spark's Parquet reader makes, none of which changes a value.
fn widen(narrow: &DataType, wide: &DataType) -> Option<DataType> {
    use DataType::*;
    match (narrow, wide) {
        (Null, _)
        | (Int8, Int16 | Int32 | Int64)
        | (Int16, Int32 | Int64)
        | (Int32, Int64)
        | (Int8 | Int16 | Int32 | Float32, Float64)
        | (Binary, Utf8)
        | (Date32, Timestamp(_, None)) => Some(wide.clone()),
        (Timestamp(coarse, one), Timestamp(fine, other)) if coarse < fine && one == other => Some(wide.clone()),
        (Int8 | Int16 | Int32, Decimal128(..)) => widen(&Decimal128(10, 0), wide),
        (Int64, Decimal128(..)) => widen(&Decimal128(20, 0), wide),
        (&Decimal128(digits, scale), &Decimal128(other_digits, other_scale)) => {
            let whole = (digits as i8 - scale).max(other_digits as i8 - other_scale);
            let scale = scale.max(other_scale);
            ((whole + scale) as u8 <= DECIMAL128_MAX_PRECISION).then_some(Decimal128((whole + scale) as u8, scale))
        }
        _ => None,
    }
}

/// `stored`, with the fields of its structs, at any depth, spelled as they are in `model`.
pub fn respell(stored: &DataType, model: &DataType) -> DataType {
    match (stored, model) {
        (DataType::Struct(fields), DataType::Struct(models)) => {
            let mut respelled = fields.to_vec();
            for (model, position) in models.iter().zip(match_names(&names_of(models), fields).unwrap_or_default()) {
                if let Some(field) = position.map(|position| &mut respelled[position]) {
                    let data_type = respell(field.data_type(), model.data_type());
                    *field = Arc::new(field.as_ref().clone().with_name(model.name()).with_data_type(data_type));
                }
            }
            DataType::Struct(respelled.into())
        }
        (DataType::List(item), DataType::List(model)) => {
            DataType::List(with_type(item, respell(item.data_type(), model.data_type())))
        }
        // Keys and values go by position, whatever their names.
        (DataType::Map(entries, sorted), DataType::Map(model, _)) => {
            let DataType::Struct(models) = model.data_type() else { return stored.clone() };
            let mut models = models.iter().map(|model| model.data_type());
            let pair = map_children(entries.data_type(), |half| respell(half, models.next().unwrap_or(half)));
            DataType::Map(with_type(entries, pair), *sorted)
        }
        _ => stored.clone(),
    }
}
