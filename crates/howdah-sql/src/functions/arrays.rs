//! Functions of arrays.

use std::collections::BTreeSet;
use std::iter::{once, repeat_n};
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, Int32Array, new_null_array};
use datafusion::arrow::datatypes::DataType;
use itertools::Itertools;

use super::calendar::DAY;
use super::fault::{OrOverflow, Outcome, bad_call, bad_value};
use super::scalar::{Row, Scalars};
use super::value::{Value, ok};
use crate::dialect::add_months;

/// The most elements that a function makes up, since each takes memory that no task accounts for.
const MOST_ELEMENTS: i64 = 10_000_000;

pub(super) fn define(functions: &mut Scalars) {
    functions.add("array", "W... -> array<W>", |r| ok(r.values.to_vec())).seeing_nulls();
    for (names, signature) in
        [("size cardinality", "array<any>|map<any,any> -> int"), ("array_size", "array<any> -> int")]
    {
        functions.add_columnar(names, signature, |arrays, _| {
            let offsets = match arrays[0].data_type() {
                DataType::List(_) => arrays[0].as_list::<i32>().offsets(),
                DataType::Map(..) => arrays[0].as_map().offsets(),
                _ => return Ok(new_null_array(&DataType::Int32, arrays[0].len())),
            };
            Ok(Arc::new(Int32Array::new(
                offsets.lengths().map(|length| length as i32).collect(),
                arrays[0].nulls().cloned(),
            )))
        });
    }
    functions.add("get", "array<V>, int -> V", |r| {
        ok(usize::try_from(r.int(1)).ok().and_then(|at| r.list(0).get(at)).cloned())
    });
    functions
        .add("element_at", "array<V>, !int -> V", |r| match index_from_one(r.int(1), r.list(0).len())? {
            Some(index) => Ok(r.list(0)[index].clone()),
            None => bad_value!(
                "an array of {} has no element {}; try_element_at gives NULL for it",
                r.list(0).len(),
                r.int(1)
            ),
        })
        .with_try_form();
    functions.add("slice", "array<V>, int, int -> $0", |r| match index_from_one(r.int(1), r.list(0).len())? {
        _ if r.int(2) < 0 => bad_value!("the length must not be negative"),
        start => Ok(r.list(0).iter().skip(start.unwrap_or(usize::MAX)).take(r.int(2) as usize).cloned().collect()),
    });
    functions.add("reverse", "array<V> -> $0", |r| Ok(r.list(0).iter().rev().cloned().collect()));
    functions.add("concat", "array<W>... -> array<W>", |r| Ok(flattened(r.values)));
    functions.add("flatten", "array<array<V>> -> array<V>", |r| Ok(flattened(r.list(0))));
    functions.add("array_compact", "array<V> -> $0", |r| Ok(present(r.list(0)).cloned().collect()));
    functions.add("array_max", "array<T> -> T", |r| ok(present(r.list(0)).rev().max().cloned()));
    functions.add("array_min", "array<T> -> T", |r| ok(present(r.list(0)).min().cloned()));
    functions.add("array_join", "!array<string>, string, string? -> string", |r| {
        ok(r.list(0)
            .iter()
            .filter_map(|item| if item.is_null() { r.values.get(2) } else { Some(item) })
            .map(Value::text)
            .join(r.text(1)))
    });
    functions.add("sort_array", "array<T>, =!boolean? -> $0", |r| match r.values.get(1).is_none_or(Value::is_true) {
        true => Ok(r.list(0).iter().cloned().sorted().collect()),
        false => Ok(r.list(0).iter().cloned().sorted_by(|left, right| right.cmp(left)).collect()),
    });
    functions.add("array_sort", "array<T> -> $0", |r| {
        Ok(r.list(0).iter().sorted_by_key(|item| (item.is_null(), *item)).cloned().collect())
    });
    define_searching(functions);
    define_growing(functions);
}

fn define_searching(functions: &mut Scalars) {
    functions
        .add("array_contains", "array<T>, T -> boolean", |r| ok(or_unknown(r.list(0).contains(r.get(1)), r.list(0))));
    functions.add("array_position", "array<T>, T -> bigint", |r| {
        ok(r.list(0).iter().position(|item| item == r.get(1)).map_or(0, |at| at + 1))
    });
    functions.add("array_remove", "array<T>, T -> $0", |r| {
        Ok(r.list(0).iter().filter(|item| *item != r.get(1)).cloned().collect())
    });
    functions.add("array_distinct", "array<T> -> $0", |r| Ok(distinct(r.list(0).iter())));
    functions.add("array_union", "array<T>, array<T> -> $0", |r| Ok(distinct(r.list(0).iter().chain(r.list(1)))));
    for (name, is_kept) in [("array_intersect", true), ("array_except", false)] {
        functions.add(name, "array<T>, array<T> -> $0", move |r| {
            let others = BTreeSet::from_iter(r.list(1));
            Ok(distinct(r.list(0).iter().filter(|item| others.contains(item) == is_kept)))
        });
    }
    functions.add("arrays_overlap", "array<T>, array<T> -> boolean", |r| {
        let others = BTreeSet::from_iter(r.list(1));
        match present(r.list(0)).any(|item| others.contains(item)) {
            false if r.list(0).is_empty() || others.is_empty() => ok(false),
            is_found => ok(or_unknown(is_found, r.list(0)).and(or_unknown(is_found, r.list(1)))),
        }
    });
}

