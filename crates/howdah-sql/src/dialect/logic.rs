//! `AND` and `OR`. Spark computes a term only for the rows that the terms before it leave open, and queries rely on
//! that, as in `n <> 0 AND total / n > 1`. DataFusion computes every term for every row, but has a lazy `CASE`.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::split_binary_owned;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, LogicalPlan, Operator, binary_expr, lit};
use datafusion::physical_plan::ExecutionPlan;
use futures::future::BoxFuture;

use super::limits::check_depth;
use super::subqueries::{self, UNSUPPORTED_CORRELATION};
use super::value::kernel::Kernel;
use crate::error::refuse;

/// Up to this many terms are chained as they are written, so that the first few can match a key of `GROUP BY`.
const MOST_CHAINED: usize = 8;

/// Joins terms by `AND` or `OR`, in their order, in a tree whose depth grows with the logarithm of their number.
pub(super) fn balanced(mut terms: Vec<Expr>, operator: Operator) -> Expr {
    if terms.len() > MOST_CHAINED {
        let right = terms.split_off(terms.len() / 2);
        return binary_expr(balanced(terms, operator), operator, balanced(right, operator));
    }
    terms.into_iter().reduce(|left, right| binary_expr(left, operator, right)).unwrap_or(lit(operator == Operator::And))
}

pub(super) fn all(terms: Vec<Expr>) -> Expr {
    balanced(terms, Operator::And)
}

/// Whether computing `expr` for some row could be an error.
pub(super) fn can_fail(expr: &Expr) -> bool {
    let is_risky = |expr: &Expr| match expr {
        Expr::ScalarFunction(call) => Kernel::of(&call.func).is_none_or(Kernel::can_fail),
        other => matches!(other, Expr::HigherOrderFunction(_)),
    };
    expr.exists(|expr| Ok(is_risky(expr))).unwrap_or(true)
}

/// Makes the logic of a plan lazy once it is optimized, since no filter or key could be found inside a `CASE`.
#[derive(Debug)]
pub(super) struct LazyPlanner(pub(super) Arc<dyn QueryPlanner + Send + Sync>);

// Under the bounds that `async_trait` adds, rustc takes a minute to prove that plans and expressions are `Send`.
impl QueryPlanner for LazyPlanner {
    fn create_physical_plan<'a: 'f, 'b: 'f, 'c: 'f, 'f>(
        &'a self,
        plan: &'b LogicalPlan,
        session: &'c dyn Session,
    ) -> BoxFuture<'f, Result<Arc<dyn ExecutionPlan>>> {
        self.plan(plan, session)
    }
}

impl LazyPlanner {
    fn plan<'a>(
        &'a self,
        plan: &'a LogicalPlan,
        session: &'a dyn Session,
    ) -> BoxFuture<'a, Result<Arc<dyn ExecutionPlan>>> {
        Box::pin(async move {
            check_depth(plan)?;
            let plan = plan.clone().transform_up(lazy_step)?.data;
            match session.as_any().downcast_ref::<SessionState>() {
                Some(state) if has_lambda(&plan)? => self.0.create_physical_plan(&plan, &without_pushdown(state)).await,
                _ => self.0.create_physical_plan(&plan, session).await,
            }
        })
    }
}

fn has_lambda(plan: &LogicalPlan) -> Result<bool> {
    let is_in = |expr: &Expr| expr.exists(|expr| Ok(matches!(expr, Expr::Lambda(_)))).unwrap_or(true);
    plan.exists(|step| Ok(step.expressions().iter().any(is_in)))
}

/// A lambda's parameters are numbered after the columns of its input, and these rules renumber only the columns.
fn without_pushdown(state: &SessionState) -> SessionState {
    let mut rules = state.physical_optimizers().to_vec();
    rules.retain(|rule| !rule.name().starts_with("ProjectionPushdown") && !rule.name().starts_with("FilterPushdown"));
    SessionStateBuilder::new_from_existing(state.clone()).with_physical_optimizer_rules(rules).build()
}

fn lazy_step(step: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let names = NamePreserver::new(&step);
    let is_filter = matches!(step, LogicalPlan::Filter(_));
    if matches!(step, LogicalPlan::TableScan(_)) {
        return Ok(Transformed::no(step));
    }
    step.map_expressions(|expr| {
        if expr.exists(|expr| Ok(subqueries::of(expr).is_some() || matches!(expr, Expr::OuterReferenceColumn(..))))? {
            refuse!("{UNSUPPORTED_CORRELATION}");
        }
        if !expr.exists(|expr| Ok(connective(expr).is_some()))? {
            return Ok(Transformed::no(expr));
        }
        let name = names.save(&expr);
        Ok(Transformed::yes(if is_filter { is(true, expr)? } else { name.restore(lazy(expr)?) }))
    })
}

fn connective(expr: &Expr) -> Option<Operator> {
    match expr {
        Expr::BinaryExpr(BinaryExpr { op: op @ (Operator::And | Operator::Or), .. }) => Some(*op),
        _ => None,
    }
}

fn case(arms: Vec<(Expr, Expr)>, otherwise: Option<Expr>) -> Expr {
    let arms = arms.into_iter().map(|(test, result)| (Box::new(test), Box::new(result))).collect();
    Expr::Case(Case::new(None, arms, otherwise.map(Box::new)))
}

/// The same value, computed lazily.
fn lazy(expr: Expr) -> Result<Expr> {
    let rewritten = expr.transform_down(|expr| {
        let lazy = match (connective(&expr), expr) {
            (Some(operator), expr) if !can_fail(&expr) => balanced(split_binary_owned(expr, operator), operator),
            (Some(_), expr) => case(vec![(is(true, expr.clone())?, lit(true)), (is(false, expr)?, lit(false))], None),
            (None, Expr::Case(Case { expr: None, when_then_expr, else_expr })) => {
                let arms = when_then_expr.into_iter().map(|(test, result)| Ok((is(true, *test)?, lazy(*result)?)));
                case(arms.collect::<Result<_>>()?, else_expr.map(|otherwise| lazy(*otherwise)).transpose()?)
            }
            (None, expr) => return Ok(Transformed::no(expr)),
        };
        Ok(Transformed::new(lazy, true, TreeNodeRecursion::Jump))
    });
    Ok(rewritten?.data)
}

/// A test that is true if `expr` is `wanted`, and is false or NULL if not.
fn is(wanted: bool, expr: Expr) -> Result<Expr> {
    let operator = match (connective(&expr), &expr) {
        (Some(operator), _) if can_fail(&expr) => operator,
        _ => {
            return match expr {
                Expr::Not(inner) if can_fail(&inner) => is(!wanted, *inner),
                expr if wanted => lazy(expr),
                expr => Ok(!lazy(expr)?),
            };
        }
    };
    let needs_all = (operator == Operator::And) == wanted;
    // A run of terms that cannot fail goes with the term before it.
    let mut runs: Vec<Vec<Expr>> = Vec::new();
    for term in split_binary_owned(expr, operator) {
        match runs.last_mut().filter(|_| !can_fail(&term)) {
            Some(run) => run.push(is(wanted, term)?),
            None => runs.push(vec![is(wanted, term)?]),
        }
    }
    let mut tests: Vec<_> =
        runs.into_iter().map(|run| balanced(run, if needs_all { Operator::And } else { Operator::Or })).collect();
    let last = tests.pop();
    let arms: Vec<_> =
        tests.into_iter().map(|test| (if needs_all { test.is_not_true() } else { test }, lit(!needs_all))).collect();
    Ok(if arms.is_empty() { last.unwrap_or_default() } else { case(arms, last) })
}
