//! What a name means where it is written.

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr::LambdaVariable;

use super::hoisted::Hoisted;
use super::{Attribute, Binder, Value};
use crate::Result;
use crate::dialect::syntax::Window;
use crate::dialect::types::same_name;
use crate::error::refuse;

const MOST_LISTED_COLUMNS: usize = 20;

/// Functions that need no parentheses.
const BARE_CALLS: [&str; 5] = ["current_date", "current_timestamp", "current_user", "session_user", "grouping__id"];

#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    /// Where this is, for errors.
    pub(super) clause: &'static str,
    pub(super) input: &'a [Attribute],
    /// The columns of the select list that can be named here.
    pub(super) outputs: &'a [(String, Value)],
    pub(super) first: First<'a>,
    /// The query around a subquery.
    pub(super) outer: Option<&'a Scope<'a>>,
    /// The parameters of lambdas, innermost last.
    pub(super) parameters: &'a [(String, FieldRef)],
    /// Where aggregates go, if they may be called.
    pub(super) hoisted: Option<&'a Hoisted>,
    /// The named windows, if window functions may be called.
    pub(super) windows: Option<&'a [(String, Window)]>,
    /// The only rows that aggregates take, inside a `PIVOT`.
    pub(super) pivot: Option<&'a Expr>,
}

/// Which wins when the input and the select list both have a name.
#[derive(Clone, Copy)]
pub(super) enum First<'a> {
    Input,
    Outputs,
    /// The input, if these keys of `GROUP BY` use its column.
    Keys(&'a [Value]),
}

impl<'a> Scope<'a> {
    pub(super) fn empty(clause: &'static str) -> Self {
        Self::of(clause, &[], None)
    }

    pub(super) fn of(clause: &'static str, input: &'a [Attribute], outer: Option<&'a Scope<'a>>) -> Self {
        let (hoisted, windows, pivot) = (None, None, None);
        Self { clause, input, outputs: &[], first: First::Input, outer, parameters: &[], hoisted, windows, pivot }
    }

    /// The column that `parts` starts with, and the parts after it.
    pub(super) fn attribute<'p>(&self, parts: &'p [String]) -> Result<Option<(&'a Attribute, &'p [String])>> {
        for length in [3, 2, 1].into_iter().filter(|length| *length <= parts.len()) {
            let is_reached = |attribute: &Attribute| match length {
                1 => !attribute.is_hidden,
                _ => attribute.is_of(&parts[..length - 1]),
            };
            let mut found = self
                .input
                .iter()
                .filter(|attribute| same_name(&attribute.name, &parts[length - 1]) && is_reached(attribute));
            let Some(first) = found.next() else { continue };
            if let Some(second) = found.find(|other| other.column != first.column) {
                refuse!(
                    "{} is ambiguous: it could be {} or {}",
                    parts[..length].join("."),
                    first.spelling(),
                    second.spelling()
                );
            }
            return Ok(Some((first, &parts[length..])));
        }
        Ok(None)
    }

    fn output(&self, name: &str) -> Result<Option<&'a Value>> {
        let mut found = self.outputs.iter().filter(|output| same_name(&output.0, name)).map(|output| &output.1);
        let first = found.next();
        if first.is_some_and(|first| found.any(|other| other.expr != first.expr)) {
            refuse!("{name} is ambiguous: the select list has several columns of that name");
        }
        Ok(first)
    }

    /// Whether a column here, or in a query around this one, has the name.
    pub(super) fn has(&self, name: &str) -> bool {
        self.names().any(|own| same_name(own, name)) || self.outer.is_some_and(|outer| outer.has(name))
    }

    fn names(&self) -> impl Iterator<Item = &'a String> {
        // The name of a literal, which is its text, is no reason to take that text for a column.
        let outputs =
            self.outputs.iter().filter(|(name, value)| value.constant().is_none_or(|text| text.to_string() != *name));
        self.input.iter().map(|attribute| &attribute.name).chain(outputs.map(|output| &output.0))
    }
}

impl Attribute {
    pub(super) fn is_of(&self, qualifier: &[String]) -> bool {
        let is = |own: &Option<String>, name| own.as_ref().is_some_and(|own| same_name(own, name));
        match qualifier {
            [table] => is(&self.table, table),
            [database, table] => is(&self.database, database) && is(&self.table, table),
            _ => false,
        }
    }

