//! Window functions over partitions of any size.
//!
//! DataFusion evaluates the partitions that lie within one batch. A longer one is spooled, and read once for each
//! edge of each frame.

mod evaluate;
mod frame;
mod portable;

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch};
use datafusion::arrow::compute::{concat, partition};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::async_try_stream;
use datafusion::logical_expr::WindowFrameUnits;
use datafusion::physical_expr::window::StandardWindowExpr;
use datafusion::physical_expr_common::utils::evaluate_expressions_to_arrays;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{InputOrderMode, WindowExpr};
use futures::TryStreamExt;

use super::adapter::{self, Output, Rows};
use super::spool::SpoolWriter;
use super::{Plan, Workspace};

pub(super) use portable::{Portable, make_portable};

#[derive(Clone)]
struct Window {
    functions: Vec<Arc<dyn WindowExpr>>,
    schema: SchemaRef,
    workspace: Workspace,
}

/// A node that gives the rows of `operator` within the task's memory, if that is a window which may not.
pub(super) fn spilling(operator: &Plan, workspace: &Workspace) -> Option<Plan> {
    let functions = match operator.downcast_ref::<BoundedWindowAggExec>() {
        Some(bounded) if bounded.input_order_mode != InputOrderMode::Sorted => return None,
        Some(bounded) if bounded.window_expr().iter().all(holds_few_rows) => return None,
        Some(bounded) => bounded.window_expr(),
        None => operator.downcast_ref::<WindowAggExec>()?.window_expr(),
    };
    let window = Window { functions: functions.to_vec(), schema: operator.schema(), workspace: workspace.clone() };
    let input = operator.children()[0].clone();
    Some(adapter::node(operator.properties().clone(), move |partition, context| {
        let (window, input) = (window.clone(), input.execute(partition, context)?);
        let schema = window.schema.clone();
        Ok(adapter::rows(schema, async_try_stream(|mut output| async move { window.run(input, &mut output).await })))
    }))
}

/// Whether DataFusion's streaming operator holds no more rows for `function` than the query spells out.
fn holds_few_rows(function: &Arc<dyn WindowExpr>) -> bool {
    match function.as_any().downcast_ref::<StandardWindowExpr>() {
        Some(standard) => {
            let ignores_frame = standard.get_standard_func_expr().create_evaluator().map(|it| !it.uses_window_frame());
            ignores_frame.unwrap_or(false) && !evaluate::ignores_nulls(standard)
        }
        None => function.get_window_frame().units == WindowFrameUnits::Rows,
    }
}

impl Window {
    async fn run(self, mut input: Rows, output: &mut Output) -> Result<()> {
        let (claim, schema) = (self.workspace.claim("a window"), input.schema());
        let start = || SpoolWriter::new(schema.clone(), &self.workspace);
        // The partition that the last batch ended in, and its key.
        let (mut open, mut open_key) = (start(), Vec::<ArrayRef>::new());
        while let Some(batch) = input.try_next().await? {
            let Some(last_row) = batch.num_rows().checked_sub(1) else { continue };
            let keys = evaluate_expressions_to_arrays(self.functions[0].partition_by(), &batch)?;
            let mut ranges = partition_ranges(&keys, batch.num_rows())?;
            if begins_with(&keys, &open_key)? {
                open.push(batch.slice(0, ranges.remove(0).end), |bytes| claim.covers(bytes))?;
            }
            open_key = keys.iter().map(|key| key.slice(last_row, 1)).collect();
            let Some((last, whole)) = ranges.split_last() else { continue };
            self.emit_spooled(std::mem::replace(&mut open, start()), output).await?;
            if !whole.is_empty() {
                output.emit(self.within_batch(&batch, whole)?).await;
            }
            open.push(batch.slice(last.start, last.len()), |bytes| claim.covers(bytes))?;
        }
        drop(input);
        self.emit_spooled(open, output).await
    }

    fn within_batch(&self, batch: &RecordBatch, partitions: &[Range<usize>]) -> Result<RecordBatch> {
        let count = partitions.iter().map(Range::len).sum();
        let mut columns = batch.slice(partitions[0].start, count).columns().to_vec();
        let partitions: Vec<_> = partitions.iter().map(|rows| batch.slice(rows.start, rows.len())).collect();
        for function in &self.functions {
            let values = partitions.iter().map(|rows| function.evaluate(rows)).collect::<Result<Vec<_>>>()?;
            columns.push(concat(&values.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?);
        }
        adapter::batch(&self.schema, columns, count)
    }

    async fn emit_spooled(&self, partition: SpoolWriter, output: &mut Output) -> Result<()> {
        let partition = partition.finish()?;
        if partition.rows == 0 {
            return Ok(());
        }
        let evaluators = self.functions.iter().map(|function| evaluate::over(&partition, function));
        let mut evaluators = evaluators.collect::<Result<Vec<_>>>()?;
        let (mut rows, mut done) = (partition.stream()?, 0);
        while let Some(batch) = rows.try_next().await? {
            let mut columns = batch.columns().to_vec();
            for evaluator in &mut evaluators {
                columns.push(evaluator(&batch, done)?);
            }
            done += batch.num_rows();
            output.emit(adapter::batch(&self.schema, columns, batch.num_rows())?).await;
        }
        Ok(())
    }
}

fn partition_ranges(keys: &[ArrayRef], rows: usize) -> Result<Vec<Range<usize>>> {
    Ok(if keys.is_empty() { std::iter::once(0..rows).collect() } else { partition(keys)?.ranges() })
}

/// Whether the first row of `keys` is `key`. It is if there is nothing to compare.
fn begins_with(keys: &[ArrayRef], key: &[ArrayRef]) -> Result<bool> {
    let both = key.iter().zip(keys).map(|(last, next)| concat(&[last, &next.slice(0, 1)]));
    Ok(partition_ranges(&both.collect::<Result<Vec<_>, _>>()?, 2)?.len() == 1)
}
