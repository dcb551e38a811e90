//! The types that Spark's arithmetic takes.

use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, lit};

use super::{Binder, Value};
use crate::Result;
use crate::dialect::types::{
    CALENDAR, DAY_TIME, TIMESTAMP_NTZ, Type, YEAR_MONTH, common_type, digits, is_datetime, is_interval, timestamp_type,
};
use crate::dialect::value::arithmetic::Operator::{self, *};
use crate::dialect::value::interval::{Unit, Units};
use crate::dialect::value::kernel::Kernel;
use crate::error::refuse;

/// One call has at most this many operands of a chain, since it holds all of them at once.
const MOST_OPERANDS: usize = 256;

const DAYS: Units = Units(Unit::Day, Unit::Day);

impl Binder<'_> {
    pub(super) fn arithmetic(&self, operator: Operator, left: Value, right: Value, is_lenient: bool) -> Result<Value> {
        let rank = |value: &Value| match value.data() {
            data if is_datetime(data) => 3,
            Utf8 if operator == Add => 2,
            data => u8::from(is_interval(data)),
        };
        let is_about_time = [&left, &right].iter().any(|value| is_datetime(value.data()) || is_interval(value.data()));
        let is_swapped = is_about_time && matches!(operator, Add | Multiply) && rank(&right) > rank(&left);
        let mismatch = format!("{} cannot be applied to {} and {}", operator.symbol(), left.kind, right.kind);
        let (left, right) = if is_swapped { (right, left) } else { (left, right) };
        let types = if is_about_time {
            time_operands(operator, &left.kind, &right.kind)
        } else {
            number_operands(operator, &left, &right)
        };
        let Some((left_type, right_type)) = types else { refuse!("{mismatch}") };

        let is_moved_text = *left.data() == Utf8 && is_interval(&right_type);
        let has_whole = !is_about_time && (left.data().is_integer() || right.data().is_integer());
        let operand = |value: Value, to: &DataType| match value.data() {
            Utf8 if has_whole => self.convert(self.cast(value, &Int64.into(), is_lenient)?, to),
            Utf8 => self.cast(value, &to.clone().into(), is_lenient),
            _ => self.convert(value, to),
        };
        let operands = vec![operand(left, &left_type)?, operand(right, &right_type)?];
        let data = operator.result_type(&left_type, &right_type);
        let result = match operator {
            Subtract if right_type == Date32 => Type { data, units: Some(DAYS) },
            Add | Subtract => {
                Type::derived(data, operands.iter().filter(|operand| !is_null(operand)).map(|operand| &operand.kind))
            }
            _ => data.into(),
        };
        let kernel = if is_lenient { Kernel::TryArithmetic } else { Kernel::Arithmetic };
        let result = self.kernel(kernel, operands, &format!("{} {}", self.zone.get(), operator.symbol()), result)?;
        if is_moved_text { self.convert(result, &Utf8) } else { Ok(result) }
    }

    /// `-`, `+` or `~`.
    pub(super) fn unary(&self, symbol: &str, value: Value) -> Result<Value> {
        let value = match value.data() {
            Null if symbol == "~" => self.convert(value, &Int32)?,
            Null | Utf8 if symbol != "~" => self.convert(value, &Float64)?,
            data if data.is_integer() || (symbol != "~" && (data.is_numeric() || is_interval(data))) => value,
            _ => refuse!("{symbol} cannot be applied to {}", value.kind),
        };
        let (data, kind) = (value.data().clone(), value.kind.clone());
        let constant = |constant| Value::new(lit(constant), kind.clone());
        let expr = match (symbol, value.constant()) {
            ("+", _) => value.expr,
            ("~", _) => self.arithmetic(BitXor, value, constant(ScalarValue::new_negative_one(&data)?), false)?.expr,
            _ if data.is_integer() || is_interval(&data) => {
                self.arithmetic(Subtract, constant(ScalarValue::new_zero(&data)?), value, false)?.expr
            }
            (_, Some(number)) => lit(number.arithmetic_negate()?),
            _ => Expr::Negative(Box::new(value.expr)),
        };
        Ok(Value::new(expr, kind))
    }
}

fn is_null(value: &Value) -> bool {
    value.kind.units.is_none() && value.constant().is_some_and(ScalarValue::is_null)
}

