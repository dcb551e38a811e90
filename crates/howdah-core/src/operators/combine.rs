//! Merges the values of each key in a hash table.

use super::sort::{Runs, holding};
use crate::Result;
use crate::encoding::{self, Data};
use crate::footprint::{Growth, heap_size};
use crate::hash::stable_hash;
use crate::memory::{Reservation, Scratch};
use crate::records::{OrRaise, Records};
use hashbrown::HashTable;
use itertools::Either;
use std::hash::Hash;
use std::mem::needs_drop;

/// How values of one key become a combined value.
pub struct Combiner<Create, Add> {
    /// Makes the combined value from the key's first value.
    pub create: Create,
    /// Adds one more value.
    pub add: Add,
}

struct Table<K, C> {
    /// A value is `None` only while it is lent to the combiner.
    entries: HashTable<(K, Option<C>)>,
    key_bytes: usize,
    value_bytes: Growth,
    reservation: Reservation,
}

impl<K: Data + Hash + Eq, C: Data> Table<K, C> {
    fn new(scratch: &Scratch) -> Self {
        Self { entries: HashTable::new(), key_bytes: 0, value_bytes: Growth::default(), reservation: scratch.reserve() }
    }

    /// Takes pairs until memory is full. Returns whether any may be left.
    fn fill<V: Data>(
        &mut self,
        pairs: &mut impl Iterator<Item = (K, V)>,
        combiner: &Combiner<impl Fn(V) -> C, impl Fn(C, V) -> C>,
    ) -> bool {
        for (key, value) in pairs {
            let hash = stable_hash(&key);
            if let Some((_, combined)) = self.entries.find_mut(hash, |entry| entry.0 == key) {
                if needs_drop::<C>() {
                    self.value_bytes.add(&value);
                }
                *combined = combined.take().map(|combined| (combiner.add)(combined, value));
                if !needs_drop::<C>() {
                    continue;
                }
            } else {
                let combined = (combiner.create)(value);
                self.key_bytes += heap_size(&key);
                if needs_drop::<C>() {
                    self.value_bytes.add(&combined);
                }
                self.entries.insert_unique(hash, (key, Some(combined)), |entry| stable_hash(&entry.0));
            }
            if !self.fits() {
                return true;
            }
        }
        false
    }

    #[inline]
    fn fits(&mut self) -> bool {
        let entries = &self.entries;
        let values = self.value_bytes.bound(entries.len(), || entries.iter().map(|entry| heap_size(&entry.1)).sum());
        // While the table doubles, or is copied out to be sorted, each entry has up to 3.5 slots.
        let slots = entries.len() * (size_of::<(K, Option<C>)>() + 1) * 7 / 2;
        self.reservation.covers(slots + self.key_bytes + values)
    }

    fn take(&mut self) -> impl Iterator<Item = (K, C)> + use<K, C> {
        (self.key_bytes, self.value_bytes) = (0, Growth::default());
        std::mem::take(&mut self.entries).into_iter().filter_map(|(key, combined)| Some((key, combined?)))
    }

    fn take_by_hash(&mut self) -> Vec<(u64, K, C)> {
        let mut sorted = Vec::with_capacity(self.entries.len());
        sorted.extend(self.take().map(|(key, combined)| (stable_hash(&key), key, combined)));
        sorted.sort_unstable_by_key(|entry| entry.0);
        sorted
    }
}

/// Combines as much as fits in memory, ahead of a shuffle. A key may come out more than once.
pub fn combine_partly<K: Data + Hash + Eq, V: Data, C: Data>(
    mut pairs: Records<(K, V)>,
    combiner: Combiner<impl Fn(V) -> C + 'static, impl Fn(C, V) -> C + 'static>,
    scratch: &Scratch,
) -> Records<(K, C)> {
    let mut table = Table::new(scratch);
    let mut more = true;
    let tables = std::iter::from_fn(move || {
        more.then(|| {
            more = table.fill(&mut pairs, &combiner);
            table.take()
        })
    });
    Records::new(tables.flatten())
}

/// Combines all values of each key. Keys come out in the order of their hashes.
pub fn combine_fully<K: Data + Hash + Eq, V: Data, C: Data>(
    mut pairs: Records<(K, V)>,
    combiner: Combiner<impl Fn(V) -> C, impl Fn(C, V) -> C>,
    merge: impl Fn(C, C) -> C + 'static,
    scratch: &Scratch,
) -> Result<Records<(K, C)>> {
    let mut table = Table::new(scratch);
    let mut runs = Runs::new(scratch);
    while table.fill(&mut pairs, &combiner) {
        runs.spill(table.take_by_hash())?;
    }
    drop(pairs);
    let last = table.take_by_hash();
    let sorted = if runs.is_empty() {
        Either::Left(holding(table.reservation, last.into_iter()))
    } else {
        runs.spill(last)?;
        Either::Right(runs.merge(|a: &(u64, K, C), b: &(u64, K, C)| a.0.cmp(&b.0))?)
    };
    Ok(Records::new(merge_equal_keys(sorted, merge)))
}

fn merge_equal_keys<K: Data + Eq, C>(
    by_hash: impl Iterator<Item = (u64, K, C)>,
    merge: impl Fn(C, C) -> C,
) -> impl Iterator<Item = (K, C)> {
    let mut by_hash = by_hash.peekable();
    let mut colliding: Vec<(K, C)> = Vec::new();
    std::iter::from_fn(move || {
        if colliding.is_empty() {
            let (hash, key, combined) = by_hash.next()?;
            colliding.push((key, combined));
            while let Some((_, key, combined)) = by_hash.next_if(|entry| entry.0 == hash) {
                let entry = match colliding.iter().position(|entry| entry.0 == key) {
                    Some(index) => {
                        let (key, earlier) = colliding.swap_remove(index);
                        (key, merge(earlier, combined))
                    }
                    None => (key, combined),
                };
                colliding.push(entry);
            }
            // The order in which colliding keys arrived depends on spills, so it must not show.
            colliding.sort_by_cached_key(|entry| encoding::to_bytes(&entry.0).or_raise());
        }
        colliding.pop()
    })
}
