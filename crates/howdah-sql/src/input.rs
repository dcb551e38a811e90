//! The leaf of a stage's plan. Its rows come from outside the plan: from a scan, or from an earlier stage.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics, exec_datafusion_err, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
};
use futures::{Stream, StreamExt};
use howdah_hadoop::input::InputSplit;
use tokio::sync::{mpsc, oneshot};

use super::{Batch, Scan};

/// A running plan's request for the next batch of one of its inputs.
#[derive(Debug)]
pub struct Request {
    /// The position of the input in its stage.
    pub input: usize,
    /// The partition of that input.
    pub partition: usize,
    /// The same for all requests of one pass over the partition. An operator may make several passes.
    pub pass: u64,
    reply: oneshot::Sender<Option<Batch>>,
}

impl Request {
    /// Gives the batch, or `None` after the last.
    pub fn answer(self, batch: Option<Batch>) {
        // An operator that has reached its limit no longer listens.
        let _ = self.reply.send(batch);
    }
}

/// Where a running plan sends its requests.
#[derive(Clone)]
pub(super) struct Requests(pub(super) mpsc::UnboundedSender<Request>);

impl Requests {
    /// One pass over a partition of an input.
    pub(super) fn read(&self, input: usize, partition: usize) -> impl Stream<Item = Result<RecordBatch>> + use<> {
        static PASSES: AtomicU64 = AtomicU64::new(0);
        let pass = PASSES.fetch_add(1, Ordering::Relaxed);
        let batches = futures::stream::try_unfold(self.0.clone(), move |requests| async move {
            let (reply, answer) = oneshot::channel();
            // If the task has gone, so has `reply`, and the wait fails.
            let _ = requests.send(Request { input, partition, pass, reply });
            let batch = answer.await.map_err(|_| exec_datafusion_err!("the task has ended"))?;
            Ok(batch.map(|batch| (batch.0, requests)))
        });
        batches.fuse()
    }
}

/// A scan while DataFusion plans.
#[derive(Debug)]
pub(super) struct InputExec {
    pub(super) leaf: Leaf,
    pub(super) statistics: Arc<Statistics>,
    pub(super) properties: Arc<PlanProperties>,
}

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "a plan has few scans")]
pub(super) enum Leaf {
    Files(Scan, Vec<InputSplit>),
    Served(ServedRows),
}

/// A planned read of a table that a service keeps.
#[derive(Clone, Debug)]
pub struct ServedRows {
    /// Whatever the session's caller needs to read them. It comes back in the stage.
    pub rows: Arc<dyn Any + Send + Sync>,
    /// How many tasks read them.
    pub partitions: usize,
    /// What `EXPLAIN` shows.
    pub description: String,
    /// It helps to choose the sides of a join.
    pub estimated_rows: Option<u64>,
}

pub(super) fn scan_properties(schema: SchemaRef, partitions: usize) -> Arc<PlanProperties> {
    let (order, partitioning) = (EquivalenceProperties::new(schema), Partitioning::UnknownPartitioning(partitions));
    Arc::new(PlanProperties::new(order, partitioning, EmissionType::Incremental, Boundedness::Bounded))
}

impl DisplayAs for InputExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.leaf {
            Leaf::Files(scan, splits) => {
                let bytes: u64 = splits.iter().map(InputSplit::length).sum();
                write!(f, "Scan: {}, splits={}, bytes={bytes}", scan.location(), splits.len())
            }
            Leaf::Served(rows) => write!(f, "Scan: {}, splits={}", rows.description, rows.partitions),
        }
    }
}

impl ExecutionPlan for InputExec {
    fn name(&self) -> &str {
        "InputExec"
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

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], args: &StatisticsArgs) -> Result<Arc<Statistics>> {
        Ok(match args.partition() {
            None => self.statistics.clone(),
            Some(_) => Arc::new(Statistics::new_unknown(&self.schema())),
        })
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        internal_err!("a scan runs only in a task")
    }
}
