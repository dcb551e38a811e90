//! Checks values against the schema that they are written with. The library would write a NULL that it forbids as 0.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, DictionaryArray, Int32Array, ListArray, MapArray, StringArray, StructArray,
    TimestampMillisecondArray,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Field, TimestampMicrosecondType};
use arrow::error::ArrowError;
use serde_json::Value;

use super::schema::{branches, kind_of, logical_type, members, name_of};
use crate::adapt::{cast, retag};
use crate::error::excerpt;
use crate::types::{field, interval_as_integer};

/// `array`, which has the type of `schema`, as the library needs it. It has no value where `around` has none.
pub(super) fn conform(array: &ArrayRef, schema: &Value, around: Option<&NullBuffer>) -> Result<ArrayRef, String> {
    let (failed, nulls) = (|error: ArrowError| error.to_string(), array.nulls().cloned());
    let has_own_null = NullBuffer::union(around, nulls.as_ref()).map_or(0, |all| all.null_count())
        > around.map_or(0, NullBuffer::null_count);
    let schema = match branches(schema).first() {
        None => return Ok(array.clone()),
        Some(_) if has_own_null && !schema.is_array() => return Err("the schema does not allow NULL".into()),
        Some(only) => *only,
    };
    Ok(match (kind_of(schema), logical_type(schema)) {
        ("record", _) => {
            let (present, mut fields, mut children) = (NullBuffer::union(around, nulls.as_ref()), vec![], vec![]);
            for (member, child) in members(schema).iter().zip(array.as_struct().columns()) {
                let child = conform(child, &member["type"], present.as_ref());
                let child = child.map_err(|cause| format!("in {}, {cause}", name_of(member)))?;
                fields.push(field(name_of(member), child.data_type().clone()));
                children.push(child);
            }
            Arc::new(StructArray::try_new_with_length(fields.into(), children, nulls, array.len()).map_err(failed)?)
        }
        ("array", _) => {
            let list = array.as_list::<i32>();
            let items = conform(list.values(), &schema["items"], None)?;
            let item = field("item", items.data_type().clone());
            Arc::new(ListArray::try_new(item, list.offsets().clone(), items, nulls).map_err(failed)?)
        }
        ("map", _) => {
            let map = array.as_map();
            let values = conform(map.values(), &schema["values"], None)?;
            let halves = [("key", map.keys().clone(), false), ("value", values, true)];
            let halves = halves
                .map(|(name, it, may_be_null)| (Arc::new(Field::new(name, it.data_type().clone(), may_be_null)), it));
            let pairs = StructArray::from(halves.to_vec());
            let entries = Arc::new(Field::new("entries", pairs.data_type().clone(), false));
            Arc::new(MapArray::try_new(entries, map.offsets().clone(), pairs, nulls, false).map_err(failed)?)
        }
        ("enum", _) => {
            let symbols: Vec<_> =
                schema["symbols"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
            let key = |text: &str| match symbols.iter().position(|symbol| *symbol == text) {
                Some(position) => Ok(position as i32),
                None => Err(format!("{} is not a symbol of its enum", excerpt(text))),
            };
            let keys: Result<Int32Array, _> =
                array.as_string::<i32>().iter().map(|it| it.map(key).transpose()).collect();
            Arc::new(DictionaryArray::try_new(keys?, Arc::new(StringArray::from(symbols))).map_err(failed)?)
        }
        ("fixed", "") => cast(array, &DataType::FixedSizeBinary(schema["size"].as_i64().unwrap_or(0) as i32))?,
        // As in Spark, the digits after the milliseconds are dropped.
        (_, "timestamp-millis" | "local-timestamp-millis") => {
            let moments = array.as_primitive::<TimestampMicrosecondType>();
            Arc::<TimestampMillisecondArray>::new(moments.unary(|moment| moment.div_euclid(1000)))
        }
        _ => match interval_as_integer(array.data_type()) {
            Some(integer) => retag(array, integer)?,
            None => array.clone(),
        },
    })
}