/// The type that a value has beside a decimal, where a whole literal has only the digits that it needs.
pub(super) fn beside_decimal(value: &Value) -> DataType {
    match (value.data(), value.constant()) {
        (Int16 | Int32 | Int64, Some(number)) if value.is_literal && !number.is_null() => {
            Decimal128(number.to_string().trim_start_matches('-').len() as u8, 0)
        }
        (data, _) => digits(data).map_or(data.clone(), |(precision, scale)| Decimal128(precision, scale)),
    }
}

fn number_operands(operator: Operator, left: &Value, right: &Value) -> Option<(DataType, DataType)> {
    let common = match common_type(&[left.data().clone(), right.data().clone()])? {
        Null if matches!(operator, Div | BitAnd | BitOr | BitXor) => Int32,
        Null => Float64,
        common => common,
    };
    let both = match operator {
        _ if !common.is_numeric() => return None,
        BitAnd | BitOr | BitXor => Some(common).filter(DataType::is_integer)?,
        _ if matches!(common, Decimal128(..)) => {
            let own = |value: &Value| if value.data().is_null() { common.clone() } else { beside_decimal(value) };
            return Some((own(left), own(right)));
        }
        Div => common.is_integer().then_some(Int64)?,
        Divide => Float64,
        _ => common,
    };
    Some((both.clone(), both))
}

/// For `+` and `*`, a date or a timestamp is on the left, and so is an interval unless a string is.
fn time_operands(operator: Operator, left: &Type, right: &Type) -> Option<(DataType, DataType)> {
    let (is_days, left, right) = (right.units == Some(DAYS), &left.data, &right.data);
    let common = || common_type(&[left.clone(), right.clone()]).map(|common| (common.clone(), common));
    match (operator, left, right) {
        (Add, _, Null) if is_datetime(left) => {
            Some((if *left == Date32 { timestamp_type() } else { left.clone() }, DAY_TIME))
        }
        (Add | Subtract, Date32, Int8 | Int16 | Int32) => Some((Date32, Int32)),
        (Add | Subtract, Date32, Duration(_)) if !is_days => Some((timestamp_type(), DAY_TIME)),
        (Add | Subtract, Utf8, _) if is_interval(right) && *right != YEAR_MONTH => {
            Some((timestamp_type(), right.clone()))
        }
        (Add | Subtract, _, _) if is_datetime(left) && is_interval(right) => Some((left.clone(), right.clone())),
        (Subtract, Timestamp(..), Timestamp(..)) if left != right => Some((TIMESTAMP_NTZ, TIMESTAMP_NTZ)),
        (Subtract, _, _) => common(),
        (Add, _, _) if is_interval(left) => common(),
        _ if !is_interval(left) || *left == CALENDAR => None,
        (Div, _, _) => common(),
        (Multiply | Divide, _, Decimal128(..)) => Some((left.clone(), right.clone())),
        (Multiply | Divide, _, Null | Utf8 | Float32 | Float64) => Some((left.clone(), Float64)),
        (Multiply | Divide, _, _) if right.is_integer() => Some((left.clone(), Int64)),
        _ => None,
    }
}

/// Turns `(a + b) + c` into one call, so that a long chain is not a deep one. Returns whether it could.
pub(super) fn flatten(expr: &mut Expr) -> bool {
    fn arguments(expr: &mut Expr) -> Option<&mut Vec<Expr>> {
        let Expr::ScalarFunction(call) = expr else { return None };
        (Kernel::of(&call.func) == Some(Kernel::Arithmetic)).then_some(&mut call.args)
    }
    let details = |args: &[Expr]| Some(args[args.len() - 2].as_literal()?.try_as_str()??.to_owned());
    let mut merge = || {
        let outer = arguments(expr).filter(|outer| outer.len() == 4)?;
        let last = details(outer)?.split_once(' ')?.1.to_owned();
        let inner = arguments(&mut outer[0]).filter(|inner| inner.len() < MOST_OPERANDS)?;
        let all = format!("{} {last}", details(inner)?);
        let mut args = std::mem::take(inner);
        args.truncate(args.len() - 2);
        outer[2] = lit(all);
        args.extend(outer.drain(1..));
        *outer = args;
        Some(())
    };
    merge().is_some()
}
