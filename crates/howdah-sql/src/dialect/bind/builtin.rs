//! The functions that are another way to write an operator, a cast or a `CASE`.

use std::collections::BTreeSet;

use datafusion::arrow::datatypes::DataType::Boolean;
use datafusion::common::ScalarValue;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, lit};

use super::{Binder, Value};
use crate::Result;
use crate::dialect::syntax::parse_type;
use crate::dialect::value::arithmetic::Operator;
use crate::dialect::value::kernel::Kernel;
use crate::error::refuse;

pub(super) const GENERATORS: &str =
    "explode explode_outer posexplode posexplode_outer inline inline_outer stack json_tuple";

const CASTS: &str = "boolean tinyint smallint int bigint float double decimal date timestamp string binary";

/// Names, with the least and the most arguments that they take.
const BUILTINS: &[(&str, usize, usize)] = &[
    (CASTS, 1, 1),
    ("negative positive isnull isnotnull nullifzero zeroifnull typeof", 1, 1),
    ("try_add try_subtract try_multiply try_divide try_mod mod nvl ifnull nullif equal_null", 2, 2),
    ("like ilike", 2, 3),
    ("if nvl2 between", 3, 3),
    ("coalesce", 1, usize::MAX),
    ("in", 2, usize::MAX),
];

/// All that a statement can call, in order.
pub(crate) fn function_names(state: &SessionState) -> BTreeSet<&str> {
    let scalars =
        state.scalar_functions().iter().filter(|(_, function)| Kernel::of(function).is_none()).map(|(name, _)| name);
    let others = state.higher_order_functions().keys().chain(state.aggregate_functions().keys());
    let registered = scalars.chain(others).chain(state.window_functions().keys()).chain(state.table_functions().keys());
    let own = BUILTINS.iter().map(|builtin| builtin.0).chain([GENERATORS, "grouping grouping_id struct"]);
    registered.map(String::as_str).chain(own.flat_map(|names| names.split(' '))).collect()
}

pub(super) fn is_listed(names: &str, name: &str) -> bool {
    names.split(' ').any(|own| own == name)
}

pub(super) fn is_cast(name: &str) -> bool {
    is_listed(CASTS, name)
}

impl Binder<'_> {
    /// Calls a function that is neither an aggregate nor takes a lambda.
    pub(super) fn function(&self, name: &str, args: Vec<Value>) -> Result<Value> {
        let Some(&(_, least, most)) = BUILTINS.iter().find(|builtin| is_listed(builtin.0, name)) else {
            return self.registered(name, args);
        };
        let count = args.len();
        if !(least..=most).contains(&count) {
            refuse!("{name} takes {}{least} arguments, not {count}", if least == most { "" } else { "at least " });
        }
        match name {
            "coalesce" | "nvl" | "ifnull" => self.coalesce(name, args),
            "in" => self.in_list(args),
            _ => self.builtin(name, args.into_iter()),
        }
    }

    fn builtin(&self, name: &str, mut args: std::vec::IntoIter<Value>) -> Result<Value> {
        let null = || Value::literal(ScalarValue::Null);
        let (first, second, third) = (args.next().unwrap_or_else(null), args.next().unwrap_or_else(null), args.next());
        if let Some(operator) = Operator::tried_by(name) {
            return self.arithmetic(operator, first, second, true);
        }
        match name {
            "mod" => self.arithmetic(Operator::Remainder, first, second, false),
            "negative" => self.unary("-", first),
            "positive" => self.unary("+", first),
            "isnull" => Ok(Value::new(first.expr.is_null(), Boolean)),
            "isnotnull" => Ok(Value::new(first.expr.is_not_null(), Boolean)),
            "typeof" => Ok(Value::literal(first.kind.to_string())),
            "equal_null" => self.compare("<=>", first, second),
            "like" | "ilike" => self.like(name == "ilike", first, second, third),
            "if" => self.case(vec![(self.boolean(first, "if")?, second)], third, name),
            "nvl2" => self.case(vec![(first.expr.is_not_null(), second)], third, name),
            "zeroifnull" => self.coalesce(name, vec![first, Value::literal(0)]),
            "nullif" | "nullifzero" => {
                let other = if name == "nullif" { second } else { Value::literal(0) };
                self.case(vec![(self.compare("=", self.copy(&first)?, other)?.expr, null())], Some(first), name)
            }
            "between" => {
                let low = self.compare(">=", self.copy(&first)?, second)?;
                Ok(Value::new(low.expr.and(self.compare("<=", first, third.unwrap_or_else(null))?.expr), Boolean))
            }
            _ => self.cast(first, &parse_type(name)?.into(), false),
        }
    }

    fn coalesce(&self, name: &str, args: Vec<Value>) -> Result<Value> {
        let (args, kind) = self.widened(args, &format!("the arguments of {name}"))?;
        // `nvl(nvl(a, b), c)` becomes one list, or else each level would double it.
        let mut choices = Vec::new();
        for arg in args.into_iter().filter(|arg| !arg.constant().is_some_and(ScalarValue::is_null)) {
            choices.extend(choices_of(arg.expr).into_iter().map(|expr| Value::new(expr, kind.clone())));
        }
        let Some(last) = choices.pop() else { return Ok(Value::new(lit(ScalarValue::try_from(&kind.data)?), kind)) };
        if choices.is_empty() || choices[0].constant().is_some() {
            return Ok(choices.into_iter().next().unwrap_or(last));
        }
        let arms = choices.into_iter().map(|choice| Ok((self.copy(&choice)?.expr.is_not_null(), choice)));
        self.case(arms.collect::<Result<_>>()?, Some(last), name)
    }
}

/// The arguments of the `coalesce` that `expr` was made from, or else itself.
fn choices_of(expr: Expr) -> Vec<Expr> {
    let is_choice =
        |(test, result): &(Box<Expr>, Box<Expr>)| matches!(&**test, Expr::IsNotNull(tested) if tested == result);
    match expr {
        Expr::Case(case) if case.else_expr.is_some() && case.when_then_expr.iter().all(is_choice) => case
            .when_then_expr
            .into_iter()
            .map(|(_, result)| result)
            .chain(case.else_expr)
            .map(|choice| *choice)
            .collect(),
        expr => vec![expr],
    }
}
