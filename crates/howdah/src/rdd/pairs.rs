//! Operators on pairs that need no shuffle.

use super::transform::Keys;
use crate::driver::Origin;
use crate::{Data, Func, Rdd};
use std::hash::Hash;

/// A type that records can be grouped by. Equal keys must hash alike in every process, as derived `Hash` does.
pub trait Key: Data + Hash + Eq {}

impl<K: Data + Hash + Eq> Key for K {}

impl<K: Data, V: Data> Rdd<(K, V)> {
    /// The key of each pair.
    #[track_caller]
    pub fn keys(&self) -> Rdd<K> {
        self.keys_at(Origin::here("keys"))
    }

    pub(super) fn keys_at(&self, origin: Origin) -> Rdd<K> {
        self.adapt(origin, Keys::Changed, |pairs| pairs.map(|pair| pair.0))
    }

    /// The value of each pair.
    #[track_caller]
    pub fn values(&self) -> Rdd<V> {
        self.values_at(Origin::here("values"))
    }

    pub(super) fn values_at(&self, origin: Origin) -> Rdd<V> {
        self.adapt(origin, Keys::Changed, |pairs| pairs.map(|pair| pair.1))
    }

    /// Applies `f` to each value. Keeps the partitioner.
    #[track_caller]
    pub fn map_values<U: Data, F: Func + Fn(V) -> U>(&self, f: F) -> Rdd<(K, U)> {
        refuse_captures!(F);
        self.adapt(Origin::here("map_values"), Keys::Kept, move |pairs| pairs.map(move |(key, value)| (key, f(value))))
    }

    /// Pairs each key with every value that `f` returns for its value. Keeps the partitioner.
    #[track_caller]
    pub fn flat_map_values<I, F>(&self, f: F) -> Rdd<(K, I::Item)>
    where
        K: Clone,
        I: IntoIterator<Item: Data> + 'static,
        F: Func + Fn(V) -> I,
    {
        refuse_captures!(F);
        self.adapt(Origin::here("flat_map_values"), Keys::Kept, move |pairs| {
            pairs.flat_map(move |(key, value)| f(value).into_iter().map(move |value| (key.clone(), value)))
        })
    }
}

impl<T: Data> Rdd<T> {
    /// Each record as a key with no value.
    pub(super) fn as_keys(&self, origin: Origin) -> Rdd<(T, ())> {
        self.adapt(origin, Keys::Changed, |records| records.map(|record| (record, ())))
    }
}
