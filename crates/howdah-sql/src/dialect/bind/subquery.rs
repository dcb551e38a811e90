//! Subqueries in expressions, and filters.
//!
//! They become joins here. DataFusion does that for `IN` and `EXISTS` only in a filter, and not with Spark's treatment
//! of NULL, and its cost doubles with each level of subqueries. Only one that gives a value and uses the query around
//! it is left to DataFusion. Until it is joined, an [`InSubquery`] holds the whole of its comparison.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType::{Boolean, Int64};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, JoinType, Spans, TableReference};
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::utils::{split_binary_owned, split_conjunction_owned};
use datafusion::logical_expr::{
    BinaryExpr, Expr, Filter, LogicalPlan, LogicalPlanBuilder, Operator, Subquery, SubqueryAlias, lit,
};
use datafusion::optimizer::decorrelate::PullUpCorrelatedExpr;

use super::from::join;
use super::hoisted::Hoisted;
use super::scope::Scope;
use super::{Binder, Relation, Value, project};
use crate::Result;
use crate::dialect::logic::{all, balanced};
use crate::dialect::subqueries::{UNSUPPORTED_CORRELATION, is_in, of};
use crate::dialect::syntax::{self, Kind, Query};
use crate::dialect::types::{Type, nearest};
use crate::dialect::value::kernel::Kernel;
use crate::error::refuse;

/// DataFusion takes the terms of a filter apart and chains them again, at a cost that grows with the square.
const MOST_LOOSE_TERMS: usize = 64;

/// DataFusion takes these for NULL where no row matches.
const NOT_NULL_FOR_NO_ROWS: [&str; 5] = ["count_if", "collect_list", "collect_set", "array_agg", "regr_count"];

pub(super) fn negated(test: Expr) -> Expr {
    match test {
        Expr::Exists(test) => Expr::Exists(Exists { negated: !test.negated, ..test }),
        Expr::InSubquery(test) => Expr::InSubquery(InSubquery { negated: !test.negated, ..test }),
        // Spark moves NOT inwards first, and so finds a NOT IN.
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right })
            if is_in(&left) || is_in(&right) =>
        {
            let (left, right) = (negated(*left), negated(*right));
            if op == Operator::And { left.or(right) } else { left.and(right) }
        }
        test => !test,
    }
}

fn subquery(plan: LogicalPlan) -> Subquery {
    Subquery { outer_ref_columns: plan.all_out_ref_exprs(), subquery: Arc::new(plan), spans: Spans::new() }
}

/// Whether `plan` uses the query around it. Fails if a condition on that cannot be moved to the top of the plan.
fn is_correlated(plan: &LogicalPlan) -> Result<bool> {
    let inputs = plan.inputs().into_iter().map(is_correlated).collect::<Result<Vec<_>>>()?;
    let is_movable = match plan {
        LogicalPlan::Filter(_) => return Ok(inputs[0] || plan.contains_outer_reference()),
        _ if plan.contains_outer_reference() => false,
        _ if !inputs.contains(&true) => return Ok(false),
        LogicalPlan::Join(join) => match join.join_type {
            JoinType::Inner => true,
            JoinType::Right | JoinType::RightAnti => !inputs[0],
            kind => kind != JoinType::Full && !inputs[1],
        },
        LogicalPlan::Aggregate(aggregate) => {
            let is_misjudged = |call: &Expr| matches!(call, Expr::AggregateFunction(call) if NOT_NULL_FOR_NO_ROWS.contains(&call.func.name()));
            !matches!(aggregate.group_expr[..], [Expr::GroupingSet(_)])
                && !aggregate.aggr_expr.iter().any(|call| is_misjudged(&call.clone().unalias()))
        }
        _ => matches!(plan, LogicalPlan::Projection(_) | LogicalPlan::SubqueryAlias(_)),
    };
    if is_movable { Ok(true) } else { refuse!("{UNSUPPORTED_CORRELATION}") }
}

