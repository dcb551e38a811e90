//! Combines values under borrowed text or byte keys, with no allocation per record.

use super::short_key::{INLINE_BYTES, ShortKey};
use super::short_table::ShortTable;
use crate::encoding::Data;
use crate::footprint::{Growth, heap_size};
use crate::hash::stable_hash;
use crate::memory::{Reservation, Scratch};
use crate::records::{Records, unbroken};
use hashbrown::HashTable;
use std::hash::Hash;
use std::marker::PhantomData;
use std::mem::needs_drop;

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
            crate::encoding::as_text(bytes).expect("the key was emitted as text")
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

type Drain<V> = dyn Fn(&mut ShortTable<V>, usize);

/// Takes pairs whose key is borrowed, and merges the values of each key at once.
///
/// A key is copied only when first seen.
pub struct Emitter<K: ?Sized, V> {
    short: ShortTable<V>,
    long: HashTable<(Box<[u8]>, Option<V>)>,
    long_key_bytes: usize,
    value_bytes: Growth,
    reservation: Reservation,
    merge: Box<dyn Fn(V, V) -> V>,
    /// [`ShortTable::drain`] with the merge function inlined. A pointer keeps the closure out of this type's name.
    drain: Box<Drain<V>>,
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
        if let Some(part) = self.short.push(ShortKey::new(key), value) {
            unbroken(|| (self.drain)(&mut self.short, part));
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
        let values = || self.short.values().chain(self.long.iter().flat_map(|entry| &entry.1)).map(heap_size).sum();
        let value_bytes = self.value_bytes.bound(self.short.places() + self.long.len(), values);
        let long_bytes = self.long.len() * 4 * size_of::<(Box<[u8]>, Option<V>)>() + self.long_key_bytes;
        self.reservation.covers(self.short.peak_bytes() + long_bytes + value_bytes)
    }

    fn take(&mut self) -> impl Iterator<Item = (K::Owned, V)> + use<K, V> {
        let mut short = std::mem::replace(&mut self.short, ShortTable::new());
        short.undrained().into_iter().for_each(|part| (self.drain)(&mut short, part));
        (self.long_key_bytes, self.value_bytes) = (0, Growth::default());
        let long = std::mem::take(&mut self.long).into_iter();
        (short.into_pairs().map(|(key, value)| (key.with_bytes(|bytes| K::from_bytes(bytes).to_owned()), value)))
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
        short: ShortTable::new(),
        long: HashTable::new(),
        long_key_bytes: 0,
        value_bytes: Growth::default(),
        reservation: scratch.reserve(),
        merge: Box::new(merge),
        drain: Box::new(move |short, part| short.drain(part, merge)),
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
