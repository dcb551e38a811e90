//! `SELECT`, whose clauses run in the order: `FROM`, `WHERE`, `GROUP BY`, `HAVING`, windows, generators, `QUALIFY`, the
//! select list, `DISTINCT`, `ORDER BY`.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{self as plan, Expr, LogicalPlan, LogicalPlanBuilder};

use super::aggregate::{Computed, lost_column};
use super::builtin::GENERATORS;
use super::builtin::is_listed;
use super::generator::Generator;
use super::hoisted::Hoisted;
use super::scope::{First, Scope};
use super::{Attribute, Binder, Relation, Value, project};
use crate::Result;
use crate::dialect::subqueries;
use crate::dialect::syntax::{self, Grouping, Kind, Order, Select};
use crate::dialect::types::same_name;
use crate::error::refuse;

const MOST_SPARE_COLUMNS: usize = 16;

type Outputs = Vec<(String, Value)>;

impl Binder<'_> {
    pub(super) fn select(&self, select: &Select, order: &[Order], outer: Option<&Scope>) -> Result<Relation> {
        let mut rows = match &select.from {
            Some(from) => self.from(from, outer)?,
            None => Relation { plan: LogicalPlanBuilder::empty(true).build()?, attributes: Vec::new() },
        };
        if let Some(filter) = &select.filter {
            let condition = self.condition(filter, Scope::of("WHERE", &rows.attributes, outer))?;
            rows.plan = self.filter(rows.plan, condition)?;
        }
        self.select_from(rows, select, order, outer)
    }

    /// The clauses after `WHERE`. With no items, all columns are selected.
    pub(super) fn select_from(
        &self,
        rows: Relation,
        select: &Select,
        order: &[Order],
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        let (Relation { mut plan, attributes: input }, hoisted) = (rows, Hoisted::default());
        let scope = Scope {
            hoisted: Some(&hoisted),
            windows: Some(&select.windows),
            ..Scope::of("the select list", &input, outer)
        };
        let (mut outputs, mut generators) = self.select_list(select, scope)?;
        let scope = Scope { outputs: &outputs, ..scope };
        let keys = self.keys(select.grouping.as_ref(), &hoisted, scope)?;
        let clause =
            |expr: &Option<syntax::Expr>, scope| expr.as_ref().map(|expr| self.condition(expr, scope)).transpose();
        let mut having =
            clause(&select.having, Scope { clause: "HAVING", first: First::Keys(&keys), windows: None, ..scope })?;
        let mut qualify = clause(&select.qualify, Scope { clause: "QUALIFY", ..scope })?;
        let mut order = self.order(order, Scope { clause: "ORDER BY", first: First::Outputs, ..scope })?;
        let mut windows = hoisted.windows.take();

        if select.grouping.is_some() || having.is_some() || hoisted.has_aggregates() {
            let sets = if let Some(Grouping::Keys { sets, .. }) = &select.grouping { sets.as_deref() } else { None };
            let computed;
            (plan, computed) = self.group(plan, &keys, sets, &hoisted)?;
            for (_, value) in &mut outputs {
                *value = self.with_spark_type(value.clone())?;
            }
            let calls = windows.iter_mut().chain(generators.iter_mut().flat_map(|generator| &mut generator.arrays));
            let values =
                outputs.iter_mut().map(|(_, value)| &mut value.expr).chain(order.iter_mut().map(|key| &mut key.expr));
            for expr in values.chain(&mut having).chain(&mut qualify).chain(calls.map(|(call, _)| call)) {
                computed.reuse(expr)?;
                if let Some(name) = lost_column(expr, &input, &plan)? {
                    refuse!(
                        "{name} is neither in GROUP BY nor inside an aggregate; add it there, or write any_value({name})"
                    );
                }
            }
        }
        if let Some(having) = having {
            if having.column_refs().into_iter().any(|used| windows.iter().any(|(_, column)| column == used)) {
                refuse!("HAVING cannot use a window function; use QUALIFY");
            }
            plan = self.filter(plan, having)?;
        }
        plan = self.windows(plan, windows)?;
        plan = generators.into_iter().try_fold(plan, |plan, generator| self.generate(plan, generator))?;
        plan = qualify.into_iter().try_fold(plan, |plan, qualify| self.filter(plan, qualify))?;
        self.finish(plan, outputs, select.is_distinct, order, &input)
    }

    fn select_list(&self, select: &Select, scope: Scope) -> Result<(Outputs, Vec<Generator>)> {
        if select.items.is_empty() {
            return Ok((self.star(&[], &[], scope)?, Vec::new()));
        }
        let (mut outputs, mut generators) = (Vec::new(), Vec::new());
        for item in &select.items {
            let (scope, at) = (Scope { outputs: &outputs, ..scope }, item.expr.at);
            let new = match (&item.expr.kind, item.aliases.len()) {
                (Kind::Call(call), _) if is_listed(GENERATORS, &call.name) => {
                    let (generator, columns) = self.located(at, self.generator(call, &item.aliases, scope))?;
                    generators.push(generator);
                    columns
                }
                (Kind::Star { .. }, _) if scope.input.is_empty() => refuse!("{at}: * needs a FROM"),
                (Kind::Star { qualifier, except }, 0) => self.located(at, self.star(qualifier, except, scope))?,
                (_, 0 | 1) => vec![(self.item_name(item), self.as_stored(&item.expr, scope)?)],
                _ => refuse!("{at}: only a generator such as posexplode can have several names"),
            };
            outputs.extend(new);
        }
        if outputs.is_empty() {
            refuse!("the select list has no columns");
        }
        Ok((outputs, generators))
    }

    /// In `GROUP BY` and `ORDER BY`, a whole number is a position in the select list.
    fn key_or_position(&self, expr: &syntax::Expr, scope: Scope) -> Result<Value> {
        let Kind::Literal(ScalarValue::Int32(Some(position)), _) = expr.kind else {
            return self.expression(expr, scope);
        };
        match usize::try_from(position).ok().and_then(|position| scope.outputs.get(position.checked_sub(1)?)) {
            Some((_, value)) => self.with_spark_type(value.clone()),
            None => refuse!(
                "{}: {} {position} is past the select list, whose positions are 1 to {}",
                expr.at,
                scope.clause,
                scope.outputs.len()
            ),
        }
    }

    fn keys(&self, grouping: Option<&Grouping>, hoisted: &Hoisted, scope: Scope) -> Result<Vec<Value>> {
        let scope = Scope { clause: "GROUP BY", hoisted: None, windows: None, ..scope };
        let keys: Vec<_> = match grouping {
            None => Vec::new(),
            Some(Grouping::All) => {
                let plain = scope.outputs.iter().filter(|(_, value)| !hoisted.is_used_by(&value.expr));
                plain.map(|(_, value)| self.with_spark_type(value.clone())).collect::<Result<_>>()?
            }
            Some(Grouping::Keys { keys, .. }) => {
                keys.iter().map(|key| self.key_or_position(key, scope)).collect::<Result<_>>()?
            }
        };
        let is_input = |column: &Column| scope.input.iter().any(|attribute| attribute.column == *column);
        if keys.iter().any(|key| !subqueries::is_in(&key.expr) && !key.expr.column_refs().into_iter().all(is_input)) {
            refuse!("GROUP BY cannot use an aggregate, a window function or a generator; compute it in a subquery");
        }
        Ok(keys)
    }

    fn order(&self, order: &[Order], scope: Scope) -> Result<Vec<Sort>> {
        if let [only] = order
            && matches!(&only.expr.kind, Kind::Name(name) if same_name(&name.concat(), "all"))
            && !scope.has("all")
        {
            return scope.outputs.iter().map(|(_, value)| self.sort_key(value.clone(), only)).collect();
        }
        let key = |order: &Order| {
            self.located(order.expr.at, self.sort_key(self.key_or_position(&order.expr, scope)?, order))
        };
        order.iter().map(key).collect()
    }

    /// Computes the select list, and applies `DISTINCT` and `ORDER BY`.
    fn finish(
        &self,
        plan: LogicalPlan,
        outputs: Outputs,
        is_distinct: bool,
        mut order: Vec<Sort>,
        input: &[Attribute],
    ) -> Result<Relation> {
        let exprs: Vec<_> = outputs.iter().filter(|_| !order.is_empty()).map(|(_, value)| value.expr.clone()).collect();
        let mut rows = self.with_values(plan, outputs)?;
        let mut steps = vec![Computed(
            exprs.into_iter().zip(rows.attributes.iter().map(|attribute| attribute.column.clone())).collect(),
        )];
        if is_distinct {
            let computed;
            (rows, computed) = self.distinct(rows)?;
            steps.push(computed);
        }
        let mut pending = Vec::new();
        order.retain(|key| key.expr.as_literal().is_none());
        for key in &mut order {
            steps.iter().try_for_each(|computed| computed.reuse(&mut key.expr))?;
            let is_lost = |column| !rows.plan.schema().has_column(column);
            if is_distinct
                && (lost_column(&key.expr, input, &rows.plan)?.is_some()
                    || key.expr.column_refs().into_iter().any(is_lost))
            {
                refuse!("with SELECT DISTINCT, ORDER BY can use only what the select list has");
            }
            key.expr = Expr::Column(self.column_for(std::mem::take(&mut key.expr), "order", &mut pending));
        }
        if !order.is_empty() {
            rows.plan = LogicalPlan::Sort(plan::Sort {
                expr: order,
                input: Arc::new(self.extend(rows.plan, pending)?),
                fetch: None,
            });
        }
        // Nested queries would otherwise each carry the columns of all that are inside them.
        if rows.plan.schema().fields().len() > rows.attributes.len() + MOST_SPARE_COLUMNS {
            let columns: BTreeSet<_> = rows.attributes.iter().map(|attribute| attribute.column.clone()).collect();
            rows.plan = project(rows.plan, columns.into_iter().map(Expr::Column).collect())?;
        }
        Ok(rows)
    }
}
