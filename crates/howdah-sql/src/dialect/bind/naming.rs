//! The names that Spark gives to columns that have no alias.

use datafusion::common::ScalarValue;

use super::Binder;
use super::builtin::is_cast;
use crate::dialect::syntax::{Bound, Call, Expr, Item, Kind, Order, Window};
use crate::dialect::types::type_name;
use crate::dialect::value::cast::print_one;
use crate::dialect::value::interval::Units;

impl Binder<'_> {
    pub(super) fn item_name(&self, item: &Item) -> String {
        item.aliases.first().or(column_name(&item.expr)).cloned().unwrap_or_else(|| self.text(&item.expr))
    }

    fn texts<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> String {
        exprs.into_iter().map(|expr| self.text(expr)).collect::<Vec<_>>().join(", ")
    }

    fn text(&self, expr: &Expr) -> String {
        match &expr.kind {
            Kind::Literal(value, units) => self.literal_text(value, *units),
            Kind::Parameter(name) => {
                self.catalog.parameter(name).map(|value| self.literal_text(value, None)).unwrap_or_default()
            }
            Kind::Quoted(text) => text.clone(),
            Kind::Typed(data, text) => format!("{} '{text}'", type_name(data).to_uppercase()),
            Kind::Name(parts) => parts[parts.len() - 1].clone(),
            Kind::Star { .. } => "1".to_owned(),
            Kind::Field(whole, name) => format!("{}.{name}", self.text(whole)),
            Kind::Subscript(whole, key) => format!("{}[{}]", self.text(whole), self.text(key)),
            Kind::Prefix("~", value) => format!("~{}", self.text(value)),
            Kind::Prefix(symbol, value) => format!("({symbol} {})", self.text(value)),
            Kind::Chain(first, rest) => {
                let forms = rest.iter().map(|(symbol, right)| match (*symbol, self.text(right)) {
                    ("||", right) => ("concat(", format!(", {right})")),
                    ("<>" | "!=", right) => ("(NOT (", format!(" = {right}))")),
                    ("==", right) => ("(", format!(" = {right})")),
                    ("and" | "or", right) => ("(", format!(" {} {right})", symbol.to_uppercase())),
                    (_, right) => ("(", format!(" {symbol} {right})")),
                });
                let (before, after): (Vec<_>, String) = forms.unzip();
                format!("{}{}{after}", before.into_iter().rev().collect::<String>(), self.text(first))
            }
            Kind::Case { operand, arms, otherwise } => {
                let operand = operand.as_ref().map(|operand| self.text(operand));
                let test = |test| {
                    operand
                        .as_ref()
                        .map_or_else(|| self.text(test), |operand| format!("({operand} = {})", self.text(test)))
                };
                let arms: String =
                    arms.iter().map(|(when, then)| format!(" WHEN {} THEN {}", test(when), self.text(then))).collect();
                let otherwise = otherwise.as_ref().map(|otherwise| format!(" ELSE {}", self.text(otherwise)));
                format!("CASE{arms}{} END", otherwise.unwrap_or_default())
            }
            Kind::Cast { value, to, is_lenient } => {
                format!(
                    "{}CAST({} AS {})",
                    if *is_lenient { "TRY_" } else { "" },
                    self.text(value),
                    to.to_string().to_uppercase()
                )
            }
            Kind::Call(call) => self.call_text(call),
            Kind::Struct(items) => format!("struct({})", self.texts(items.iter().map(|item| &item.expr))),
            Kind::Lambda(_, body) => format!("lambdafunction({})", self.text(body)),
            Kind::Subquery(_) => "scalarsubquery()".to_owned(),
            Kind::Exists(_) => "exists()".to_owned(),
            Kind::InQuery(value, _) => format!("({} IN (listquery()))", self.text(value)),
        }
    }

    fn literal_text(&self, value: &ScalarValue, units: Option<Units>) -> String {
        match value {
            _ if value.is_null() => "NULL".to_owned(),
            ScalarValue::Binary(Some(bytes)) => {
                format!("X'{}'", bytes.iter().map(|byte| format!("{byte:02X}")).collect::<String>())
            }
            _ => print_one(value, units, self.zone.get()).unwrap_or_default(),
        }
    }

    fn call_text(&self, call: &Call) -> String {
        let mut text = match (&*call.name, &call.args[..]) {
            ("isnull", [value]) => format!("({} IS NULL)", self.text(value)),
            ("isnotnull", [value]) => format!("({} IS NOT NULL)", self.text(value)),
            ("in", [value, list @ ..]) => format!("({} IN ({}))", self.text(value), self.texts(list)),
            ("like", [value, pattern, ..]) => format!("{} LIKE {}", self.text(value), self.text(pattern)),
            ("rlike", args) => format!("RLIKE({})", self.texts(args)),
            ("if", args) => format!("(IF({}))", self.texts(args)),
            (name, [value]) if is_cast(name) => self.text(value),
            (name, args) => format!("{name}({}{})", if call.is_distinct { "DISTINCT " } else { "" }, self.texts(args)),
        };
        if let Some(filter) = &call.filter {
            text += &format!(" FILTER (WHERE {})", self.text(filter));
        }
        match &call.over {
            None => text,
            Some(Window::Named(name)) => format!("{text} OVER {name}"),
            Some(Window::Defined { partition, order, frame }) => {
                let mut clauses = Vec::new();
                clauses.extend((!partition.is_empty()).then(|| format!("PARTITION BY {}", self.texts(partition))));
                let keys: Vec<_> = order.iter().map(|order| self.order_text(order)).collect();
                clauses.extend((!keys.is_empty()).then(|| format!("ORDER BY {}", keys.join(", "))));
                let is_aggregate = self.state.aggregate_functions().contains_key(&call.name);
                let (is_range, start, end) = match frame {
                    Some(frame) => (frame.is_range, &frame.start, &frame.end),
                    None if keys.is_empty() => (false, &Bound::Preceding(None), &Bound::Following(None)),
                    None => (is_aggregate, &Bound::Preceding(None), &Bound::CurrentRow),
                };
                let units = if is_range { "RANGE" } else { "ROWS" };
                clauses.push(format!("{units} BETWEEN {} AND {}", self.bound_text(start), self.bound_text(end)));
                format!("{text} OVER ({})", clauses.join(" "))
            }
        }
    }

    fn order_text(&self, order: &Order) -> String {
        let (direction, nulls) =
            (if order.is_ascending { "ASC" } else { "DESC" }, if order.nulls_first { "FIRST" } else { "LAST" });
        format!("{} {direction} NULLS {nulls}", self.text(&order.expr))
    }

    fn bound_text(&self, bound: &Bound) -> String {
        let distance =
            |distance: &Option<Expr>| distance.as_ref().map_or("UNBOUNDED".to_owned(), |distance| self.text(distance));
        match bound {
            Bound::Preceding(far) => format!("{} PRECEDING", distance(far)),
            Bound::CurrentRow => "CURRENT ROW".to_owned(),
            Bound::Following(far) => format!("{} FOLLOWING", distance(far)),
        }
    }
}

/// A column keeps its name through casts.
fn column_name(expr: &Expr) -> Option<&String> {
    match &expr.kind {
        Kind::Name(parts) => parts.last(),
        Kind::Cast { value, .. } => column_name(value),
        _ => None,
    }
}
