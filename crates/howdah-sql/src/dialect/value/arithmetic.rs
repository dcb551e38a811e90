//! Spark's arithmetic, in which overflow and division by zero are errors.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray, Decimal128Array, Int64Array, PrimitiveArray,
};
use datafusion::arrow::compute::kernels::{bitwise, numeric};
use datafusion::arrow::compute::{binary, try_binary};
use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::{
    Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, IntervalMonthDayNanoType, i256,
};
use datafusion::arrow::error::ArrowError;
use datafusion::common::Result;

use super::calendar::{DAY, add_months};
use super::cast::cast;
use super::decimal::{MOST_DIGITS, rescaled, rounded_quotient, shifted};
use super::number::{from_longs, longs, truncated};
use super::zone::Zone;
use crate::dialect::types::{CALENDAR, DAY_TIME, YEAR_MONTH, is_datetime, is_interval, type_name};
use crate::error::refuse;

use Operator::*;

/// A decimal result that has too many digits keeps at least this many after its point.
const LEAST_KEPT_SCALE: i32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::dialect) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Div,
    BitAnd,
    BitOr,
    BitXor,
}

/// For each operator: how it is written, and the function that gives NULL where it fails.
const OPERATORS: [(Operator, &str, &str); 9] = [
    (Add, "+", "try_add"),
    (Subtract, "-", "try_subtract"),
    (Multiply, "*", "try_multiply"),
    (Divide, "/", "try_divide"),
    (Remainder, "%", "try_mod"),
    (Div, "div", ""),
    (BitAnd, "&", ""),
    (BitOr, "|", ""),
    (BitXor, "^", ""),
];

impl Operator {
    pub(in crate::dialect) fn written(symbol: &str) -> Option<Self> {
        OPERATORS.iter().find(|operator| operator.1 == symbol).map(|operator| operator.0)
    }

    pub(in crate::dialect) fn tried_by(function: &str) -> Option<Self> {
        OPERATORS[..Div as usize].iter().find(|operator| operator.2 == function).map(|operator| operator.0)
    }

    pub(in crate::dialect) fn symbol(self) -> &'static str {
        OPERATORS[self as usize].1
    }

    /// The type of the result, for operands that have been cast to what the operator takes.
    pub(in crate::dialect) fn result_type(self, left: &DataType, right: &DataType) -> DataType {
        match (left, right) {
            _ if self == Div => Int64,
            _ if is_datetime(right) => DAY_TIME,
            (&Decimal128(left, left_scale), &Decimal128(right, right_scale)) => {
                let [left, left_scale, right, right_scale]: [i32; 4] =
                    [left.into(), left_scale.into(), right.into(), right_scale.into()];
                let (left_whole, right_whole) = (left - left_scale, right - right_scale);
                let (whole, scale) = match self {
                    Multiply => (left_whole + right_whole + 1, left_scale + right_scale),
                    Divide => (left_whole + right_scale, (left_scale + right + 1).max(LEAST_KEPT_SCALE)),
                    Remainder => (left_whole.min(right_whole), left_scale.max(right_scale)),
                    _ => (left_whole.max(right_whole) + 1, left_scale.max(right_scale)),
                };
                let kept = scale.min((i32::from(MOST_DIGITS) - whole).max(LEAST_KEPT_SCALE));
                Decimal128((whole + scale).min(MOST_DIGITS.into()) as u8, kept as i8)
            }
            _ => left.clone(),
        }
    }
}

/// One operator, applied to two arrays.
pub(super) struct Operation<'a> {
    pub(super) operator: Operator,
    pub(super) left: &'a ArrayRef,
    pub(super) right: &'a ArrayRef,
    pub(super) zone: Zone,
    /// Whether a failure gives NULL.
    pub(super) is_lenient: bool,
}

