//! Aggregates that need all of a group's values, which they keep in memory, as Spark's do.

use datafusion::arrow::datatypes::DataType;
use itertools::Itertools;

use super::Aggregates;
use super::fold::{Fold, Setup};
use super::replay::{Distinct, rows_type};
use crate::dialect::list_of;
use crate::functions::fault::{Outcome, bad_call};
use crate::functions::value::{Value, ok};

pub(super) fn define(aggregates: &mut Aggregates) {
    let list = Gather(|values, _| ok(values.to_vec()));
    aggregates.add("collect_list array_agg", "V -> array<V>", list);
    aggregates.add("collect_set", "T -> array<T>", Distinct(list));
    aggregates.add(
        "listagg string_agg",
        "string, =string? -> string",
        Gather(|values, setup| joined(values.iter(), setup)),
    );
    aggregates.add("mode", "T, =!boolean? -> T", Gather(mode));
    aggregates.add("median", "double -> double", Gather(|values, _| interpolated(&sorted(values, false), 0.5)));
    let percentile = Gather(|values, setup| for_each_fraction(&sorted(values, false), setup, interpolated));
    aggregates.add("percentile", "double, =double -> double", percentile);
    aggregates.add("percentile", "double, =array<double> -> array<double>", percentile);
    // The exact answer is within any accuracy, and is Spark's for fewer rows than that.
    let ranked = Gather(|values, setup| for_each_fraction(&sorted(values, false), setup, nearest_rank));
    aggregates.add(
        "percentile_approx approx_percentile",
        "number|date|timestamp|timestamp_ntz, =double, =integer? -> $0",
        ranked,
    );
    aggregates.add(
        "percentile_approx approx_percentile",
        "number|date|timestamp|timestamp_ntz, =array<double>, =integer? -> array<$0>",
        ranked,
    );

    // For WITHIN GROUP, the first argument is what it orders by, and the last whether that descends.
    aggregates.add(
        "percentile_cont",
        "double, =double, =!boolean -> double",
        Gather(|values, setup| for_each_fraction(&sorted(values, setup.constants[1].is_true()), setup, interpolated)),
    );
    aggregates.add(
        "percentile_disc",
        "double, =double, =!boolean -> double",
        Gather(|values, setup| for_each_fraction(&sorted(values, setup.constants[1].is_true()), setup, nearest_rank)),
    );
    aggregates.add(
        "listagg string_agg",
        "T, string, =string, =!boolean -> string",
        Gather(|rows, setup| {
            joined(sorted(rows, setup.constants[1].is_true()).into_iter().map(|row| &row.list()[1]), setup)
        }),
    );
}

/// Gives the result for the values that are not NULL. With two arguments, each value is a list of both.
#[derive(Clone, Copy)]
struct Gather(fn(&[Value<'static>], &Setup) -> Outcome<Value<'static>>);

impl Fold for Gather {
    /// The values, and their bytes outside of the vector.
    type State = (Vec<Value<'static>>, usize);
    const KEEPS_ROWS: bool = true;

    fn add(self, state: &mut Self::State, row: &[Value], _: &Setup) -> Outcome<()> {
        match row {
            [.., Value::Null] => {}
            [value] => keep(state, value.owned()),
            _ => keep(state, row.iter().map(Value::owned).collect()),
        }
        Ok(())
    }

    fn saved_types(self, setup: &Setup) -> Vec<DataType> {
        vec![if let [only] = &setup.types.arguments[..] { list_of(only.clone()) } else { rows_type(setup) }]
    }

    fn save(self, state: Self::State, saved: &mut Vec<Value<'static>>, _: &Setup) {
        saved.push(state.0.into());
    }

    fn merge(self, state: &mut Self::State, saved: &[Value], _: &Setup) -> Outcome<()> {
        saved[0].list().iter().for_each(|value| keep(state, value.owned()));
        Ok(())
    }

    fn finish(self, state: &Self::State, setup: &Setup) -> Outcome<Value<'static>> {
        self.0(&state.0, setup)
    }

    fn heap_bytes((values, bytes): &Self::State) -> usize {
        values.capacity() * size_of::<Value>() + bytes
    }
}

fn keep((values, bytes): &mut (Vec<Value<'static>>, usize), value: Value<'static>) {
    *bytes += value.heap_bytes();
    values.push(value);
}

type Sorted<'a> = [&'a Value<'static>];

fn sorted<'a>(values: &'a [Value<'static>], is_descending: bool) -> Vec<&'a Value<'static>> {
    values
        .iter()
        .sorted_unstable_by(|left, right| if is_descending { right.cmp(left) } else { left.cmp(right) })
        .collect()
}

fn joined<'a>(values: impl ExactSizeIterator<Item = &'a Value<'static>>, setup: &Setup) -> Outcome<Value<'static>> {
    ok((values.len() > 0).then(|| values.map(Value::text).join(setup.constants.first().map_or("", Value::text))))
}

/// Of values that are equally frequent, it is the least.
fn mode(values: &[Value<'static>], _: &Setup) -> Outcome<Value<'static>> {
    ok(sorted(values, true)
        .into_iter()
        .dedup_with_count()
        .max_by_key(|(count, _)| *count)
        .map(|(_, value)| value.clone()))
}

fn for_each_fraction(
    values: &Sorted,
    setup: &Setup,
    at: fn(&Sorted, f64) -> Outcome<Value<'static>>,
) -> Outcome<Value<'static>> {
    let one = |fraction: &Value| match fraction {
        Value::Float(fraction @ 0.0..=1.0) => at(values, *fraction),
        _ => bad_call!("a percentage must be between 0 and 1"),
    };
    match &setup.constants[0] {
        Value::List(fractions) => {
            let results: Vec<_> = fractions.iter().map(one).try_collect()?;
            ok((!values.is_empty() && !results.is_empty()).then_some(results))
        }
        fraction => one(fraction),
    }
}

fn interpolated(values: &Sorted, fraction: f64) -> Outcome<Value<'static>> {
    let Some(last) = values.len().checked_sub(1) else { return Ok(Value::Null) };
    let position = last as f64 * fraction;
    let (lower, higher) = (values[position as usize], values[position.ceil() as usize]);
    if lower == higher {
        return Ok(lower.clone());
    }
    ok(lower.float() + position.fract() * (higher.float() - lower.float()))
}

fn nearest_rank(values: &Sorted, fraction: f64) -> Outcome<Value<'static>> {
    ok(values.get(((values.len() as f64 * fraction).ceil() as usize).saturating_sub(1)).copied().cloned())
}
