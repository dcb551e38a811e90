//! Drops the rows of a join's right side that no left row will match, before they are shuffled or aggregated.
//!
//! The left side is computed first, and its keys go into a Bloom filter. Each task that scans for the right side reads
//! that. It passes all rows of a key or none, so no group or join on the way sees only a part of a key's rows.

mod bloom;
mod operator;
mod path;

use std::sync::Arc;

use datafusion::common::{JoinType, Result};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning, replace_children_if_necessary};

pub(super) use self::operator::{KeyFilterExec, Step};
use super::estimate::{self, Size};
use super::{Plan, gather, is_exchange, partitions};
use crate::input::InputExec;

/// A filter takes up to two more stages, so it is made only for a scan of this many times what would be broadcast.
const BROADCASTS_PER_SCAN: usize = 8;

/// Adds filters to the joins of `plan`. A left side then has two readers, so nothing may rewrite the plan afterwards.
pub(crate) fn add_key_filters(plan: Plan, broadcast_bytes: usize) -> Result<Plan> {
    let add = |child: &Plan| add_key_filters(child.clone(), broadcast_bytes);
    let children = match plan.downcast_ref::<HashJoinExec>() {
        Some(join) => {
            let (left, least_bytes) = (add(join.left())?, broadcast_bytes.saturating_mul(BROADCASTS_PER_SCAN));
            let filtered = match worthwhile(join, least_bytes) {
                Some(size) => filtered_sides(join, &left, size.kept)?,
                None => None,
            };
            let (left, right) = filtered.unwrap_or_else(|| (left, join.right().clone()));
            vec![left, add(&right)?]
        }
        None => match plan.downcast_ref::<KeyFilterExec>() {
            Some(filter) => vec![filter.summary().clone(), add(filter.rows())?],
            None => plan.children().into_iter().map(add).collect::<Result<_>>()?,
        },
    };
    replace_children_if_necessary(plan, children)
}

/// The size of the left side, if a filter may be made of it and is likely to drop many rows.
fn worthwhile(join: &HashJoinExec, least_bytes: usize) -> Option<Size> {
    use JoinType::*;
    let drops_right_rows = matches!(join.join_type(), Inner | Left | LeftSemi | LeftAnti | LeftMark | RightSemi);
    if !drops_right_rows || join.null_aware || largest_scan(join.right()) < least_bytes {
        return None;
    }
    let (left, right) = (estimate::size_of(join.left())?, estimate::size_of(join.right())?);
    (left.kept < 1.0 && left.rows <= right.rows).then_some(left)
}

fn largest_scan(plan: &Plan) -> usize {
    match (plan.downcast_ref::<InputExec>(), plan.downcast_ref::<KeyFilterExec>()) {
        (Some(scan), _) => scan.statistics.total_byte_size.get_value().copied().unwrap_or(0),
        (_, Some(filter)) => largest_scan(filter.rows()),
        _ => plan.children().into_iter().map(largest_scan).max().unwrap_or(0),
    }
}

/// `None` if there is no place for a filter before a shuffle.
fn filtered_sides(join: &HashJoinExec, left: &Plan, kept: f64) -> Result<Option<(Plan, Plan)>> {
    let schemas = (left.schema(), join.right().schema());
    // An expression could fail on a row that never reaches the join, and grouping may change a float's bits.
    let usable = |(left, right): &(PhysicalExprRef, PhysicalExprRef)| {
        let (own, other) = (left.downcast_ref::<Column>()?, right.downcast_ref::<Column>()?);
        let data_type = schemas.0.field(own.index()).data_type();
        let is_plain = !data_type.is_nested() && !data_type.is_floating();
        (is_plain && data_type == schemas.1.field(other.index()).data_type()).then(|| (left.clone(), other.index()))
    };
    let (left_keys, right_keys): (Vec<_>, Vec<_>) = join.on().iter().filter_map(usable).unzip();
    let Some(left) = stored(join, left)?.filter(|_| !left_keys.is_empty()) else { return Ok(None) };
    let named = left_keys.into_iter().enumerate().map(|(index, key)| (key, format!("key{index}")));
    let keys: Plan = Arc::new(ProjectionExec::try_new(named, left.clone())?);
    let summary = gather(&KeyFilterExec::summarize(if partitions(&keys) > 1 { gather(&keys) } else { keys }));
    let filter = |rows: &Plan, keys| KeyFilterExec::apply(summary.clone(), rows.clone(), keys, kept);
    Ok(path::insert_before_shuffle(join.right(), right_keys, false, &filter)?.map(|right| (left, right)))
}

/// The left side as the output of a stage, which can be read twice.
fn stored(join: &HashJoinExec, left: &Plan) -> Result<Option<Plan>> {
    let (left_keys, right_keys): (Vec<_>, Vec<_>) = join.on().iter().cloned().unzip();
    let is_by = |side: &Plan, keys| matches!(side.output_partitioning(), Partitioning::Hash(own, _) if own == keys);
    Ok(match join.partition_mode() {
        _ if is_exchange(left) => Some(left.clone()),
        _ if left.output_ordering().is_some() => None,
        PartitionMode::CollectLeft => Some(gather(left)),
        _ if is_by(left, &left_keys) || is_by(join.right(), &right_keys) => {
            Some(Arc::new(RepartitionExec::try_new(left.clone(), Partitioning::Hash(left_keys, partitions(left)))?))
        }
        _ => None,
    })
}