impl Operation<'_> {
    pub(super) fn evaluate(&self) -> Result<ArrayRef> {
        let (left, right) = (self.left.data_type(), self.right.data_type());
        let result = self.operator.result_type(left, right);
        match (left, right) {
            (Int8, _) => self.whole::<Int8Type>(),
            (Int16, _) => self.whole::<Int16Type>(),
            (Int32, _) => self.whole::<Int32Type>(),
            (Int64, _) => self.whole::<Int64Type>(),
            (Float32, _) => self.plain::<Float32Type>(),
            (Float64, _) => self.plain::<Float64Type>(),
            (Decimal128(_, left), Decimal128(_, right)) => self.decimal((*left).into(), (*right).into(), result),
            _ if *left == CALENDAR && self.operator == Add => Ok(numeric::add(self.left, self.right)?),
            _ if *left == CALENDAR => Ok(numeric::sub(self.left, self.right)?),
            _ if is_datetime(left) => self.narrowed(self.datetime()?, &result),
            _ => self.narrowed(self.interval()?, &result),
        }
    }

    /// Applies `step`, which fails by giving nothing, to each pair that has no NULL.
    fn each<L: ArrowPrimitiveType, R: ArrowPrimitiveType, O: ArrowPrimitiveType>(
        &self,
        left: &PrimitiveArray<L>,
        right: &PrimitiveArray<R>,
        step: impl Fn(L::Native, R::Native) -> Option<O::Native>,
    ) -> Result<PrimitiveArray<O>> {
        if let Ok(all) = try_binary(left, right, |left, right| step(left, right).ok_or(ArrowError::DivideByZero)) {
            return Ok(all);
        }
        let results: PrimitiveArray<O> = left.iter().zip(right).map(|(left, right)| step(left?, right?)).collect();
        match (0..results.len()).find(|&row| self.is_failure(&results, row)) {
            Some(row) => self.fail(row, right.value(row).is_zero()),
            None => Ok(results),
        }
    }

    fn is_failure(&self, results: &dyn Array, row: usize) -> bool {
        !self.is_lenient && results.is_null(row) && self.left.is_valid(row) && self.right.is_valid(row)
    }

    fn fail<T>(&self, row: usize, is_by_zero: bool) -> Result<T> {
        let text = |array: &ArrayRef| -> Result<String> {
            Ok(cast(&array.slice(row, 1), &Utf8, self.zone)?.as_string::<i32>().value(0).to_owned())
        };
        let (_, symbol, lenient) = OPERATORS[self.operator as usize];
        let sum = format!("{} {symbol} {}", text(self.left)?, text(self.right)?);
        let advice = if lenient.is_empty() { String::new() } else { format!("; {lenient} gives NULL instead") };
        if is_by_zero && matches!(self.operator, Divide | Remainder | Div) {
            refuse!("division by zero in {sum}{advice}");
        }
        let result = self.operator.result_type(self.left.data_type(), self.right.data_type());
        refuse!("arithmetic overflow: {sum} does not fit {}{advice}", type_name(&result))
    }

    fn narrowed(&self, wide: Int64Array, to: &DataType) -> Result<ArrayRef> {
        let (nulls, narrow) = (wide.null_count(), from_longs(wide, to)?);
        match (0..narrow.len()).find(|&row| narrow.null_count() > nulls && self.is_failure(&narrow, row)) {
            Some(row) => self.fail(row, false),
            None => Ok(narrow),
        }
    }

    fn whole<T: ArrowPrimitiveType>(&self) -> Result<ArrayRef>
    where
        T::Native: std::ops::BitAnd<Output = T::Native>
            + std::ops::BitOr<Output = T::Native>
            + std::ops::BitXor<Output = T::Native>,
    {
        let (left, right) = (self.left.as_primitive::<T>(), self.right.as_primitive::<T>());
        Ok(Arc::new(match self.operator {
            BitAnd => bitwise::bitwise_and(left, right)?,
            BitOr => bitwise::bitwise_or(left, right)?,
            BitXor => bitwise::bitwise_xor(left, right)?,
            _ => return self.plain::<T>(),
        }))
    }

    fn plain<T: ArrowPrimitiveType>(&self) -> Result<ArrayRef> {
        let (left, right) = (self.left.as_primitive::<T>(), self.right.as_primitive::<T>());
        let results: PrimitiveArray<T> = match self.operator {
            Add => self.each(left, right, |left, right| left.add_checked(right).ok()),
            Subtract => self.each(left, right, |left, right| left.sub_checked(right).ok()),
            Multiply => self.each(left, right, |left, right| left.mul_checked(right).ok()),
            Remainder => self.each(left, right, |left, right| (!right.is_zero()).then(|| left.mod_wrapping(right))),
            _ => self.each(left, right, |left, right| left.div_checked(right).ok()),
        }?;
        Ok(Arc::new(results))
    }

    fn decimal(&self, left_scale: i32, right_scale: i32, result: DataType) -> Result<ArrayRef> {
        let (left, right) = (self.left.as_primitive::<Decimal128Type>(), self.right.as_primitive::<Decimal128Type>());
        let (wide, common) = (i256::from_i128, left_scale.max(right_scale));
        let aligned =
            |left, right| shifted(wide(left), common - left_scale).zip(shifted(wide(right), common - right_scale));
        let Decimal128(precision, scale) = result else {
            let quotient =
                |left, right| aligned(left, right).and_then(|(left, right)| left.checked_div(right)?.to_i128());
            let quotients: Int64Array = self.each(left, right, |left, right| quotient(left, right)?.try_into().ok())?;
            return Ok(Arc::new(quotients));
        };
        if let Some(digits) = self.small_decimal((left, left_scale), (right, right_scale), (precision, scale)) {
            return Ok(Arc::new(digits.with_data_type(result)));
        }
        let digits: PrimitiveArray<Decimal128Type> = self.each(left, right, |left, right| {
            let (exact, exact_scale) = match self.operator {
                Multiply => (wide(left).checked_mul(wide(right))?, left_scale + right_scale),
                Divide => {
                    let more = i32::from(scale) + right_scale - left_scale;
                    let (left, right) = (shifted(wide(left), more.max(0))?, shifted(wide(right), (-more).max(0))?);
                    (rounded_quotient(left, right)?, scale.into())
                }
                Add => (aligned(left, right).and_then(|(left, right)| left.checked_add(right))?, common),
                Subtract => (aligned(left, right).and_then(|(left, right)| left.checked_sub(right))?, common),
                _ => (aligned(left, right).and_then(|(left, right)| left.checked_rem(right))?, common),
            };
            rescaled(exact, exact_scale, (precision, scale))
        })?;
        Ok(Arc::new(digits.with_data_type(result)))
    }

    /// The same without 256 bits, if no result is rounded or overflows and all digits fit in 64, as most do.
    fn small_decimal(
        &self,
        (left, left_scale): (&Decimal128Array, i32),
        (right, right_scale): (&Decimal128Array, i32),
        (precision, scale): (u8, i8),
    ) -> Option<Decimal128Array> {
        let unit = |from: i32| 10_i64.checked_pow((i32::from(scale) - from).try_into().ok()?).map(i128::from);
        let is_small = |digits: &Decimal128Array| digits.values().iter().all(|it| i64::try_from(*it).is_ok());
        if !is_small(left) || !is_small(right) {
            return None;
        }
        // Telling the compiler that they are small makes each product one instruction.
        let times = |a: i128, b: i128| i128::from(a as i64) * i128::from(b as i64);
        let digits: Decimal128Array = match self.operator {
            Multiply if left_scale + right_scale == i32::from(scale) => binary(left, right, times),
            Add | Subtract => {
                let sign = if self.operator == Add { 1 } else { -1 };
                let (left_unit, right_unit) = (unit(left_scale)?, sign * unit(right_scale)?);
                binary(left, right, |left, right| times(left, left_unit) + times(right, right_unit))
            }
            _ => return None,
        }
        .ok()?;
        let limit = 10_u128.pow(precision.into());
        digits.values().iter().all(|it| it.unsigned_abs() < limit).then_some(digits)
    }

    /// Moves a date or a timestamp, or subtracts two. A day is one of the calendar, however long the zone makes it.
    fn datetime(&self) -> Result<Int64Array> {
        let (left, right) = (longs(self.left)?, self.right.data_type());
        let is_date = *self.left.data_type() == Date32;
        let zone = if matches!(self.left.data_type(), Timestamp(_, Some(_))) { self.zone } else { Zone::UTC };
        let sign = if self.operator == Add { 1 } else { -1 };
        let moved = |start: i64, months: i64, days: i64, micros: i64| {
            let date = |date: i64| {
                let date =
                    if months == 0 { date } else { add_months(date as i32, (sign * months).try_into().ok()?)?.into() };
                Some(date + sign * days)
            };
            if is_date {
                return date(start).filter(|_| micros == 0);
            }
            let local = |local: i64| date(local.div_euclid(DAY))?.checked_mul(DAY)?.checked_add(local.rem_euclid(DAY));
            zone.shift(start, local)?.checked_add(sign * micros)
        };
        if *right == CALENDAR {
            let steps = self.right.as_primitive::<IntervalMonthDayNanoType>();
            if is_date && !self.is_lenient && steps.iter().flatten().any(|step| step.nanoseconds != 0) {
                refuse!("hours, minutes and seconds cannot be added to a date; cast it to timestamp first");
            }
            return self.each(&left, steps, |start, step| {
                moved(start, step.months.into(), step.days.into(), step.nanoseconds / 1000)
            });
        }
        let amounts = longs(self.right)?;
        match right {
            Date32 => self.each(&left, &amounts, |end, start| (end - start).checked_mul(DAY)),
            Timestamp(..) => {
                self.each(&left, &amounts, |end, start| zone.to_local(end).checked_sub(zone.to_local(start)))
            }
            Duration(_) => self.each(&left, &amounts, |start, micros| moved(start, 0, micros / DAY, micros % DAY)),
            _ if *right == YEAR_MONTH => self.each(&left, &amounts, |start, months| moved(start, months, 0, 0)),
            _ => self.each(&left, &amounts, |start, days| moved(start, 0, days, 0)),
        }
    }

    fn interval(&self) -> Result<Int64Array> {
        let amounts = longs(self.left)?;
        let by_fraction = |amount: i64, digits: i256, scale: i8| {
            let (amount, one) = (i256::from(amount), shifted(i256::ONE, scale.into())?);
            let (times, over) = if self.operator == Multiply { (digits, one) } else { (one, digits) };
            rounded_quotient(amount.checked_mul(times)?, over)?.to_i128()?.try_into().ok()
        };
        match self.right.data_type() {
            Float64 => self.each(&amounts, self.right.as_primitive::<Float64Type>(), |amount, by| {
                truncated(if self.operator == Multiply { amount as f64 * by } else { amount as f64 / by }.round())
            }),
            Decimal128(_, scale) => {
                self.each(&amounts, self.right.as_primitive::<Decimal128Type>(), |amount, digits| {
                    by_fraction(amount, i256::from_i128(digits), *scale)
                })
            }
            other => self.each(&amounts, &longs(self.right)?, |amount, by| match self.operator {
                _ if !is_interval(other) => by_fraction(amount, by.into(), 0),
                Add => amount.checked_add(by),
                Subtract => amount.checked_sub(by),
                _ => amount.checked_div(by),
            }),
        }
    }
}
