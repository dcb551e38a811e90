//! Runs RDD tasks, and leaves every other plan to another engine.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::serde::protobuf::ShuffleWritePartition;
use ballista_executor::execution_engine::{ExecutionEngine, QueryStageExecutor};
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::prelude::SessionConfig;

use howdah_protocol::Slot;
use howdah_protocol::proto::PlacedTask;

use super::plan::RddExec;

/// Runs an RDD task and tells its driver how it ended, for which Ballista's task status has no room.
#[async_trait]
pub(crate) trait TaskRunner: Send + Sync {
    /// An executor that gives a `slot` learns from it when a cancelled task has really stopped.
    async fn run(&self, task: PlacedTask, slot: Option<Slot>);
}

pub(crate) struct Engine {
    runner: Arc<dyn TaskRunner>,
    others: Arc<dyn ExecutionEngine>,
}

impl Engine {
    pub(crate) fn around(others: Arc<dyn ExecutionEngine>, runner: Arc<dyn TaskRunner>) -> Self {
        Self { runner, others }
    }
}

impl ExecutionEngine for Engine {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        output_partitions: Vec<usize>,
        plan: Arc<dyn ExecutionPlan>,
        work_dir: &str,
        config: &SessionConfig,
    ) -> Result<Arc<dyn QueryStageExecutor>> {
        match plan.downcast_ref::<RddExec>().and_then(RddExec::task) {
            Some(task) => Ok(Arc::new(RddRun { task: task.clone(), runner: self.runner.clone() })),
            None => self.others.create_query_stage_exec(job, stage, task, output_partitions, plan, work_dir, config),
        }
    }
}

struct RddRun {
    task: PlacedTask,
    runner: Arc<dyn TaskRunner>,
}

#[async_trait]
impl QueryStageExecutor for RddRun {
    async fn execute_query_stage(&self, _: usize, context: Arc<TaskContext>) -> Result<Vec<ShuffleWritePartition>> {
        let slot = context.session_config().get_extension::<Slot>().map(Arc::unwrap_or_clone);
        // To Ballista every attempt succeeds, since it is the driver that decides what follows a failure.
        self.runner.run(self.task.clone(), slot).await;
        Ok(Vec::new())
    }

    /// None, because Ballista copies all of a stage's metrics each time a task adds some.
    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        Vec::new()
    }
}

impl fmt::Display for RddRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RDD task {} of stage {}", self.task.index, self.task.stage)
    }
}

impl fmt::Debug for RddRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
