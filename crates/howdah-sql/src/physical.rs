//! Turns a logical plan into stages.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ExecutionPlan, collect};

use crate::settings::PARTITIONS;
use crate::table::{FileTable, WholeCsvFiles};
use crate::{Batch, Outline, Planned, Result, Session, Stage, StatementValues, distribute, execution};

/// A shuffle gets a partition for each this many stored bytes of the columns read, so that its hash tables fit in memory.
const BYTES_PER_PARTITION: u64 = 24 << 20;
const MOST_DERIVED_PARTITIONS: usize = 2000;

impl Session {
    pub(crate) async fn query(&self, plan: &LogicalPlan, whole_csv_files: bool) -> Result<Planned> {
        if let LogicalPlan::Analyze(analyze) = plan {
            return self.analyze(&analyze.input, whole_csv_files).await;
        }
        let physical = self.physical_plan(plan, whole_csv_files).await?;
        let columns = Batch::empty(physical.schema());
        if !matches!(plan, LogicalPlan::Explain(_)) {
            return Ok(Planned::Query(self.stage(physical)?, columns));
        }
        let rows = collect(physical, self.context.task_ctx()).await?;
        Ok(Planned::Rows([columns].into_iter().chain(rows.into_iter().map(Batch)).collect()))
    }

    pub(crate) fn stage(&self, plan: Arc<dyn ExecutionPlan>) -> Result<Stage> {
        Stage::last(&self.distributed(plan)?, &self.settings, None)
    }

    fn distributed(&self, plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
        let broadcast_bytes = self.state.config_options().optimizer.hash_join_single_partition_threshold;
        Ok(execution::add_key_filters(distribute::make_partitions_independent(plan)?, broadcast_bytes)?)
    }

    async fn analyze(&self, plan: &LogicalPlan, whole_csv_files: bool) -> Result<Planned> {
        let plan = self.distributed(self.physical_plan(plan, whole_csv_files).await?)?;
        let mut outline = Outline::default();
        Ok(Planned::Analyze(Stage::last(&plan, &self.settings, Some(&mut outline))?, outline))
    }

    pub(crate) async fn physical_plan(
        &self,
        plan: &LogicalPlan,
        whole_csv_files: bool,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mut state = self.state.clone();
        let mut may_stop_early = false;
        plan.apply_with_subqueries(|node| {
            may_stop_early |= matches!(node, LogicalPlan::Limit(_)) && streams_from_a_scan(node);
            Ok(TreeNodeRecursion::Continue)
        })?;
        // A task that stops early may never meet the line which shows that its file cannot be cut.
        if whole_csv_files || may_stop_early {
            state.config_mut().set_extension(Arc::new(WholeCsvFiles));
        }
        state.config_mut().set_extension(Arc::<StatementValues>::default());
        let plan = execution::optimize(&mut state, plan)?;
        if !self.settings.is_set(PARTITIONS) {
            let mut bytes = 0.0;
            for_each_scan(&plan, |table, share| bytes += table.bytes() as f64 * share)?;
            let for_size = ((bytes as u64 / BYTES_PER_PARTITION) as usize).min(MOST_DERIVED_PARTITIONS);
            state.config_mut().options_mut().execution.target_partitions =
                self.storage.parallelism.max(for_size).max(2);
        }
        Ok(state.query_planner().create_physical_plan(&plan, &state).await?)
    }
}

/// Visits each table of files that is read, with the share of its columns that is.
pub(crate) fn for_each_scan(plan: &LogicalPlan, mut visit: impl FnMut(&FileTable, f64)) -> Result<()> {
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node
            && let Some(table) = source_as_provider(&scan.source)?.downcast_ref::<FileTable>()
        {
            visit(
                table,
                scan.projected_schema.fields().len() as f64 / scan.source.schema().fields().len().max(1) as f64,
            );
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(())
}

/// Whether some scan's rows reach `plan` before that scan has ended.
fn streams_from_a_scan(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::TableScan(_) => true,
        LogicalPlan::Sort(_) => false,
        LogicalPlan::Aggregate(aggregate) if !aggregate.aggr_expr.is_empty() => false,
        _ => plan.inputs().into_iter().any(streams_from_a_scan),
    }
}
