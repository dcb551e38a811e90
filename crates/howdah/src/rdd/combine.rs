//! Operators that bring the values of each key together.

use super::exchange::{Wanted, default_reducers};
use super::transform::Keys;
use crate::driver::Origin;
use crate::{Data, Func, IntoPartitioner, Key, Rdd, Records, Values};
use howdah_core::operators::{Combiner, Emitter, Groups, combine_emitted, combine_fully, combine_partly};
use std::any::Any;

const PAIRS_BETWEEN_CHECKS: usize = 16;

impl<K: Key, V: Data> Rdd<(K, V)> {
    fn combine<Z: Data + Clone, C: Data>(
        &self,
        origin: Origin,
        wanted: Wanted,
        zero: Z,
        create: impl Func + Fn(&Z, V) -> C,
        add: impl Func + Fn(C, V) -> C,
        merge: impl Func + Fn(C, C) -> C,
    ) -> Rdd<(K, C)> {
        self.derive(origin, move |pairs| {
            let partitioning = wanted.or_default::<K>(&[&pairs.node])?;
            if pairs.is_partitioned(&partitioning)? {
                return Ok(pairs.transform(origin, Keys::Kept, zero.clone(), move |zero, pairs, here| {
                    combine_fully(
                        pairs,
                        Combiner { create: |value| create(&zero, value), add },
                        merge,
                        here.task.scratch(),
                    )
                }));
            }
            let partial = pairs.transform(origin, Keys::Changed, zero.clone(), move |zero, pairs, here| {
                Ok(combine_partly(
                    pairs,
                    Combiner { create: move |value| create(&zero, value), add },
                    here.task.scratch(),
                ))
            });
            Ok(partial.partitioned(origin, &partitioning)?.merge_in_place(origin, merge))
        })
    }

    fn merge_in_place(&self, origin: Origin, merge: impl Func + Fn(V, V) -> V) -> Self {
        self.transform(origin, Keys::Kept, (), move |(), pairs, here| {
            combine_fully(pairs, Combiner { create: |value| value, add: merge }, merge, here.task.scratch())
        })
    }

    /// Finishes a reduction whose map side has been done already.
    pub(crate) fn merge_partials(&self, origin: Origin, wanted: Wanted, merge: impl Func + Fn(V, V) -> V) -> Self {
        self.derive(origin, move |pairs| {
            Ok(pairs.partitioned(origin, &wanted.or_default::<K>(&[&pairs.node])?)?.merge_in_place(origin, merge))
        })
    }

    pub(super) fn reduce_at(&self, origin: Origin, wanted: Wanted, merge: impl Func + Fn(V, V) -> V) -> Self {
        self.derive(origin, move |pairs| {
            let partitioning = wanted.or_default::<K>(&[&pairs.node])?;
            let partial =
                if pairs.is_partitioned(&partitioning)? { pairs.clone() } else { pairs.reduce_partly(origin, merge) };
            Ok(partial.partitioned(origin, &partitioning)?.merge_in_place(origin, merge))
        })
    }

    /// The map side of a reduction. Text keys get the table that holds them inline and prefetches.
    fn reduce_partly(&self, origin: Origin, merge: impl Func + Fn(V, V) -> V) -> Self {
        let Some(by_text) = (self as &dyn Any).downcast_ref::<Rdd<(String, V)>>() else {
            return self.transform(origin, Keys::Changed, (), move |(), pairs, here| {
                Ok(combine_partly(pairs, Combiner { create: |value| value, add: merge }, here.task.scratch()))
            });
        };
        let partial = by_text.transform(origin, Keys::Changed, (), move |(), mut pairs, here| {
            // Values that own memory may be large, so the budget is looked at after each.
            let step = if std::mem::needs_drop::<V>() { 1 } else { PAIRS_BETWEEN_CHECKS };
            let feed = move |out: &mut Emitter<str, V>| {
                (0..step).all(|_| pairs.next().map(|(key, value)| out.emit(&key, value)).is_some())
            };
            Ok(combine_emitted(feed, merge, here.task.scratch()))
        });
        Self::from_node(partial.node)
    }

