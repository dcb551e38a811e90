//! Estimates how many distinct values there are, in little memory: HyperLogLog.
//!
//! A sketch depends only on the set of hashes that it has seen, not on their order or on how they were merged. So the
//! estimate is the same for any partitioning, and after any retry.

use crate::{Result, classify};
use serde::{Deserialize, Serialize};
use std::hash::Hash;

/// Takes 32 MiB of registers.
const LEAST_DEVIATION: f64 = 0.0002;
/// A longer sorted list would be slow to insert into.
const MOST_LISTED: usize = 1024;

/// The hash of `value` that a [`Sketch`] takes.
#[inline]
pub fn hash_of<T: Hash>(value: &T) -> u64 {
    // Mixed again, since the estimate leans on every bit.
    xxhash_rust::xxh3::xxh3_64(&crate::hash::stable_hash(value).to_le_bytes())
}

/// A summary of a set of hashes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sketch {
    /// How many bits of a hash choose its register.
    precision: u32,
    /// The hashes in order, for as long as they take less room than registers would. Most keys have few values.
    listed: Vec<u64>,
    /// After that, one more than the most leading zeros that each register has seen in the other bits.
    registers: Vec<u8>,
}

impl Sketch {
    /// An empty sketch, with as many registers as Spark takes for this relative standard deviation.
    pub fn new(deviation: f64) -> Result<Self> {
        if deviation.is_nan() || deviation < LEAST_DEVIATION {
            return Err(classify::invalid(format_args!(
                "the relative deviation is {deviation}, but must be {LEAST_DEVIATION} or more; for an exact count, \
                 use distinct"
            )));
        }
        let precision = (2.0 * (1.054 / deviation).log2()).ceil().max(4.0) as u32;
        Ok(Self { precision, listed: Vec::new(), registers: Vec::new() })
    }

    /// Adds what [`hash_of`] gave.
    #[must_use]
    #[inline]
    pub fn with(mut self, hash: u64) -> Self {
        if !self.registers.is_empty() {
            self.register(hash);
        } else if let Err(place) = self.listed.binary_search(&hash) {
            self.listed.insert(place, hash);
            if self.listed.len() > MOST_LISTED.min((1 << self.precision) / size_of::<u64>()) {
                self.registers = vec![0; 1 << self.precision];
                std::mem::take(&mut self.listed).into_iter().for_each(|hash| self.register(hash));
            }
        }
        self
    }

    #[inline]
    fn register(&mut self, hash: u64) {
        let zeros = (hash << self.precision).leading_zeros().min(64 - self.precision);
        let register = &mut self.registers[(hash >> (64 - self.precision)) as usize];
        *register = (*register).max(zeros as u8 + 1);
    }

    /// The sketch of both sets. They must have been made for one deviation.
    #[must_use]
    pub fn merge(mut self, mut other: Self) -> Self {
        if self.registers.is_empty() {
            std::mem::swap(&mut self, &mut other);
        }
        self.registers.iter_mut().zip(other.registers).for_each(|(ours, theirs)| *ours = theirs.max(*ours));
        other.listed.into_iter().fold(self, Self::with)
    }

    /// About how many distinct hashes it has seen.
    pub fn estimate(&self) -> u64 {
        if self.registers.is_empty() {
            return self.listed.len() as u64;
        }
        // Ertl's estimator, which needs no table of biases. With 64-bit hashes, full registers need no correction.
        let size = self.registers.len() as f64;
        let empty = self.registers.iter().filter(|register| **register == 0).count() as f64;
        let filled = self.registers.iter().filter(|register| **register > 0);
        let sum = size * sigma(empty / size) + filled.map(|register| 0.5f64.powi((*register).into())).sum::<f64>();
        let alpha = 0.5 / std::f64::consts::LN_2 / (1.0 + 1.079 / size);
        (alpha * size * size / sum).round() as u64
    }
}

/// x + x² + 2x⁴ + 4x⁸ + ..., for an x below 1.
fn sigma(x: f64) -> f64 {
    let terms = std::iter::successors(Some((x * x, 1.0)), |(power, factor)| Some((power * power, factor * 2.0)));
    x + terms.take(64).map(|(power, factor)| power * factor).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sketch(deviation: f64, values: impl Iterator<Item = u64>) -> Sketch {
        values.map(|value| hash_of(&value)).fold(Sketch::new(deviation).unwrap(), Sketch::with)
    }

    #[test]
    fn the_error_is_within_the_deviation_and_has_no_bias_at_any_size() {
        for count in [10, 70, 300, 1300, 2600, 10_000] {
            let error =
                |set: u64| sketch(0.05, (0..count).map(|x| x << 20 | set)).estimate() as f64 / count as f64 - 1.0;
            let errors = Vec::from_iter((0..100).map(error));
            let (bias, variance) =
                errors.iter().fold((0.0, 0.0), |sums, e| (sums.0 + e / 100.0, sums.1 + e * e / 100.0));
            assert!(f64::abs(bias) < 0.015 && f64::sqrt(variance) < 0.055, "{count}: {bias}, {variance}");
        }
    }

    #[test]
    fn merging_gives_the_sketch_of_the_union_wherever_it_is_cut() {
        for (count, cut) in [(0, 0), (40, 10), (65, 64), (100, 50), (500, 3), (500, 497), (500, 250)] {
            let (low, high) = (sketch(0.05, 0..cut), sketch(0.05, (cut / 2..count).rev()));
            assert_eq!(low.clone().merge(high.clone()), sketch(0.05, 0..count));
            assert_eq!(high.merge(low), sketch(0.05, 0..count));
        }
    }

    #[test]
    fn a_deviation_that_cannot_work_is_refused() {
        assert!([f64::NAN, -1.0, 0.0, 0.0001].iter().all(|deviation| Sketch::new(*deviation).is_err()));
        assert_eq!([0.05, 5.0, f64::INFINITY].map(|deviation| Sketch::new(deviation).unwrap().precision), [9, 4, 4]);
    }
}
