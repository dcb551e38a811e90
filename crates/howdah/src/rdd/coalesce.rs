//! Changes the number of partitions without regard to keys.

use super::union::{Concatenated, Concatenation};
use crate::driver::{Origin, Walk};
use crate::location::Place;
use crate::partitioner::check_count;
use crate::{Data, Location, Parent, Rdd, Result};
use howdah_core::hash::stable_hash;

impl<T: Data> Rdd<T> {
    /// Merges partitions until there are at most `partitions`, with no shuffle.
    ///
    /// Partitions on one host go together as far as balance allows, so their order is kept only if they prefer no host.
    #[track_caller]
    pub fn coalesce(&self, partitions: usize) -> Self {
        let origin = Origin::here("coalesce");
        self.derive(origin, move |parent| {
            let (count, mut walk) = (parent.num_partitions()?, Walk::new(&parent.context().driver));
            let preferences =
                (0..count).map(|index| Ok(walk.visit(&parent.node, index)?.preference)).collect::<Result<Vec<_>>>()?;
            let placed = parent.context().driver.settings.locality;
            let hosts: Vec<_> = preferences
                .iter()
                .map(|preference| if placed { preference.hosts.clone() } else { Vec::new() })
                .collect();
            let groups = howdah_locality::coalesce(&hosts, check_count(partitions)?).into_iter().map(|group| {
                let bytes = group.parents.iter().map(|index| preferences[*index].bytes).sum();
                Concatenation {
                    parts: group.parents.into_iter().map(|index| (0, index)).collect(),
                    location: group.host.map(|host| Location { place: Place::Disk(host), bytes }),
                }
            });
            let merged =
                Concatenated { parents: vec![Parent::new(parent)], partitions: groups.collect(), partitioning: None };
            Ok(Self::define(parent.context(), origin, merged))
        })
    }

    /// Deals the records round-robin into exactly `partitions`, with a shuffle: Spark's `coalesce(n, shuffle = true)`.
    #[track_caller]
    pub fn repartition(&self, partitions: usize) -> Self {
        let origin = Origin::here("repartition");
        self.derive(origin, move |records| {
            records.exchange(origin, (check_count(partitions)?, None), partitions, |partitions, map| {
                // Each map task starts elsewhere, or short inputs would all land in the first partitions.
                let mut turn = stable_hash(&map) as usize % partitions;
                Ok(move |_: &T| {
                    turn = if turn + 1 == partitions { 0 } else { turn + 1 };
                    turn
                })
            })
        })
    }
}
