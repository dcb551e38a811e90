//! Drops the rows of one side of a join that no row of the other will match, before they are shuffled or aggregated.
//!
//! The smaller side is computed first, and its keys go into a Bloom filter. Each task that scans for the larger reads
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
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning, replace_children_if_necessary};

pub(super) use self::operator::{KeyFilterExec, Step};
use super::{Plan, estimate, gather, is_exchange, partitions};
use crate::input::InputExec;

/// A filter takes up to two more stages, so it is made only for a scan of this many times what would be broadcast.
const BROADCASTS_PER_SCAN: usize = 8;

/// Which side of a join gives the keys.
#[derive(Clone, Copy)]
struct Direction {
    from: usize,
    to: usize,
    /// The share of rows that is expected to pass.
    kept: f64,
}

/// Adds filters to the joins of `plan`. A side then has two readers, so nothing may rewrite the plan afterwards.
pub(crate) fn add_key_filters(plan: Plan, broadcast_bytes: usize) -> Result<Plan> {
    let add = |child: &Plan| add_key_filters(child.clone(), broadcast_bytes);
    let mut children: Vec<_> = plan.children().into_iter().cloned().collect();
    let (join, least_bytes) = (plan.downcast_ref(), broadcast_bytes.saturating_mul(BROADCASTS_PER_SCAN));
    if let Some((join, direction)) = join.and_then(|join| Some((join, worthwhile(join, least_bytes)?))) {
        let Direction { from, to, .. } = direction;
        children[from] = add(&children[from])?;
        if let Some(sides) = filtered_sides(join, &children[from], direction)? {
            (children[from], children[to]) = sides;
        }
        children[to] = add(&children[to])?;
    } else if let Some(filter) = plan.downcast_ref::<KeyFilterExec>() {
        children[1] = add(filter.rows())?;
    } else {
        children = children.iter().map(add).collect::<Result<_>>()?;
    }
    replace_children_if_necessary(plan, children)
}

/// The way in which a filter may go and is likely to drop many rows, if there is one.
fn worthwhile(join: &HashJoinExec, least_bytes: usize) -> Option<Direction> {
    use JoinType::*;
    let sides = [join.left(), join.right()];
    let is_large = sides.map(|side| largest_scan(side) >= least_bytes);
    if join.null_aware || !is_large.contains(&true) {
        return None;
    }
    let sizes = [estimate::size_of(sides[0])?, estimate::size_of(sides[1])?];
    let (from, to) = if sizes[0].rows <= sizes[1].rows { (0, 1) } else { (1, 0) };
    let drops_unmatched = match join.join_type() {
        Inner | LeftSemi | RightSemi => true,
        Left | LeftAnti | LeftMark => to == 1,
        Right | RightAnti | RightMark => to == 0,
        Full => false,
    };
    (drops_unmatched && is_large[to] && sizes[from].kept < 1.0).then_some(Direction {
        from,
        to,
        kept: sizes[from].kept,
    })
}

fn largest_scan(plan: &Plan) -> usize {
    match (plan.downcast_ref::<InputExec>(), plan.downcast_ref::<KeyFilterExec>()) {
        (Some(scan), _) => scan.statistics.total_byte_size.get_value().copied().unwrap_or(0),
        (_, Some(filter)) => largest_scan(filter.rows()),
        _ => plan.children().into_iter().map(largest_scan).max().unwrap_or(0),
    }
}

fn keys_of(join: &HashJoinExec) -> [Vec<PhysicalExprRef>; 2] {
    join.on().iter().cloned().unzip().into()
}

/// The side that gives the keys, and the other with its filter. `None` if that has no place before a shuffle.
fn filtered_sides(join: &HashJoinExec, source: &Plan, direction: Direction) -> Result<Option<(Plan, Plan)>> {
    let (keys, target) = (keys_of(join), join.children()[direction.to]);
    let schemas = (source.schema(), target.schema());
    // An expression could fail on a row that never reaches the join, and grouping may change a float's bits.
    let usable = |(key, other): (&PhysicalExprRef, &PhysicalExprRef)| {
        let (own, other) = (key.downcast_ref::<Column>()?.index(), other.downcast_ref::<Column>()?.index());
        let data_type = schemas.0.field(own).data_type();
        let is_plain = !data_type.is_nested() && !data_type.is_floating();
        (is_plain && data_type == schemas.1.field(other).data_type()).then(|| (key.clone(), other))
    };
    let pairs = keys[direction.from].iter().zip(&keys[direction.to]);
    let (source_keys, target_keys): (Vec<_>, Vec<_>) = pairs.filter_map(usable).unzip();
    let Some(source) = stored(join, source, direction)?.filter(|_| !source_keys.is_empty()) else { return Ok(None) };
    let named = source_keys.into_iter().enumerate().map(|(index, key)| (key, format!("key{index}")));
    let keys: Plan = Arc::new(ProjectionExec::try_new(named, source.clone())?);
    let summary = gather(&KeyFilterExec::summarize(if partitions(&keys) > 1 { gather(&keys) } else { keys }));
    let filter = |rows: &Plan, keys| KeyFilterExec::apply(summary.clone(), rows.clone(), keys, direction.kept);
    Ok(path::insert_before_shuffle(target, target_keys, false, &filter)?.map(|target| (source, target)))
}

/// The side that gives the keys as the output of a stage, which can be read twice.
fn stored(join: &HashJoinExec, source: &Plan, Direction { from, to, .. }: Direction) -> Result<Option<Plan>> {
    let (keys, target) = (keys_of(join), join.children()[to]);
    let is_by = |side: &Plan, keys| matches!(side.output_partitioning(), Partitioning::Hash(own, _) if own == keys);
    Ok(match join.partition_mode() {
        _ if is_exchange(source) => Some(source.clone()),
        _ if may_be_sorted(source) => None,
        PartitionMode::CollectLeft => (from == 0).then(|| gather(source)),
        _ if is_by(source, &keys[from]) || is_by(target, &keys[to]) => {
            let alike = Partitioning::Hash(keys[from].clone(), partitions(source));
            Some(Arc::new(RepartitionExec::try_new(source.clone(), alike)?))
        }
        _ => None,
    })
}

/// A later operator may rely on the order, even if its column has since been dropped.
fn may_be_sorted(plan: &Plan) -> bool {
    !is_exchange(plan) && (plan.is::<SortExec>() || plan.children().into_iter().any(may_be_sorted))
}
