//! How plans reach tasks, and the operators that keep them within a task's memory.

mod adapter;
mod distinct;
mod estimate;
mod join;
mod key_filter;
mod measure;
mod memory;
mod spill_file;
mod spool;
mod window;
pub(crate) mod wire;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::single_distinct_to_groupby::SingleDistinctToGroupBy;
use datafusion::optimizer::{Optimizer, OptimizerRule};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::operator_statistics::StatisticsRegistry;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

pub(crate) use adapter::batch;
pub(crate) use key_filter::add_key_filters;
pub(crate) use measure::Meter;
pub use measure::{Measurement, Outline};
pub(crate) use memory::Workspace;

pub(crate) type Plan = Arc<dyn ExecutionPlan>;

pub(crate) fn partitions(plan: &Plan) -> usize {
    plan.output_partitioning().partition_count()
}

/// Whether partitions meet in `plan`, so that a stage ends below it.
pub(crate) fn is_exchange(plan: &Plan) -> bool {
    plan.is::<RepartitionExec>() || plan.is::<CoalescePartitionsExec>()
}

pub(crate) fn gather(plan: &Plan) -> Plan {
    if plan.is::<CoalescePartitionsExec>() { plan.clone() } else { Arc::new(CoalescePartitionsExec::new(plan.clone())) }
}

/// Chooses the rules, in the driver's session and in that of the tasks.
pub(crate) fn install(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    // It takes only some forms of DISTINCT, and sums a sum again, which widens a decimal.
    let replaced = SingleDistinctToGroupBy::new();
    builder.optimizer().get_or_insert_with(Optimizer::new).rules.retain(|rule| rule.name() != replaced.name());
    builder.with_statistics_registry(StatisticsRegistry::with_providers(vec![Arc::new(estimate::Estimator)]))
}

/// Optimizes `plan`, and readies `state` to choose its operators.
pub(crate) fn optimize(state: &mut SessionState, plan: &LogicalPlan) -> Result<LogicalPlan> {
    let options = state.config_mut().options_mut();
    // Our hash join spills whatever the keys, and DataFusion's sorting join does not.
    options.optimizer.prefer_hash_join = true;
    options.optimizer.use_statistics_registry = true;
    // A rewritten aggregate may call a column nullable that the nodes above it know to be full.
    options.execution.skip_physical_aggregate_schema_check = true;
    let rewritten = state.optimize(plan)?.transform_up_with_subqueries(|node| match node {
        LogicalPlan::Aggregate(aggregate) => distinct::expand(aggregate, state).map(Transformed::yes),
        LogicalPlan::Window(window) => window::make_portable(window).map(Transformed::yes),
        other => Ok(Transformed::no(other)),
    })?;
    Ok(rewritten.data)
}
