//! The shuffle, and the choice of whether and how to make one.

use super::transform::Keys;
use crate::driver::{Driver, Edge, Node, Origin, Shuffle};
use crate::{
    Context, CustomRdd, Data, Dependency, IntoPartitioner, Key, Partitioning, Rdd, Records, Result, TaskContext,
};
use howdah_core::{classify, shuffle};
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use std::sync::Arc;

/// The driver and every executor hold an offset for each pair of a map task and a reducer.
const MAX_BLOCKS: usize = 200_000_000;
/// Left to choose, a shuffle stays below this many blocks, as long as that leaves it enough reducers.
const USUAL_BLOCKS: usize = 25_000_000;
const ENOUGH_REDUCERS: usize = 2000;

/// The partitions of a shuffle of `maps` map tasks, if nobody has asked for a number: as many, up to 5,000.
pub(super) fn default_reducers(maps: usize) -> usize {
    let maps = maps.max(1);
    maps.min((USUAL_BLOCKS / maps).max(ENOUGH_REDUCERS)).min(MAX_BLOCKS / maps).max(1)
}

/// The same, unless the job has a default of its own.
fn default_partitions(driver: &Driver, maps: usize) -> usize {
    driver.settings.default_parallelism.unwrap_or(default_reducers(maps))
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Shuffled<T> {
    id: u64,
    /// `None` on executors.
    #[serde(skip)]
    planned: Option<(Arc<Shuffle>, usize)>,
    #[serde(skip)]
    partitioning: Option<Partitioning>,
    record: PhantomData<fn() -> T>,
}

impl<T: Data> CustomRdd for Shuffled<T> {
    type Item = T;
    type Partition = ();

    fn partitions(&self, _: &Context) -> Result<Vec<()>> {
        Ok(vec![(); self.planned.as_ref().map_or(0, |planned| planned.1)])
    }

    fn compute(self, index: usize, (): (), task: &TaskContext) -> Result<Records<T>> {
        shuffle::read(&task.0, self.id, index)
    }

    fn dependencies(&self, index: usize, (): &()) -> Vec<Dependency> {
        self.planned.iter().map(|planned| Dependency(Edge::Shuffle(planned.0.clone(), index))).collect()
    }

    fn partitioner(&self) -> Result<Option<Partitioning>> {
        Ok(self.partitioning.clone())
    }
}

impl<T: Data> Rdd<T> {
    /// Shuffles into `partitions`. In each map task, `router` makes the function that gives a record's reducer.
    ///
    /// A reducer gets its records in the order of the map tasks, and within each in their own order.
    pub(crate) fn exchange<C: Data, R: FnMut(&T) -> usize>(
        &self,
        origin: Origin,
        (partitions, partitioning): (usize, Option<Partitioning>),
        value: C,
        router: impl crate::Func + Fn(C, usize) -> Result<R>,
    ) -> Result<Self> {
        let maps = self.num_partitions()?;
        if maps.saturating_mul(partitions) > MAX_BLOCKS {
            return Err(classify::invalid(format_args!(
                "a shuffle from {maps} partitions to {partitions} has over {MAX_BLOCKS} blocks; coalesce first, or ask for fewer partitions"
            )));
        }
        let id = self.context().driver.next_id();
        let writer = self.summarize(origin, (id, partitions, value), move |(id, partitions, value), records, here| {
            let mut route = router(value, here.index)?;
            shuffle::write(here.task, id, partitions, records.map(|record| (route(&record), record)))
        });
        let planned = Some((Shuffle::new(id, writer.node)?, partitions));
        Ok(Self::define(self.context(), origin, Shuffled { id, planned, partitioning, record: PhantomData }))
    }

    /// The same records as a new RDD.
    pub(super) fn unchanged(&self, origin: Origin) -> Self {
        self.transform(origin, Keys::Kept, (), |(), records, _| Ok(records))
    }
}

impl<K: Data, V: Data> Rdd<(K, V)> {
    /// Moves each pair to the partition of its key, unless the pairs are already partitioned alike.
    #[track_caller]
    pub fn partition_by(&self, partitioner: impl IntoPartitioner<K>) -> Self {
        let (origin, partitioning) = (Origin::here("partition_by"), partitioner.into_partitioner());
        self.derive(origin, move |pairs| {
            let moved = pairs.partitioned(origin, &partitioning.clone()?)?;
            Ok(if Arc::ptr_eq(&moved.node, &pairs.node) { pairs.unchanged(origin) } else { moved })
        })
    }

    pub(super) fn is_partitioned(&self, partitioning: &Partitioning) -> Result<bool> {
        Ok(self.partitioner()?.as_ref() == Some(partitioning))
    }

    /// This RDD if it is partitioned so, and otherwise a shuffle of it.
    pub(super) fn partitioned(&self, origin: Origin, partitioning: &Partitioning) -> Result<Self> {
        if self.is_partitioned(partitioning)? {
            return Ok(self.clone());
        }
        let shape = (partitioning.num_partitions(), Some(partitioning.clone()));
        self.exchange(origin, shape, partitioning.clone(), |partitioning, _| {
            partitioning.route::<K>().map(|route| move |pair: &(K, V)| route(&pair.0))
        })
    }
}

/// The partitioner that the caller of a wide operator asked for, if any.
#[derive(Clone)]
pub(crate) struct Wanted(Option<Result<Partitioning>>);

impl Wanted {
    pub(crate) const DEFAULT: Self = Self(None);

    pub(crate) fn this<K>(partitioner: impl IntoPartitioner<K>) -> Self {
        Self(Some(partitioner.into_partitioner()))
    }

    pub(super) fn or_else(&self, default: impl FnOnce() -> Result<Partitioning>) -> Result<Partitioning> {
        self.0.clone().unwrap_or_else(default)
    }

    /// What it would be for an input of `maps` partitions that has no partitioner.
    pub(crate) fn or_for_maps<K: Key>(&self, context: &Context, maps: usize) -> Self {
        Self(Some(self.or_else(|| IntoPartitioner::<K>::into_partitioner(default_partitions(&context.driver, maps)))))
    }

    /// Spark's rule: take the largest partitioner among the inputs, unless it has far too few partitions.
    pub(super) fn or_default<K: Key>(&self, inputs: &[&Arc<Node>]) -> Result<Partitioning> {
        self.or_else(|| {
            let bodies = inputs.iter().map(|input| input.body()).collect::<Result<Vec<_>>>()?;
            let most = bodies.iter().map(|body| body.layout.partitions()).max().unwrap_or(0);
            let default = default_partitions(&inputs[0].driver, most);
            let largest = bodies
                .iter()
                .rev()
                .filter_map(|body| body.partitioning.clone())
                .max_by_key(Partitioning::num_partitions);
            let suffices =
                |existing: &Partitioning| 10 * existing.num_partitions() > most || existing.num_partitions() >= default;
            largest.filter(suffices).map_or_else(|| IntoPartitioner::<K>::into_partitioner(default), Ok)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_input_is_too_large_for_the_default_number_of_reducers() {
        let maps = [0, 1, 5000, 10_000, 14_143, 100_000, 2_000_000];
        assert_eq!(maps.map(default_reducers), [1, 1, 5000, 2500, 2000, 2000, 100]);
    }
}
