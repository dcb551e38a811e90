//! Rewrites the operators that share rows or state between partitions, which tasks in different processes cannot.
//!
//! Afterwards partitions meet only in a `RepartitionExec` or a `CoalescePartitionsExec`, and neither keeps an order
//! among several inputs or a limit.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, Result};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode};
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning, replace_children_if_necessary};

use crate::execution::{Plan, gather, partitions};

/// The most rows that a sort under a limit keeps in a heap, which cannot spill.
const MOST_TOP_ROWS: usize = 10_000;

pub(super) fn make_partitions_independent(plan: Plan) -> Result<Plan> {
    let independent = plan.transform_up(|node| rewrite(node).map(Transformed::yes))?.data;
    Ok(independent.transform_up(|node| bound_work(node).map(Transformed::yes))?.data)
}

/// Replaces the operators whose memory or time has no bound that a task could keep.
fn bound_work(node: Plan) -> Result<Plan> {
    if let Some(sort) = node.downcast_ref::<SortExec>()
        && let Some(rows) = sort.fetch().filter(|rows| *rows > MOST_TOP_ROWS)
    {
        let whole = SortExec::new(sort.expr().clone(), sort.input().clone());
        let whole = whole.with_preserve_partitioning(sort.preserve_partitioning());
        return Ok(Arc::new(LocalLimitExec::new(Arc::new(whole), rows)));
    }
    match node.downcast_ref::<HashJoinExec>() {
        Some(join) if join.filter().is_none() => without_repeated_keys(join).map(|join| join.unwrap_or(node.clone())),
        _ => Ok(node),
    }
}

/// A join that only asks whether a key exists would still visit every pair of rows that share it.
fn without_repeated_keys(join: &HashJoinExec) -> Result<Option<Plan>> {
    let side = match join.join_type() {
        JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark => 0,
        JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => 1,
        _ => return Ok(None),
    };
    let (mut sides, mut on, mut groups) = (vec![join.left().clone(), join.right().clone()], join.on().to_vec(), vec![]);
    for (index, (left, right)) in on.iter_mut().enumerate() {
        let (key, name) = (if side == 0 { left } else { right }, format!("key{index}"));
        groups.push((std::mem::replace(key, Arc::new(Column::new(&name, index))), name));
    }
    // A partial aggregation passes rows on when memory is short, and stands aside if few keys repeat.
    let (groups, rows) = (PhysicalGroupBy::new_single(groups), sides[side].clone());
    let schema = rows.schema();
    sides[side] = Arc::new(AggregateExec::try_new(AggregateMode::Partial, groups, vec![], vec![], rows, schema)?);
    join.builder().with_new_children(sides)?.with_on(on).reset_state().build_exec().map(Some)
}

fn rewrite(node: Plan) -> Result<Plan> {
    if let Some(merge) = node.downcast_ref::<SortPreservingMergeExec>()
        && partitions(merge.input()) > 1
    {
        let full_sort = merge.input().downcast_ref::<SortExec>().filter(|sort| sort.fetch().is_none());
        let unsorted = full_sort.filter(|sort| sort.expr() == merge.expr()).map_or(merge.input(), SortExec::input);
        return Ok(Arc::new(SortExec::new(merge.expr().clone(), gather(unsorted)).with_fetch(node.fetch())));
    }
    if let Some(coalesce) = node.downcast_ref::<CoalescePartitionsExec>()
        && node.fetch().is_some()
    {
        return Ok(Arc::new(GlobalLimitExec::new(gather(coalesce.input()), 0, node.fetch())));
    }
    if let Some(repartition) = node.downcast_ref::<RepartitionExec>()
        && let (true, Some(order)) = (repartition.preserve_order(), node.output_ordering())
    {
        let unordered = RepartitionExec::try_new(repartition.input().clone(), repartition.partitioning().clone())?;
        return Ok(Arc::new(SortExec::new(order.clone(), Arc::new(unordered)).with_preserve_partitioning(true)));
    }
    if let Some(join) = node.downcast_ref::<HashJoinExec>()
        && *join.partition_mode() == PartitionMode::CollectLeft
    {
        let needs_all_of_right = join.null_aware || ends_with_left_rows(join.join_type());
        if needs_all_of_right && !join.null_aware && partitions(join.right()) > 1 {
            return partition_both_sides(join);
        }
        return broadcast_left(&node, needs_all_of_right);
    }
    if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>() {
        return broadcast_left(&node, ends_with_left_rows(join.join_type()));
    }
    if node.is::<CrossJoinExec>() { broadcast_left(&node, false) } else { Ok(node) }
}

/// Whether a left row's fate is known only after every right row has been seen.
fn ends_with_left_rows(join: &JoinType) -> bool {
    matches!(join, JoinType::Left | JoinType::Full | JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark)
}

/// Has the left side computed once, beside its own blocks, rather than by every task of the right.
fn broadcast_left(join: &Plan, needs_all_of_right: bool) -> Result<Plan> {
    let (left, right) = (join.children()[0], join.children()[1]);
    let right = if needs_all_of_right && partitions(right) > 1 { gather(right) } else { right.clone() };
    replace_children_if_necessary(join.clone(), vec![gather(left), right])
}

fn partition_both_sides(join: &HashJoinExec) -> Result<Plan> {
    let (left_keys, right_keys) = join.on().iter().cloned().unzip();
    let by = |side: &Plan, keys| -> Result<Plan> {
        let side = side.downcast_ref::<CoalescePartitionsExec>().map_or(side, CoalescePartitionsExec::input);
        Ok(Arc::new(RepartitionExec::try_new(side.clone(), Partitioning::Hash(keys, partitions(join.right())))?))
    };
    let sides = vec![by(join.left(), left_keys)?, by(join.right(), right_keys)?];
    let join = join.builder().with_new_children(sides)?.with_partition_mode(PartitionMode::Partitioned);
    join.reset_state().recompute_properties().build_exec()
}
