//! Comparisons, `IN`, `LIKE`, and the keys that rows are sorted and grouped by.

use datafusion::arrow::datatypes::DataType::{self, Boolean, Decimal128, Map, Null, Utf8};
use datafusion::logical_expr::{Expr, Like, Operator, binary_expr};

use super::arithmetic::beside_decimal;
use super::{Binder, Value};
use crate::Result;
use crate::dialect::logic::balanced;
use crate::dialect::types::{CALENDAR, can_cast_implicitly, comparison_type, holds};
use crate::dialect::value::kernel::Kernel;
use crate::error::refuse;

impl Binder<'_> {
    pub(super) fn compare(&self, symbol: &str, left: Value, right: Value) -> Result<Value> {
        let operator = match symbol {
            "<>" | "!=" => Operator::NotEq,
            "<" => Operator::Lt,
            "<=" | "!>" => Operator::LtEq,
            ">" => Operator::Gt,
            ">=" | "!<" => Operator::GtEq,
            "<=>" => Operator::IsNotDistinctFrom,
            _ => Operator::Eq,
        };
        let has_decimal = [&left, &right].iter().any(|value| matches!(value.data(), Decimal128(..)));
        let own = |value: &Value| if has_decimal { beside_decimal(value) } else { value.data().clone() };
        let Some(common) = comparison_type(&own(&left), &own(&right)) else {
            refuse!("{} cannot be compared with {}; cast one of them", left.kind, right.kind);
        };
        let (left, right) = (self.convert(left, &common)?, self.convert(right, &common)?);
        // A bare column lets a scan skip rows, and no NaN of either sign equals an ordinary constant.
        let is_ordinary = |value: &Value| value.constant().is_some_and(|number| number.to_string() != "NaN");
        let stays_bare = common.is_floating()
            && matches!(operator, Operator::Eq | Operator::NotEq)
            && (is_ordinary(&left) || is_ordinary(&right));
        let side = |value: Value| {
            if stays_bare && value.constant().is_none() { Ok(value.expr) } else { self.key(value, "compared") }
        };
        Ok(Value::new(binary_expr(side(left)?, operator, side(right)?), Boolean))
    }

    /// A value in the form whose order and equality in Arrow are Spark's. `verb` says what it is for.
    pub(super) fn key(&self, value: Value, verb: &str) -> Result<Expr> {
        if holds(value.data(), &|data| matches!(data, Map(..)) || *data == CALENDAR) {
            refuse!("values of type {} cannot be {verb}", value.kind);
        }
        if !holds(value.data(), &DataType::is_floating) {
            return Ok(value.expr);
        }
        let kind = value.kind.clone();
        Ok(self.kernel(Kernel::Normalize, vec![value], "", kind)?.expr)
    }

    pub(super) fn in_list(&self, mut values: Vec<Value>) -> Result<Value> {
        if values[0].data().is_nested() {
            let tests =
                values.split_off(1).into_iter().map(|item| Ok(self.compare("=", self.copy(&values[0])?, item)?.expr));
            return Ok(Value::new(balanced(tests.collect::<Result<_>>()?, Operator::Or), Boolean));
        }
        let (values, kind) = self.widened(values, "the values of IN")?;
        let typed = |value| if kind.data == Null { self.convert(value, &Boolean) } else { Ok(value) };
        let mut keys =
            values.into_iter().map(|value| self.key(typed(value)?, "compared")).collect::<Result<Vec<_>>>()?;
        Ok(Value::new(keys.remove(0).in_list(keys, false), Boolean))
    }

    pub(super) fn like(&self, ignores_case: bool, text: Value, pattern: Value, escape: Option<Value>) -> Result<Value> {
        let escape = escape.map_or(Ok("\\".into()), |escape| self.evaluate(&escape, "ESCAPE"))?;
        let Some(escape) = escape.try_as_str().flatten().filter(|escape| escape.chars().count() == 1) else {
            refuse!("ESCAPE takes one character");
        };
        let string = |value: Value| match can_cast_implicitly(value.data(), &Utf8) {
            true => self.convert(value, &Utf8),
            false => refuse!("LIKE takes strings, not {}", value.kind),
        };
        let (mut text, mut pattern) =
            (string(text)?, self.kernel(Kernel::LikePattern, vec![string(pattern)?], escape, Utf8)?);
        if ignores_case {
            (text, pattern) = (self.function("lower", vec![text])?, self.function("lower", vec![pattern])?);
        }
        Ok(Value::new(Expr::Like(Like::new(false, Box::new(text.expr), Box::new(pattern.expr), None, false)), Boolean))
    }
}