/// `plan` without its conditions on the query around it, and what has those.
fn pulled_up(plan: LogicalPlan) -> Result<(LogicalPlan, PullUpCorrelatedExpr)> {
    let mut puller = PullUpCorrelatedExpr::new();
    match plan.rewrite(&mut puller) {
        Ok(plan) if puller.can_pull_up => Ok((plan.data, puller)),
        _ => refuse!("{UNSUPPORTED_CORRELATION}"),
    }
}

/// Turns `(outer AND a) OR (outer AND b)` into the terms `outer` and `a OR b`, so that the first can be moved.
fn factored(term: Expr) -> Vec<Expr> {
    if !term.contains_outer() {
        return vec![term];
    }
    let branches: Vec<_> = split_binary_owned(term, Operator::Or).into_iter().map(split_conjunction_owned).collect();
    let is_common = |term: &Expr| branches.iter().all(|branch| branch.contains(term));
    let mut terms: Vec<_> = branches[0].iter().filter(|term| is_common(term)).cloned().collect();
    let rests: Vec<Vec<_>> =
        branches.iter().map(|branch| branch.iter().filter(|term| !is_common(term)).cloned().collect()).collect();
    if !rests.iter().any(Vec::is_empty) {
        terms.push(balanced(rests.into_iter().map(all).collect(), Operator::Or));
    }
    terms
}

/// Whether `plan` aggregates all of its input into one row.
fn is_total(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => is_total(&projection.input),
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.is_empty(),
        _ => false,
    }
}

