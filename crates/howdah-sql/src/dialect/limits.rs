//! How large a statement may be, and the stack that lets one of that size be planned.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::bind::subquery_of;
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
    fn visit(part: Part, depth: usize) -> datafusion::common::Result<TreeNodeRecursion> {
        if depth > MOST_DEPTH {
            refuse!(
                "the query's steps are nested past the limit of {MOST_DEPTH} levels; COPY a part of it to a folder first"
            );
        }
        match part {
            Part::Step(step) => {
                step.apply_expressions(|expr| visit(Part::Term(expr), depth + 1))?;
                step.apply_children(|input| visit(Part::Step(input), depth + 1))
            }
            Part::Term(expr) => {
                subquery_of(expr).map(|inner| visit(Part::Step(&inner.subquery), depth + 1)).transpose()?;
                expr.apply_children(|inner| visit(Part::Term(inner), depth + 1))
            }
        }
    }
    Ok(visit(Part::Step(plan), 0).map(drop)?)
}
