//! The RDDs that a query's scans and stages become.

use super::sql_error;
use crate::driver::{Origin, deep};
use crate::{Accumulator, Context, CustomRdd, Dependency, Location, Parent, Rdd, Records, Result, TaskContext};
use howdah_hadoop::input::InputSplit;
use howdah_sql::{Batch, Measurement, Readers, Running, Scan, Source, Stage, StagePlan, Step};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::collections::hash_map::Entry;

/// A batch after the index of the reducer that it is for.
type Routed = (usize, Batch);

/// Where tasks say what their operators did, for `EXPLAIN ANALYZE`.
type Measured = Option<Accumulator<Vec<Measurement>>>;

/// The output of each stage so far, with its rank among the inputs of a reader.
type Shuffles = HashMap<usize, (u8, Rdd<Routed>)>;

/// The rows of `stage`, with all that it reads as its lineage.
pub(super) fn rdd(context: &Context, origin: Origin, stage: Stage, measured: &Measured) -> Result<Rdd<Routed>> {
    rdd_sharing(context, origin, stage, measured, &mut Shuffles::new())
}

fn rdd_sharing(
    context: &Context,
    origin: Origin,
    stage: Stage,
    measured: &Measured,
    shuffles: &mut Shuffles,
) -> Result<Rdd<Routed>> {
    let (mut inputs, mut reads) = (Vec::new(), Vec::new());
    for input in stage.inputs {
        // A task is placed by its first dependency, so scans go first and what every task reads goes last.
        let (rank, rows) = match input.source {
            Source::Scan(scan, splits) => (0, Rdd::define(context, origin, ScanRdd { scan, splits })),
            Source::Served(served) => (0, super::service::routed(&served, origin)),
            Source::Shuffle(earlier, reducers) => {
                let (number, rank) = (earlier.number, if reducers > 1 { 1 } else { 2 });
                let routed = deep(|| rdd_sharing(context, origin, earlier, measured, shuffles))?;
                let rows = routed.exchange(origin, (reducers, None), (), |(), _| Ok(|batch: &Routed| batch.0))?;
                shuffles.entry(number).or_insert((rank, rows)).clone()
            }
            Source::Again(number) => shuffles[&number].clone(),
        };
        reads.push((rank, inputs.len(), input.readers));
        inputs.push(Parent::new(&rows));
    }
    reads.sort_by_key(|(rank, ..)| *rank);
    let reads = reads.into_iter().map(|(_, input, readers)| (input, readers)).collect();
    let (plan, partitions, measured) = (stage.plan, stage.partitions, *measured);
    Ok(Rdd::define(context, origin, StageRdd { plan, inputs, partitions, measured, reads }))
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
    measured: Measured,
    /// Each input's position, and the tasks that read it.
    #[serde(skip)]
    reads: Vec<(usize, Readers)>,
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
        let (inputs, measured, task) = (self.inputs, self.measured, TaskContext(task.0.clone()));
        let mut feeder = Feeder { running, inputs, passes: HashMap::new(), measured, task };
        Ok(Records::try_new(std::iter::from_fn(move || feeder.next().transpose()).fuse()))
    }

    fn dependencies(&self, index: usize, (): &()) -> Vec<Dependency> {
        let read =
            |(input, readers): &(usize, Readers)| Some(self.inputs[*input].dependency(readers.partition(index)?));
        self.reads.iter().filter_map(read).collect()
    }
}

/// Takes turns with a plan on the task's thread: it reads a batch of input whenever the plan asks for one.
struct Feeder {
    running: Running,
    inputs: Vec<Parent<Routed>>,
    passes: HashMap<u64, Records<Routed>>,
    measured: Measured,
    task: TaskContext,
}

impl Feeder {
    fn next(&mut self) -> Result<Option<Routed>> {
        loop {
            self.task.0.check_cancelled();
            match self.running.step().map_err(sql_error)? {
                Step::Busy => {}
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
                    self.measured.iter().for_each(|measured| measured.add(self.running.measurements()));
                    return Ok(None);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_encoding_knows_the_name_that_batches_give() {
        assert_eq!(howdah_sql::OPAQUE, howdah_core::encoding::OPAQUE);
    }
}
