//! Brings the values of each key together by sorting on the key's hash, so one key's values can be streamed.

use super::Spool;
use super::by_hash::{Buckets, Entry, Rank, rank_of};
use super::runs::{Runs, holding};
use crate::Result;
use crate::encoding::Data;
use crate::footprint::heap_size;
use crate::memory::Scratch;
use crate::records::OrRaise;
use std::hash::Hash;
use std::iter::Peekable;

type Entries<K, V> = Peekable<Box<dyn Iterator<Item = Entry<K, V>>>>;

/// A walk over keys, and for each key over its values in the order they arrived.
pub struct Groups<K, V> {
    sorted: Entries<K, V>,
    /// Entries whose key only shares the current key's hash. They wait for a later pass.
    colliding: Spool<Entry<K, V>>,
    /// That later pass, which is read in place of `sorted`.
    second_pass: Option<Entries<K, V>>,
    hash: Rank,
    first_value: Option<V>,
}

impl<K: Data + Hash + Eq, V: Data> Groups<K, V> {
    /// Reads all of `pairs`.
    pub fn new(pairs: impl Iterator<Item = (K, V)>, scratch: &Scratch) -> Result<Self> {
        let (mut buckets, mut bytes) = (Buckets::default(), 0);
        let (mut reservation, mut runs) = (scratch.reserve(), Runs::new(scratch));
        for pair in pairs {
            // The second share is for a bucket's growth, and then for its sorted copy.
            bytes += 2 * size_of::<Entry<K, V>>() + heap_size(&pair);
            buckets.push((rank_of(&pair.0), pair.0, pair.1));
            if !reservation.covers(bytes) {
                runs.spill(std::mem::take(&mut buckets).sorted())?;
                bytes = 0;
            }
        }
        let sorted = if runs.is_empty() {
            entries(holding(reservation, buckets.sorted()))
        } else {
            runs.spill(buckets.sorted())?;
            entries(runs.merge(|a: &Entry<K, V>, b: &Entry<K, V>| a.0.cmp(&b.0))?)
        };
        Ok(Self { sorted, colliding: Spool::new(scratch), second_pass: None, hash: Rank::MIN, first_value: None })
    }

    /// The next key. All values of the one before must have been read.
    #[inline]
    pub fn next_key(&mut self) -> Option<K> {
        self.second_pass = (!self.colliding.is_empty()).then(|| entries(self.colliding.take()));
        let (hash, key, value) = self.second_pass.as_mut().unwrap_or(&mut self.sorted).next()?;
        (self.hash, self.first_value) = (hash, Some(value));
        Some(key)
    }

    /// The next value of `key`, which is the one that `next_key` returned last.
    #[inline]
    pub fn next_value(&mut self, key: &K) -> Option<V> {
        if let Some(value) = self.first_value.take() {
            return Some(value);
        }
        loop {
            let source = self.second_pass.as_mut().unwrap_or(&mut self.sorted);
            let entry = source.next_if(|entry| entry.0 == self.hash)?;
            if entry.1 == *key {
                return Some(entry.2);
            }
            self.colliding.push(entry).or_raise();
        }
    }

    /// Makes one record of each key and its values.
    pub fn map<U>(mut self, mut f: impl FnMut(&K, Values<'_, V>) -> U) -> impl Iterator<Item = (K, U)> {
        std::iter::from_fn(move || {
            let key = self.next_key()?;
            let mut values = std::iter::from_fn(|| self.next_value(&key));
            let record = f(&key, Values(&mut values));
            values.for_each(drop);
            Some((key, record))
        })
    }
}

fn entries<K, V>(source: impl Iterator<Item = Entry<K, V>> + 'static) -> Entries<K, V> {
    (Box::new(source) as Box<dyn Iterator<Item = _>>).peekable()
}

/// The values of one key. They are streamed, so they may be larger than memory.
pub struct Values<'a, V>(&'a mut dyn Iterator<Item = V>);

impl<V> Iterator for Values<'_, V> {
    type Item = V;

    #[inline]
    fn next(&mut self) -> Option<V> {
        self.0.next()
    }
}

impl<V> std::fmt::Debug for Values<'_, V> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Values").finish_non_exhaustive()
    }
}
