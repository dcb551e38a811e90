//! Guesses the size of each side of a join, which decides the side that is held and whether it goes to every task.
//!
//! Knowing no counts of distinct keys, DataFusion takes a join to be as small as its smaller side. It would then send
//! every task a table of facts, once that had been joined with a list of countries. Here a join is taken to follow a
//! foreign key: it has the rows of the larger table, less those whose match a filter has dropped.

use datafusion::common::stats::Precision;
use datafusion::common::{JoinType, Result, Statistics};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::operator_statistics::{ExtendedStatistics, StatisticsProvider, StatisticsResult};

use super::Plan;
use super::key_filter::KeyFilterExec;
use crate::input::InputExec;

/// The share of rows that a condition is taken to keep, as DataFusion has it.
const SELECTIVITY: f64 = 0.2;
/// However many filters it has met, a table is taken to keep this share, since they may well overlap.
const LEAST_KEPT: f64 = 0.01;

#[derive(Debug)]
pub(super) struct Estimator;

#[derive(Clone, Copy)]
pub(super) struct Size {
    pub(super) rows: f64,
    /// What share they are of the rows that there would be with no filter.
    pub(super) kept: f64,
    bytes_per_value: f64,
}

impl Size {
    fn of(estimate: &ExtendedStatistics) -> Option<Self> {
        estimate.get_extension().copied().or_else(|| {
            let Statistics { num_rows, total_byte_size, column_statistics } = estimate.base();
            let rows = *num_rows.get_value()? as f64;
            let values = (rows * column_statistics.len() as f64).max(1.0);
            let bytes_per_value = total_byte_size.get_value().map_or(16.0, |bytes| *bytes as f64 / values);
            Some(Self { rows, kept: 1.0, bytes_per_value })
        })
    }

    fn keeping(self, share: f64) -> Self {
        let kept = (self.kept * share).max(LEAST_KEPT);
        Self { rows: self.rows * kept / self.kept, kept, ..self }
    }

    fn joined(left: Self, right: Self, kind: JoinType, has_keys: bool) -> Self {
        let (larger, smaller) =
            if left.rows / left.kept >= right.rows / right.kept { (left, right) } else { (right, left) };
        let inner =
            if has_keys { larger.keeping(smaller.kept) } else { Self { rows: left.rows * right.rows, ..larger } };
        let at_least = |rows: f64| Self {
            rows: inner.rows.max(rows),
            bytes_per_value: left.bytes_per_value.midpoint(right.bytes_per_value),
            ..inner
        };
        match kind {
            JoinType::Inner => at_least(0.0),
            JoinType::Left => at_least(left.rows),
            JoinType::Right => at_least(right.rows),
            JoinType::Full => at_least(left.rows.max(right.rows)),
            JoinType::LeftSemi => left.keeping(right.kept.max(SELECTIVITY)),
            JoinType::RightSemi => right.keeping(left.kept.max(SELECTIVITY)),
            JoinType::LeftAnti | JoinType::LeftMark => left,
            JoinType::RightAnti | JoinType::RightMark => right,
        }
    }
}

/// `None` if an input's size is not known.
fn size_of_output(plan: &dyn ExecutionPlan, inputs: impl Iterator<Item = Option<Size>>) -> Option<Size> {
    if plan.downcast_ref::<AggregateExec>().is_some_and(|aggregate| aggregate.group_expr().is_empty()) {
        return Some(Size { rows: 1.0, kept: 1.0, bytes_per_value: 16.0 });
    }
    let inputs = inputs.collect::<Option<Vec<_>>>()?;
    let join = (plan.downcast_ref::<HashJoinExec>().map(|join| (*join.join_type(), true)))
        .or_else(|| plan.downcast_ref::<NestedLoopJoinExec>().map(|join| (*join.join_type(), false)))
        .or_else(|| plan.is::<CrossJoinExec>().then_some((JoinType::Inner, false)));
    let size = match (&inputs[..], join) {
        ([left, right], Some((kind, has_keys))) => Size::joined(*left, *right, kind, has_keys),
        ([input], _) if plan.is::<FilterExec>() => input.keeping(SELECTIVITY),
        _ => Size { rows: inputs.iter().map(|input| input.rows).sum(), ..*inputs.first()? },
    };
    Some(Size { rows: plan.fetch().map_or(size.rows, |limit| size.rows.min(limit as f64)), ..size })
}

/// The same guess for a finished plan, which may have filters of keys.
pub(super) fn size_of(plan: &Plan) -> Option<Size> {
    match (plan.downcast_ref::<InputExec>(), plan.downcast_ref::<KeyFilterExec>()) {
        (Some(scan), _) => Size::of(&ExtendedStatistics::new_arc(scan.statistics.clone())),
        (_, Some(filter)) => Some(size_of(filter.rows())?.keeping(filter.kept)),
        _ => size_of_output(&**plan, plan.children().into_iter().map(size_of)),
    }
}

impl StatisticsProvider for Estimator {
    fn compute_statistics(&self, plan: &dyn ExecutionPlan, inputs: &[ExtendedStatistics]) -> Result<StatisticsResult> {
        if inputs.is_empty() {
            return Ok(StatisticsResult::Delegate);
        }
        let unknown = Statistics::new_unknown(&plan.schema());
        let Some(size) = size_of_output(plan, inputs.iter().map(Size::of)) else {
            return Ok(StatisticsResult::Computed(unknown.into()));
        };
        let bytes = size.rows * size.bytes_per_value * unknown.column_statistics.len() as f64;
        let known = unknown.with_num_rows(Precision::Inexact(size.rows.ceil() as usize));
        let mut estimate = ExtendedStatistics::new(known.with_total_byte_size(Precision::Inexact(bytes as usize)));
        estimate.set_extension(size);
        Ok(StatisticsResult::Computed(estimate))
    }
}
