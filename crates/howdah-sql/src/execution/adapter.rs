//! Lets a stream of our own stand where DataFusion expects a node of a plan.

use std::fmt;
use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext, TryEmitter};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use futures::{Stream, TryStreamExt};

use super::Plan;

pub(super) type Rows = SendableRecordBatchStream;
pub(super) type Output = TryEmitter<RecordBatch, datafusion::error::DataFusionError>;
type Execute = dyn Fn(usize, Arc<TaskContext>) -> Result<Rows> + Send + Sync;

/// A node that exists only in a task, where nothing rewrites a plan. So it shows no children.
struct Adapter {
    properties: Arc<PlanProperties>,
    execute: Box<Execute>,
}

pub(super) fn node(
    properties: Arc<PlanProperties>,
    execute: impl Fn(usize, Arc<TaskContext>) -> Result<Rows> + Send + Sync + 'static,
) -> Plan {
    Arc::new(Adapter { properties, execute: Box::new(execute) })
}

pub(super) fn properties(known: EquivalenceProperties, partitions: usize) -> Arc<PlanProperties> {
    let partitioning = Partitioning::UnknownPartitioning(partitions);
    Arc::new(PlanProperties::new(known, partitioning, EmissionType::Incremental, Boundedness::Bounded))
}

/// A node of one partition, which can be read once.
pub(super) fn leaf(rows: Rows) -> Plan {
    leaf_with(EquivalenceProperties::new(rows.schema()), rows)
}

pub(super) fn leaf_with(known: EquivalenceProperties, rows: Rows) -> Plan {
    let rows = Mutex::new(Some(rows));
    node(properties(known, 1), move |_, _| {
        let rows = rows.lock().ok().and_then(|mut rows| rows.take());
        rows.ok_or_else(|| internal_datafusion_err!("an operator read its input twice"))
    })
}

pub(super) fn rows(schema: SchemaRef, batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static) -> Rows {
    Box::pin(RecordBatchStreamAdapter::new(schema, batches))
}

/// The same rows, with the names and metadata of `schema`.
pub(super) fn relabeled(schema: SchemaRef, batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static) -> Rows {
    let label = schema.clone();
    let relabel = move |old: RecordBatch| std::future::ready(batch(&label, old.columns().to_vec(), old.num_rows()));
    rows(schema, batches.and_then(relabel))
}

/// A batch that may have no columns.
pub(crate) fn batch(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows)).with_match_field_names(false);
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

pub(super) async fn forward(mut rows: Rows, output: &mut Output) -> Result<()> {
    while let Some(batch) = rows.try_next().await? {
        output.emit(batch).await;
    }
    Ok(())
}

impl fmt::Debug for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DisplayAs for Adapter {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for Adapter {
    fn name(&self) -> &str {
        "Adapter"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<Rows> {
        (self.execute)(partition, context)
    }
}