    fn spelling(&self) -> String {
        self.table.iter().chain([&self.name]).map(|part| format!("`{part}`")).collect::<Vec<_>>().join(".")
    }
}

impl Binder<'_> {
    /// A column, perhaps after its table and before fields of its own.
    pub(super) fn name(&self, parts: &[String], scope: Scope) -> Result<Value> {
        let (value, fields) = self.start_of_name(parts, scope)?;
        fields.iter().try_fold(value, |value, field| self.subscript(value, Value::literal(field.as_str())))
    }

    fn start_of_name<'p>(&self, parts: &'p [String], scope: Scope) -> Result<(Value, &'p [String])> {
        let (name, rest) = (&parts[0], &parts[1..]);
        if let Some((_, field)) = scope.parameters.iter().rfind(|(own, _)| same_name(own, name)) {
            let variable = LambdaVariable::new(field.name().clone(), Some(field.clone()));
            return Ok((Value::new(Expr::LambdaVariable(variable), field.data_type().clone()), rest));
        }
        let attribute = scope.attribute(parts);
        let is_input = match (scope.first, &attribute) {
            (_, Ok(None)) => false,
            (_, Ok(Some((_, fields)))) if fields.len() < rest.len() => true,
            (First::Keys(keys), Ok(Some((own, _)))) => {
                keys.iter().any(|key| key.expr.column_refs().contains(&own.column))
            }
            (first, _) => matches!(first, First::Input),
        };
        if !is_input && let Some(output) = scope.output(name)? {
            return Ok((Value { is_literal: false, ..self.copy(output)? }, rest));
        }
        if let Some((attribute, fields)) = attribute? {
            return Ok((attribute.value(), fields));
        }
        match BARE_CALLS.into_iter().find(|call| same_name(call, name)) {
            Some("grouping__id") => return Ok((self.grouping("grouping_id", Vec::new(), scope)?, rest)),
            Some(call) => return Ok((self.function(call, Vec::new())?, rest)),
            None => {}
        }
        if let Some((attribute, fields)) = scope.outer.map(|outer| outer.attribute(parts)).transpose()?.flatten() {
            let reference = Expr::OuterReferenceColumn(attribute.value().field(), attribute.column.clone());
            return Ok((Value::new(reference, attribute.kind.clone()), fields));
        }
        let whole = parts.join(".");
        if scope.outer.and_then(|outer| outer.outer).is_some_and(|further| parts.iter().any(|part| further.has(part))) {
            refuse!("{whole} is two subqueries away; a subquery can use only the columns of the query just around it");
        }
        let mut columns: Vec<_> = scope.input.iter().take(MOST_LISTED_COLUMNS).map(Attribute::spelling).collect();
        columns.extend((scope.input.len() > MOST_LISTED_COLUMNS).then(|| "...".to_owned()));
        let nearest = howdah_tables::suggestion(&parts[parts.len() - 1], scope.input.iter().map(|own| &own.name));
        match &*columns.join(", ") {
            "" => refuse!("there is no column {whole} in {}", scope.clause),
            columns => refuse!("there is no column {whole}; {} can use {columns}{nearest}", scope.clause),
        }
    }

    /// The columns that `*` stands for, or the fields for `struct.*`.
    pub(super) fn star(&self, qualifier: &[String], except: &[String], scope: Scope) -> Result<Vec<(String, Value)>> {
        let is_meant = |attribute: &&Attribute| match qualifier {
            [] => !attribute.is_hidden,
            _ => attribute.is_of(qualifier),
        };
        let mut values: Vec<_> =
            scope.input.iter().filter(is_meant).map(|attribute| (attribute.name.clone(), attribute.value())).collect();
        if values.is_empty() && !qualifier.is_empty() {
            let whole = self.name(qualifier, scope)?;
            let DataType::Struct(fields) = whole.data() else {
                refuse!("{}.* needs a table or a struct, not {}", qualifier.join("."), whole.kind)
            };
            for (index, field) in fields.iter().enumerate() {
                values.push((field.name().clone(), self.field(whole.clone(), index)?));
            }
        }
        for name in except {
            let before = values.len();
            values.retain(|(own, _)| !same_name(own, name));
            if values.len() == before {
                refuse!("EXCEPT names {name}, which is not among the columns of *");
            }
        }
        Ok(values)
    }
}
