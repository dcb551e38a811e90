//! Actions on numbers. As in Spark, they compute in 64-bit floats.

use crate::driver::Origin;
use crate::{Data, Rdd, Result};
use howdah_core::classify;
use serde::{Deserialize, Serialize};

/// Each task returns a count for each bucket.
const MAX_BUCKETS: usize = 10_000_000;

/// A record that can be summed and averaged.
pub trait Number: Data {
    /// The nearest float.
    fn to_f64(self) -> f64;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Number for $number {
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}

numbers!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, f32, f64);

/// The count, mean, spread and range of some numbers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stats {
    count: u64,
    mean: f64,
    /// The sum of squared distances from the mean.
    spread: f64,
    min: f64,
    max: f64,
}

impl Stats {
    const EMPTY: Self = Self { count: 0, mean: 0.0, spread: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY };

    fn of(value: f64) -> Self {
        Self { count: 1, mean: value, spread: 0.0, min: value, max: value }
    }

    /// Merges means and spreads rather than sums of squares, which would lose precision far from zero.
    fn merge(self, other: Self) -> Self {
        if self.count == 0 || other.count == 0 {
            return if self.count == 0 { other } else { self };
        }
        let (count, distance) = (self.count + other.count, other.mean - self.mean);
        let share = other.count as f64 / count as f64;
        // As in Java, and unlike `f64::min`, a NaN wins.
        let either =
            |a: f64, b: f64, pick: fn(f64, f64) -> f64| if a.is_nan() || b.is_nan() { f64::NAN } else { pick(a, b) };
        Self {
            count,
            mean: self.mean + distance * share,
            spread: self.spread + other.spread + distance * distance * self.count as f64 * share,
            min: either(self.min, other.min, f64::min),
            max: either(self.max, other.max, f64::max),
        }
    }

    /// How many numbers there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Their mean; zero if there are none.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// Their sum.
    pub fn sum(&self) -> f64 {
        self.mean * self.count as f64
    }

    /// The least; infinity if there are none.
    pub fn min(&self) -> f64 {
        self.min
    }

    /// The greatest; minus infinity if there are none.
    pub fn max(&self) -> f64 {
        self.max
    }

    /// The variance of the numbers as a population; NaN if there are none.
    pub fn variance(&self) -> f64 {
        self.spread / self.count as f64
    }

    /// The variance of the numbers as a sample; NaN if there are fewer than two.
    pub fn sample_variance(&self) -> f64 {
        self.spread / self.count.saturating_sub(1) as f64
    }

    /// The square root of [`Self::variance`].
    pub fn stdev(&self) -> f64 {
        self.variance().sqrt()
    }

    /// The square root of [`Self::sample_variance`].
    pub fn sample_stdev(&self) -> f64 {
        self.sample_variance().sqrt()
    }
}

impl<T: Number> Rdd<T> {
    /// The sum. For an exact sum of integers past 2^53, use [`Self::fold`].
    #[track_caller]
    pub fn sum(&self) -> Result<f64> {
        self.aggregate_all(Origin::here("sum"), 0.0, |sum, number| sum + number.to_f64(), |a, b| a + b)
    }

    /// The mean; zero if there are no records.
    #[track_caller]
    pub fn mean(&self) -> Result<f64> {
        Ok(self.stats_at(Origin::here("mean"))?.mean())
    }

    /// The count, mean, variance and range, from one pass.
    #[track_caller]
    pub fn stats(&self) -> Result<Stats> {
        self.stats_at(Origin::here("stats"))
    }

    fn stats_at(&self, origin: Origin) -> Result<Stats> {
        self.aggregate_all(origin, Stats::EMPTY, |stats, number| stats.merge(Stats::of(number.to_f64())), Stats::merge)
    }

    /// Cuts the range of the records into even buckets, and returns their edges and how many records each has.
    ///
    /// If all records are equal there is one bucket. No records, a NaN or an infinity is an error.
    #[track_caller]
    pub fn histogram(&self, buckets: usize) -> Result<(Vec<f64>, Vec<u64>)> {
        let origin = Origin::here("histogram");
        if !(1..=MAX_BUCKETS).contains(&buckets) {
            return Err(classify::invalid(format_args!(
                "{origin}: there must be from 1 to {MAX_BUCKETS} buckets, not {buckets}"
            )));
        }
        let Stats { min, max, .. } = self.stats_at(origin)?;
        if !(max - min).is_finite() {
            return Err(classify::invalid(format_args!("{origin}: the RDD is empty, or holds a NaN or an infinity")));
        }
        let buckets = if min == max { 1 } else { buckets };
        let edges =
            (0..buckets).map(|bucket| min + bucket as f64 * (max - min) / buckets as f64).chain([max]).collect();
        let counts = self.count_buckets(origin, buckets, (min, max, buckets), |&(min, max, buckets), value| {
            Some((((value - min) / (max - min) * buckets as f64) as usize).min(buckets - 1))
        });
        Ok((edges, counts?))
    }

    /// How many records fall between each two of `edges`, which must rise.
    ///
    /// A bucket includes its lower edge, and the last its upper edge too. Other records, and NaN, are not counted.
    #[track_caller]
    pub fn histogram_in(&self, edges: &[f64]) -> Result<Vec<u64>> {
        let origin = Origin::here("histogram");
        if edges.len() < 2 || !edges.is_sorted() {
            return Err(classify::invalid(format_args!("{origin}: there must be two edges or more, in rising order")));
        }
        self.count_buckets(origin, edges.len() - 1, edges.to_vec(), |edges, value| {
            let inner = &edges[1..edges.len() - 1];
            (edges[0]..=edges[edges.len() - 1]).contains(&value).then(|| inner.partition_point(|edge| *edge <= value))
        })
    }

    fn count_buckets<C: Data>(
        &self,
        origin: Origin,
        buckets: usize,
        shape: C,
        bucket_of: impl crate::Func + Fn(&C, f64) -> Option<usize>,
    ) -> Result<Vec<u64>> {
        let partials = self.run(origin, (buckets, shape), move |(buckets, shape), numbers, _| {
            let mut counts = vec![0u64; buckets];
            numbers.filter_map(|number| bucket_of(&shape, number.to_f64())).for_each(|bucket| counts[bucket] += 1);
            Ok(counts)
        })?;
        Ok((0..buckets).map(|bucket| partials.iter().map(|counts| counts[bucket]).sum()).collect())
    }
}
