//! Gives stored values the type that a table has for them, or fails: no value is ever changed to fit.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BooleanArray, Decimal128Array, ListArray, MapArray, RecordBatch,
    RecordBatchOptions, StructArray, make_array, new_null_array,
};
use arrow::compute::{CastOptions, cast_with_options, nullif};
use arrow::datatypes::{DataType, SchemaRef};
use arrow::error::ArrowError;
use arrow::util::display::array_value_to_string;

use crate::error::excerpt;
use crate::names::{match_names, names_of};
use crate::types::{interval_as_integer, key_and_value, type_name};
use crate::value::parse_decimal;

/// Gives scalars another type, or says why they cannot have it.
pub(crate) type Convert<'a> = &'a mut dyn FnMut(&ArrayRef, &DataType) -> Result<ArrayRef, String>;

pub(crate) fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch, ArrowError> {
    RecordBatch::try_new_with_options(schema.clone(), columns, &RecordBatchOptions::new().with_row_count(Some(rows)))
}

/// `array` as `to`. Fields of structs match by name in any case, and are NULL where `array` lacks them.
pub(crate) fn adapt(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, String> {
    if array.data_type() == to { Ok(array.clone()) } else { reshape(array, to, &mut exactly) }
}

/// `batch` as `schema`, which has decimals where it has text. As in Spark, a half is rounded away from zero.
pub fn round_decimals(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, String> {
    let mut round = |array: &ArrayRef, to: &DataType| -> Result<ArrayRef, String> {
        let (Some(texts), &DataType::Decimal128(digits, scale)) = (array.as_string_opt::<i32>(), to) else {
            return Ok(array.clone());
        };
        let parse = |(row, text): (usize, Option<&str>)| match text.map(|text| parse_decimal(text, digits, scale)) {
            Some(None) => Err(format!("{} is not a {}", excerpt(texts.value(row)), type_name(to))),
            value => Ok(value.flatten()),
        };
        let values = texts.iter().enumerate().map(parse).collect::<Result<Decimal128Array, _>>()?;
        Ok(Arc::new(values.with_data_type(to.clone())))
    };
    let columns = batch.columns().iter().zip(schema.fields()).map(|(column, field)| {
        reshape(column, field.data_type(), &mut round).map_err(|cause| format!("in `{}`, {cause}", field.name()))
    });
    batch_of(schema, columns.collect::<Result<_, _>>()?, batch.num_rows()).map_err(|error| error.to_string())
}

/// `array` in the shape of `to`, with each of its scalar arrays passed through `convert`, in order.
pub(crate) fn reshape(array: &ArrayRef, to: &DataType, convert: Convert) -> Result<ArrayRef, String> {
    use DataType::*;
    let failed = |error: ArrowError| error.to_string();
    Ok(match (array.data_type(), to) {
        (Struct(stored), Struct(fields)) => {
            let (array, mut children) = (array.as_struct(), Vec::new());
            for (field, position) in fields.iter().zip(match_names(&names_of(fields), stored)?) {
                children.push(match position {
                    Some(position) => reshape(&where_present(array, position)?, field.data_type(), convert)
                        .map_err(|cause| format!("in its field {}, {cause}", field.name()))?,
                    None => new_null_array(field.data_type(), array.len()),
                });
            }
            let nulls = array.nulls().cloned();
            Arc::new(StructArray::try_new_with_length(fields.clone(), children, nulls, array.len()).map_err(failed)?)
        }
        (List(_), List(item)) => {
            let (_, offsets, items, nulls) = array.as_list::<i32>().clone().into_parts();
            let items = reshape(&items, item.data_type(), convert)?;
            Arc::new(ListArray::try_new(item.clone(), offsets, items, nulls).map_err(failed)?)
        }
        (LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item), List(_)) => {
            reshape(&cast(array, &List(item.clone()))?, to, convert)?
        }
        (Dictionary(_, values), _) => reshape(&cast(array, values)?, to, convert)?,
        (Map(..), Map(entries, sorted)) => {
            let (map, (key, value)) = (array.as_map(), key_and_value(entries));
            let Struct(pair) = entries.data_type() else { return Err("a map has no keys".into()) };
            let halves = vec![reshape(map.keys(), key, convert)?, reshape(map.values(), value, convert)?];
            let pairs = StructArray::try_new(pair.clone(), halves, None).map_err(failed)?;
            let (offsets, nulls) = (map.offsets().clone(), map.nulls().cloned());
            Arc::new(MapArray::try_new(entries.clone(), offsets, pairs, nulls, *sorted).map_err(failed)?)
        }
        _ => convert(array, to)?,
    })
}

/// A field of `parent`, with NULL where that is. What stands in for a value there need not fit any type.
pub(crate) fn where_present(parent: &StructArray, position: usize) -> Result<ArrayRef, String> {
    match parent.nulls() {
        Some(nulls) if !parent.column(position).data_type().is_null() => {
            nullif(parent.column(position), &BooleanArray::new(!nulls.inner(), None)).map_err(|error| error.to_string())
        }
        _ => Ok(parent.column(position).clone()),
    }
}

pub(crate) fn cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, String> {
    cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() })
        .map_err(|error| format!("a value does not fit {}: {error}", type_name(to)))
}

