//! Combines values under borrowed text or byte keys, with no allocation per record.
//!
//! Keys of up to 15 bytes live inline in an open-addressed table. A slot is prefetched when its key is emitted
//! and probed a batch later, so the cache misses of a large table overlap.

use super::prefetch;
use crate::encoding::Data;
use crate::footprint::{Growth, heap_size};
use crate::hash::{folded_multiply, stable_hash};
use crate::memory::{Reservation, Scratch};
use crate::records::{Records, unbroken};
use hashbrown::HashTable;
use std::hash::Hash;
use std::marker::PhantomData;
use std::mem::needs_drop;
use std::rc::Rc;

const BATCH: usize = 64;
const FIRST_SLOTS: usize = 256;
const INLINE_BYTES: usize = 15;

mod sealed {
    pub trait Sealed {
        fn bytes(&self) -> &[u8];
        /// Panics unless `bytes` came from [`Sealed::bytes`].
        fn from_bytes(bytes: &[u8]) -> &Self;
    }

    impl Sealed for str {
        #[inline]
        fn bytes(&self) -> &[u8] {
            self.as_bytes()
        }

        #[inline]
        fn from_bytes(bytes: &[u8]) -> &Self {
            str::from_utf8(bytes).expect("the key was emitted as text")
        }
    }

    impl Sealed for [u8] {
        #[inline]
        fn bytes(&self) -> &[u8] {
            self
        }

        #[inline]
        fn from_bytes(bytes: &[u8]) -> &Self {
            bytes
        }
    }
}

/// A key that an [`Emitter`] can borrow: `str` or `[u8]`.
pub trait EmitKey: sealed::Sealed + ToOwned<Owned: Data + Hash + Eq> + 'static {}

impl EmitKey for str {}
impl EmitKey for [u8] {}

/// The bytes of a short key, padded with zeros, and its length in the last byte.
#[derive(Clone, Copy, Default, PartialEq)]
struct ShortKey([u64; 2]);

impl ShortKey {
    /// Overlapping loads of a fixed size are much quicker than a copy of variable length.
    #[inline]
    fn new(key: &[u8]) -> Self {
        let length = key.len();
        let (low, high) = if let (Some(first), Some(last)) = (key.first_chunk(), key.last_chunk()) {
            (u64::from_le_bytes(*first), u64::from_le_bytes(*last) >> 8 >> (8 * (INLINE_BYTES - length)))
        } else if let (Some(first), Some(last)) = (key.first_chunk(), key.last_chunk()) {
            (u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << (8 * (length - 4)), 0)
        } else if length > 0 {
            let byte = |index: usize| u64::from(key[index]) << (8 * index);
            (byte(0) | byte(length / 2) | byte(length - 1), 0)
        } else {
            (0, 0)
        };
        Self([low, high | (length as u64) << 56])
    }

    #[inline]
    fn hash(self) -> usize {
        let mixed = folded_multiply(self.0[0] ^ 0x2d35_8dcc_aa6c_78a5, self.0[1] ^ 0x8bb8_4b93_962e_acc9);
        (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize
    }

    #[inline]
    fn to_key<K: EmitKey + ?Sized>(self) -> K::Owned {
        let bytes = (u128::from(self.0[0]) | u128::from(self.0[1]) << 64).to_le_bytes();
        K::from_bytes(&bytes[..usize::from(bytes[INLINE_BYTES])]).to_owned()
    }
}

/// Empty while it has no value.
type Slot<V> = (ShortKey, Option<V>);

fn empty_slots<V>(count: usize) -> Vec<Slot<V>> {
    std::iter::repeat_with(Slot::default).take(count).collect()
}

/// The slot that holds `key`, or else the one that would. The table is never full.
#[inline]
fn probe<V>(slots: &mut [Slot<V>], key: ShortKey, hash: usize) -> &mut Slot<V> {
    let mask = slots.len() - 1;
    let mut index = hash & mask;
    while slots[index].0 != key && slots[index].1.is_some() {
        index = (index + 1) & mask;
    }
    &mut slots[index]
}

type InsertBatch<K, V> = dyn Fn(&mut Emitter<K, V>);

/// Takes pairs whose key is borrowed, and merges the values of each key at once.
///
/// A key is copied only when first seen.
pub struct Emitter<K: ?Sized, V> {
    slots: Vec<Slot<V>>,
    occupied: usize,
    batch: Vec<(ShortKey, usize, V)>,
    long: HashTable<(Box<[u8]>, Option<V>)>,
    long_key_bytes: usize,
    value_bytes: Growth,
    reservation: Reservation,
    merge: Box<dyn Fn(V, V) -> V>,
    /// `insert_batch` with the merge function inlined. A pointer keeps the closure out of this type's name.
    insert_batch: Rc<InsertBatch<K, V>>,
    key: PhantomData<fn(&K)>,
}

impl<K: EmitKey + ?Sized, V: Data> Emitter<K, V> {
    /// Adds one pair.
    #[inline]
    pub fn emit(&mut self, key: &K, value: V) {
        if needs_drop::<V>() {
            self.value_bytes.add(&value);
        }
        let key = key.bytes();
        if key.len() > INLINE_BYTES {
            return unbroken(|| self.insert_long(key, value));
        }
        let key = ShortKey::new(key);
        let hash = key.hash();
        prefetch(self.slots.as_ptr().wrapping_add(hash & (self.slots.len() - 1)));
        self.batch.push((key, hash, value));
        if self.batch.len() == BATCH {
            unbroken(|| self.insert_batch.clone()(self));
        }
    }

