//! Expressions, apart from calls and the types of operators.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{Case, Expr, Operator as Native};

use super::scope::Scope;
use super::{Binder, Value};
use crate::Result;
use crate::dialect::limits::MOST_NESTING;

use crate::dialect::syntax::{self, Kind};
use crate::dialect::types::{Type, can_cast_implicitly, list_of, parts, same_name};
use crate::dialect::value::arithmetic::Operator;
use crate::dialect::value::kernel::Kernel;
use crate::error::refuse;

/// A shorter chain keeps the shape in which it was written, so that its start can match a key of `GROUP BY`.
const LONG_CHAIN: usize = 16;

impl Binder<'_> {
    pub(super) fn expression(&self, expr: &syntax::Expr, scope: Scope) -> Result<Value> {
        self.with_spark_type(self.as_stored(expr, scope)?)
    }

    /// Keeps the nanoseconds of a column that is only passed on.
    pub(super) fn as_stored(&self, expr: &syntax::Expr, scope: Scope) -> Result<Value> {
        self.located(expr.at, self.grow(1).and_then(|()| self.meaning(&expr.kind, scope)))
    }

    /// The arguments of a call, among which `*` is all the columns.
    pub(super) fn expressions(&self, exprs: &[syntax::Expr], scope: Scope) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        for expr in exprs {
            let Kind::Star { qualifier, except } = &expr.kind else {
                values.push(self.expression(expr, scope)?);
                continue;
            };
            for (_, value) in self.star(qualifier, except, scope)? {
                values.push(self.with_spark_type(value)?);
            }
        }
        Ok(values)
    }

    pub(super) fn condition(&self, expr: &syntax::Expr, scope: Scope) -> Result<Expr> {
        self.located(expr.at, self.boolean(self.expression(expr, scope)?, scope.clause))
    }

    pub(super) fn boolean(&self, value: Value, what: &str) -> Result<Expr> {
        if !matches!(value.data(), DataType::Boolean | DataType::Null) {
            refuse!("{what} needs a boolean, not {}", value.kind);
        }
        Ok(self.convert(value, &DataType::Boolean)?.expr)
    }

    /// An operand of `AND`, `OR` or `NOT`, which also take a string.
    fn truth(&self, value: Value, what: &str) -> Result<Expr> {
        if *value.data() == DataType::Utf8 {
            Ok(self.convert(value, &DataType::Boolean)?.expr)
        } else {
            self.boolean(value, what)
        }
    }

    fn meaning(&self, kind: &Kind, scope: Scope) -> Result<Value> {
        let bind = |expr: &syntax::Expr| self.expression(expr, scope);
        match kind {
            Kind::Literal(value, units) => {
                Ok(Value { kind: Type { data: value.data_type(), units: *units }, ..Value::literal(value.clone()) })
            }
            Kind::Quoted(word) if scope.has(word) => refuse!(
                "\"{word}\" is a string, but a column has that name too; write `{word}` for the column, or '{word}' for \
                 the string"
            ),
            Kind::Quoted(text) => Ok(Value::literal(text.as_str())),
            Kind::Typed(data, text) => match self.convert(Value::literal(text.as_str()), data)? {
                value if value.constant().is_some() => Ok(value),
                value => refuse!("'{text}' is not a valid {}", value.kind),
            },
            Kind::Parameter(name) => Ok(Value::literal(self.catalog.parameter(name)?.clone())),
            Kind::Name(parts) => self.name(parts, scope),
            Kind::Star { .. } => refuse!("* can stand only in a select list, or for the arguments of a call"),
            Kind::Field(whole, name) => self.subscript(bind(whole)?, Value::literal(name.as_str())),
            Kind::Subscript(whole, key) => self.subscript(bind(whole)?, bind(key)?),
            Kind::Prefix("NOT", test) => {
                Ok(Value::new(super::subquery::negated(self.truth(bind(test)?, "NOT")?), DataType::Boolean))
            }
            Kind::Prefix(symbol, value) => self.unary(symbol, bind(value)?),
            Kind::Chain(first, rest) => self.chain(bind(first)?, rest, scope),
            Kind::Case { operand, arms, otherwise } => {
                let operand = operand.as_deref().map(bind).transpose()?;
                let arm = |(test, result): &(syntax::Expr, syntax::Expr)| {
                    let test = match &operand {
                        Some(operand) => self.compare("=", self.copy(operand)?, bind(test)?)?,
                        None => bind(test)?,
                    };
                    Ok((self.boolean(test, "WHEN")?, bind(result)?))
                };
                self.case(
                    arms.iter().map(arm).collect::<Result<_>>()?,
                    otherwise.as_deref().map(bind).transpose()?,
                    "CASE",
                )
            }
            Kind::Cast { value, to, is_lenient } => self.cast(bind(value)?, to, *is_lenient),
            Kind::Call(call) => self.call(call, scope),
            Kind::Struct(items) => self.struct_of(items, scope),
            Kind::Lambda(..) => refuse!("a lambda can only be given to a function that takes one, such as transform"),
            Kind::Subquery(query) => self.scalar_subquery(self.subquery(query, scope)?),
            Kind::Exists(query) => self.exists(self.subquery(query, scope)?),
            Kind::InQuery(value, query) => self.in_subquery(value, self.subquery(query, scope)?, scope),
        }
    }

    fn chain(&self, first: Value, rest: &[(&'static str, syntax::Expr)], scope: Scope) -> Result<Value> {
        let is_long = rest.len() > LONG_CHAIN;
        let mut rest = rest.iter().map(|(symbol, expr)| (*symbol, expr)).peekable();
        if let Some(&(symbol @ ("and" | "or"), _)) = rest.peek() {
            let (what, operator) = if symbol == "and" { ("AND", Native::And) } else { ("OR", Native::Or) };
            let values = [Ok(first)].into_iter().chain(rest.map(|(_, expr)| self.expression(expr, scope)));
            let terms = values.map(|value| self.truth(value?, what)).collect::<Result<Vec<_>>>()?;
            return self.connect(terms, operator);
        }
        let (mut left, mut depth) = (first, 0);
        while let Some((symbol, expr)) = rest.next() {
            let right = self.expression(expr, scope)?;
            left = match (symbol, Operator::written(symbol)) {
                (_, Some(operator)) => self.arithmetic(operator, left, right, false)?,
                ("||", _) => {
                    let mut args = vec![left, right];
                    while let Some((_, expr)) = rest.next_if(|(symbol, _)| is_long && *symbol == "||") {
                        args.push(self.expression(expr, scope)?);
                    }
                    self.function("concat", args)?
                }
                ("<<", _) => self.function("shiftleft", vec![left, right])?,
                (">>", _) => self.function("shiftright", vec![left, right])?,
                (">>>", _) => self.function("shiftrightunsigned", vec![left, right])?,
                _ => self.compare(symbol, left, right)?,
            };
            let is_flat = left.constant().is_some() || (is_long && super::arithmetic::flatten(&mut left.expr));
            depth += usize::from(!is_flat);
            if depth > MOST_NESTING {
                refuse!("the chain of operators is nested past the limit of {MOST_NESTING} levels");
            }
        }
        Ok(left)
    }

    /// `what` names the construct, for errors.
    pub(super) fn case(&self, arms: Vec<(Expr, Value)>, otherwise: Option<Value>, what: &str) -> Result<Value> {
        let (tests, results): (Vec<_>, Vec<_>) = arms.into_iter().unzip();
        let (results, kind) =
            self.widened(results.into_iter().chain(otherwise).collect(), &format!("the results of {what}"))?;
        let mut results = results.into_iter().map(|result| Box::new(result.expr));
        let arms: Vec<_> = tests.into_iter().map(Box::new).zip(&mut results).collect();
        Ok(Value::new(Expr::Case(Case::new(None, arms, results.next())), kind))
    }

    /// `whole[key]` or `whole.key`.
    pub(super) fn subscript(&self, whole: Value, key: Value) -> Result<Value> {
        let name = key.constant().and_then(|key| key.try_as_str().flatten());
        let inner = parts(whole.data());
        let fields = match (whole.data(), inner.first()) {
            (DataType::Struct(fields), _) | (DataType::List(_), Some(DataType::Struct(fields))) => Some(fields),
            _ => None,
        };
        if let Some((fields, name)) = fields.zip(name) {
            return match fields
                .iter()
                .enumerate()
                .filter(|(_, field)| same_name(field.name(), name))
                .collect::<Vec<_>>()[..]
            {
                [(index, _)] => self.field(whole.clone(), index),
                [] => refuse!("there is no field {name} in {}", whole.kind),
                _ => refuse!("the field {name} is ambiguous in {}", whole.kind),
            };
        }
        let (kernel, key_type, result) = match whole.data() {
            DataType::List(_) if key.data().is_integer() || key.data().is_null() => {
                (Kernel::Element, DataType::Int32, inner[0])
            }
            DataType::Map(..) if can_cast_implicitly(key.data(), inner[0]) || key.data().equals_datatype(inner[0]) => {
                (Kernel::Lookup, inner[0].clone(), inner[1])
            }
            DataType::Null => return Ok(whole),
            DataType::Struct(_) => refuse!("the field of a struct is named by a constant string, not by {}", key.kind),
            DataType::List(_) | DataType::Map(..) => refuse!("{} cannot be indexed by {}", whole.kind, key.kind),
            _ => refuse!("{} has no fields or elements; only a struct, an array or a map does", whole.kind),
        };
        let result = Type::derived(result.clone(), [&whole.kind]);
        self.kernel(kernel, vec![whole, self.convert(key, &key_type)?], "", result)
    }

    /// A field of a struct, or of each struct in an array.
    pub(super) fn field(&self, whole: Value, index: usize) -> Result<Value> {
        let data = match whole.data() {
            DataType::List(element) => list_of(parts(element.data_type())[index].clone()),
            data => parts(data)[index].clone(),
        };
        let result = Type::derived(data, [&whole.kind]);
        self.kernel(Kernel::Field, vec![whole], &index.to_string(), result)
    }

    fn struct_of(&self, items: &[syntax::Item], scope: Scope) -> Result<Value> {
        let mut fields = Vec::new();
        for item in items {
            let name = match (&item.aliases[..], &item.expr.kind) {
                (_, Kind::Star { qualifier, except }) => {
                    fields.extend(self.star(qualifier, except, scope)?);
                    continue;
                }
                ([alias], _) | (_, Kind::Field(_, alias)) => alias.clone(),
                (_, Kind::Name(parts)) => parts[parts.len() - 1].clone(),
                _ => format!("col{}", fields.len() + 1),
            };
            fields.push((name, self.expression(&item.expr, scope)?));
        }
        self.named_struct(fields)
    }

    pub(super) fn named_struct(&self, fields: Vec<(String, Value)>) -> Result<Value> {
        self.function(
            "named_struct",
            fields.into_iter().flat_map(|(name, value)| [Value::literal(name), value]).collect(),
        )
    }
}
