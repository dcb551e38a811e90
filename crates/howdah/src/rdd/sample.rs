//! Random samples. Each partition draws from a generator of its own, so an attempt draws what the one before it did.

use super::transform::Keys;
use crate::driver::Origin;
use crate::{Data, Key, Rdd, Records, Result};
use howdah_core::classify;
use howdah_core::hash::stable_hash;
use howdah_core::records::raise;
use howdah_core::wire::result_too_large;
use itertools::Itertools;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use rand_distr::Poisson;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

/// The most copies of a record that may be expected.
const MAX_COPIES: f64 = u32::MAX as f64;

fn generator(seed: u64, partition: usize) -> SmallRng {
    SmallRng::seed_from_u64(stable_hash(&(seed, partition)))
}

fn check_fraction(fraction: f64, most: f64) -> Result<()> {
    match (0.0..=most).contains(&fraction) {
        true => Ok(()),
        false => Err(classify::invalid(format_args!("the fraction is {fraction}, but must be from 0 to {most}"))),
    }
}

/// How many copies of a record a sample takes.
#[derive(Clone, Copy)]
enum Chance {
    OneOrNone(f64),
    Any(Poisson<f64>),
}

impl Chance {
    fn new(with_replacement: bool, fraction: f64) -> Self {
        match Poisson::new(fraction) {
            Ok(copies) if with_replacement => Self::Any(copies),
            _ => Self::OneOrNone(fraction.min(1.0)),
        }
    }

    #[inline]
    fn draw(&self, random: &mut SmallRng) -> usize {
        match self {
            Self::OneOrNone(fraction) => random.random_bool(*fraction).into(),
            Self::Any(copies) => random.sample(copies) as usize,
        }
    }
}

impl<T: Data> Rdd<T> {
    /// A random sample, the same for the same seed though not the one that Spark would draw. Keeps the partitioner.
    ///
    /// Without replacement, `fraction` is the chance of each record. With it, it is how often each is expected.
    #[track_caller]
    pub fn sample(&self, with_replacement: bool, fraction: f64, seed: u64) -> Self
    where
        T: Clone,
    {
        let (origin, value) = (Origin::here("sample"), (with_replacement, fraction, seed));
        self.derive(origin, move |records| {
            check_fraction(fraction, if with_replacement { MAX_COPIES } else { 1.0 })?;
            Ok(records.transform(origin, Keys::Kept, value, |(with_replacement, fraction, seed), records, here| {
                let (chance, mut random) = (Chance::new(with_replacement, fraction), generator(seed, here.index));
                Ok(Records::new(records.flat_map(move |record| std::iter::repeat_n(record, chance.draw(&mut random)))))
            }))
        })
    }

    /// Deals the records at random into one RDD for each weight, in proportion to it. Keeps the partitioner.
    ///
    /// Each record is in exactly one of them, as long as this RDD comes out the same each time. Each computes all of
    /// this RDD, so persist it if that is dear.
    ///
    /// ```
    /// let parts = howdah::Context::local(2).range(0..100, 2).random_split(&[0.8, 0.2], 7);
    /// assert_eq!(parts[0].count()? + parts[1].count()?, 100);
    /// # Ok::<(), howdah::Error>(())
    /// ```
    #[track_caller]
    pub fn random_split(&self, weights: &[f64], seed: u64) -> Vec<Self> {
        let origin = Origin::here("random_split");
        let part = |share: Result<Range<f64>>| {
            self.derive(origin, move |records| {
                Ok(records.transform(origin, Keys::Kept, (share.clone()?, seed), |(share, seed), records, here| {
                    let mut random = generator(seed, here.index);
                    Ok(Records::new(records.filter(move |_| share.contains(&random.random::<f64>()))))
                }))
            })
        };
        shares(weights).into_iter().map(part).collect()
    }

    /// Exactly `count` random records, in random order; without replacement, all records if there are fewer.
    ///
    /// One job counts the records, and a second fetches those that were drawn.
    #[track_caller]
    pub fn take_sample(&self, with_replacement: bool, count: usize, seed: u64) -> Result<Vec<T>>
    where
        T: Clone,
    {
        let origin = Origin::here("take_sample");
        let sizes = if count == 0 { Vec::new() } else { self.sizes(origin).collect_at(origin)? };
        let limit = self.context().driver.settings.max_result_size;
        let draw = || Draw::new(&sizes, with_replacement, count, seed, limit);
        let Draw { places, order } = self.reporting(origin, || draw().map_err(|it| classify::locate(origin, it)))?;
        let partitions = places.keys().copied().collect();
        let drawn = self.transform(origin, Keys::Changed, places, |mut places, mut records, here| {
            let gaps = gaps(places.remove(&here.index).unwrap_or_default());
            Ok(Records::new(gaps.map(move |gap| records.nth(gap).unwrap_or_else(|| fewer_than_counted()))))
        });
        let drawn = drawn.gather(origin, partitions)?;
        Ok(order.into_iter().map(|index| drawn[index].clone()).collect())
    }
}

