//! The hash table in which values are combined. Unlike std's, it lets a slot be prefetched.

use super::by_hash::{Entry, Rank};
use super::prefetch;

const FIRST_SLOTS: usize = 32;

/// An open-addressed table that is at most two thirds full.
pub(super) struct Table<K, C> {
    slots: Vec<Option<Entry<K, C>>>,
    len: usize,
    multiplier: u64,
}

impl<K: Eq, C> Table<K, C> {
    /// A table that is filled in the order of another needs its own odd `multiplier`, or its keys pile up.
    pub(super) fn new(multiplier: u64) -> Self {
        Self { slots: empty_slots(FIRST_SLOTS), len: 0, multiplier }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The most memory that the slots take, which is while they double.
    pub(super) fn peak_bytes(&self) -> usize {
        self.len * size_of::<Option<Entry<K, C>>>() * 9 / 2
    }

    /// The leading bits choose, so that doubling walks both tables in order.
    #[inline]
    fn home(&self, rank: Rank) -> usize {
        (rank.get().wrapping_mul(self.multiplier) >> (u64::BITS - self.slots.len().trailing_zeros())) as usize
    }

    #[inline]
    pub(super) fn prefetch(&self, rank: Rank) {
        prefetch(self.slots.as_ptr().wrapping_add(self.home(rank)));
    }

    /// The slot that holds `key`, or else the one that would.
    #[inline]
    fn probe(&mut self, rank: Rank, key: &K) -> &mut Option<Entry<K, C>> {
        let mut index = self.home(rank);
        while self.slots[index].as_ref().is_some_and(|entry| entry.0 != rank || entry.1 != *key) {
            index = (index + 1) & (self.slots.len() - 1);
        }
        &mut self.slots[index]
    }

    /// Stores what `update` makes of the key and of the value that it had.
    #[inline]
    pub(super) fn update(&mut self, rank: Rank, key: K, update: impl FnOnce(&K, Option<C>) -> C) {
        let slot = self.probe(rank, &key);
        if let Some((rank, key, earlier)) = slot.take() {
            let value = update(&key, Some(earlier));
            *slot = Some((rank, key, value));
            return;
        }
        let value = update(&key, None);
        *slot = Some((rank, key, value));
        self.len += 1;
        if 3 * self.len > 2 * self.slots.len() {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = empty_slots(2 * self.slots.len());
        for (rank, key, value) in std::mem::replace(&mut self.slots, larger).into_iter().flatten() {
            let slot = self.probe(rank, &key);
            *slot = Some((rank, key, value));
        }
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &C> {
        self.slots.iter().flatten().map(|entry| &entry.2)
    }

    /// Empties the table.
    pub(super) fn take(&mut self) -> impl Iterator<Item = Entry<K, C>> + use<K, C> {
        std::mem::replace(self, Self::new(self.multiplier)).slots.into_iter().flatten()
    }
}

fn empty_slots<T>(count: usize) -> Vec<Option<T>> {
    std::iter::repeat_with(|| None).take(count).collect()
}
