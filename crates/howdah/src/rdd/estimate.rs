//! Estimates of how many distinct records there are. Only hashing is generic in the record; the rest is built once.

use super::exchange::Wanted;
use super::transform::Keys;
use crate::driver::Origin;
use crate::{Data, IntoPartitioner, Key, Rdd, Result};
use howdah_core::classify;
use howdah_core::distinct::{Sketch, hash_of};
use std::hash::Hash;

impl<T: Data + Hash> Rdd<T> {
    /// About how many distinct records there are, with no shuffle. It is the same for any partitioning.
    ///
    /// `relative_sd` is the standard deviation of the error, as a fraction from 0.0002 up. Spark's default of 0.05
    /// takes 512 bytes for each partition, and half that deviation takes four times as much.
    #[track_caller]
    pub fn count_approx_distinct(&self, relative_sd: f64) -> Result<u64> {
        let origin = Origin::here("count_approx_distinct");
        let hashes = self.adapt(origin, Keys::Changed, |records| records.map(|record| hash_of(&record)));
        estimate(&hashes, origin, relative_sd)
    }
}

#[inline(never)]
fn estimate(hashes: &Rdd<u64>, origin: Origin, relative_sd: f64) -> Result<u64> {
    let empty = hashes.reporting(origin, || Sketch::new(relative_sd).map_err(|it| classify::locate(origin, it)))?;
    Ok(hashes.aggregate_all(origin, empty, Sketch::with, Sketch::merge)?.estimate())
}

impl<K: Key, V: Data + Hash> Rdd<(K, V)> {
    /// About how many distinct values each key has, as [`Self::count_approx_distinct`] estimates it. One shuffle
    /// carries at most a sketch for each key and partition.
    #[track_caller]
    pub fn count_approx_distinct_by_key(&self, relative_sd: f64) -> Rdd<(K, u64)> {
        self.estimate_by_key(Origin::here("count_approx_distinct_by_key"), Wanted::DEFAULT, relative_sd)
    }

    /// As [`Self::count_approx_distinct_by_key`], in the given partitions.
    #[track_caller]
    pub fn count_approx_distinct_by_key_in(
        &self,
        partitioner: impl IntoPartitioner<K>,
        relative_sd: f64,
    ) -> Rdd<(K, u64)> {
        self.estimate_by_key(Origin::here("count_approx_distinct_by_key"), Wanted::this(partitioner), relative_sd)
    }

    fn estimate_by_key(&self, origin: Origin, wanted: Wanted, relative_sd: f64) -> Rdd<(K, u64)> {
        let hashes = self.adapt(origin, Keys::Kept, |pairs| pairs.map(|(key, value)| (key, hash_of(&value))));
        estimate_each(&hashes, origin, wanted, relative_sd)
    }
}

fn estimate_each<K: Key>(hashes: &Rdd<(K, u64)>, origin: Origin, wanted: Wanted, relative_sd: f64) -> Rdd<(K, u64)> {
    hashes.derive(origin, move |hashes| {
        let sketches =
            hashes.aggregate_at(origin, wanted.clone(), Sketch::new(relative_sd)?, Sketch::with, Sketch::merge);
        Ok(sketches.adapt(origin, Keys::Kept, |pairs| pairs.map(|(key, sketch)| (key, sketch.estimate()))))
    })
}