fn define_growing(functions: &mut Scalars) {
    functions.add("array_append", "array<T>, T -> $0", |r| inserted(r.get(0), -1, r.get(1))).seeing_nulls();
    functions.add("array_prepend", "array<T>, T -> $0", |r| inserted(r.get(0), 1, r.get(1))).seeing_nulls();
    functions
        .add("array_insert", "array<T>, !int, T -> $0", |r| {
            if r.get(1).is_null() { Ok(Value::Null) } else { inserted(r.get(0), r.int(1), r.get(2)) }
        })
        .seeing_nulls();
    functions
        .add("array_repeat", "V, !int -> array<V>", |r| {
            ok((!r.get(1).is_null()).then_some(vec![r.get(0).clone(); limited(r.int(1))?]))
        })
        .seeing_nulls();
    functions
        .add("sequence", "integer, integer, integer? -> ?", |r| sequence(r, r.values.get(2).map(Value::int)))
        .typed(|types, _| {
            let widest = types.arguments.iter().max_by_key(|given| given.primitive_width()).cloned();
            types.result = crate::dialect::list_of(widest.unwrap_or(DataType::Int32));
            Ok(())
        });
    functions.add("sequence", "!date, !date, !day-time? -> array<date>", |r| match r.int(2) % DAY {
        0 => sequence(r, r.values.get(2).map(|step| step.int() / DAY)),
        _ => bad_call!("a step between dates must be whole days"),
    });
    functions.add("sequence", "!date, !date, !year-month -> array<date>", |r| {
        // No month is shorter than 28 days.
        let (steps, ends) =
            (step_count(r.int(0), r.int(1), r.int(2) * 28)?, r.int(0).min(r.int(1))..=r.int(0).max(r.int(1)));
        let days = (0..steps).map_while(|step| add_months(r.int(0) as i32, (step * r.int(2)).try_into().ok()?));
        Ok(days.take_while(|day| ends.contains(&i64::from(*day))).collect())
    });
}

/// The index from 0 of a position from 1, or from -1 at the end.
pub(super) fn index_from_one(position: i64, length: usize) -> Outcome<Option<usize>> {
    if position == 0 {
        bad_call!("there is no position 0; the first is 1, and the last -1");
    }
    Ok(usize::try_from(if position > 0 { position - 1 } else { length as i64 + position })
        .ok()
        .filter(|index| *index < length))
}

fn limited(elements: i64) -> Outcome<usize> {
    if elements > MOST_ELEMENTS {
        bad_call!("an array of more than {MOST_ELEMENTS} elements is not supported");
    }
    Ok(elements.max(0) as usize)
}

fn present<'a>(items: &'a [Value<'a>]) -> impl DoubleEndedIterator<Item = &'a Value<'a>> {
    items.iter().filter(|item| !item.is_null())
}

/// What was not found may be any NULL among the items.
fn or_unknown(is_found: bool, items: &[Value]) -> Option<bool> {
    (is_found || !items.iter().any(Value::is_null)).then_some(is_found)
}

fn flattened<'a>(lists: &[Value<'a>]) -> Value<'a> {
    if lists.iter().any(Value::is_null) { Value::Null } else { lists.iter().flat_map(Value::list).cloned().collect() }
}

fn distinct<'a>(items: impl Iterator<Item = &'a Value<'a>>) -> Value<'a> {
    let mut seen = BTreeSet::new();
    items.filter(|item| seen.insert(*item)).cloned().collect()
}

/// A position beyond either end is reached with NULLs.
fn inserted<'a>(list: &Value<'a>, position: i64, item: &Value<'a>) -> Outcome<Value<'a>> {
    let Value::List(items) = list else { return Ok(Value::Null) };
    let gap = repeat_n(&Value::Null, limited(position.abs() - 1 - items.len() as i64)?);
    Ok(match index_from_one(position, items.len() + 1)? {
        Some(index) => items[..index].iter().chain(once(item)).chain(&items[index..]).cloned().collect(),
        None if position > 0 => items.iter().chain(gap).chain(once(item)).cloned().collect(),
        None => once(item).chain(gap).chain(items).cloned().collect(),
    })
}

pub(super) fn step_count(start: i64, stop: i64, step: i64) -> Outcome<i64> {
    let distance = i128::from(stop) - i128::from(start);
    if distance != 0 && distance.signum() != i128::from(step.signum()) {
        bad_value!("the step does not lead from the start to the stop");
    }
    let count = i64::try_from(distance.checked_div(step.into()).unwrap_or(0) + 1).ok().or_overflow()?;
    Ok(limited(count)? as i64)
}

fn sequence(r: Row<'_>, step: Option<i64>) -> Outcome<Value<'_>> {
    let step = step.unwrap_or(if r.int(0) <= r.int(1) { 1 } else { -1 });
    Ok((0..step_count(r.int(0), r.int(1), step)?)
        .map(|index| r.int(0).wrapping_add(index.wrapping_mul(step)))
        .collect())
}
