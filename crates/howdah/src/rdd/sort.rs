//! Sorting, and the sample that it takes to choose its ranges.

use super::exchange::default_reducers;
use super::transform::Keys;
use crate::driver::Origin;
use crate::partitioner::check_count;
use crate::{Data, Func, IntoPartitioner, Partitioning, RangePartitioner, Rdd, Records, Result};
use howdah_core::encoding;
use howdah_core::operators::sort_by_key;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

const SAMPLES_PER_RANGE: usize = 20;
const MAX_SAMPLES: usize = 1_000_000;
/// Covers input partitions of somewhat uneven size.
const OVERSAMPLING: usize = 3;

impl<K: Data + Ord, V: Data> Rdd<(K, V)> {
    /// Sorts by key, across partitions and within each. Pairs with equal keys keep their order.
    ///
    /// The input is computed twice, first for a sample of its keys; persist it if that is dear. Few distinct keys give
    /// fewer partitions than the input has.
    #[track_caller]
    pub fn sort_by_key(&self, ascending: bool) -> Self {
        self.sort_at(Origin::here("sort_by_key"), None, ascending)
    }

    /// As [`Self::sort_by_key`], in at most this many partitions.
    #[track_caller]
    pub fn sort_by_key_in(&self, partitions: usize, ascending: bool) -> Self {
        self.sort_at(Origin::here("sort_by_key"), Some(partitions), ascending)
    }

    /// Moves each pair to the partition of its key, and sorts each partition by key.
    #[track_caller]
    pub fn repartition_and_sort_within_partitions(&self, partitioner: impl IntoPartitioner<K>) -> Self {
        let (origin, partitioning) =
            (Origin::here("repartition_and_sort_within_partitions"), partitioner.into_partitioner());
        self.derive(origin, move |pairs| pairs.sort_within(origin, &partitioning.clone()?, true))
    }

    /// The pairs whose keys are from `lower` to `upper`, both included.
    ///
    /// After a sort or a [`RangePartitioner`], only the partitions that can hold such keys are read, and the result
    /// has only those.
    #[track_caller]
    pub fn filter_by_range(&self, lower: K, upper: K) -> Self {
        let (origin, bounds) = (Origin::here("filter_by_range"), (lower, upper));
        self.derive(origin, move |pairs| {
            let candidates = match pairs.partitioner()?.filter(|partitioning| partitioning.is_by_range) {
                Some(ranges) => {
                    let route = ranges.route::<K>()?;
                    let (first, last) = (route(&bounds.0), route(&bounds.1));
                    pairs.only_partitions(origin, first.min(last)..=first.max(last))
                }
                None => pairs.clone(),
            };
            Ok(candidates.transform(origin, Keys::Kept, encoding::to_bytes(&bounds)?, |bounds, pairs, _| {
                let (lower, upper): (K, K) = encoding::from_bytes(&bounds)?;
                Ok(Records::new(pairs.filter(move |pair| lower <= pair.0 && pair.0 <= upper)))
            }))
        })
    }

    fn sort_at(&self, origin: Origin, partitions: Option<usize>, ascending: bool) -> Self {
        self.derive(origin, move |pairs| {
            let partitions = partitions.map_or_else(|| pairs.num_partitions().map(default_reducers), Ok)?;
            let ranges = RangePartitioner::with_bounds(pairs.range_bounds(origin, partitions)?, ascending);
            pairs.sort_within(origin, &Partitioning::new(ranges)?, ascending)
        })
    }

    fn sort_within(&self, origin: Origin, partitioning: &Partitioning, ascending: bool) -> Result<Self> {
        Ok(self.partitioned(origin, partitioning)?.transform(
            origin,
            Keys::Kept,
            ascending,
            |ascending, pairs, here| sort_by_key(pairs, ascending, here.task.scratch()),
        ))
    }

