//! Functions of maps and structs.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, StructArray};
use datafusion::arrow::datatypes::DataType;
use itertools::Itertools;

use super::fault::{Outcome, bad_call, bad_value};
use super::scalar::{Call, Scalars};
use super::signature::{Types, entry_types, item_type};
use super::value::{Value, ok};
use crate::dialect::{common_type, list_of, map_of, struct_of};

pub(super) fn define(functions: &mut Scalars) {
    functions
        .add("map", "any... -> ?", |r| map_from(r.values.iter().cloned().tuples().collect()))
        .seeing_nulls()
        .typed(map_types);
    functions.add("map_from_arrays", "array<K>, array<V> -> map<K,V>", |r| match r.list(0).len() == r.list(1).len() {
        true => map_from(r.list(0).iter().cloned().zip(r.list(1).iter().cloned()).collect()),
        false => bad_value!("the keys and the values must be equally many"),
    });
    functions
        .add("map_from_entries", "array<struct> -> ?", |r| match r.list(0).iter().any(Value::is_null) {
            true => Ok(Value::Null),
            false => map_from(r.list(0).iter().flat_map(Value::list).cloned().tuples().collect()),
        })
        .typed(|types, _| match item_type(&types.arguments[0]) {
            DataType::Struct(fields) if fields.len() == 2 => {
                types.result = map_of(fields[0].data_type().clone(), fields[1].data_type().clone());
                Ok(())
            }
            _ => bad_call!("each entry must be a struct of two fields"),
        });
    functions.add("map_concat", "map<W,V>, map<W,V>... -> map<W,V>", |r| {
        map_from(r.values.iter().flat_map(Value::entries).cloned().collect())
    });
    functions.add("map_keys", "map<K,V> -> array<K>", |r| {
        Ok(r.get(0).entries().iter().map(|entry| entry.0.clone()).collect())
    });
    functions.add("map_values", "map<K,V> -> array<V>", |r| {
        Ok(r.get(0).entries().iter().map(|entry| entry.1.clone()).collect())
    });
    functions
        .add("map_entries", "map<K,V> -> ?", |r| {
            Ok(r.get(0).entries().iter().cloned().map(|(key, value)| vec![key, value]).collect())
        })
        .typed(|types, _| {
            let (key, value) = entry_types(&types.arguments[0]);
            types.result = list_of(struct_of([("key", key.clone()), ("value", value.clone())]));
            Ok(())
        });
    functions.add("map_contains_key", "map<K,V>, K -> boolean", |r| {
        ok(r.get(0).entries().iter().any(|entry| &entry.0 == r.get(1)))
    });
    functions
        .add("element_at", "map<K,V>, K -> V", |r| {
            ok(r.get(0).entries().iter().find(|entry| &entry.0 == r.get(1)).map(|entry| entry.1.clone()))
        })
        .with_try_form();
    functions.add_columnar("named_struct", "any... -> ?", named_struct).typed(|types, names| {
        if types.arguments.is_empty() || types.arguments.len() % 2 != 0 || names.iter().step_by(2).any(Value::is_null) {
            bad_call!("the arguments must be pairs of a constant name and a value");
        }
        types.result =
            struct_of(names.iter().step_by(2).map(Value::text).zip(types.arguments.iter().skip(1).step_by(2).cloned()));
        Ok(())
    });
}

fn named_struct(arrays: &[ArrayRef], call: &Call) -> Outcome<ArrayRef> {
    let DataType::Struct(fields) = &call.types.result else { bad_call!("the result is no struct") };
    Ok(Arc::new(StructArray::try_new(fields.clone(), arrays.iter().skip(1).step_by(2).cloned().collect(), None)?))
}

fn map_types(types: &mut Types, _: &[Value]) -> Outcome<()> {
    let common = |first| match types.arguments.iter().skip(first).step_by(2).cloned().collect_vec() {
        none if none.is_empty() => Some(DataType::Null),
        given => common_type(&given),
    };
    let (Some(key), Some(value), 0) = (common(0), common(1), types.arguments.len() % 2) else {
        bad_call!("the arguments must be pairs, whose keys have one type and whose values have one type")
    };
    if matches!(key, DataType::Map(..)) {
        bad_call!("a key cannot be a map");
    }
    types.arguments = [&key, &value].into_iter().cycle().take(types.arguments.len()).cloned().collect();
    types.result = map_of(key, value);
    Ok(())
}

pub(super) fn map_from<'a>(entries: Vec<(Value<'a>, Value<'a>)>) -> Outcome<Value<'a>> {
    let mut seen = BTreeSet::new();
    match entries.iter().map(|(key, _)| key).find(|key| key.is_null() || !seen.insert(*key)) {
        Some(Value::Null) => bad_call!("a key of a map cannot be NULL"),
        Some(Value::Text(key)) => bad_call!("the key '{key}' appears twice in a map"),
        Some(_) => bad_call!("a key appears twice in a map"),
        None => drop(seen),
    }
    Ok(Value::Map(entries))
}
