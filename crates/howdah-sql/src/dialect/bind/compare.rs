//! Comparisons, `IN`, `LIKE`, and the keys that rows are sorted and grouped by.

use std::collections::HashMap;

use datafusion::arrow::datatypes::DataType::{self, Boolean, Decimal128, Map, Utf8};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Like, Operator, binary_expr, lit};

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
        let mut sides = [left, right];
        self.pad_alike(&mut sides)?;
        let [left, right] = sides;
        let has_decimal = [&left, &right].iter().any(|value| matches!(value.data(), Decimal128(..)));
        let own = |value: &Value| if has_decimal { beside_decimal(value) } else { value.data().clone() };
        let Some(common) = comparison_type(&own(&left), &own(&right)) else {
            refuse!("{} cannot be compared with {}; cast one of them", left.kind, right.kind);
        };
        let (left, right) = (self.convert(left, &common)?, self.convert(right, &common)?);
        let is_ordinary = |value: &Value| value.constant().is_some_and(|number| number.to_string() != "NaN");
        let test = match (&left.expr, &right.expr) {
            (Expr::Column(_), _) if common.is_floating() && is_ordinary(&right) => {
                bare(left.expr, operator, self.key(right, "compared")?, &common)?
            }
            (_, Expr::Column(_)) if common.is_floating() && is_ordinary(&left) => {
                bare(right.expr, operator.swap().unwrap_or(operator), self.key(left, "compared")?, &common)?
            }
            _ => binary_expr(self.key(left, "compared")?, operator, self.key(right, "compared")?),
        };
        Ok(Value::new(test, Boolean))
    }

    /// As in Spark, `CHAR` columns and the constants beside them are filled up with spaces to one width.
    fn pad_alike(&self, values: &mut [Value]) -> Result<()> {
        let width = |value: &Value| match value.constant() {
            Some(constant) if constant.is_null() => Some(0),
            Some(constant) => Some(constant.try_as_str()??.chars().count()),
            None => value.width,
        };
        let has_char = values.iter().any(|value| value.width.is_some());
        let Some(widths) = has_char.then(|| values.iter().map(width).collect::<Option<Vec<_>>>()).flatten() else {
            return Ok(());
        };
        let most = widths.iter().copied().max().unwrap_or(0);
        for (value, _) in values.iter_mut().zip(widths).filter(|(_, width)| *width < most) {
            *value = self.function("rpad", vec![value.clone(), Value::literal(most as i32)])?;
        }
        Ok(())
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
        self.pad_alike(&mut values)?;
        let is_nested = values[0].data().is_nested();
        if !is_nested {
            values = self.widened(values, "the values of IN")?.0;
        }
        let value = values.remove(0);
        // DataFusion merges lists as if all that they hold were plain constants.
        let is_plain = |item: &Value| !is_nested && item.constant().is_some_and(|item| !item.is_null());
        let (plain, others): (Vec<_>, Vec<_>) = values.into_iter().partition(is_plain);
        let mut tests = Vec::new();
        if !plain.is_empty() {
            let list = plain.into_iter().map(|item| self.key(item, "compared")).collect::<Result<_>>()?;
            tests.push(self.key(value.clone(), "compared")?.in_list(list, false));
        }
        for item in others {
            tests.push(self.compare("=", self.copy(&value)?, item)?.expr);
        }
        Ok(Value::new(balanced(tests, Operator::Or), Boolean))
    }

    /// Joins terms by `AND` or `OR`.
    pub(super) fn connect(&self, mut terms: Vec<Expr>, operator: Operator) -> Result<Value> {
        // DataFusion intersects two lists of one value, and forgets that the value may be NULL if nothing is left.
        let mut were_united = HashMap::new();
        for term in &mut terms {
            let (list, is_negated) = if let Expr::Not(inner) = &*term { (&**inner, true) } else { (&*term, false) };
            let Expr::InList(list) = list else { continue };
            let is_united = (is_negated != list.negated) == (operator == Operator::And);
            match were_united.get(&list.expr) {
                None => drop(were_united.insert(list.expr.clone(), is_united)),
                Some(true) if is_united => {}
                // It cannot see through this call, which leaves a boolean as it is.
                Some(_) => *term = Kernel::Normalize.call(vec![std::mem::take(term)], "", &Boolean)?,
            }
        }
        Ok(Value::new(balanced(terms, operator), Boolean))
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

/// Compares a column of floats with a number in a form that lets a scan skip rows. Arrow puts a NaN that has its sign
/// bit set below all numbers, where Spark has every NaN above them.
fn bare(column: Expr, operator: Operator, number: Expr, data: &DataType) -> Result<Expr> {
    let (test, least) = (binary_expr(column.clone(), operator, number), ScalarValue::from(f32::NEG_INFINITY));
    let least = lit(least.cast_to(data)?);
    Ok(match operator {
        Operator::Lt | Operator::LtEq => test.and(column.gt_eq(least)),
        Operator::Gt | Operator::GtEq => test.or(column.lt(least)),
        _ => test,
    })
}
