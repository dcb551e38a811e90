//! Finds the subqueries in an expression.

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::{Expr, Subquery};

pub(super) const UNSUPPORTED_CORRELATION: &str = "this subquery is not supported: it may use the columns \
    of the query around it only in WHERE, not below LIMIT, a window or a set operation, and only in equalities if it \
    aggregates; write it as a join";

pub(super) fn of(expr: &Expr) -> Option<&Subquery> {
    match expr {
        Expr::ScalarSubquery(subquery)
        | Expr::Exists(Exists { subquery, .. })
        | Expr::InSubquery(InSubquery { subquery, .. }) => Some(subquery),
        _ => None,
    }
}

pub(super) fn is_in(expr: &Expr) -> bool {
    expr.exists(|expr| Ok(of(expr).is_some())).unwrap_or(true)
}
