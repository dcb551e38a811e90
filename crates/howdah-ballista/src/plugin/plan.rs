//! The plan node that stands for RDD work.

use std::fmt;
use std::sync::{Arc, Weak};

use datafusion::arrow::datatypes::Schema;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, exec_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use howdah_protocol::proto::PlacedTask;

use super::stage::Stage;

/// A whole stage on the scheduler, or the one task of it that the policy cut out for an executor.
pub(crate) struct RddExec {
    work: Work,
    properties: Arc<PlanProperties>,
}

enum Work {
    /// Weak, because Ballista keeps the plans of finished jobs for its REST API.
    Stage(Weak<Stage>),
    Task(PlacedTask),
}

impl RddExec {
    pub(crate) fn of_stage(stage: &Arc<Stage>, tasks: usize) -> Arc<dyn ExecutionPlan> {
        Self::plan(Work::Stage(Arc::downgrade(stage)), tasks)
    }

    pub(super) fn of_task(task: PlacedTask) -> Arc<dyn ExecutionPlan> {
        Self::plan(Work::Task(task), 1)
    }

    fn plan(work: Work, partitions: usize) -> Arc<dyn ExecutionPlan> {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::new(Schema::empty())),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Final,
            Boundedness::Bounded,
        );
        Arc::new(Self { work, properties: Arc::new(properties) })
    }

    pub(super) fn stage(&self) -> Option<Arc<Stage>> {
        match &self.work {
            Work::Stage(stage) => stage.upgrade(),
            Work::Task(_) => None,
        }
    }

    pub(super) fn task(&self) -> Option<&PlacedTask> {
        match &self.work {
            Work::Stage(_) => None,
            Work::Task(task) => Some(task),
        }
    }
}

impl fmt::Debug for RddExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.task() {
            Some(task) => write!(f, "RddExec: task={}", task.index),
            None => write!(f, "RddExec: tasks={}", self.properties.output_partitioning().partition_count()),
        }
    }
}

impl DisplayAs for RddExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl ExecutionPlan for RddExec {
    fn name(&self) -> &str {
        "RddExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        exec_err!("an RDD task runs only on an executor that has Howdah's execution engine")
    }
}
