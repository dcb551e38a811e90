//! The RDDs that a query's scans and stages become.

use super::sql_error;
use crate::driver::{Origin, deep};
use crate::{Context, CustomRdd, Dependency, Location, Parent, Rdd, Records, Result, TaskContext};
use howdah_core::blocking::runtime;
use howdah_hadoop::input::InputSplit;
use howdah_sql::{Batch, Running, Scan, Source, Stage, StagePlan, Step};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

/// How long a plan may compute without asking for input before the task looks whether it was cancelled.
const CANCELLATION_CHECK: Duration = Duration::from_millis(100);

/// A batch after the index of the reducer that it is for.
type Routed = (usize, Batch);

/// The rows of `stage`, with all that it reads as its lineage.
pub(super) fn rdd(context: &Context, origin: Origin, stage: Stage) -> Result<Rdd<Routed>> {
    let (mut inputs, mut reads) = (Vec::new(), Vec::new());
    for input in stage.inputs {
        // A task is placed by its first dependency, so scans go first and what every task reads goes last.
        let (rank, rows) = match input.source {
            Source::Scan(scan, splits) => (0, Rdd::define(context, origin, ScanRdd { scan, splits })),
            Source::Shuffle(earlier, reducers) => {
                let routed = deep(|| rdd(context, origin, earlier))?;
                let rank = if reducers > 1 { 1 } else { 2 };
                (rank, routed.exchange(origin, (reducers, None), (), |(), _| Ok(|batch: &Routed| batch.0))?)
            }
        };
        reads.push((rank, inputs.len(), input.partitions));
        inputs.push(Parent::new(&rows));
    }
    reads.sort_by_key(|(rank, ..)| *rank);
    let reads = reads.into_iter().map(|(_, input, partitions)| (input, partitions)).collect();
    Ok(Rdd::define(context, origin, StageRdd { plan: stage.plan, inputs, partitions: stage.partitions, reads }))
}

#[derive(Serialize, Deserialize)]
struct ScanRdd {
    scan: Scan,
    #[serde(skip)]
    splits: Vec<InputSplit>,
}

impl CustomRdd for ScanRdd {
    type Item = Routed;
    type Partition = InputSplit;

    fn partitions(&self, _: &Context) -> Result<Vec<InputSplit>> {
        Ok(self.splits.clone())
    }

    fn compute(self, _: usize, split: InputSplit, task: &TaskContext) -> Result<Records<Routed>> {
        let batches = self.scan.read(&split, task.input().clone());
        Ok(Records::try_new(batches.map(|batch| batch.map(|batch| (0, batch)).map_err(sql_error))))
    }

    fn preferred_locations(&self, _: usize, split: &InputSplit) -> Vec<Location> {
        Location::of_split(split)
    }
}

#[derive(Serialize, Deserialize)]
struct StageRdd {
    plan: StagePlan,
    inputs: Vec<Parent<Routed>>,
    partitions: usize,
    /// Each input's position, and the partition of it that each task reads.
    #[serde(skip)]
    reads: Vec<(usize, Vec<Option<usize>>)>,
}

impl CustomRdd for StageRdd {
    type Item = Routed;
    type Partition = ();

    fn partitions(&self, _: &Context) -> Result<Vec<()>> {
        Ok(vec![(); self.partitions])
    }

    fn compute(self, index: usize, (): (), task: &TaskContext) -> Result<Records<Routed>> {
        let scratch = task.0.scratch();
        let running = Running::start(&self.plan, index, scratch.share(), scratch.dir()).map_err(sql_error)?;
        let mut feeder =
            Feeder { running, inputs: self.inputs, passes: HashMap::new(), task: TaskContext(task.0.clone()) };
        Ok(Records::try_new(std::iter::from_fn(move || feeder.next().transpose()).fuse()))
    }

    fn dependencies(&self, index: usize, (): &()) -> Vec<Dependency> {
        let read = |(input, partitions): &(usize, Vec<Option<usize>>)| {
            Some(self.inputs[*input].dependency(partitions[index]?))
        };
        self.reads.iter().filter_map(read).collect()
    }
}

/// Takes turns with a plan on the task's thread: it reads a batch of input whenever the plan asks for one.
struct Feeder {
    running: Running,
    inputs: Vec<Parent<Routed>>,
    passes: HashMap<u64, Records<Routed>>,
    task: TaskContext,
}

impl Feeder {
    fn next(&mut self) -> Result<Option<Routed>> {
        loop {
            self.task.0.check_cancelled();
            // Only under tokio's own `block_on` does a busy plan yield.
            let step =
                runtime().block_on(async { tokio::time::timeout(CANCELLATION_CHECK, self.running.step()).await });
            let Ok(step) = step else { continue };
            match step.map_err(sql_error)? {
                Step::Gives(reducer, batch) => return Ok(Some((reducer, batch))),
                Step::Wants(request) => {
                    let rows = match self.passes.entry(request.pass) {
                        Entry::Occupied(begun) => begun.into_mut(),
                        Entry::Vacant(new) => {
                            new.insert(self.inputs[request.input].read(request.partition, &self.task)?)
                        }
                    };
                    let batch = rows.next().map(|(_, batch)| batch);
                    if batch.is_none() {
                        self.passes.remove(&request.pass);
                    }
                    request.answer(batch);
                }
                Step::Done => {
                    self.task.0.scratch().count_spill(self.running.spilled_bytes());
                    return Ok(None);
                }
            }
        }
    }
}
