//! How large a statement may be, and the stack that lets one of that size be planned.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;

use super::subqueries;
use crate::Result;
use crate::error::refuse;

/// Of parentheses, calls, subqueries and views.
pub(super) const MOST_NESTING: usize = 1000;
pub(super) const MOST_JOINS: usize = 500;
pub(super) const MOST_GROUPING_SETS: usize = 4096;
/// Of terms, where a table or a subquery counts as several.
pub(super) const MOST_PARTS: usize = 1_000_000;
/// Of a plan's steps, and of the expressions that come of merging them.
const MOST_DEPTH: usize = 4 * MOST_NESTING;

/// Of the subqueries that are left to DataFusion, whose cost doubles with each level.
const MOST_CORRELATED: usize = 10;
const MOST_CHECKED_DEPTH: usize = 48;

/// Only the pages that are touched take memory.
const STACK_BYTES: usize = 512 << 20;

pub(crate) fn on_large_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, work)
}

pub(super) fn check_depth(plan: &LogicalPlan) -> Result<()> {
    enum Part<'a> {
        Step(&'a LogicalPlan),
        Term(&'a Expr),
    }
    fn visit(part: Part, depth: usize, subqueries: usize) -> datafusion::common::Result<TreeNodeRecursion> {
        if subqueries > MOST_CORRELATED {
            refuse!("correlated subqueries are nested past the limit of {MOST_CORRELATED} levels; write some as joins");
        }
        if depth > MOST_DEPTH {
            refuse!(
                "the query's steps are nested past the limit of {MOST_DEPTH} levels; COPY a part of it to a folder first"
            );
        }
        match part {
            Part::Step(step) => {
                step.apply_expressions(|expr| visit(Part::Term(expr), depth + 1, subqueries))?;
                step.apply_children(|input| visit(Part::Step(input), depth + 1, subqueries))
            }
            Part::Term(expr) => {
                subqueries::of(expr)
                    .map(|inner| visit(Part::Step(&inner.subquery), depth + 1, subqueries + 1))
                    .transpose()?;
                expr.apply_children(|inner| visit(Part::Term(inner), depth + 1, subqueries))
            }
        }
    }
    Ok(visit(Part::Step(plan), 0, 0).map(drop)?)
}

/// DataFusion's pass over a plan's types, which checks the binder's work. It is left out for a deep expression, since
/// its cost grows with the cube of the depth.
#[derive(Debug)]
pub(super) struct ShallowTypeCheck;

impl AnalyzerRule for ShallowTypeCheck {
    fn name(&self) -> &str {
        "type_coercion"
    }

    fn analyze(&self, plan: LogicalPlan, options: &ConfigOptions) -> datafusion::common::Result<LogicalPlan> {
        fn stop_below(expr: &Expr, levels: usize) -> datafusion::common::Result<TreeNodeRecursion> {
            if levels == 0 {
                Ok(TreeNodeRecursion::Stop)
            } else {
                expr.apply_children(|inner| stop_below(inner, levels - 1))
            }
        }
        match plan.apply_with_subqueries(|step| step.apply_expressions(|expr| stop_below(expr, MOST_CHECKED_DEPTH)))? {
            TreeNodeRecursion::Stop => Ok(plan),
            _ => TypeCoercion::new().analyze(plan, options),
        }
    }
}
