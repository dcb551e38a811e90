//! Aggregates and windows, taken out of the expressions that call them.

use datafusion::common::Column;
use datafusion::logical_expr::Expr;
use std::cell::RefCell;

/// The calls that a plan computes before the expressions around them, each with the column that stands for it.
#[derive(Default)]
pub(super) struct Hoisted {
    pub(super) aggregates: RefCell<Vec<(Expr, Column)>>,
    pub(super) windows: RefCell<Vec<(Expr, Column)>>,
    /// The keys that a `grouping` or a `grouping_id` asks about. None stands for all.
    pub(super) groupings: RefCell<Vec<(Vec<Expr>, Column)>>,
}

impl Hoisted {
    pub(super) fn has_aggregates(&self) -> bool {
        !self.aggregates.borrow().is_empty() || !self.groupings.borrow().is_empty()
    }

    pub(super) fn is_used_by(&self, expr: &Expr) -> bool {
        let (aggregates, windows, groupings) =
            (self.aggregates.borrow(), self.windows.borrow(), self.groupings.borrow());
        let mut own =
            aggregates.iter().chain(windows.iter()).map(|call| &call.1).chain(groupings.iter().map(|call| &call.1));
        let used = expr.column_refs();
        own.any(|column| used.contains(column))
    }
}