    /// Merges the values of each key with `merge`, before and after one shuffle.
    ///
    /// `merge` must be associative: how values are bracketed depends on partitions and on memory.
    ///
    /// ```
    /// let hits = howdah::Context::local(2).parallelize([(404, 1), (404, 2)], 2);
    /// assert_eq!(hits.reduce_by_key(|a, b| a + b).collect()?, [(404, 3)]);
    /// # Ok::<(), howdah::Error>(())
    /// ```
    #[track_caller]
    pub fn reduce_by_key<F: Func + Fn(V, V) -> V>(&self, merge: F) -> Self {
        refuse_captures!(F);
        self.reduce_at(Origin::here("reduce_by_key"), Wanted::DEFAULT, merge)
    }

    /// As [`Self::reduce_by_key`], in the given partitions.
    #[track_caller]
    pub fn reduce_by_key_in<F: Func + Fn(V, V) -> V>(&self, partitioner: impl IntoPartitioner<K>, merge: F) -> Self {
        refuse_captures!(F);
        self.reduce_at(Origin::here("reduce_by_key"), Wanted::this(partitioner), merge)
    }

    /// Combines the values of each key: `create` takes the first, `add` each further one, and `merge` joins two
    /// partial results. One key's result must fit in memory.
    #[track_caller]
    pub fn combine_by_key<C: Data, N, A, M>(&self, create: N, add: A, merge: M) -> Rdd<(K, C)>
    where
        N: Func + Fn(V) -> C,
        A: Func + Fn(C, V) -> C,
        M: Func + Fn(C, C) -> C,
    {
        refuse_captures!(N, A, M);
        self.combine(Origin::here("combine_by_key"), Wanted::DEFAULT, (), move |(), value| create(value), add, merge)
    }

    /// As [`Self::combine_by_key`], in the given partitions.
    #[track_caller]
    pub fn combine_by_key_in<C: Data, N, A, M>(
        &self,
        partitioner: impl IntoPartitioner<K>,
        create: N,
        add: A,
        merge: M,
    ) -> Rdd<(K, C)>
    where
        N: Func + Fn(V) -> C,
        A: Func + Fn(C, V) -> C,
        M: Func + Fn(C, C) -> C,
    {
        refuse_captures!(N, A, M);
        self.combine(
            Origin::here("combine_by_key"),
            Wanted::this(partitioner),
            (),
            move |(), value| create(value),
            add,
            merge,
        )
    }

    /// Adds the values of each key to `zero` with `add`, and joins partial results with `merge`.
    ///
    /// `zero` may be used any number of times, so merging it must change nothing.
    #[track_caller]
    pub fn aggregate_by_key<C: Data + Clone, A, M>(&self, zero: C, add: A, merge: M) -> Rdd<(K, C)>
    where
        A: Func + Fn(C, V) -> C,
        M: Func + Fn(C, C) -> C,
    {
        refuse_captures!(A, M);
        self.aggregate_at(Origin::here("aggregate_by_key"), Wanted::DEFAULT, zero, add, merge)
    }

    /// As [`Self::aggregate_by_key`], in the given partitions.
    #[track_caller]
    pub fn aggregate_by_key_in<C: Data + Clone, A, M>(
        &self,
        partitioner: impl IntoPartitioner<K>,
        zero: C,
        add: A,
        merge: M,
    ) -> Rdd<(K, C)>
    where
        A: Func + Fn(C, V) -> C,
        M: Func + Fn(C, C) -> C,
    {
        refuse_captures!(A, M);
        self.aggregate_at(Origin::here("aggregate_by_key"), Wanted::this(partitioner), zero, add, merge)
    }

    pub(super) fn aggregate_at<C: Data + Clone>(
        &self,
        origin: Origin,
        wanted: Wanted,
        zero: C,
        add: impl Func + Fn(C, V) -> C,
        merge: impl Func + Fn(C, C) -> C,
    ) -> Rdd<(K, C)> {
        self.combine(origin, wanted, zero, move |zero, value| add(zero.clone(), value), add, merge)
    }

    /// As [`Self::aggregate_by_key`], with one function for both jobs.
    #[track_caller]
    pub fn fold_by_key<F: Func + Fn(V, V) -> V>(&self, zero: V, merge: F) -> Self
    where
        V: Clone,
    {
        refuse_captures!(F);
        self.aggregate_at(Origin::here("fold_by_key"), Wanted::DEFAULT, zero, merge, merge)
    }

