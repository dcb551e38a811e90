//! The hash table in which values are combined. Unlike std's, it lets a slot be prefetched.

use super::by_hash::{Entry, Rank};
use super::prefetch;

const FIRST_SLOTS: usize = 32;
/// A slot has 32 bits for its entry's position, and as many from which its own position is found.
const MOST_ENTRIES: usize = 1 << 30;
/// With no more slots than this, the table stays in the processor's cache.
const CACHED_SLOTS: usize = 4096;
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// Entries in the order of their first insertion, and an open-addressed index of them that is at most half full.
pub(super) struct Table<K, C> {
    /// Zero, or the tag of an entry above its position counted from one.
    slots: Vec<u64>,
    /// One is `None` only while it is updated.
    entries: Vec<Option<Entry<K, C>>>,
}

/// It mixes the rank again, since a reducer gets its keys in runs of rising rank, which would pile up.
#[inline]
fn tag_of(rank: Rank) -> u64 {
    rank.get().wrapping_mul(MULTIPLIER) >> 32
}

impl<K: Eq, C> Table<K, C> {
    pub(super) fn new() -> Self {
        Self { slots: vec![0; FIRST_SLOTS], entries: Vec::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn is_full(&self) -> bool {
        self.len() >= MOST_ENTRIES
    }

    #[inline]
    pub(super) fn is_small(&self) -> bool {
        self.slots.len() <= CACHED_SLOTS
    }

    /// The most memory that the table takes, which is while it doubles.
    pub(super) fn peak_bytes(&self) -> usize {
        self.len() * (3 * size_of::<Option<Entry<K, C>>>() + 6 * size_of::<u64>())
    }

    /// The leading bits choose, so that doubling walks both indexes in order.
    #[inline]
    fn home(&self, tag: u64) -> usize {
        ((tag * self.slots.len() as u64) >> 32) as usize
    }

    #[inline]
    pub(super) fn prefetch_slot(&self, rank: Rank) {
        prefetch(self.slots.as_ptr().wrapping_add(self.home(tag_of(rank))));
    }

    /// It reads the slot, which should have been prefetched.
    #[inline]
    pub(super) fn prefetch_entry(&self, rank: Rank) {
        let slot = self.slots[self.home(tag_of(rank))];
        let position = std::hint::select_unpredictable(slot >> 32 == tag_of(rank), slot as u32 as usize, 1);
        prefetch(self.entries.as_ptr().wrapping_add(position).wrapping_sub(1));
    }

    /// Stores what `update` makes of the key and of the value that it had.
    #[inline(always)]
    pub(super) fn update(&mut self, rank: Rank, key: K, update: impl FnOnce(&K, Option<C>) -> C) {
        let (tag, mask) = (tag_of(rank), self.slots.len() - 1);
        let mut index = self.home(tag);
        while let slot @ 1.. = self.slots[index] {
            if slot >> 32 == tag {
                let entry = &mut self.entries[slot as u32 as usize - 1];
                if let Some((rank, key, earlier)) = entry.take_if(|entry| entry.1 == key) {
                    let value = update(&key, Some(earlier));
                    *entry = Some((rank, key, value));
                    return;
                }
            }
            index = (index + 1) & mask;
        }
        let value = update(&key, None);
        self.entries.push(Some((rank, key, value)));
        self.slots[index] = tag << 32 | self.len() as u64;
        if 2 * self.len() > self.slots.len() {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![0; 2 * self.slots.len()];
        let (mut old, mut taken) = (std::mem::replace(&mut self.slots, larger), 0);
        // Half of the slots are empty, so a branch on each would be a guess.
        for index in 0..old.len() {
            old[taken] = old[index];
            taken += usize::from(old[index] != 0);
        }
        for slot in &old[..taken] {
            let mut index = self.home(slot >> 32);
            while self.slots[index] != 0 {
                index = (index + 1) & (self.slots.len() - 1);
            }
            self.slots[index] = *slot;
        }
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &C> {
        self.entries.iter().flatten().map(|entry| &entry.2)
    }

    /// Empties the table.
    pub(super) fn take(&mut self) -> impl Iterator<Item = Entry<K, C>> + use<K, C> {
        std::mem::replace(self, Self::new()).entries.into_iter().flatten()
    }
}
