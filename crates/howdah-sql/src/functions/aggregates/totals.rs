//! Sums, averages and counts.

use std::sync::Arc;

use bigdecimal::{RoundingMode, ToPrimitive};
use datafusion::arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int32Type, Int64Type, IntervalUnit, i256};

use super::Aggregates;
use super::fold::{Fold, Setup};
use crate::functions::column::within;
use crate::functions::fault::{Fault, OrOverflow, Outcome};
use crate::functions::rounding::{decimal_of, power_of_ten};
use crate::functions::signature::{Types, precision_and_scale};
use crate::functions::value::{Value, ok};

pub(super) fn define(aggregates: &mut Aggregates) {
    for (names, is_average, is_try) in
        [("sum", false, false), ("try_sum", false, true), ("avg mean", true, false), ("try_avg", true, true)]
    {
        aggregates.add(names, "number|year-month|day-time -> $0", Total { is_average, is_try });
    }
    aggregates.add("count_if", "boolean -> bigint", Count(|row| row[0].is_true()));
    aggregates.add("regr_count", "number, number -> bigint", Count(|row| !row.iter().any(Value::is_null)));
}

#[derive(Clone, Copy)]
struct Total {
    is_average: bool,
    is_try: bool,
}

#[derive(Clone, Default)]
struct Sum {
    exact: i128,
    float: f64,
    /// It is negative once the sum has overflowed.
    count: i64,
}

impl Sum {
    #[inline]
    fn add(&mut self, exact: i128, float: f64, count: i64) {
        let (sum, has_overflowed) = self.exact.overflowing_add(exact);
        let count = if has_overflowed || count < 0 || self.count < 0 { -1 } else { self.count + count };
        *self = Self { exact: sum, float: self.float + float, count };
    }
}

impl Total {
    fn result(self, sum: &Sum, Types { arguments, result }: &Types) -> Outcome<Value<'static>> {
        if sum.count < 0 {
            return Err(Fault::overflow());
        }
        let (precision, scale) = precision_and_scale(&arguments[0]);
        let count = if self.is_average { sum.count } else { 1 };
        match *result {
            DataType::Float64 => ok(sum.float / count as f64),
            // Spark's optimizer averages these as doubles, which decides some ties otherwise.
            DataType::Decimal128(_, places) if self.is_average && precision <= 11 => {
                let average = decimal_of(sum.exact as f64 / count as f64 / 10f64.powi(scale.into())).or_overflow()?;
                ok(average.with_scale_round(places.into(), RoundingMode::HalfUp).into_bigint_and_scale().0.to_i128())
            }
            DataType::Decimal128(digits, places) => {
                let unit = power_of_ten((places - scale).into()).or_overflow()?;
                ok(within(rounded_quotient(sum.exact, unit, count).or_overflow()?, digits)?)
            }
            _ => {
                let total = i64::try_from(sum.exact).ok();
                let is_months = result == &DataType::Interval(IntervalUnit::YearMonth);
                let total = total.filter(|total| !is_months || i32::try_from(*total).is_ok()).or_overflow()?;
                ok(rounded_quotient(total.into(), 1, count).or_overflow()? as i64)
            }
        }
    }
}

fn of_halves(low: i64, high: i64) -> i128 {
    i128::from(high) << 64 | i128::from(low as u64)
}

/// `sum * unit / count`, with halves rounded away from zero.
fn rounded_quotient(sum: i128, unit: i128, count: i64) -> Option<i128> {
    if (unit, count) == (1, 1) {
        return Some(sum);
    }
    let [doubled, half, count] =
        [unit * 2, sum.signum() * i128::from(count), i128::from(count) * 2].map(i256::from_i128);
    ((i256::from_i128(sum) * doubled + half) / count).to_i128()
}

impl Fold for Total {
    type State = Sum;

    fn correct_types(self, types: &mut Types) {
        match types.result {
            DataType::Decimal128(precision, scale) if self.is_average => {
                types.result = DataType::Decimal128((precision + 4).min(38), (scale + 4).min(38))
            }
            DataType::Decimal128(precision, scale) => {
                types.result = DataType::Decimal128((precision + 10).min(38), scale)
            }
            _ if types.result.is_integer() && !self.is_average => types.result = DataType::Int64,
            _ if types.result.is_numeric() => types.result = DataType::Float64,
            _ => {}
        }
    }

    #[inline]
    fn add(self, sum: &mut Sum, row: &[Value], _: &Setup) -> Outcome<()> {
        match row[0] {
            Value::Int(number) => sum.add(number.into(), number as f64, 1),
            Value::Float(number) => sum.add(0, number, 1),
            Value::Decimal(digits) => sum.add(digits, 0.0, 1),
            _ => {}
        }
        Ok(())
    }

