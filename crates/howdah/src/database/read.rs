//! A planned read as an RDD, with a partition for each range.

use crate::driver::Origin;
use crate::{Context, CustomRdd, Data, Rdd, Records, Result, TaskContext};
use arrow_array::RecordBatch;
use howdah_database::{Plan, Range, Scan, Snapshot};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// What a task makes of its batches.
pub(super) trait Convert: Data {
    type Item: Data;

    fn convert(self, batches: impl Iterator<Item = Result<RecordBatch>> + 'static) -> Records<Self::Item>;
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "C: Convert")]
struct DatabaseRdd<C> {
    scan: Scan,
    convert: C,
    #[serde(skip)]
    ranges: Vec<Range>,
    /// A lost partition is read again from it, however much later.
    #[serde(skip)]
    _snapshot: Option<Arc<Snapshot>>,
}

pub(super) fn rdd<C: Convert>(context: &Context, origin: Origin, plan: Plan, convert: C) -> Rdd<C::Item> {
    Rdd::define(
        context,
        origin,
        DatabaseRdd { scan: plan.scan, convert, ranges: plan.ranges, _snapshot: plan.snapshot },
    )
}

impl<C: Convert> CustomRdd for DatabaseRdd<C> {
    type Item = C::Item;
    type Partition = Range;

    fn partitions(&self, _: &Context) -> Result<Vec<Range>> {
        Ok(self.ranges.clone())
    }

    fn compute(self, _: usize, range: Range, task: &TaskContext) -> Result<Records<C::Item>> {
        let (mut reader, task) = (task.block_on(self.scan.read(range, task.input().clone()))?, task.clone());
        Ok(self.convert.convert(std::iter::from_fn(move || task.block_on(reader.next_batch()).transpose())))
    }
}
