//! Joins of any size. DataFusion's operator runs if the left side, which it holds, fits in memory.
//!
//! If not, both sides go to disk in buckets by key, again and again until each left bucket fits. One that no hash can
//! divide, and a join with no keys, is joined a block at a time.

mod blocks;
mod buckets;

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt64Array};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::{JoinType, NullEquality, Result};
use datafusion::execution::async_try_stream;
use datafusion::physical_expr::expressions::{Column, is_not_null};
use datafusion::physical_expr::{PhysicalExprRef, PhysicalSortExpr};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::utils::{JoinFilter, build_join_schema};
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, HashJoinExecBuilder, NestedLoopJoinExec, PartitionMode,
};
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, replace_children_if_necessary};
use futures::{StreamExt, TryStreamExt, stream};

use super::adapter::{self, Output, Rows, forward};
use super::memory::Claim;
use super::spool::{Spool, SpoolWriter};
use super::{Plan, Workspace, partitions};
use crate::batch::bytes_of;

/// What a hash table takes for each row, at its emptiest.
const TABLE_BYTES_PER_ROW: usize = 48;
const ROW_NUMBER: &str = "__row_number";

#[derive(Clone)]
struct Join {
    kind: JoinType,
    keys: Vec<(PhysicalExprRef, PhysicalExprRef)>,
    filter: Option<JoinFilter>,
    null_equality: NullEquality,
    /// `NOT IN`, where one NULL on the right drops every row.
    is_null_aware: bool,
    projection: Option<Vec<usize>>,
    /// Whether the planner may have relied on rows leaving in the order of the right side.
    keeps_order: bool,
    workspace: Workspace,
}

/// A node that gives the rows of `operator` within the task's memory, if that is a join.
pub(super) fn spilling(operator: &Plan, keeps_order: bool, workspace: &Workspace) -> Option<Plan> {
    let mut join = Join {
        kind: JoinType::Inner,
        keys: Vec::new(),
        filter: None,
        null_equality: NullEquality::NullEqualsNothing,
        is_null_aware: false,
        projection: None,
        keeps_order,
        workspace: workspace.clone(),
    };
    if let Some(hash) = operator.downcast_ref::<HashJoinExec>() {
        (join.kind, join.keys, join.filter) = (hash.join_type, hash.on.clone(), hash.filter.clone());
        (join.null_equality, join.is_null_aware) = (hash.null_equality, hash.null_aware);
        join.projection = hash.projection.as_deref().map(Vec::from);
    } else if let Some(nested) = operator.downcast_ref::<NestedLoopJoinExec>() {
        (join.kind, join.filter) = (*nested.join_type(), nested.filter().cloned());
        join.projection = nested.projection().as_deref().map(Vec::from);
    } else if !operator.is::<CrossJoinExec>() {
        return None;
    }
    let operator = operator.clone();
    Some(adapter::node(operator.properties().clone(), move |partition, context| {
        let open = |side: &Plan| side.execute(if partitions(side) == 1 { 0 } else { partition }, context.clone());
        let (left, right) = (open(operator.children()[0])?, open(operator.children()[1])?);
        let (join, operator, claim) = (join.clone(), operator.clone(), join.workspace.claim("a join"));
        let schema = operator.schema();
        let batches =
            async_try_stream(|mut output| async move { join.run(operator, left, right, claim, &mut output).await });
        Ok(adapter::relabeled(schema, batches))
    }))
}

impl Join {
    async fn run(self, operator: Plan, mut left: Rows, right: Rows, claim: Claim, output: &mut Output) -> Result<()> {
        let (held, is_whole) = hold(&mut left, &claim).await?;
        if is_whole {
            drop(left);
            let sides = operator.children().into_iter().zip([held, right]);
            let sides = sides.map(|(side, rows)| adapter::leaf_with(side.equivalence_properties().clone(), rows));
            let operator = replace_children_if_necessary(operator.clone(), sides.collect())?.reset_state()?;
            return forward(operator.execute(0, self.workspace.uncounted.clone())?, output).await;
        }
        let left = adapter::rows(left.schema(), held.chain(left));
        let right = if self.keeps_order { numbered(right) } else { right };
        let schema = Arc::new(build_join_schema(&left.schema(), &right.schema(), &self.kind).0);
        let number = schema.index_of(ROW_NUMBER).ok();
        let columns: Vec<_> = (0..schema.fields().len()).filter(|column| Some(*column) != number).collect();
        let columns = match &self.projection {
            Some(projection) => projection.iter().map(|column| columns[*column]).collect(),
            None => columns,
        };

        let workspace = self.workspace.clone();
        let joined = async_try_stream(|mut output| async move { self.on_disk(left, right, claim, &mut output).await });
        let mut ordered = adapter::leaf(adapter::relabeled(schema, joined));
        if let Some(number) = number {
            let order = PhysicalSortExpr::new_default(Arc::new(Column::new(ROW_NUMBER, number)));
            ordered = Arc::new(SortExec::new([order].into(), ordered));
        }
        let limited = LocalLimitExec::new(ordered.clone(), operator.fetch().unwrap_or(usize::MAX));
        let mut rows = limited.execute(0, workspace.context.clone())?;
        while let Some(batch) = rows.try_next().await? {
            output.emit(batch.project(&columns)?).await;
        }
        workspace.spilled.add(ordered.metrics().and_then(|metrics| metrics.spilled_bytes()).unwrap_or(0));
        Ok(())
    }

