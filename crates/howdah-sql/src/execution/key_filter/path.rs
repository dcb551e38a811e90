//! Follows a join's key columns towards their scan, through the operators for which dropping a key early changes nothing.

use datafusion::common::{JoinSide, JoinType, Result};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::joins::utils::build_join_schema;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::replace_children_if_necessary;

use super::KeyFilterExec;
use crate::execution::{Plan, is_exchange};

/// `node` with `filter` as early as it can go, if that is before a shuffle. `keys` are columns of `node`.
pub(super) fn insert_before_shuffle(
    node: &Plan,
    keys: Vec<usize>,
    is_before_shuffle: bool,
    filter: &dyn Fn(&Plan, Vec<usize>) -> Plan,
) -> Result<Option<Plan>> {
    let Some((side, earlier)) = source_of(node, &keys).filter(|_| !only_scans(node)) else {
        return Ok(is_before_shuffle.then(|| filter(node, keys)));
    };
    let mut children: Vec<_> = node.children().into_iter().cloned().collect();
    let filtered = insert_before_shuffle(&children[side], earlier, is_before_shuffle || is_exchange(node), filter)?;
    let Some(filtered) = filtered else { return Ok(None) };
    children[side] = filtered;
    replace_children_if_necessary(node.clone(), children).map(Some)
}

/// A scan's own conditions go first, since they are cheaper than a hash.
fn only_scans(node: &Plan) -> bool {
    let is_narrow = node.is::<FilterExec>() || node.is::<CooperativeExec>() || node.is::<KeyFilterExec>();
    node.children().last().is_none_or(|rows| is_narrow && only_scans(rows))
}

/// The child that all of `keys` come from unchanged, and their positions there.
fn source_of(node: &Plan, keys: &[usize]) -> Option<(usize, Vec<usize>)> {
    let each = |source: &dyn Fn(usize) -> Option<usize>| keys.iter().map(|key| source(*key)).collect::<Option<_>>();
    let column = |value: &PhysicalExprRef| value.downcast_ref::<Column>().map(Column::index);
    if node.fetch().is_some() {
        None
    } else if is_exchange(node) || node.is::<CooperativeExec>() || node.is::<KeyFilterExec>() {
        Some((node.children().len() - 1, keys.to_vec()))
    } else if let Some(filter) = node.downcast_ref::<FilterExec>().filter(|it| !is_volatile(it.predicate())) {
        Some((0, each(&|key| Some(projected(filter.projection().as_deref(), key)))?))
    } else if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
        let values = Some(projection.expr()).filter(|values| !values.iter().any(|it| is_volatile(&it.expr)))?;
        Some((0, each(&|key| column(&values[key].expr))?))
    } else if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
        let is_plain = aggregate.group_expr().is_single() && aggregate.limit_options().is_none();
        let groups = is_plain.then(|| aggregate.group_expr().expr())?;
        Some((0, each(&|key| column(&groups.get(key)?.0))?))
    } else {
        side_of(node.downcast_ref()?, keys)
    }
}

fn projected(projection: Option<&[usize]>, column: usize) -> usize {
    projection.map_or(column, |columns| columns[column])
}

/// Rows may be dropped only from a side whose absence leaves no other row padded with NULLs.
fn side_of(join: &HashJoinExec, keys: &[usize]) -> Option<(usize, Vec<usize>)> {
    use JoinType::*;
    let (_, sources) = build_join_schema(&join.left().schema(), &join.right().schema(), join.join_type());
    let sources = Vec::from_iter(keys.iter().map(|key| &sources[projected(join.projection.as_deref(), *key)]));
    let side = match (sources[0].side, join.join_type()) {
        (side, _) if sources.iter().any(|source| source.side != side) => return None,
        _ if join.filter().is_some_and(|filter| is_volatile(filter.expression())) => return None,
        (JoinSide::Left, Inner | Left | LeftSemi | LeftAnti | LeftMark) => 0,
        (JoinSide::Right, Inner | Right | RightSemi | RightAnti | RightMark) => 1,
        _ => return None,
    };
    Some((side, sources.iter().map(|source| source.index).collect()))
}