/// The same bits as another type of that width.
pub(crate) fn retag(array: &ArrayRef, to: DataType) -> Result<ArrayRef, String> {
    array.to_data().into_builder().data_type(to).build().map(make_array).map_err(|error| error.to_string())
}

/// The same values as `to`, which differs only in the names of its fields.
pub fn relabel(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, String> {
    fn rename(data: ArrayData, to: &DataType) -> Result<ArrayData, ArrowError> {
        let fields = match to {
            _ if data.data_type() == to => return Ok(data),
            DataType::Struct(fields) => fields.to_vec(),
            DataType::List(item) | DataType::Map(item, _) => vec![item.clone()],
            _ => return Ok(data),
        };
        let children =
            data.child_data().iter().zip(fields).map(|(child, field)| rename(child.clone(), field.data_type()));
        let children = children.collect::<Result<_, _>>()?;
        data.into_builder().data_type(to.clone()).child_data(children).build()
    }
    match array.data_type() == to {
        true => Ok(array.clone()),
        false => rename(array.to_data(), to).map(make_array).map_err(|error| error.to_string()),
    }
}

fn exactly(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, String> {
    use DataType::*;
    let from = array.data_type();
    match (from, to) {
        _ if from == to => Ok(array.clone()),
        (Null, _) => Ok(new_null_array(to, array.len())),
        (Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView, Utf8 | Binary)
        | (FixedSizeBinary(_), Binary)
        | (Float16 | Float32, Float32 | Float64)
        | (Date64, Date32)
        | (Date32, Timestamp(_, None)) => cast(array, to),
        (FixedSizeBinary(_), Utf8) => cast(&cast(array, &Binary)?, to),
        _ if from.is_integer() && (to.is_integer() || *to == Utf8) => cast(array, to),
        // As in Spark, the stored number is kept, whether or not it is said to be in UTC.
        (Timestamp(unit, _), Timestamp(wanted, zone)) => {
            let moments = retag(array, Timestamp(*unit, zone.clone()))?;
            if unit <= wanted { cast(&moments, to) } else { if_unchanged(&moments, to) }
        }
        _ if interval_as_integer(to).as_ref() == Some(from) || interval_as_integer(from).as_ref() == Some(to) => {
            retag(array, to.clone())
        }
        _ if from.is_numeric() && to.is_numeric() => if_unchanged(array, to),
        _ => Err(format!("it is stored as {}, which cannot be read as {}", type_name(from), type_name(to))),
    }
}

fn if_unchanged(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, String> {
    let converted = cast(array, to)?;
    let back = cast(&converted, array.data_type())?;
    if back == array.clone() {
        return Ok(converted);
    }
    let row = (0..array.len()).find(|&row| back.slice(row, 1) != array.slice(row, 1)).unwrap_or(0);
    let (value, stored) = (array_value_to_string(array, row).unwrap_or_default(), type_name(array.data_type()));
    Err(match to {
        DataType::Timestamp(..) => format!("its value {value} has nanoseconds, which {} would drop", type_name(to)),
        _ => format!("it is stored as {stored}, and {} cannot hold its value {value}", type_name(to)),
    })
}