    async fn on_disk(&self, mut left: Rows, mut right: Rows, claim: Claim, output: &mut Output) -> Result<()> {
        if self.keys.is_empty() {
            let (left, right) = (self.store(left).await?, self.store(right).await?);
            return self.in_blocks(&left, &right, &claim, output).await;
        }
        // A stream may be read only while its spool lives.
        let excluded;
        if self.is_null_aware {
            excluded = self.store(right).await?;
            let (left_key, right_key) = &self.keys[0];
            for batch in excluded.batches()? {
                let batch = batch?;
                if right_key.evaluate(&batch)?.into_array(batch.num_rows())?.logical_null_count() > 0 {
                    return Ok(());
                }
            }
            if excluded.rows > 0 {
                let known = FilterExec::try_new(is_not_null(left_key.clone())?, adapter::leaf(left))?;
                left = known.execute(0, self.workspace.context.clone())?;
            }
            right = excluded.stream()?;
        }
        self.in_buckets(left, right, &claim, output).await
    }

    async fn store(&self, mut rows: Rows) -> Result<Spool> {
        let mut spool = SpoolWriter::new(rows.schema(), &self.workspace);
        while let Some(batch) = rows.try_next().await? {
            spool.push(batch, |_| false)?;
        }
        spool.finish()
    }

    /// Runs DataFusion's operator on a left side that is known to fit.
    fn in_memory(&self, kind: JoinType, left: Rows, right: Rows, columns: Option<Vec<usize>>) -> Result<Rows> {
        let (left, right, filter) = (adapter::leaf(left), adapter::leaf(right), self.filter.clone());
        let context = self.workspace.uncounted.clone();
        if self.keys.is_empty() {
            return NestedLoopJoinExec::try_new(left, right, filter, &kind, columns)?.execute(0, context);
        }
        HashJoinExecBuilder::new(left, right, self.keys.clone(), kind)
            .with_partition_mode(PartitionMode::Partitioned)
            .with_null_equality(self.null_equality)
            .with_filter(filter)
            .with_projection(columns)
            .build()?
            .execute(0, context)
    }
}

/// The memory that a left side takes. DataFusion copies its batches into one.
fn cost(bytes: usize, rows: usize) -> usize {
    2 * bytes + TABLE_BYTES_PER_ROW * rows
}

/// Takes batches until one does not fit. Gives them, that one too, and whether they are all that there were.
async fn hold(rows: &mut Rows, claim: &Claim) -> Result<(Rows, bool)> {
    let (mut held, mut total, mut fits) = (Vec::new(), 0, true);
    while fits && let Some(batch) = rows.try_next().await? {
        total += cost(bytes_of(&batch)?, batch.num_rows());
        fits = claim.covers(total);
        held.push(Ok(batch));
    }
    Ok((adapter::rows(rows.schema(), stream::iter(held)), fits))
}

/// The rows with their positions as a last column.
fn numbered(rows: Rows) -> Rows {
    let mut fields = rows.schema().fields().to_vec();
    fields.push(Arc::new(Field::new(ROW_NUMBER, DataType::UInt64, false)));
    let (schema, mut next) = (Arc::new(Schema::new(fields)), 0);
    let label = schema.clone();
    let number = move |batch: Result<RecordBatch>| {
        let (_, mut columns, count) = batch?.into_parts();
        columns.push(Arc::new(UInt64Array::from_iter_values(next..next + count as u64)));
        next += count as u64;
        adapter::batch(&label, columns, count)
    };
    adapter::rows(schema, rows.map(number))
}
