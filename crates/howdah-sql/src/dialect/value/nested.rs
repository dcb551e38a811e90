//! Looks into arrays, maps and structs.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Int32Array, ListArray, MapArray, StructArray, UInt32Array, make_comparator,
    new_null_array,
};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::compute::{SortOptions, is_null, nullif, take};
use datafusion::arrow::datatypes::{DataType, Field, Float32Type, Float64Type, Int32Type, Int64Type};
use datafusion::common::Result;

use crate::error::refuse;

fn list(offsets: OffsetBuffer<i32>, values: ArrayRef, like: &dyn Array) -> Result<ArrayRef> {
    let element = Arc::new(Field::new_list_field(values.data_type().clone(), true));
    Ok(Arc::new(ListArray::try_new(element, offsets, values, like.nulls().cloned())?))
}

/// A map as an array of structs, or an array as it is.
pub(super) fn entries(array: &ArrayRef) -> Result<ArrayRef> {
    match array.as_map_opt() {
        Some(map) => list(map.offsets().clone(), Arc::new(map.entries().clone()), map),
        None => Ok(array.clone()),
    }
}

/// The offsets and values of an array or a map, without any value that no row holds.
fn held(array: &ArrayRef) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
    let entries = entries(array)?;
    let list = entries.as_list::<i32>();
    let range = |row: usize| match list.is_valid(row) {
        true => list.value_offsets()[row] as u32..list.value_offsets()[row + 1] as u32,
        false => 0..0,
    };
    let offsets = OffsetBuffer::<i32>::from_lengths((0..list.len()).map(|row| range(row).len()));
    if offsets[list.len()] as usize == list.values().len() {
        return Ok((offsets, list.values().clone()));
    }
    Ok((offsets, take(list.values(), &UInt32Array::from_iter_values((0..list.len()).flat_map(range)), None)?))
}

/// Makes an array, map or struct of type `to` by converting each of its parts.
pub(super) fn map_parts(
    array: &ArrayRef,
    to: &DataType,
    convert: &dyn Fn(&ArrayRef, &DataType) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match to {
        DataType::List(element) => {
            let (offsets, values) = held(array)?;
            Arc::new(ListArray::try_new(element.clone(), offsets, convert(&values, element.data_type())?, nulls)?)
        }
        DataType::Map(entry, is_sorted) => {
            let (offsets, entries) = held(array)?;
            let entries = map_parts(&entries, entry.data_type(), convert)?.as_struct().clone();
            Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls, *is_sorted)?)
        }
        DataType::Struct(fields) => {
            let columns = fields.iter().enumerate().map(|(index, to)| convert(&field(array, index)?, to.data_type()));
            let columns = columns.collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls, array.len())?)
        }
        _ => array.clone(),
    })
}

/// One field of a struct, or of each struct in an array.
pub(super) fn field(array: &ArrayRef, index: usize) -> Result<ArrayRef> {
    if let Some(structs) = array.as_list_opt::<i32>() {
        return list(structs.offsets().clone(), field(structs.values(), index)?, structs);
    }
    let column = array.as_struct().column(index);
    let is_masked = array.null_count() == 0 || column.data_type().is_null();
    Ok(if is_masked { column.clone() } else { nullif(column, &is_null(array)?)? })
}

/// `array[index]`, counted from zero.
pub(super) fn element(arrays: &ArrayRef, indexes: &ArrayRef) -> Result<ArrayRef> {
    let arrays = arrays.as_list::<i32>();
    let places = indexes.as_primitive::<Int32Type>().iter().enumerate().map(|(row, index)| {
        let Some(index) = index.filter(|_| arrays.is_valid(row)) else { return Ok(None) };
        let length = arrays.value_length(row);
        if !(0..length).contains(&index) {
            refuse!(
                "the index {index} is out of bounds: the array has {length} elements, counted from 0; \
                 get(array, index) gives NULL instead"
            );
        }
        Ok(Some(arrays.value_offsets()[row] + index))
    });
    taken(arrays.values(), places.collect::<Result<_>>()?)
}

/// `map[key]`, which is NULL if the key is missing.
pub(super) fn lookup(maps: &ArrayRef, keys: &ArrayRef) -> Result<ArrayRef> {
    let maps = maps.as_map();
    let compare = make_comparator(&normalized(maps.keys())?, &normalized(keys)?, SortOptions::default())?;
    let places = maps.value_offsets().windows(2).enumerate().map(|(row, ends)| {
        let is_asked = maps.is_valid(row) && keys.is_valid(row);
        (ends[0]..ends[1]).find(|&place| is_asked && compare(place as usize, row).is_eq())
    });
    taken(maps.values(), places.collect())
}

fn taken(values: &ArrayRef, places: Int32Array) -> Result<ArrayRef> {
    Ok(if values.is_empty() { new_null_array(values.data_type(), places.len()) } else { take(values, &places, None)? })
}

/// For each row, the numbers from zero that count an array's elements, a map's entries, or up to a number.
pub(super) fn positions(array: &ArrayRef) -> Result<ArrayRef> {
    let lengths: Vec<usize> = match array.as_primitive_opt::<Int64Type>() {
        Some(counts) => counts.iter().map(|count| count.unwrap_or(0).max(0) as usize).collect(),
        None => held(array)?.0.lengths().collect(),
    };
    if lengths.iter().sum::<usize>() > i32::MAX as usize {
        refuse!("a row cannot be repeated more than {} times", i32::MAX);
    }
    let positions = Int32Array::from_iter_values(lengths.iter().flat_map(|&length| 0..length as i32));
    list(OffsetBuffer::from_lengths(lengths), Arc::new(positions), array)
}

/// With one zero and one NaN, so that Arrow's order of floats is Spark's.
pub(super) fn normalized(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Float32 => Arc::new(
            array
                .as_primitive::<Float32Type>()
                .unary::<_, Float32Type>(|x| if x.is_nan() { f32::NAN } else { x + 0.0 }),
        ),
        DataType::Float64 => Arc::new(
            array
                .as_primitive::<Float64Type>()
                .unary::<_, Float64Type>(|x| if x.is_nan() { f64::NAN } else { x + 0.0 }),
        ),
        other => map_parts(array, other, &|part, _| normalized(part))?,
    })
}
