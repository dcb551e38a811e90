//! Operators that match the keys of two RDDs. An input that is already partitioned as the result is not shuffled.

use super::exchange::{Wanted, default_reducers};
use super::transform::Keys;
use super::zip::Pairing;
use crate::driver::Origin;
use crate::{Data, Func, IntoPartitioner, Key, Rdd, Records};
use howdah_core::memory::Scratch;
use howdah_core::operators::{Groups, Joined, Side, cogroup, outer_join, unmatched};
use itertools::{Either, Itertools};

/// Each key, with its values from each of two RDDs.
type Cogrouped<K, V, W> = Rdd<(K, (Vec<V>, Vec<W>))>;
/// Each key, with a value from either of two RDDs or from both.
type FullyJoined<K, V, W> = Rdd<(K, (Option<V>, Option<W>))>;

impl<K: Key, V: Data> Rdd<(K, V)> {
    fn match_keys<W: Data, U: Data>(
        &self,
        other: &Rdd<(K, W)>,
        origin: Origin,
        wanted: Wanted,
        finish: impl Func + Fn(Groups<K, Side<V, W>>, &Scratch) -> Records<(K, U)>,
    ) -> Rdd<(K, U)> {
        let right = other.clone();
        self.derive(origin, move |left| {
            let partitioning = wanted.or_default::<K>(&[&left.node, &right.node])?;
            let (left, right) = (left.partitioned(origin, &partitioning)?, right.partitioned(origin, &partitioning)?);
            Ok(left.meet(&right, origin, Pairing::ByKey(partitioning), move |left, right, task| {
                Ok(finish(cogroup(left, right, task.scratch())?, task.scratch()))
            }))
        })
    }

    fn cogroup_at<W: Data>(&self, other: &Rdd<(K, W)>, origin: Origin, wanted: Wanted) -> Cogrouped<K, V, W> {
        self.match_keys(other, origin, wanted, |groups, _| {
            Records::new(groups.map(|_, values| {
                values.partition_map(|value| match value {
                    Side::Left(value) => Either::Left(value),
                    Side::Right(value) => Either::Right(value),
                })
            }))
        })
    }

    /// Lists each key's values from this RDD and from `other`. One key's lists must fit in memory.
    #[track_caller]
    pub fn cogroup<W: Data>(&self, other: &Rdd<(K, W)>) -> Cogrouped<K, V, W> {
        self.cogroup_at(other, Origin::here("cogroup"), Wanted::DEFAULT)
    }

    /// As [`Self::cogroup`], in the given partitions.
    #[track_caller]
    pub fn cogroup_in<W: Data>(&self, partitioner: impl IntoPartitioner<K>, other: &Rdd<(K, W)>) -> Cogrouped<K, V, W> {
        self.cogroup_at(other, Origin::here("cogroup"), Wanted::this(partitioner))
    }
}

impl<K: Key + Clone, V: Data + Clone> Rdd<(K, V)> {
    fn join_at<W: Data + Clone, U: Data>(
        &self,
        other: &Rdd<(K, W)>,
        origin: Origin,
        wanted: Wanted,
        keep: impl Func + Fn(Option<V>, Option<W>) -> Option<U>,
    ) -> Rdd<(K, U)> {
        self.match_keys(other, origin, wanted, move |groups, scratch| {
            let kept = move |(key, left, right): Joined<K, V, W>| Some((key, keep(left, right)?));
            Records::new(outer_join(groups, scratch).filter_map(kept))
        })
    }

    /// Pairs every value of a key with every value that `other` has for it. Either side may be larger than memory,
    /// for one key too.
    ///
    /// ```
    /// let context = howdah::Context::local(2);
    /// let (names, ages) = (context.parallelize([(1, 'a'), (2, 'b')], 2), context.parallelize([(1, 30)], 1));
    /// assert_eq!(names.join(&ages).collect()?, [(1, ('a', 30))]);
    /// # Ok::<(), howdah::Error>(())
    /// ```
    #[track_caller]
    pub fn join<W: Data + Clone>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (V, W))> {
        self.join_at(other, Origin::here("join"), Wanted::DEFAULT, Option::zip)
    }

    /// As [`Self::join`], in the given partitions.
    #[track_caller]
    pub fn join_in<W: Data + Clone>(
        &self,
        partitioner: impl IntoPartitioner<K>,
        other: &Rdd<(K, W)>,
    ) -> Rdd<(K, (V, W))> {
        self.join_at(other, Origin::here("join"), Wanted::this(partitioner), Option::zip)
    }

    /// As [`Self::join`], and keeps the pairs whose key `other` lacks.
    #[track_caller]
    pub fn left_outer_join<W: Data + Clone>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (V, Option<W>))> {
        self.join_at(other, Origin::here("left_outer_join"), Wanted::DEFAULT, with_left)
    }

    /// As [`Self::left_outer_join`], in the given partitions.
    #[track_caller]
    pub fn left_outer_join_in<W: Data + Clone>(
        &self,
        partitioner: impl IntoPartitioner<K>,
        other: &Rdd<(K, W)>,
    ) -> Rdd<(K, (V, Option<W>))> {
        self.join_at(other, Origin::here("left_outer_join"), Wanted::this(partitioner), with_left)
    }

    /// As [`Self::join`], and keeps the pairs of `other` whose key this RDD lacks.
    #[track_caller]
    pub fn right_outer_join<W: Data + Clone>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (Option<V>, W))> {
        self.join_at(other, Origin::here("right_outer_join"), Wanted::DEFAULT, with_right)
    }

    /// As [`Self::right_outer_join`], in the given partitions.
    #[track_caller]
    pub fn right_outer_join_in<W: Data + Clone>(
        &self,
        partitioner: impl IntoPartitioner<K>,
        other: &Rdd<(K, W)>,
    ) -> Rdd<(K, (Option<V>, W))> {
        self.join_at(other, Origin::here("right_outer_join"), Wanted::this(partitioner), with_right)
    }

    /// As [`Self::join`], and keeps the unmatched pairs of both.
    #[track_caller]
    pub fn full_outer_join<W: Data + Clone>(&self, other: &Rdd<(K, W)>) -> FullyJoined<K, V, W> {
        self.join_at(other, Origin::here("full_outer_join"), Wanted::DEFAULT, with_either)
    }

    /// As [`Self::full_outer_join`], in the given partitions.
    #[track_caller]
    pub fn full_outer_join_in<W: Data + Clone>(
        &self,
        partitioner: impl IntoPartitioner<K>,
        other: &Rdd<(K, W)>,
    ) -> FullyJoined<K, V, W> {
        self.join_at(other, Origin::here("full_outer_join"), Wanted::this(partitioner), with_either)
    }
}

