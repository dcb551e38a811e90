//! Gives a query its meaning: finds what its names stand for, applies Spark's rules for types, and builds the plan.
//!
//! Every cast is explicit in that plan, so DataFusion's own rules for types find nothing to do. As in Spark, a column
//! inside it has a number, as in `total#12`, so the names that users see may repeat and differ only in case.

mod aggregate;
mod arithmetic;
mod builtin;
mod call;
mod compare;
mod convert;
mod expression;
mod from;
mod generator;
mod hints;
mod hoisted;
mod named;
mod naming;
mod pivot;
mod query;
mod scope;
mod select;
mod store;
mod subquery;
mod window;

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, ScalarValue};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};

use super::catalog::{Catalog, Found, View, Wanted};
use super::limits::{MOST_PARTS, check_depth};
use super::subqueries;
use super::syntax::{Constant, Position, Script};
use super::types::Type;
use super::value::text::UNITS_KEY;
use super::value::zone::Zone;
use crate::error::refuse;
use crate::{Error, Result};

pub(crate) use builtin::function_names;
pub(crate) use store::Filler;

/// A relation counts as this many of the parts that a query may have, since it costs more to plan than a term.
const PARTS_OF_RELATION: usize = 50;

/// Binds one statement.
pub(crate) struct Binder<'a> {
    state: &'a SessionState,
    catalog: &'a Catalog,
    found: &'a HashMap<Wanted, Result<Found>>,
    missing: Cell<Option<Wanted>>,
    /// The session's zone or, inside a view, the one that it was made in.
    zone: Cell<Zone>,
    named_queries: RefCell<Vec<query::Named>>,
    open_views: RefCell<Vec<(String, View)>>,
    last_number: Cell<usize>,
    parts: Cell<usize>,
    is_error_located: Cell<bool>,
}

/// A query's plan, and its columns as the user knows them.
pub(crate) struct Bound {
    pub(crate) plan: LogicalPlan,
    columns: Vec<(String, Type)>,
}

/// An expression with its type.
#[derive(Clone)]
struct Value {
    expr: Expr,
    kind: Type,
    /// Whether it was written as a literal, which gives a whole number fewer digits as a decimal.
    is_literal: bool,
    /// The width of the `CHAR` column that it is.
    width: Option<usize>,
}

/// A column as a query may name it.
#[derive(Clone)]
struct Attribute {
    database: Option<String>,
    table: Option<String>,
    name: String,
    column: Column,
    kind: Type,
    /// As for a [`Value`].
    width: Option<usize>,
    /// Whether only its table's name reaches it, as for each side's key of a `JOIN ... USING`.
    is_hidden: bool,
}

/// Rows. The plan may have more columns than can be named.
#[derive(Clone)]
struct Relation {
    plan: LogicalPlan,
    attributes: Vec<Attribute>,
}

impl Value {
    fn new(expr: Expr, kind: impl Into<Type>) -> Self {
        Self { expr, kind: kind.into(), is_literal: false, width: None }
    }

    fn literal(value: impl Into<ScalarValue>) -> Self {
        let value = value.into();
        Self { kind: value.data_type().into(), expr: Expr::Literal(value, None), is_literal: true, width: None }
    }

    fn data(&self) -> &DataType {
        &self.kind.data
    }

    fn constant(&self) -> Option<&ScalarValue> {
        self.expr.as_literal()
    }

    fn field(&self) -> Arc<Field> {
        Arc::new(Field::new("value", self.data().clone(), true))
    }
}

impl Attribute {
    fn new(name: &str, column: Column, kind: Type) -> Self {
        Self { database: None, table: None, name: name.to_owned(), column, kind, width: None, is_hidden: false }
    }

    fn value(&self) -> Value {
        Value { width: self.width, ..Value::new(Expr::Column(self.column.clone()), self.kind.clone()) }
    }
}

impl Bound {
    /// The names and types that `DESCRIBE` shows.
    pub(crate) fn described(&self) -> impl Iterator<Item = (String, String)> {
        self.columns.iter().map(|(name, kind)| (name.clone(), kind.to_string()))
    }

    /// The plan's columns under the result's names, which may repeat.
    pub(crate) fn named(&self, planned: &Schema) -> Schema {
        let field = |(field, (name, kind)): (&Arc<Field>, &(String, Type))| {
            let units = kind.units.map(|units| (UNITS_KEY.to_owned(), units.to_string()));
            field.as_ref().clone().with_name(name).with_metadata(HashMap::from_iter(units))
        };
        Schema::new(planned.fields().iter().zip(&self.columns).map(field).collect::<Vec<_>>())
    }
}

impl<'a> Binder<'a> {
    /// `found` has the tables from outside the session. If a query needs another, that is [`Self::missing`].
    pub(crate) fn new(
        state: &'a SessionState,
        catalog: &'a Catalog,
        found: &'a HashMap<Wanted, Result<Found>>,
    ) -> Result<Self> {
        Ok(Self {
            state,
            catalog,
            found,
            missing: Cell::new(None),
            zone: Cell::new(Zone::of(state.config_options())?),
            named_queries: RefCell::default(),
            open_views: RefCell::default(),
            last_number: Cell::new(0),
            parts: Cell::new(0),
            is_error_located: Cell::new(false),
        })
    }