impl<K: Key + Clone, V: Data + Clone> Rdd<(K, V)> {
    /// As [`Self::sample`], with a fraction for each key. As in Spark, a key that has none fails the job.
    #[track_caller]
    pub fn sample_by_key(
        &self,
        with_replacement: bool,
        fractions: impl IntoIterator<Item = (K, f64)>,
        seed: u64,
    ) -> Self {
        let (origin, fractions) = (Origin::here("sample_by_key"), Vec::from_iter(fractions));
        self.derive(origin, move |pairs| {
            fractions.iter().try_for_each(|(_, fraction)| check_fraction(*fraction, MAX_COPIES))?;
            let value = (with_replacement, fractions.clone(), seed);
            Ok(pairs.transform(origin, Keys::Kept, value, |(with_replacement, fractions, seed), pairs, here| {
                let chances: HashMap<K, Chance> = fractions
                    .into_iter()
                    .map(|(key, fraction)| (key, Chance::new(with_replacement, fraction)))
                    .collect();
                let mut random = generator(seed, here.index);
                Ok(Records::new(pairs.flat_map(move |pair| {
                    let chance = chances.get(&pair.0).unwrap_or_else(|| no_fraction(serde_json::to_string(&pair.0)));
                    std::iter::repeat_n(pair, chance.draw(&mut random))
                })))
            }))
        })
    }
}

#[cold]
fn no_fraction(key: serde_json::Result<String>) -> ! {
    let key = key.map_or("a key".into(), |key| format!("the key {key:.200}"));
    raise(classify::invalid(format_args!("{key} has no fraction; give it one, or 0 to leave it out")))
}

#[cold]
fn fewer_than_counted() -> ! {
    raise(classify::invalid(
        "a partition has fewer records than when it was counted, as after a filter that draws a random number; \
         persist or checkpoint the RDD first",
    ))
}

/// Cuts `0.0..1.0` in proportion to `weights`, with no gap.
fn shares(weights: &[f64]) -> Vec<Result<Range<f64>>> {
    let sums = Vec::from_iter([0.0].iter().chain(weights).scan(0.0, |sum, weight| {
        *sum += weight;
        Some(*sum)
    }));
    let total: f64 = sums[weights.len()];
    let is_valid = weights.iter().all(|weight| *weight >= 0.0) && total > 0.0 && total.is_finite();
    let share = |sums: &[f64]| match is_valid {
        true => Ok(sums[0] / total..sums[1] / total),
        false => Err(classify::invalid(format_args!(
            "the weights are {weights:?}, but none may be negative, and their sum must be finite and above 0"
        ))),
    };
    sums.windows(2).map(share).collect()
}

/// The records that `take_sample` takes.
struct Draw {
    /// For each partition that has any, their distinct places in it, in rising order.
    places: BTreeMap<usize, Vec<usize>>,
    /// The sample, as indices into all those records.
    order: Vec<usize>,
}

impl Draw {
    /// `sizes` are those of the partitions, and `limit` is the most bytes that the driver should hold.
    fn new(sizes: &[u64], with_replacement: bool, count: usize, seed: u64, limit: u64) -> Result<Self> {
        let (total, mut random) = (sizes.iter().sum::<u64>() as usize, SmallRng::seed_from_u64(seed));
        let count = if with_replacement && total > 0 { count } else { count.min(total) };
        if count.saturating_mul(size_of::<usize>()) as u64 > limit {
            return Err(result_too_large(limit));
        }
        let drawn = match with_replacement {
            true => (0..count).map(|_| random.random_range(0..total)).collect(),
            false => rand::seq::index::sample(&mut random, total, count).into_vec(),
        };
        let distinct: Vec<usize> = drawn.iter().copied().sorted_unstable().dedup().collect();
        let (mut places, mut partition, mut start) = (BTreeMap::<_, Vec<_>>::new(), 0, 0);
        for place in &distinct {
            while place - start >= sizes[partition] as usize {
                (start, partition) = (start + sizes[partition] as usize, partition + 1);
            }
            places.entry(partition).or_default().push(place - start);
        }
        Ok(Self { places, order: drawn.iter().map(|place| distinct.partition_point(|other| other < place)).collect() })
    }
}

/// How many records to pass over before each of `places`.
fn gaps(places: Vec<usize>) -> impl Iterator<Item = usize> {
    places.into_iter().scan(0, |next, place| Some(place - std::mem::replace(next, place + 1)))
}
