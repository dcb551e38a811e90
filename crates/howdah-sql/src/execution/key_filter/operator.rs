//! The two operators: one makes a filter of keys, and one tests rows against it.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch, UInt64Array};
use datafusion::arrow::compute::BatchCoalescer;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt64Type};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_datafusion_err, internal_err};
use datafusion::execution::{TaskContext, async_try_stream};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::bloom;
use crate::execution::adapter::{self, Output, Rows};
use crate::execution::memory::Claim;
use crate::execution::{Plan, Workspace};

/// Every task of the larger side reads the filter, which this many keys bring to 16 MiB.
const MOST_KEYS: usize = 8 << 20;
/// A key's hash, and its share of the filter.
const BYTES_PER_KEY: usize = 10;
/// Rows that pass wait for a full batch, unless they are wide.
const MOST_HELD_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Step {
    /// Gives one batch, with the words of a filter of its child's rows.
    Summarize,
    /// Gives the rows of its second child whose keys, in these columns, pass the filter of its first.
    Apply(Vec<usize>),
}

/// A step, as the driver plans it.
#[derive(Debug)]
pub(crate) struct KeyFilterExec {
    pub(crate) step: Step,
    /// The share of its rows that it is expected to pass.
    pub(crate) kept: f64,
    children: Vec<Plan>,
    properties: Arc<PlanProperties>,
}

fn summary_schema() -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new("words", DataType::UInt64, false)]))
}

impl KeyFilterExec {
    fn plan(step: Step, children: Vec<Plan>, kept: f64) -> Plan {
        Arc::new(Self { properties: step.properties(&children), step, kept, children })
    }

    pub(super) fn summarize(keys: Plan) -> Plan {
        Self::plan(Step::Summarize, vec![keys], 1.0)
    }

    pub(super) fn apply(summary: Plan, rows: Plan, keys: Vec<usize>, kept: f64) -> Plan {
        Self::plan(Step::Apply(keys), vec![summary, rows], kept)
    }

    pub(crate) fn rows(&self) -> &Plan {
        &self.children[self.children.len() - 1]
    }
}

impl Step {
    fn properties(&self, children: &[Plan]) -> Arc<PlanProperties> {
        match self {
            Self::Summarize => adapter::properties(EquivalenceProperties::new(summary_schema()), 1),
            Self::Apply(_) => children[1].properties().clone(),
        }
    }

    /// The node that runs it in a task.
    pub(crate) fn node(self, children: Vec<Plan>, workspace: Workspace) -> Plan {
        adapter::node(self.properties(&children), move |partition, context| {
            let first = children[0].execute(0, context.clone())?;
            let Self::Apply(keys) = self.clone() else {
                let summary = summarize(first, workspace.claim("a filter of keys"));
                return Ok(adapter::rows(summary_schema(), stream::once(summary)));
            };
            let (rows, schema) = (children[1].execute(partition, context)?, children[1].schema());
            let passed = BatchCoalescer::new(schema.clone(), workspace.batch_size());
            let apply = |mut output| async move { apply(first, rows, &keys, passed, &mut output).await };
            Ok(adapter::rows(schema, async_try_stream(apply)))
        })
    }
}

async fn summarize(mut keys: Rows, claim: Claim) -> Result<RecordBatch> {
    let (mut hashes, mut count) = (Vec::new(), 0);
    let words = loop {
        let Some(batch) = keys.try_next().await? else { break bloom::build(&hashes) };
        count += batch.num_rows();
        if count > MOST_KEYS || !claim.covers(count * BYTES_PER_KEY) {
            break bloom::PASSES_ALL.to_vec();
        }
        hashes.push(bloom::hashes_of(batch.columns())?);
    };
    Ok(RecordBatch::try_new(summary_schema(), vec![Arc::new(UInt64Array::from(words))])?)
}

async fn apply(
    summary: Rows,
    mut rows: Rows,
    keys: &[usize],
    mut passed: BatchCoalescer,
    output: &mut Output,
) -> Result<()> {
    let summary: Vec<_> = summary.try_collect().await?;
    let summary = summary.first().ok_or_else(|| internal_datafusion_err!("a filter of keys is missing"))?;
    let words = summary.column(0).as_primitive::<UInt64Type>().values();
    if words[..] == bloom::PASSES_ALL {
        return adapter::forward(rows, output).await;
    }
    let mut has_more = true;
    while has_more {
        if let Some(batch) = rows.try_next().await? {
            let matches = bloom::may_hold(words, &bloom::hashes_of(batch.project(keys)?.columns())?);
            passed.push_batch_with_filter(batch, &matches)?;
        } else {
            has_more = false;
        }
        if !has_more || passed.size() > MOST_HELD_BYTES {
            passed.finish_buffered_batch()?;
        }
        while let Some(batch) = passed.next_completed_batch() {
            output.emit(batch).await;
        }
    }
    Ok(())
}

impl DisplayAs for KeyFilterExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Step::Apply(keys) = &self.step else { return f.write_str("KeySummary") };
        let schema = self.schema();
        write!(f, "KeyFilter: {}", Vec::from_iter(keys.iter().map(|key| &**schema.field(*key).name())).join(", "))
    }
}

impl ExecutionPlan for KeyFilterExec {
    fn name(&self) -> &str {
        "KeyFilterExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.children.iter().collect()
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        [false, true][..self.children.len()].to_vec()
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        Ok(Self::plan(self.step.clone(), children, self.kept))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<Rows> {
        internal_err!("a filter of keys runs only in a task")
    }
}
