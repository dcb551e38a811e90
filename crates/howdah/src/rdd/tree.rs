//! Actions that merge the results of partitions on executors, level by level, before the driver merges the rest.

use super::transform::Keys;
use crate::capture::in_driver;
use crate::driver::Origin;
use crate::{Data, Func, Rdd, Records, Result};
use bytes::Bytes;
use howdah_core::{classify, encoding};

/// How many partitions each level above `leaves` has, by Spark's rule: a level must save more than it costs.
fn levels(leaves: usize, depth: usize) -> Result<Vec<usize>> {
    if depth == 0 {
        return Err(classify::invalid("the depth is 0, but must be 1 or more; Spark's default is 2"));
    }
    let fan_in = ((leaves as f64).powf(1.0 / depth as f64).ceil() as usize).max(2);
    let above = |count: &usize| (*count > fan_in + count.div_ceil(fan_in)).then_some(count / fan_in);
    Ok(std::iter::successors(Some(leaves), above).skip(1).collect())
}

impl<T: Data> Rdd<T> {
    /// As [`Self::reduce`], in a tree of about `depth` levels; Spark's default is 2.
    ///
    /// The driver then gets only a few results, so it suits large ones from many partitions. Each level is a shuffle.
    #[track_caller]
    pub fn tree_reduce<F: Func + Fn(T, T) -> T>(&self, merge: F, depth: usize) -> Result<Option<T>> {
        refuse_captures!(F);
        let origin = Origin::here("tree_reduce");
        let tops = self.merge_in_levels(origin, None, merge, depth)?;
        in_driver(origin, || tops.into_iter().reduce(merge))
    }

    /// As [`Self::aggregate`], in a tree as for [`Self::tree_reduce`]. Merging `zero` must change nothing.
    ///
    /// ```
    /// let numbers = howdah::Context::local(2).range(0..100, 20);
    /// let add = |(sum, count), x| (sum + x, count + 1);
    /// assert_eq!(numbers.tree_aggregate((0u64, 0u64), add, |a, b| (a.0 + b.0, a.1 + b.1), 2)?, (4950, 100));
    /// # Ok::<(), howdah::Error>(())
    /// ```
    #[track_caller]
    pub fn tree_aggregate<U: Data + Clone, A, M>(&self, zero: U, add: A, merge: M, depth: usize) -> Result<U>
    where
        A: Func + Fn(U, T) -> U,
        M: Func + Fn(U, U) -> U,
    {
        refuse_captures!(A, M);
        let origin = Origin::here("tree_aggregate");
        let leaves = self.summarize(origin, zero.clone(), move |zero, records, _| Ok(records.fold(zero, add)));
        let tops = leaves.merge_in_levels(origin, Some(encoding::to_bytes(&zero)?), merge, depth)?;
        in_driver(origin, || tops.into_iter().fold(zero, merge))
    }

    /// The results of the top level. As in Spark, each partition of each level starts from `zero`, if there is one.
    fn merge_in_levels(
        &self,
        origin: Origin,
        zero: Option<Bytes>,
        merge: impl Func + Fn(T, T) -> T,
        depth: usize,
    ) -> Result<Vec<T>> {
        let merge_each = |level: &Self| {
            level.transform(origin, Keys::Changed, zero.clone(), move |zero, records, _| {
                let zero = zero.map(|zero| encoding::from_bytes::<T>(&zero)).transpose()?;
                Ok(Records::new(zero.into_iter().chain(records).reduce(merge)))
            })
        };
        let top = self.reporting(origin, || {
            let (mut level, mut below) = (merge_each(self), self.num_partitions()?);
            for count in levels(below, depth).map_err(|error| classify::locate(origin, error))? {
                // Neighbours go together, so that `merge` need not be commutative.
                let router = |(below, count): (usize, usize), index: usize| Ok(move |_: &T| index * count / below);
                (level, below) = (merge_each(&level.exchange(origin, (count, None), (below, count), router)?), count);
            }
            Ok(level)
        });
        top?.collect_at(origin)
    }
}
