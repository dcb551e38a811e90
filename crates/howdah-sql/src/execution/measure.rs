//! What `EXPLAIN ANALYZE` shows: the rows, time and spills of each operator, as its tasks measured them.

use std::collections::HashMap;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use datafusion::arrow::array::{ArrayRef, Decimal128Array, Int64Array, RecordBatch, StringArray};
use datafusion::physical_plan::metrics::{Count, Time};
use datafusion::physical_plan::{Partitioning, displayable};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::{Plan, adapter};
use crate::{Batch, Result};

/// An operator's description is cut here, since it spells out every column.
const MOST_CHARACTERS: usize = 160;

/// What one operator did in one task.
#[derive(Clone, Serialize, Deserialize)]
pub struct Measurement {
    stage: usize,
    operator: usize,
    rows: usize,
    nanoseconds: usize,
    spilled_bytes: usize,
}

/// Watches one operator of a task.
pub(crate) struct Meter {
    id: usize,
    /// DataFusion's node, which counts its own spills.
    operator: Plan,
    spilled: Count,
    rows: Count,
    time: Time,
    /// The input of the stage that the operator reads, if it is a leaf.
    pub(crate) input: Option<usize>,
}

impl Meter {
    pub(super) fn new(id: usize, operator: Plan, spilled: Count, input: Option<usize>) -> Self {
        Self { id, operator, spilled, rows: Count::new(), time: Time::new(), input }
    }

    /// Counts the rows and time of `node`. `total` is the time of all of the task's meters, which is how one leaves out
    /// that of the operators below it.
    pub(super) fn watch(&self, node: Plan, total: &Time) -> Plan {
        let counters = (self.rows.clone(), self.time.clone(), total.clone());
        adapter::node(node.properties().clone(), move |partition, context| {
            let (mut batches, (rows, time, total)) = (node.execute(partition, context)?, counters.clone());
            let watched = stream::poll_fn(move |context| {
                let (start, before) = (Instant::now(), total.value());
                let next = batches.poll_next_unpin(context);
                let own = start.elapsed().saturating_sub(Duration::from_nanos((total.value() - before) as u64));
                time.add_duration(own);
                total.add_duration(own);
                if let Poll::Ready(Some(Ok(batch))) = &next {
                    rows.add(batch.num_rows());
                }
                next
            });
            Ok(adapter::rows(node.schema(), watched))
        })
    }

    pub(crate) fn add_time(&self, time: Duration) {
        self.time.add_duration(time);
    }

    pub(crate) fn spilled_bytes(&self) -> usize {
        self.spilled.value() + self.operator.metrics().and_then(|metrics| metrics.spilled_bytes()).unwrap_or(0)
    }

    pub(crate) fn read(&self, stage: usize) -> Measurement {
        let (rows, nanoseconds, spilled_bytes) = (self.rows.value(), self.time.value(), self.spilled_bytes());
        Measurement { stage, operator: self.id, rows, nanoseconds, spilled_bytes }
    }
}

/// The operators of all of a query's stages, each above those that it reads from.
#[derive(Default)]
pub struct Outline(Vec<Line>);

struct Line {
    stage: usize,
    operator: usize,
    text: String,
}

impl Outline {
    /// Adds a line for `node`, which stands for the rows of the stage `earlier` if there is one.
    pub(crate) fn add(&mut self, stage: usize, operator: usize, depth: usize, node: &Plan, earlier: Option<usize>) {
        let text = match (earlier, &node.properties().partitioning) {
            (Some(earlier), by @ Partitioning::Hash(..)) => format!("Shuffle: from stage {earlier}, by {by}"),
            (Some(earlier), _) => format!("Gather: from stage {earlier}"),
            (None, _) => displayable(&**node).one_line().to_string(),
        };
        let mut text = text.trim_end().to_owned();
        if let Some((end, _)) = text.char_indices().nth(MOST_CHARACTERS) {
            text.replace_range(end.., "...");
        }
        self.0.push(Line { stage, operator, text: "  ".repeat(depth) + &text });
    }

    /// A row for each operator, with the sums over its tasks.
    pub fn with_measurements(mut self, measurements: &[Measurement]) -> Result<Batch> {
        // Operators were added from the leaves up, and from right to left.
        self.0.reverse();
        self.0.sort_by_key(|line| line.stage);
        let mut tasks = HashMap::<_, Vec<_>>::new();
        for measurement in measurements {
            tasks.entry((measurement.stage, measurement.operator)).or_default().push(measurement);
        }
        let sums = |part: fn(&Measurement) -> usize| {
            let sum =
                |line: &Line| tasks.get(&(line.stage, line.operator)).into_iter().flatten().copied().map(part).sum();
            self.0.iter().map(sum).map(|sum: usize| sum as i64).collect::<Vec<_>>()
        };
        let whole = |values: Vec<i64>| Arc::new(Int64Array::from(values)) as ArrayRef;
        let microseconds = sums(|it| it.nanoseconds).into_iter().map(|sum| i128::from(sum / 1000));
        let milliseconds = Decimal128Array::from_iter_values(microseconds).with_precision_and_scale(19, 3)?;
        Ok(Batch(RecordBatch::try_from_iter([
            ("stage", whole(self.0.iter().map(|line| line.stage as i64).collect())),
            ("operator", Arc::new(StringArray::from_iter_values(self.0.iter().map(|line| &line.text)))),
            ("tasks", whole(sums(|_| 1))),
            ("rows", whole(sums(|it| it.rows))),
            ("time_ms", Arc::new(milliseconds)),
            ("spilled_bytes", whole(sums(|it| it.spilled_bytes))),
        ])?))
    }
}