fn with_left<V, W>(left: Option<V>, right: Option<W>) -> Option<(V, Option<W>)> {
    Some((left?, right))
}

fn with_right<V, W>(left: Option<V>, right: Option<W>) -> Option<(Option<V>, W)> {
    Some((left, right?))
}

fn with_either<V, W>(left: Option<V>, right: Option<W>) -> Option<(Option<V>, Option<W>)> {
    Some((left, right))
}

impl<K: Key + Clone, V: Data> Rdd<(K, V)> {
    /// The result keeps this RDD's partitioner, or its number of partitions, since it can be no larger.
    fn subtract_at(&self, other: &Rdd<(K, ())>, origin: Origin, wanted: Wanted) -> Self {
        let right = other.clone();
        self.derive(origin, move |left| {
            let hashed = || IntoPartitioner::<K>::into_partitioner(default_reducers(left.num_partitions()?));
            let partitioning = wanted.or_else(|| left.partitioner()?.map_or_else(hashed, Ok))?;
            Ok(left.match_keys(&right, origin, Wanted::this::<K>(partitioning), |groups, _| {
                Records::new(unmatched(groups))
            }))
        })
    }

    fn subtract_keys_at<W: Data>(&self, other: &Rdd<(K, W)>, origin: Origin, wanted: Wanted) -> Self {
        self.subtract_at(&other.adapt(origin, Keys::Kept, |pairs| pairs.map(|(key, _)| (key, ()))), origin, wanted)
    }

    /// The pairs whose key `other` lacks.
    #[track_caller]
    pub fn subtract_by_key<W: Data>(&self, other: &Rdd<(K, W)>) -> Self {
        self.subtract_keys_at(other, Origin::here("subtract_by_key"), Wanted::DEFAULT)
    }

    /// As [`Self::subtract_by_key`], in the given partitions.
    #[track_caller]
    pub fn subtract_by_key_in<W: Data>(&self, partitioner: impl IntoPartitioner<K>, other: &Rdd<(K, W)>) -> Self {
        self.subtract_keys_at(other, Origin::here("subtract_by_key"), Wanted::this(partitioner))
    }
}

impl<T: Key + Clone> Rdd<T> {
    /// The records that `other` lacks, duplicates included.
    #[track_caller]
    pub fn subtract(&self, other: &Self) -> Self {
        let origin = Origin::here("subtract");
        self.as_keys(origin).subtract_at(&other.as_keys(origin), origin, Wanted::DEFAULT).keys_at(origin)
    }

    /// As [`Self::subtract`], in the given partitions.
    #[track_caller]
    pub fn subtract_in(&self, partitioner: impl IntoPartitioner<T>, other: &Self) -> Self {
        let origin = Origin::here("subtract");
        self.as_keys(origin).subtract_at(&other.as_keys(origin), origin, Wanted::this(partitioner)).keys_at(origin)
    }
}

impl<T: Key> Rdd<T> {
    /// One of each record that both RDDs have.
    #[track_caller]
    pub fn intersection(&self, other: &Self) -> Self {
        self.intersection_at(other, Origin::here("intersection"), Wanted::DEFAULT)
    }

    /// As [`Self::intersection`], in the given partitions.
    #[track_caller]
    pub fn intersection_in(&self, partitioner: impl IntoPartitioner<T>, other: &Self) -> Self {
        self.intersection_at(other, Origin::here("intersection"), Wanted::this(partitioner))
    }

    fn intersection_at(&self, other: &Self, origin: Origin, wanted: Wanted) -> Self {
        let common = self.as_keys(origin).match_keys(&other.as_keys(origin), origin, wanted, |groups, _| {
            let on_both_sides = groups.map(|_, sides| !sides.map(|side| matches!(side, Side::Left(()))).all_equal());
            Records::new(on_both_sides.filter(|record| record.1))
        });
        common.keys_at(origin)
    }
}
