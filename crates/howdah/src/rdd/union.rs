//! Operators whose partitions are whole partitions of their parents, one after another.

use crate::driver::Origin;
use crate::{Context, CustomRdd, Data, Dependency, Location, Parent, Partitioning, Rdd, Records, Result, TaskContext};
use howdah_core::records::OrRaise;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

/// The parts of one partition, and where it should run if that is not where its first part should.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Concatenation {
    /// The index of each part's parent, and of the part in that parent.
    pub(super) parts: Vec<(usize, usize)>,
    #[serde(skip)]
    pub(super) location: Option<Location>,
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct Concatenated<T> {
    pub(super) parents: Vec<Parent<T>>,
    #[serde(skip)]
    pub(super) partitions: Vec<Concatenation>,
    #[serde(skip)]
    pub(super) partitioning: Option<Partitioning>,
}

impl<T: Data> CustomRdd for Concatenated<T> {
    type Item = T;
    type Partition = Concatenation;

    fn partitions(&self, _: &Context) -> Result<Vec<Concatenation>> {
        Ok(self.partitions.clone())
    }

    fn compute(self, _: usize, partition: Concatenation, task: &TaskContext) -> Result<Records<T>> {
        let task = task.clone();
        Ok(Records::new(
            partition
                .parts
                .into_iter()
                .flat_map(move |(parent, index)| self.parents[parent].read(index, &task).or_raise()),
        ))
    }

    fn dependencies(&self, _: usize, partition: &Concatenation) -> Vec<Dependency> {
        partition.parts.iter().map(|&(parent, index)| self.parents[parent].dependency(index)).collect()
    }

    fn partitioner(&self) -> Result<Option<Partitioning>> {
        Ok(self.partitioning.clone())
    }

    fn preferred_locations(&self, _: usize, partition: &Concatenation) -> Vec<Location> {
        partition.location.iter().cloned().collect()
    }
}

impl Context {
    /// The records of all of `rdds`, duplicates included, with no shuffle.
    ///
    /// The partitions follow one another. If all RDDs share a partitioner, the result has it too.
    #[track_caller]
    pub fn union<T: Data>(&self, rdds: impl IntoIterator<Item = Rdd<T>>) -> Rdd<T> {
        let (origin, context, rdds) = (Origin::here("union"), self.clone(), Vec::from_iter(rdds));
        Rdd::deferred(self, origin, move || {
            let bodies = rdds.iter().map(|rdd| rdd.node.body()).collect::<Result<Vec<_>>>()?;
            let filled: Vec<usize> = bodies.iter().positions(|body| body.layout.partitions() > 0).collect();
            let partitioning =
                filled.iter().map(|parent| bodies[*parent].partitioning.clone()).all_equal_value().ok().flatten();
            let parts: Vec<Vec<(usize, usize)>> = match &partitioning {
                Some(shared) => (0..shared.num_partitions())
                    .map(|index| filled.iter().map(|parent| (*parent, index)).collect())
                    .collect(),
                None => filled
                    .iter()
                    .flat_map(|&parent| (0..bodies[parent].layout.partitions()).map(move |index| vec![(parent, index)]))
                    .collect(),
            };
            let partitions = parts.into_iter().map(|parts| Concatenation { parts, location: None }).collect();
            Ok(Rdd::define(
                &context,
                origin,
                Concatenated { parents: rdds.iter().map(Parent::new).collect(), partitions, partitioning },
            ))
        })
    }
}

impl<T: Data> Rdd<T> {
    /// The records of this RDD and then those of `other`, as [`Context::union`] gives them.
    #[track_caller]
    pub fn union(&self, other: &Self) -> Self {
        self.context().union([self.clone(), other.clone()])
    }

    /// An RDD of these partitions alone, numbered from zero.
    pub(super) fn only_partitions(&self, origin: Origin, kept: RangeInclusive<usize>) -> Self {
        let partitions = kept.map(|index| Concatenation { parts: vec![(0, index)], location: None }).collect();
        let kept = Concatenated { parents: vec![Parent::new(self)], partitions, partitioning: None };
        Self::define(self.context(), origin, kept)
    }
}
