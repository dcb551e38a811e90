//! Which partitions can hold a row that passes a query's filters.

use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::catalog::Session;
use datafusion::common::DFSchema;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::condition::{MOST_DEPTH, terms};

/// For each row of `values`, which has partition columns, whether all of `filters` may hold there.
pub(crate) fn may_pass(state: &dyn Session, filters: &[Expr], values: &RecordBatch) -> Vec<bool> {
    filters.iter().fold(vec![true; values.num_rows()], |kept, filter| narrow(state, filter, values, kept, 0))
}

pub(crate) fn either(one: Vec<bool>, other: Vec<bool>) -> Vec<bool> {
    one.into_iter().zip(other).map(|(one, other)| one || other).collect()
}

fn narrow(state: &dyn Session, filter: &Expr, values: &RecordBatch, kept: Vec<bool>, depth: usize) -> Vec<bool> {
    if let Some(mut passes) = evaluate(state, filter, values, &kept).map(Vec::into_iter) {
        return kept.into_iter().map(|is_kept| is_kept && passes.next() == Some(true)).collect();
    }
    // A part of it may still rule partitions out, as in `(day = 1 AND total > 9) OR day = 2`.
    let narrow = |kept, term| narrow(state, term, values, kept, depth + 1);
    match filter {
        Expr::BinaryExpr(BinaryExpr { op: Operator::And, .. }) if depth < MOST_DEPTH => {
            terms(filter, Operator::And).into_iter().fold(kept, narrow)
        }
        Expr::BinaryExpr(BinaryExpr { op: Operator::Or, .. }) if depth < MOST_DEPTH => {
            let choices = terms(filter, Operator::Or).into_iter().map(|term| narrow(kept.clone(), term));
            choices.reduce(either).unwrap_or(kept)
        }
        _ => kept,
    }
}

/// Whether each of the `kept` rows passes. If the filter fails for one, another may guard it, so the query decides.
fn evaluate(state: &dyn Session, filter: &Expr, values: &RecordBatch, kept: &[bool]) -> Option<Vec<bool>> {
    let is_known = |name: &str| values.column_by_name(name).is_some();
    if filter.is_volatile() || !filter.column_refs().iter().all(|column| is_known(&column.name)) {
        return None;
    }
    let rows = filter_record_batch(values, &BooleanArray::from(kept.to_vec())).ok()?;
    let test = state.create_physical_expr(unnormalize_col(filter.clone()), &DFSchema::try_from(rows.schema()).ok()?);
    let passes = test.ok()?.evaluate(&rows).ok()?.into_array(rows.num_rows()).ok()?;
    Some(passes.as_boolean_opt()?.iter().map(|passes| passes == Some(true)).collect())
}