    /// As [`Self::fold_by_key`], in the given partitions.
    #[track_caller]
    pub fn fold_by_key_in<F: Func + Fn(V, V) -> V>(
        &self,
        partitioner: impl IntoPartitioner<K>,
        zero: V,
        merge: F,
    ) -> Self
    where
        V: Clone,
    {
        refuse_captures!(F);
        self.aggregate_at(Origin::here("fold_by_key"), Wanted::this(partitioner), zero, merge, merge)
    }

    fn group<U: Data>(&self, origin: Origin, wanted: Wanted, f: impl Func + Fn(&K, Values<V>) -> U) -> Rdd<(K, U)> {
        self.derive(origin, move |pairs| {
            let partitioned = pairs.partitioned(origin, &wanted.or_default::<K>(&[&pairs.node])?)?;
            Ok(partitioned.transform(origin, Keys::Kept, (), move |(), pairs, here| {
                Ok(Records::new(Groups::new(pairs, here.task.scratch())?.map(f)))
            }))
        })
    }

    /// Lists the values of each key, in the order of the input. One key's list must fit in memory; see
    /// [`Self::map_groups`] for keys that may not.
    #[track_caller]
    pub fn group_by_key(&self) -> Rdd<(K, Vec<V>)> {
        self.group(Origin::here("group_by_key"), Wanted::DEFAULT, |_, values| values.collect())
    }

    /// As [`Self::group_by_key`], in the given partitions.
    #[track_caller]
    pub fn group_by_key_in(&self, partitioner: impl IntoPartitioner<K>) -> Rdd<(K, Vec<V>)> {
        self.group(Origin::here("group_by_key"), Wanted::this(partitioner), |_, values| values.collect())
    }

    /// Pairs each key with what `f` makes of its values, which come as a stream in the order of the input. They may
    /// be larger than memory.
    ///
    /// ```
    /// let visits = howdah::Context::local(2).parallelize([('a', 3), ('a', 9), ('a', 4)], 2);
    /// assert_eq!(visits.map_groups(|_, times| times.max()).collect()?, [('a', Some(9))]);
    /// # Ok::<(), howdah::Error>(())
    /// ```
    #[track_caller]
    pub fn map_groups<U: Data, F: Func + Fn(&K, Values<V>) -> U>(&self, f: F) -> Rdd<(K, U)> {
        refuse_captures!(F);
        self.group(Origin::here("map_groups"), Wanted::DEFAULT, f)
    }

    /// As [`Self::map_groups`], in the given partitions.
    #[track_caller]
    pub fn map_groups_in<U: Data, F: Func + Fn(&K, Values<V>) -> U>(
        &self,
        partitioner: impl IntoPartitioner<K>,
        f: F,
    ) -> Rdd<(K, U)> {
        refuse_captures!(F);
        self.group(Origin::here("map_groups"), Wanted::this(partitioner), f)
    }
}

impl<T: Data> Rdd<T> {
    /// Lists the records under the key that `key` gives for each, as [`Rdd::group_by_key`] does.
    #[track_caller]
    pub fn group_by<K: Key, F: Func + Fn(&T) -> K>(&self, key: F) -> Rdd<(K, Vec<T>)> {
        refuse_captures!(F);
        self.key_by(key).group(Origin::here("group_by"), Wanted::DEFAULT, |_, values| values.collect())
    }
}

impl<T: Key> Rdd<T> {
    /// One of each distinct record, in as many partitions as now. Pairs that have a partitioner stay in place.
    #[track_caller]
    pub fn distinct(&self) -> Self {
        let origin = Origin::here("distinct");
        self.derive(origin, move |records| {
            if records.partitioner()?.is_some() {
                // Equal pairs have equal keys, so they already share a partition.
                let keys = records.adapt(origin, Keys::Kept, |records| records.map(|record| (record, ())));
                let merged = keys.merge_in_place(origin, |(), ()| ());
                return Ok(merged.adapt(origin, Keys::Kept, |keys| keys.map(|key| key.0)));
            }
            Ok(records.distinct_at(origin, Wanted::this::<T>(default_reducers(records.num_partitions()?))))
        })
    }

    /// As [`Self::distinct`], in the given partitions.
    #[track_caller]
    pub fn distinct_in(&self, partitioner: impl IntoPartitioner<T>) -> Self {
        self.distinct_at(Origin::here("distinct"), Wanted::this(partitioner))
    }

    fn distinct_at(&self, origin: Origin, wanted: Wanted) -> Self {
        self.as_keys(origin).reduce_at(origin, wanted, |(), ()| ()).keys_at(origin)
    }
}