    pub(crate) fn bind(&self, script: &Script) -> Result<Bound> {
        let Relation { mut plan, attributes } = self.query(&script.query, None)?;
        let mut taken = HashSet::new();
        let named = attributes.iter().map(|attribute| match taken.insert(&attribute.name) {
            true if attribute.column.name == attribute.name => attribute.value().expr,
            true => attribute.value().expr.alias(&attribute.name),
            false => attribute.value().expr.alias(self.numbered(&attribute.name)),
        });
        let exprs: Vec<_> = named.collect();
        if !exprs.iter().cloned().eq(columns_of(&plan)) {
            plan = project(plan, exprs)?;
        }
        check_depth(&plan)?;
        Ok(Bound { plan, columns: attributes.into_iter().map(|attribute| (attribute.name, attribute.kind)).collect() })
    }

    /// The zone that `SET TIME ZONE` names, by a string or by an interval.
    pub(crate) fn time_zone(&self, Constant(zone): &Constant) -> Result<Zone> {
        match self.evaluate(&self.expression(zone, scope::Scope::empty("SET TIME ZONE"))?, "a time zone")? {
            ScalarValue::Utf8(Some(name)) => Ok(Zone::parse(&name)?),
            ScalarValue::DurationMicrosecond(Some(micros)) if micros % 1_000_000 == 0 => {
                Ok(Zone::parse(&Zone::Fixed((micros / 1_000_000).clamp(-86_400, 86_400) as i32).to_string())?)
            }
            _ => refuse!("SET TIME ZONE takes a string such as 'Asia/Tokyo', an interval of whole seconds, or LOCAL"),
        }
    }

    /// The value of a partition column or a location, as `CAST(... AS STRING)` gives it. Nothing stands for NULL.
    pub(crate) fn text_of(&self, Constant(value): &Constant) -> Result<Option<String>> {
        let value = self.convert(self.expression(value, scope::Scope::empty("PARTITION"))?, &DataType::Utf8)?;
        Ok(self.evaluate(&value, "a partition's value")?.try_as_str().flatten().map(str::to_owned))
    }

    /// A name that nothing else in the plan has.
    fn numbered(&self, name: &str) -> String {
        self.last_number.set(self.last_number.get() + 1);
        format!("{}#{}", name.chars().take(30).collect::<String>(), self.last_number.get())
    }

    fn new_column(&self, name: &str) -> Column {
        Column::new_unqualified(self.numbered(name))
    }

    /// Counts parts of the plan, whose number can double with each name that is used twice.
    fn grow(&self, parts: usize) -> Result<()> {
        self.parts.set(self.parts.get() + parts);
        if self.parts.get() > MOST_PARTS {
            refuse!(
                "the query is past the limit of {MOST_PARTS} terms or {} tables and subqueries, with each use of a \
                 view, a WITH query or an alias counted in full; COPY a part of it to a folder first",
                MOST_PARTS / PARTS_OF_RELATION
            );
        }
        Ok(())
    }

    /// For a value that the plan computes once more.
    fn copy(&self, value: &Value) -> Result<Value> {
        let mut parts = 0;
        value.expr.apply(|expr| {
            parts += if subqueries::of(expr).is_some() { PARTS_OF_RELATION } else { 1 };
            Ok(TreeNodeRecursion::Continue)
        })?;
        self.grow(parts).map(|()| value.clone())
    }

    /// Says where an error is, unless something further in has.
    fn located<T>(&self, at: Position, result: Result<T>) -> Result<T> {
        result.map_err(|error| match error {
            Error::Query(cause) if !self.is_error_located.replace(true) => Error::Query(format!("{at}: {cause}")),
            error => error,
        })
    }

    /// Adds columns to `plan`.
    fn extend(&self, mut plan: LogicalPlan, new: Vec<(Expr, Column)>) -> Result<LogicalPlan> {
        if new.is_empty() {
            return Ok(plan);
        }
        let mut exprs: Vec<_> = columns_of(&plan).collect();
        for (expr, column) in new {
            exprs.push(self.join_subqueries(&mut plan, expr)?.alias(column.name));
        }
        project(plan, exprs)
    }

    /// The column that has `expr`. If it is new, it joins those that are `pending` for [`Self::extend`].
    fn column_for(&self, expr: Expr, name: &str, pending: &mut Vec<(Expr, Column)>) -> Column {
        if let Expr::Column(column) = expr {
            return column;
        }
        let column = self.new_column(name);
        pending.push((expr, column.clone()));
        column
    }

    /// Rows with these named values as their columns.
    fn with_values(&self, plan: LogicalPlan, values: Vec<(String, Value)>) -> Result<Relation> {
        let mut pending = Vec::new();
        let attribute = |(name, value): (String, Value)| {
            let column = self.column_for(value.expr, &name, &mut pending);
            Attribute { width: value.width, ..Attribute::new(&name, column, value.kind) }
        };
        let attributes = values.into_iter().map(attribute).collect();
        Ok(Relation { plan: self.extend(plan, pending)?, attributes })
    }
}

fn columns_of(plan: &LogicalPlan) -> impl Iterator<Item = Expr> + use<> {
    plan.schema().columns().into_iter().map(Expr::Column)
}

fn project(plan: LogicalPlan, exprs: Vec<Expr>) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(plan))?))
}