impl Binder<'_> {
    pub(super) fn subquery(&self, query: &Query, scope: Scope) -> Result<Relation> {
        if !scope.parameters.is_empty() {
            refuse!("a subquery in a lambda is not supported");
        }
        self.query(query, Some(&scope))
    }

    pub(super) fn scalar_subquery(&self, Relation { mut plan, attributes }: Relation) -> Result<Value> {
        let [only] = &attributes[..] else {
            refuse!("a subquery that is used as a value must have one column, not {}", attributes.len())
        };
        let (mut value, may_have_several) = (self.with_spark_type(only.value())?, !is_total(&plan));
        let is_correlated = is_correlated(&plan)?;
        if may_have_several {
            let hoisted = Hoisted::default();
            let first = self.own_aggregate("first_value", value, None, &hoisted)?;
            let rows = Value::new(self.count_rows(None, &hoisted)?, Int64);
            value = self.named_struct(vec![("first".into(), first), ("rows".into(), rows)])?;
            plan = self.group(plan, &[], None, &hoisted)?.0;
        }
        let plan = project(plan, vec![value.expr.alias(self.numbered(&only.name))])?;
        if is_correlated {
            pulled_up(plan.clone())?;
        }
        let value = Value::new(Expr::ScalarSubquery(subquery(plan)), value.kind);
        if may_have_several {
            self.kernel(Kernel::Single, vec![value], "", Type { data: nearest(&only.kind.data), ..only.kind })
        } else {
            Ok(value)
        }
    }

    pub(super) fn exists(&self, Relation { mut plan, .. }: Relation) -> Result<Value> {
        // Neither its columns nor a limit of some rows change whether it has any.
        plan = loop {
            plan = match plan {
                LogicalPlan::Projection(step) => Arc::unwrap_or_clone(step.input),
                LogicalPlan::Limit(step)
                    if step.skip.as_deref().is_none_or(|skip| *skip == lit(0_i64))
                        && step.fetch.as_deref() != Some(&lit(0_i64)) =>
                {
                    Arc::unwrap_or_clone(step.input)
                }
                plan => break plan,
            }
        };
        let test = if is_total(&plan) {
            lit(true)
        } else if is_correlated(&plan)? {
            Expr::Exists(Exists::new(subquery(plan), false))
        } else {
            let hoisted = Hoisted::default();
            let rows = self.count_rows(None, &hoisted)?;
            let plan = self.group(LogicalPlanBuilder::from(plan).limit(0, Some(1))?.build()?, &[], None, &hoisted)?.0;
            Expr::ScalarSubquery(subquery(project(plan, vec![rows])?)).gt(lit(0_i64))
        };
        Ok(Value::new(test, Boolean))
    }

    pub(super) fn in_subquery(&self, value: &syntax::Expr, rows: Relation, scope: Scope) -> Result<Value> {
        let mut values = match &value.kind {
            Kind::Struct(items) if rows.attributes.len() > 1 => {
                items.iter().map(|item| self.expression(&item.expr, scope)).collect::<Result<_>>()?
            }
            _ => vec![self.expression(value, scope)?],
        };
        if values.len() != rows.attributes.len() {
            refuse!(
                "IN has {} values on its left, but {} columns in its subquery",
                values.len(),
                rows.attributes.len()
            );
        }
        if is_correlated(&rows.plan)? && is_total(&rows.plan) && values.len() == 1 {
            return self.compare("=", values.remove(0), self.scalar_subquery(rows)?);
        }
        let pairs = values.into_iter().zip(&rows.attributes);
        let tests =
            pairs.map(|(value, column)| Ok(self.compare("=", value, self.with_spark_type(column.value())?)?.expr));
        let test = all(tests.collect::<Result<_>>()?);
        Ok(Value::new(Expr::InSubquery(InSubquery::new(Box::new(test), subquery(rows.plan), false)), Boolean))
    }

    /// Keeps the rows for which `condition` is true.
    pub(super) fn filter(&self, plan: LogicalPlan, condition: Expr) -> Result<LogicalPlan> {
        let keep = |plan, terms: Vec<Expr>| match terms.is_empty() {
            true => Ok::<_, crate::Error>(plan),
            false => Ok(LogicalPlan::Filter(Filter::try_new(all(terms), Arc::new(plan))?)),
        };
        let (with_subqueries, plain): (Vec<_>, Vec<_>) =
            split_conjunction_owned(condition).into_iter().flat_map(factored).partition(is_in);
        let may_join = |term: &Expr| {
            matches!(term, Expr::BinaryExpr(BinaryExpr { op: Operator::Eq, .. })) && term.column_refs().len() > 1
        };
        let (mut loose, mut bundled) = (Vec::new(), Vec::new());
        for term in plain {
            if loose.len() < MOST_LOOSE_TERMS || may_join(&term) || term.contains_outer() {
                &mut loose
            } else {
                &mut bundled
            }
            .push(term);
        }
        loose.extend((!bundled.is_empty()).then(|| all(bundled).is_true()));
        let (mut plan, mut later) = (keep(plan, loose)?, Vec::new());
        for term in with_subqueries {
            match term {
                Expr::InSubquery(ref test) if is_in(&test.expr) => later.push(term),
                Expr::InSubquery(test) if test.negated && test.subquery.outer_ref_columns.is_empty() => {
                    plan = self.not_in(plan, test)?;
                }
                Expr::Exists(_) | Expr::InSubquery(_) => {
                    let (rows, condition, is_negated) = self.decorrelated(term)?;
                    plan = join(
                        plan,
                        rows,
                        if is_negated { JoinType::LeftAnti } else { JoinType::LeftSemi },
                        Some(condition),
                    )?;
                }
                term => later.push(term),
            }
        }
        let later = later.into_iter().map(|term| self.join_subqueries(&mut plan, term)).collect::<Result<_>>()?;
        keep(plan, later)
    }

    /// `NOT IN` as a join on equal keys, and a check of the subquery's counts for the cases with NULL.
    fn not_in(&self, plan: LogicalPlan, test: InSubquery) -> Result<LogicalPlan> {
        let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = &*test.expr else {
            let (rows, condition, _) = self.decorrelated(Expr::InSubquery(test))?;
            return join(plan, rows, JoinType::LeftAnti, Some(condition));
        };
        let (hoisted, rows) = (Hoisted::default(), test.subquery.subquery.as_ref());
        let has_null = self.count_rows(Some(right.clone().is_null()), &hoisted)?.gt(lit(0_i64));
        let is_unknown = has_null.or(left.clone().is_null().and(self.count_rows(None, &hoisted)?.gt(lit(0_i64))));
        let counts = self.group(rows.clone(), &[], None, &hoisted)?.0;
        join(
            counts,
            join(plan, rows.clone(), JoinType::LeftAnti, Some(*test.expr))?,
            JoinType::RightAnti,
            Some(is_unknown),
        )
    }

    /// The rows of an `IN` or an `EXISTS`, the condition for one of them to match, and whether none should.
    fn decorrelated(&self, test: Expr) -> Result<(LogicalPlan, Expr, bool)> {
        let (rows, mut terms, is_negated) = match test {
            Expr::InSubquery(test) => {
                let may_be_equal = |term: Expr| if test.negated { term.is_not_false() } else { term };
                (
                    test.subquery,
                    split_conjunction_owned(*test.expr).into_iter().map(may_be_equal).collect(),
                    test.negated,
                )
            }
            Expr::Exists(test) => (test.subquery, Vec::new(), test.negated),
            _ => refuse!("{UNSUPPORTED_CORRELATION}"),
        };
        let mut plan = Arc::unwrap_or_clone(rows.subquery);
        if !rows.outer_ref_columns.is_empty() {
            let (pulled, puller) = pulled_up(plan)?;
            if puller.pulled_up_scalar_agg {
                refuse!("{UNSUPPORTED_CORRELATION}");
            }
            plan = pulled.transform_up(|step| step.recompute_schema().map(Transformed::yes))?.data;
            terms.extend(puller.join_filters);
        }
        // Under a name of its own, it can be joined twice, and it gives that name to the column of a mark join.
        let (condition, table) = (all(terms), TableReference::bare(self.numbered("subquery")));
        let used = condition.column_refs();
        let own = plan.schema().columns().into_iter().filter(|column| used.contains(column));
        let own: Vec<_> = own.map(|column| (self.numbered(&column.name), column)).collect();
        let exprs = own.iter().map(|(name, column)| Expr::Column(column.clone()).alias(name)).collect();
        let renamed: HashMap<_, _> =
            own.into_iter().map(|(name, column)| (column, Column::new(Some(table.clone()), name))).collect();
        let rename = |expr: Expr| match expr.try_as_col().and_then(|column| renamed.get(column)) {
            Some(column) => Ok(Transformed::yes(Expr::Column(column.clone()))),
            None => Ok(Transformed::no(expr)),
        };
        let plan = LogicalPlan::SubqueryAlias(SubqueryAlias::try_new(Arc::new(project(plan, exprs)?), table)?);
        Ok((plan, condition.transform_up(rename)?.data, is_negated))
    }

    /// Gives `plan` a column for each subquery in `expr`. As in Spark, that of an `IN` is never NULL.
    pub(super) fn join_subqueries(&self, plan: &mut LogicalPlan, expr: Expr) -> Result<Expr> {
        let marked = expr.transform_up(|expr| {
            let (kind, (rows, condition, is_negated)) = match expr {
                Expr::Exists(_) | Expr::InSubquery(_) => (JoinType::LeftMark, self.decorrelated(expr)?),
                Expr::ScalarSubquery(row) if row.outer_ref_columns.is_empty() => {
                    let row = SubqueryAlias::try_new(row.subquery, TableReference::bare(self.numbered("subquery")))?;
                    (JoinType::Left, (LogicalPlan::SubqueryAlias(row), lit(true), false))
                }
                _ => return Ok(Transformed::no(expr)),
            };
            *plan = join(std::mem::take(plan), rows, kind, Some(condition))?;
            let column = super::columns_of(plan).last().unwrap_or_default();
            Ok(Transformed::yes(if is_negated { !column } else { column }))
        });
        Ok(marked?.data)
    }

    /// Moves the subqueries out of a call, since only a projection or a filter can have one.
    pub(super) fn without_subqueries(&self, call: Expr, pending: &mut Vec<(Expr, Column)>) -> Result<Expr> {
        let moved = call.transform_down(|expr| match of(&expr) {
            Some(_) => Ok(Transformed::new(
                Expr::Column(self.column_for(expr, "subquery", pending)),
                true,
                TreeNodeRecursion::Jump,
            )),
            None => Ok(Transformed::no(expr)),
        });
        Ok(moved?.data)
    }
}