    fn range_bounds(&self, origin: Origin, ranges: usize) -> Result<Vec<K>> {
        let inputs = self.num_partitions()?;
        if check_count(ranges)? == 1 || inputs == 0 {
            return Ok(Vec::new());
        }
        let wanted = (SAMPLES_PER_RANGE * ranges).min(MAX_SAMPLES);
        let each = (OVERSAMPLING * wanted).div_ceil(inputs);
        let mut samples = self.sample_keys(origin, each, (0..inputs).collect())?;

        // A partition that holds far more than its share is sampled again, so that its keys can be told apart.
        let total: u64 = samples.iter().map(|sample| sample.0).sum();
        let deserved = |index: usize| (samples[index].0 as f64 / total.max(1) as f64 * wanted as f64) as usize;
        let heavy: Vec<usize> = (0..inputs).filter(|index| deserved(*index) > each).collect();
        let again = self.sample_keys(origin, heavy.iter().copied().map(deserved).max().unwrap_or(0), heavy.clone())?;
        heavy.into_iter().zip(again).for_each(|(index, sample)| samples[index] = sample);

        let weigh = |(records, keys): (u64, Vec<K>)| {
            let weight = records as f64 / keys.len() as f64;
            keys.into_iter().map(move |key| (key, weight))
        };
        Ok(choose_bounds(samples.into_iter().flat_map(weigh).collect(), ranges))
    }

    /// For each of `partitions`, its number of records and up to `size` of its keys.
    fn sample_keys(&self, origin: Origin, size: usize, partitions: Vec<usize>) -> Result<Vec<(u64, Vec<K>)>> {
        let samples = self.summarize(origin, size, |size, pairs, here| {
            let mut random = SmallRng::seed_from_u64(here.index as u64);
            let (mut seen, mut reservoir) = (0, Vec::new());
            for (key, _) in pairs {
                seen += 1;
                if reservoir.len() < size {
                    reservoir.push(key);
                } else if let Some(slot) = reservoir.get_mut(random.random_range(0..seen)) {
                    *slot = key;
                }
            }
            Ok((seen as u64, reservoir))
        });
        samples.gather(origin, partitions)
    }
}

/// Cuts weighted keys into `ranges` of about equal weight, or fewer if keys repeat.
fn choose_bounds<K: Ord>(mut keys: Vec<(K, f64)>, ranges: usize) -> Vec<K> {
    keys.sort_by(|a, b| a.0.cmp(&b.0));
    let ranges = ranges.min(keys.len());
    let step = keys.iter().map(|key| key.1).sum::<f64>() / ranges as f64;
    let (mut bounds, mut weight) = (Vec::new(), 0.0);
    for (key, own_weight) in keys {
        weight += own_weight;
        if bounds.len() + 1 < ranges
            && weight >= step * (bounds.len() + 1) as f64
            && bounds.last().is_none_or(|last| key > *last)
        {
            bounds.push(key);
        }
    }
    bounds
}

impl<K: Data + Ord> RangePartitioner<K> {
    /// Runs a job that samples the keys of `pairs`, and cuts them into at most `partitions` ranges.
    #[track_caller]
    pub fn new<V: Data>(partitions: usize, pairs: &Rdd<(K, V)>, ascending: bool) -> Result<Self> {
        Ok(Self::with_bounds(pairs.range_bounds(Origin::here("RangePartitioner"), partitions)?, ascending))
    }
}

impl<T: Data> Rdd<T> {
    /// Sorts by the key that `key` gives for each record, as [`Rdd::sort_by_key`] does.
    #[track_caller]
    pub fn sort_by<K: Data + Ord, F: Func + Fn(&T) -> K>(&self, key: F, ascending: bool) -> Self {
        refuse_captures!(F);
        let origin = Origin::here("sort_by");
        self.key_by(key).sort_at(origin, None, ascending).values_at(origin)
    }

    /// As [`Self::sort_by`], in at most this many partitions.
    #[track_caller]
    pub fn sort_by_in<K: Data + Ord, F: Func + Fn(&T) -> K>(&self, partitions: usize, key: F, ascending: bool) -> Self {
        refuse_captures!(F);
        let origin = Origin::here("sort_by");
        self.key_by(key).sort_at(origin, Some(partitions), ascending).values_at(origin)
    }
}