    fn add_column(self, sums: &mut [Sum], column: &dyn Array, groups: impl Iterator<Item = usize>) -> bool {
        if let Some(decimals) = column.as_primitive_opt::<Decimal128Type>() {
            decimals.values().iter().zip(groups).for_each(|(digits, group)| sums[group].add(*digits, 0.0, 1));
        } else if let Some(longs) = column.as_primitive_opt::<Int64Type>() {
            longs.values().iter().zip(groups).for_each(|(&long, group)| sums[group].add(long.into(), long as f64, 1));
        } else if let Some(ints) = column.as_primitive_opt::<Int32Type>() {
            ints.values().iter().zip(groups).for_each(|(&int, group)| sums[group].add(int.into(), int.into(), 1));
        } else if let Some(doubles) = column.as_primitive_opt::<Float64Type>() {
            doubles.values().iter().zip(groups).for_each(|(double, group)| sums[group].add(0, *double, 1));
        } else {
            return false;
        }
        true
    }

    /// A part of a sum may have more digits than the whole, so it is saved as two halves.
    fn saved_types(self, setup: &Setup) -> Vec<DataType> {
        match setup.types.result {
            DataType::Float64 => vec![DataType::Int64, DataType::Float64],
            _ => vec![DataType::Int64; 3],
        }
    }

    fn save(self, sum: Sum, saved: &mut Vec<Value<'static>>, setup: &Setup) {
        match setup.types.result {
            DataType::Float64 => saved.extend([sum.count.into(), sum.float.into()]),
            _ => saved.extend([sum.count, sum.exact as i64, (sum.exact >> 64) as i64].map(Value::Int)),
        }
    }

    fn merge(self, sum: &mut Sum, saved: &[Value], _: &Setup) -> Outcome<()> {
        let exact = saved.get(2).map_or(0, |high| of_halves(saved[1].int(), high.int()));
        sum.add(exact, saved[1].float(), saved[0].int());
        Ok(())
    }

    fn save_columns(self, sums: &[Sum], setup: &Setup) -> Option<Vec<ArrayRef>> {
        let whole = |part: fn(&Sum) -> i64| Arc::new(Int64Array::from_iter_values(sums.iter().map(part))) as ArrayRef;
        Some(match setup.types.result {
            DataType::Float64 => {
                vec![whole(|it| it.count), Arc::new(Float64Array::from_iter_values(sums.iter().map(|it| it.float)))]
            }
            _ => vec![whole(|it| it.count), whole(|it| it.exact as i64), whole(|it| (it.exact >> 64) as i64)],
        })
    }

    fn merge_columns(self, sums: &mut [Sum], saved: &[ArrayRef], groups: &[usize]) -> bool {
        let whole = |column: usize| &saved[column].as_primitive::<Int64Type>().values()[..groups.len()];
        let (counts, rows) = (whole(0), groups.iter().enumerate());
        if let Some(floats) = saved[1].as_primitive_opt::<Float64Type>() {
            rows.for_each(|(row, group)| sums[*group].add(0, floats.value(row), counts[row]));
        } else {
            let (lows, highs) = (whole(1), whole(2));
            rows.for_each(|(row, group)| sums[*group].add(of_halves(lows[row], highs[row]), 0.0, counts[row]));
        }
        true
    }

    fn finish(self, sum: &Sum, setup: &Setup) -> Outcome<Value<'static>> {
        match (sum.count != 0).then(|| self.result(sum, &setup.types)).transpose() {
            Err(Fault::Value(_)) if self.is_try => Ok(Value::Null),
            result => ok(result?),
        }
    }
}

#[derive(Clone, Copy)]
struct Count(fn(&[Value]) -> bool);

impl Fold for Count {
    type State = i64;

    fn add(self, count: &mut i64, row: &[Value], _: &Setup) -> Outcome<()> {
        *count += i64::from(self.0(row));
        Ok(())
    }

    fn saved_types(self, _: &Setup) -> Vec<DataType> {
        vec![DataType::Int64]
    }

    fn save(self, count: i64, saved: &mut Vec<Value<'static>>, _: &Setup) {
        saved.push(count.into());
    }

    fn merge(self, count: &mut i64, saved: &[Value], _: &Setup) -> Outcome<()> {
        *count += saved[0].int();
        Ok(())
    }

    fn finish(self, count: &i64, _: &Setup) -> Outcome<Value<'static>> {
        ok(*count)
    }
}
