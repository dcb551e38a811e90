//! Merges the values of each key in a hash table.

use super::by_hash::{Buckets, Entry, rank_of};
use super::runs::{Runs, holding};
use super::table::Table;
use crate::Result;
use crate::encoding::{self, Data};
use crate::footprint::{Growth, heap_size};
use crate::memory::{Reservation, Scratch};
use crate::records::{OrRaise, Records};
use itertools::Either;
use std::hash::Hash;
use std::mem::needs_drop;

const BATCH: usize = 32;
const BATCH_BYTES: usize = 16 << 10;

/// How values of one key become a combined value.
pub struct Combiner<Create, Add> {
    /// Makes the combined value from the key's first value.
    pub create: Create,
    /// Adds one more value.
    pub add: Add,
}

struct Combined<K, C> {
    table: Table<K, C>,
    key_bytes: usize,
    value_bytes: Growth,
    reservation: Reservation,
}

impl<K: Data + Hash + Eq, C: Data> Combined<K, C> {
    fn new(scratch: &Scratch) -> Self {
        let (table, reservation) = (Table::new(), scratch.reserve());
        Self { table, key_bytes: 0, value_bytes: Growth::default(), reservation }
    }

    /// Takes pairs until memory is full. Returns whether any may be left.
    fn fill<V: Data>(
        &mut self,
        pairs: &mut impl Iterator<Item = (K, V)>,
        combiner: &Combiner<impl Fn(V) -> C, impl Fn(C, V) -> C>,
    ) -> bool {
        // No miss is there to hide yet, and a batch would only copy each pair twice more.
        while self.table.is_small() {
            let Some((key, value)) = pairs.next() else { return false };
            let keys = self.table.len();
            self.add((rank_of(&key), key, value), combiner);
            if (needs_drop::<C>() || self.table.len() > keys) && !self.fits() {
                return true;
            }
        }
        let mut batch = Vec::with_capacity(BATCH);
        loop {
            // The cache misses of a batch overlap. Large records end it early, since it is outside the budget.
            let mut batch_bytes = 0;
            while batch.len() < BATCH && batch_bytes < BATCH_BYTES {
                let Some(pair) = pairs.next() else {
                    batch.into_iter().for_each(|entry| self.add(entry, combiner));
                    return false;
                };
                let rank = rank_of(&pair.0);
                self.table.prefetch_slot(rank);
                batch_bytes += heap_size(&pair);
                batch.push((rank, pair.0, pair.1));
            }
            batch.iter().for_each(|entry| self.table.prefetch_entry(entry.0));
            batch.drain(..).for_each(|entry| self.add(entry, combiner));
            if !self.fits() {
                return true;
            }
        }
    }

    #[inline(always)]
    fn add<V: Data>(
        &mut self,
        (rank, key, value): Entry<K, V>,
        combiner: &Combiner<impl Fn(V) -> C, impl Fn(C, V) -> C>,
    ) {
        self.table.update(rank, key, |key, earlier| match earlier {
            Some(earlier) => {
                if needs_drop::<C>() {
                    self.value_bytes.add(&value);
                }
                (combiner.add)(earlier, value)
            }
            None => {
                let combined = (combiner.create)(value);
                self.key_bytes += heap_size(key);
                if needs_drop::<C>() {
                    self.value_bytes.add(&combined);
                }
                combined
            }
        });
    }

    fn fits(&mut self) -> bool {
        let values = self.value_bytes.bound(self.table.len(), || self.table.values().map(heap_size).sum());
        !self.table.is_full() && self.reservation.covers(self.table.peak_bytes() + self.key_bytes + values)
    }

    fn take(&mut self) -> impl Iterator<Item = Entry<K, C>> + use<K, C> {
        (self.key_bytes, self.value_bytes) = (0, Growth::default());
        self.table.take()
    }

    fn take_by_hash(&mut self) -> impl Iterator<Item = Entry<K, C>> + use<K, C> {
        let mut buckets = Buckets::default();
        self.take().for_each(|entry| buckets.push(entry));
        buckets.sorted()
    }
}

/// Combines as much as fits in memory, ahead of a shuffle. A key may come out more than once.
pub fn combine_partly<K: Data + Hash + Eq, V: Data, C: Data>(
    mut pairs: Records<(K, V)>,
    combiner: Combiner<impl Fn(V) -> C + 'static, impl Fn(C, V) -> C + 'static>,
    scratch: &Scratch,
) -> Records<(K, C)> {
    let mut table = Combined::new(scratch);
    let mut more = true;
    let tables = std::iter::from_fn(move || {
        more.then(|| {
            more = table.fill(&mut pairs, &combiner);
            table.take()
        })
    });
    Records::new(tables.flatten().map(|(_, key, combined)| (key, combined)))
}

/// Combines all values of each key. Keys come out in the order of their hashes.
pub fn combine_fully<K: Data + Hash + Eq, V: Data, C: Data>(
    mut pairs: Records<(K, V)>,
    combiner: Combiner<impl Fn(V) -> C, impl Fn(C, V) -> C>,
    merge: impl Fn(C, C) -> C + 'static,
    scratch: &Scratch,
) -> Result<Records<(K, C)>> {
    let mut table = Combined::new(scratch);
    let mut runs = Runs::new(scratch);
    while table.fill(&mut pairs, &combiner) {
        runs.spill(table.take_by_hash())?;
    }
    drop(pairs);
    let last = table.take_by_hash();
    let sorted = if runs.is_empty() {
        Either::Left(holding(table.reservation, last))
    } else {
        runs.spill(last)?;
        Either::Right(runs.merge(|a: &Entry<K, C>, b: &Entry<K, C>| a.0.cmp(&b.0))?)
    };
    Ok(Records::new(merge_equal_keys(sorted, merge)))
}

fn merge_equal_keys<K: Data + Eq, C>(
    by_hash: impl Iterator<Item = Entry<K, C>>,
    merge: impl Fn(C, C) -> C,
) -> impl Iterator<Item = (K, C)> {
    let mut by_hash = by_hash.peekable();
    let mut colliding: Vec<(K, C)> = Vec::new();
    std::iter::from_fn(move || {
        if colliding.is_empty() {
            let (hash, key, combined) = by_hash.next()?;
            if by_hash.peek().is_none_or(|entry| entry.0 != hash) {
                return Some((key, combined));
            }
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
