//! Aggregates whose state is one value, or one row.

use std::cmp::Ordering;

use datafusion::arrow::array::Array;
use datafusion::arrow::datatypes::DataType;

use super::Aggregates;
use super::fold::{Fold, Setup};
use crate::functions::fault::Outcome;
use crate::functions::value::Value;

pub(super) fn define(aggregates: &mut Aggregates) {
    let least = Combine(|old, new| new.compare(old).is_lt().then(|| new.owned()), Some(Ordering::Less));
    let greatest = Combine(|old, new| new.compare(old).is_gt().then(|| new.owned()), Some(Ordering::Greater));
    aggregates.add("min", "T -> T", least);
    aggregates.add("max", "T -> T", greatest);
    let combine = |change: Change| Combine(change, None);
    aggregates.add("bool_and every", "boolean -> boolean", combine(|_, new| (!new.is_true()).then_some(false.into())));
    aggregates.add("bool_or any some", "boolean -> boolean", combine(|_, new| new.is_true().then_some(true.into())));
    aggregates.add("bit_and", "integer -> $0", combine(|old, new| Some((old.int() & new.int()).into())));
    aggregates.add("bit_or", "integer -> $0", combine(|old, new| Some((old.int() | new.int()).into())));
    aggregates.add("bit_xor", "integer -> $0", combine(|old, new| Some((old.int() ^ new.int()).into())));
    aggregates.add("first first_value any_value", "V, =!boolean? -> V", Pick::First);
    aggregates.add("last last_value", "V, =!boolean? -> V", Pick::Last);
    aggregates.add("min_by", "V, T -> V", Pick::By(Ordering::Less));
    aggregates.add("max_by", "V, T -> V", Pick::By(Ordering::Greater));
}

/// Gives the new state for an old one and a value, neither of them NULL, if it changes.
type Change = fn(&Value, &Value) -> Option<Value<'static>>;

/// With the way in which a value must compare to the state to replace it, if that is all that it does.
#[derive(Clone, Copy)]
struct Combine(Change, Option<Ordering>);

fn keep_extremes(states: &mut [Value], rows: impl Iterator<Item = (i64, usize)>, order: Ordering) {
    for (new, group) in rows {
        match &mut states[group] {
            Value::Int(old) if new.cmp(old) != order => {}
            Value::Int(old) => *old = new,
            empty => *empty = Value::Int(new),
        }
    }
}

impl Fold for Combine {
    type State = Value<'static>;

    fn add(self, state: &mut Self::State, row: &[Value], _: &Setup) -> Outcome<()> {
        if state.is_null() {
            *state = row[0].owned();
        } else if let Some(changed) = (!row[0].is_null()).then(|| self.0(state, &row[0])).flatten() {
            *state = changed;
        }
        Ok(())
    }

    fn add_column(self, states: &mut [Self::State], column: &dyn Array, groups: impl Iterator<Item = usize>) -> bool {
        let (Some(order), data) = (self.1, column.to_data()) else { return false };
        match column.data_type() {
            DataType::Int32 | DataType::Date32 => {
                let values = data.buffer::<i32>(0)[..data.len()].iter().map(|value| i64::from(*value));
                keep_extremes(states, values.zip(groups), order);
            }
            DataType::Int64 | DataType::Timestamp(..) => {
                keep_extremes(states, data.buffer::<i64>(0)[..data.len()].iter().copied().zip(groups), order);
            }
            _ => return false,
        }
        true
    }

    fn saved_types(self, setup: &Setup) -> Vec<DataType> {
        setup.types.arguments.clone()
    }

    fn save(self, state: Self::State, saved: &mut Vec<Value<'static>>, _: &Setup) {
        saved.push(state);
    }

    fn merge(self, state: &mut Self::State, saved: &[Value], setup: &Setup) -> Outcome<()> {
        self.add(state, saved, setup)
    }

    fn finish(self, state: &Self::State, _: &Setup) -> Outcome<Value<'static>> {
        Ok(state.clone())
    }

    fn heap_bytes(state: &Self::State) -> usize {
        state.heap_bytes()
    }
}

#[derive(Clone, Copy)]
enum Pick {
    First,
    Last,
    /// The row whose second argument compares so to all others. Of equal ones it is the last.
    By(Ordering),
}

impl Pick {
    fn offer(self, state: &mut [Value<'static>; 2], value: &Value, key: &Value) {
        let is_taken = match self {
            _ if key.is_null() || state[1].is_null() => !key.is_null(),
            Self::First => false,
            Self::Last => true,
            Self::By(order) => state[1].compare(key) != order,
        };
        if is_taken {
            *state = [value.owned(), key.owned()];
        }
    }
}

impl Fold for Pick {
    /// The value, and a key that is NULL until there is one.
    type State = [Value<'static>; 2];

    fn add(self, state: &mut Self::State, row: &[Value], setup: &Setup) -> Outcome<()> {
        if !row[0].is_null() || !(setup.ignores_nulls || setup.constants.iter().any(Value::is_true)) {
            self.offer(state, &row[0], row.get(1).unwrap_or(&Value::Bool(true)));
        }
        Ok(())
    }

    fn saved_types(self, setup: &Setup) -> Vec<DataType> {
        setup.types.arguments.iter().cloned().chain([DataType::Boolean]).take(2).collect()
    }

    fn save(self, state: Self::State, saved: &mut Vec<Value<'static>>, _: &Setup) {
        saved.extend(state);
    }

    fn merge(self, state: &mut Self::State, saved: &[Value], _: &Setup) -> Outcome<()> {
        self.offer(state, &saved[0], &saved[1]);
        Ok(())
    }

    fn finish(self, state: &Self::State, _: &Setup) -> Outcome<Value<'static>> {
        Ok(state[0].clone())
    }

    fn heap_bytes(state: &Self::State) -> usize {
        state.iter().map(Value::heap_bytes).sum()
    }
}