    fn insert_batch(&mut self, merge: impl Fn(V, V) -> V) {
        if 2 * (self.occupied + BATCH) > self.slots.len() {
            self.grow();
        }
        for (key, hash, value) in self.batch.drain(..) {
            let slot = probe(&mut self.slots, key, hash);
            slot.1 = Some(match slot.1.take() {
                Some(earlier) => merge(earlier, value),
                None => {
                    slot.0 = key;
                    self.occupied += 1;
                    value
                }
            });
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = empty_slots(2 * self.slots.len());
        for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| slot.1.is_some()) {
            let key = slot.0;
            *probe(&mut self.slots, key, key.hash()) = slot;
        }
    }

    #[inline(never)]
    fn insert_long(&mut self, key: &[u8], value: V) {
        let hash = stable_hash(key);
        if let Some((_, merged)) = self.long.find_mut(hash, |entry| *entry.0 == *key) {
            *merged = merged.take().map(|earlier| (self.merge)(earlier, value));
        } else {
            self.long_key_bytes += key.len();
            self.long.insert_unique(hash, (key.into(), Some(value)), |entry| stable_hash(&*entry.0));
        }
    }

    fn fits(&mut self) -> bool {
        let keys = self.occupied + self.long.len();
        let values = self.slots.iter().map(|slot| &slot.1).chain(self.long.iter().map(|entry| &entry.1));
        let value_bytes = self.value_bytes.bound(keys, || values.map(heap_size).sum());
        // While the half-full table doubles, each key has six slots.
        self.reservation.covers(keys * 6 * size_of::<Slot<V>>() + self.long_key_bytes + value_bytes)
    }

    fn take(&mut self) -> impl Iterator<Item = (K::Owned, V)> + use<K, V> {
        self.insert_batch.clone()(self);
        (self.occupied, self.long_key_bytes, self.value_bytes) = (0, 0, Growth::default());
        let short = std::mem::replace(&mut self.slots, empty_slots(FIRST_SLOTS)).into_iter();
        let long = std::mem::take(&mut self.long).into_iter();
        (short.filter_map(|(key, value)| value.map(|value| (key.to_key::<K>(), value))))
            .chain(long.filter_map(|(key, value)| Some((K::from_bytes(&key).to_owned(), value?))))
    }
}

impl<K: ?Sized, V> std::fmt::Debug for Emitter<K, V> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Emitter").finish_non_exhaustive()
    }
}

/// Calls `feed` until it returns false, and combines what it emits as far as memory allows, ahead of a shuffle.
/// A key may come out more than once.
pub fn combine_emitted<K: EmitKey + ?Sized, V: Data, F: Fn(V, V) -> V + Copy + 'static>(
    mut feed: impl FnMut(&mut Emitter<K, V>) -> bool + 'static,
    merge: F,
    scratch: &Scratch,
) -> Records<(K::Owned, V)> {
    let mut emitter = Emitter::<K, V> {
        slots: empty_slots(FIRST_SLOTS),
        occupied: 0,
        batch: Vec::with_capacity(BATCH),
        long: HashTable::new(),
        long_key_bytes: 0,
        value_bytes: Growth::default(),
        reservation: scratch.reserve(),
        merge: Box::new(merge),
        insert_batch: Rc::new(move |emitter| emitter.insert_batch(merge)),
        key: PhantomData,
    };
    let cancellation = scratch.cancellation().clone();
    let mut more = true;
    let tables = std::iter::from_fn(move || {
        more.then(|| {
            loop {
                cancellation.check();
                more = feed(&mut emitter);
                if !more || !emitter.fits() {
                    break emitter.take();
                }
            }
        })
    });
    Records::new(tables.flatten())
}
