//! The leaf of a stage's plan. Its rows come from outside the plan: from a scan, or from an earlier stage.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics, exec_datafusion_err, exec_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
};
use datafusion_proto::bytes::physical_plan_from_bytes_with_extension_codec;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use howdah_hadoop::input::InputSplit;
use serde::{Deserialize, Serialize};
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

/// What an executor needs to give an input the properties that the planner relied on.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Shape {
    Scan {
        columns: Batch,
        partitions: usize,
    },
    /// The earlier stage's whole plan, since orderings and constants have no encoding of their own.
    Exchange(Bytes),
}

#[derive(Debug)]
pub(super) enum Role {
    /// While DataFusion plans.
    Planned { scan: Scan, splits: Vec<InputSplit>, statistics: Arc<Statistics> },
    /// In a stage that is being encoded.
    Cut(usize, Shape),
    /// In a task.
    Fed(usize, mpsc::UnboundedSender<Request>),
}

#[derive(Debug)]
pub(super) struct InputExec {
    pub(super) role: Role,
    pub(super) properties: Arc<PlanProperties>,
}

pub(super) fn scan_properties(schema: SchemaRef, partitions: usize) -> Arc<PlanProperties> {
    let (order, partitioning) = (EquivalenceProperties::new(schema), Partitioning::UnknownPartitioning(partitions));
    Arc::new(PlanProperties::new(order, partitioning, EmissionType::Incremental, Boundedness::Bounded))
}

impl DisplayAs for InputExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.role {
            Role::Planned { scan, splits, .. } => {
                let bytes: u64 = splits.iter().map(InputSplit::length).sum();
                write!(f, "Scan: {}, splits={}, bytes={bytes}", scan.location(), splits.len())
            }
            Role::Cut(input, _) | Role::Fed(input, _) => write!(f, "Input: {input}"),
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
        Ok(match &self.role {
            Role::Planned { statistics, .. } if args.partition().is_none() => statistics.clone(),
            _ => Arc::new(Statistics::new_unknown(&self.schema())),
        })
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        static PASSES: AtomicU64 = AtomicU64::new(0);
        let Role::Fed(input, requests) = &self.role else {
            return exec_err!("one query cannot read both files and information_schema");
        };
        let (input, pass) = (*input, PASSES.fetch_add(1, Ordering::Relaxed));
        let batches = futures::stream::try_unfold(requests.clone(), move |requests| async move {
            let (reply, answer) = oneshot::channel();
            // If the task has gone, so has `reply`, and the wait fails.
            let _ = requests.send(Request { input, partition, pass, reply });
            let batch = answer.await.map_err(|_| exec_datafusion_err!("the task has ended"))?;
            Ok(batch.map(|batch| (batch.0, requests)))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), futures::StreamExt::fuse(batches))))
    }
}

/// Encodes inputs, and connects the ones it decodes to a task's queue of requests.
#[derive(Debug)]
pub(super) struct InputCodec(pub(super) mpsc::UnboundedSender<Request>);

impl PhysicalExtensionCodec for InputCodec {
    fn try_decode(
        &self,
        bytes: &[u8],
        _: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (input, shape) = postcard::from_bytes(bytes).map_err(|error| exec_datafusion_err!("bad input: {error}"))?;
        let properties = match shape {
            Shape::Scan { columns, partitions } => scan_properties(columns.0.schema(), partitions),
            Shape::Exchange(plan) => {
                physical_plan_from_bytes_with_extension_codec(&plan, context, self)?.properties().clone()
            }
        };
        Ok(Arc::new(InputExec { role: Role::Fed(input, self.0.clone()), properties }))
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(Role::Cut(input, shape)) = node.downcast_ref::<InputExec>().map(|input| &input.role) else {
            return exec_err!("{} cannot run on a cluster", node.name());
        };
        postcard::to_io(&(input, shape), bytes).map(drop).map_err(|error| exec_datafusion_err!("bad input: {error}"))
    }
}
