//! Operators that work on each record, or each partition, where it is.

use super::transform::Keys;
use crate::driver::Origin;
use crate::{Data, Error, Func, Rdd, Records};
use howdah_core::records::OrRaise;
use std::fmt::Display;

impl<T: Data> Rdd<T> {
    /// Applies `f` to each record.
    #[track_caller]
    pub fn map<U: Data, F: Func + Fn(T) -> U>(&self, f: F) -> Rdd<U> {
        refuse_captures!(F);
        self.adapt(Origin::here("map"), Keys::Changed, move |records| records.map(f))
    }

    /// Applies `f` to each record, and to state that `init` makes once per partition.
    ///
    /// It is for what cannot be serialized, such as a compiled pattern or a connection.
    #[track_caller]
    pub fn map_init<S: 'static, U: Data, I, F>(&self, init: I, f: F) -> Rdd<U>
    where
        I: Func + Fn() -> S,
        F: Func + Fn(&mut S, T) -> U,
    {
        refuse_captures!(I, F);
        self.adapt(Origin::here("map_init"), Keys::Changed, move |records| {
            let mut state = init();
            records.map(move |record| f(&mut state, record))
        })
    }

    /// As [`Self::map`], for a closure that can fail. In any other operator, use [`crate::attempt`].
    #[track_caller]
    pub fn try_map<U: Data, E: Display, F: Func + Fn(T) -> Result<U, E>>(&self, f: F) -> Rdd<U> {
        refuse_captures!(F);
        self.adapt(Origin::here("try_map"), Keys::Changed, move |records| {
            records.map(move |record| f(record).map_err(Error::new).or_raise())
        })
    }

    /// Replaces each record with those that `f` returns for it. They cannot borrow from the record; to split lines
    /// without copying, see [`crate::Lines`].
    #[track_caller]
    pub fn flat_map<I: IntoIterator<Item: Data> + 'static, F: Func + Fn(T) -> I>(&self, f: F) -> Rdd<I::Item> {
        refuse_captures!(F);
        self.adapt(Origin::here("flat_map"), Keys::Changed, move |records| records.flat_map(f))
    }

    /// Keeps the records for which `keep` is true, and the partitioner.
    #[track_caller]
    pub fn filter<F: Func + Fn(&T) -> bool>(&self, keep: F) -> Self {
        refuse_captures!(F);
        self.adapt(Origin::here("filter"), Keys::Kept, move |records| records.filter(keep))
    }

    /// Replaces each partition with what `f` makes of its records.
    #[track_caller]
    pub fn map_partitions<I, F>(&self, f: F) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Data, IntoIter: 'static>,
        F: Func + Fn(Records<T>) -> I,
    {
        refuse_captures!(F);
        self.adapt(Origin::here("map_partitions"), Keys::Changed, f)
    }

    /// As [`Self::map_partitions`], and keeps the partitioner: Spark's `preservesPartitioning`. `f` must not change
    /// a key.
    #[track_caller]
    pub fn map_partitions_preserving<I, F>(&self, f: F) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Data, IntoIter: 'static>,
        F: Func + Fn(Records<T>) -> I,
    {
        refuse_captures!(F);
        self.adapt(Origin::here("map_partitions_preserving"), Keys::Kept, f)
    }

    /// As [`Self::map_partitions`], with the partition's index.
    #[track_caller]
    pub fn map_partitions_with_index<I, F>(&self, f: F) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: Data, IntoIter: 'static>,
        F: Func + Fn(usize, Records<T>) -> I,
    {
        refuse_captures!(F);
        let origin = Origin::here("map_partitions_with_index");
        self.transform(origin, Keys::Changed, (), move |(), records, here| Ok(Records::new(f(here.index, records))))
    }

    /// Pairs each record with the key that `key` gives for it.
    #[track_caller]
    pub fn key_by<K: Data, F: Func + Fn(&T) -> K>(&self, key: F) -> Rdd<(K, T)> {
        refuse_captures!(F);
        self.adapt(Origin::here("key_by"), Keys::Changed, move |records| {
            records.map(move |record| (key(&record), record))
        })
    }

    /// Makes one list of each partition, which must fit in memory.
    #[track_caller]
    pub fn glom(&self) -> Rdd<Vec<T>> {
        self.adapt(Origin::here("glom"), Keys::Changed, |records| [records.collect::<Vec<T>>()])
    }
}
