//! Small values that travel with the closures that capture them.

use super::{Handle, Kind};
use crate::encoding::{self, Data};
use crate::hash::stable_hash;
use crate::records::OrRaise;
use crate::{Result, classify};
use bytes::Bytes;
use parking_lot::RwLock;
use std::any::{Any, TypeId};
use std::cell::Cell;
use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{LazyLock, OnceLock};

const MOST_BYTES: usize = 4 << 20;
const RECENT_SLOTS: usize = 64;

type Decoded = &'static (dyn Any + Send + Sync);

struct Entry {
    encoded: Bytes,
    decoded: OnceLock<Decoded>,
}

/// Entries stay for good, because nothing ends the life of a reference that was borrowed from a `Copy` handle.
/// A handle is a hash of the value, so sharing an equal one again adds nothing.
static VALUES: LazyLock<RwLock<HashMap<Handle, &'static Entry>>> = LazyLock::new(RwLock::default);

thread_local! {
    /// Spares each record the lock.
    static RECENT: [Cell<Option<(Handle, Decoded)>>; RECENT_SLOTS] = const { [const { Cell::new(None) }; RECENT_SLOTS] };
}

pub(super) fn keep(handle: Handle, encoded: Bytes) {
    VALUES.write().entry(handle).or_insert_with(|| Box::leak(Box::new(Entry { encoded, decoded: OnceLock::new() })));
}

pub(super) fn encoded(handle: Handle) -> Option<Bytes> {
    VALUES.read().get(&handle).map(|entry| entry.encoded.clone())
}

/// A value that closures can capture, from `Context::share`. It is `Copy`, and dereferences to the value.
pub struct Shared<T> {
    handle: Handle,
    value: PhantomData<fn() -> T>,
}

impl<T: Data> Shared<T> {
    #[doc(hidden)]
    pub fn new(value: &T) -> Result<Self> {
        let encoded = encoding::to_bytes(value)?;
        if encoded.len() > MOST_BYTES {
            let size = encoded.len();
            return Err(classify::invalid(format_args!("a shared value of {size} bytes is over 4 MiB; broadcast it")));
        }
        let hash = xxhash_rust::xxh3::xxh3_128_with_seed(&encoded, stable_hash(&TypeId::of::<T>()));
        let shared = Self { handle: Handle::new(Kind::Shared, (hash >> 64) as u32, hash as u64), value: PhantomData };
        keep(shared.handle, encoded);
        shared.decode().map(|_| shared)
    }

    /// The driver reads a decoded copy too, so that it sees what executors see.
    #[cold]
    fn decode(self) -> Result<Decoded> {
        let stray = || classify::invalid("a shared value reached a task other than by a closure that captures it");
        let entry = VALUES.read().get(&self.handle).copied().ok_or_else(stray)?;
        if let Some(decoded) = entry.decoded.get() {
            return Ok(*decoded);
        }
        let value = encoding::from_bytes::<T>(&entry.encoded)?;
        Ok(*entry.decoded.get_or_init(|| Box::leak(Box::new(value))))
    }
}

impl<T: Data> std::ops::Deref for Shared<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        let decoded = RECENT.with(|recent| {
            let slot = &recent[self.handle.id() as usize % RECENT_SLOTS];
            slot.get().filter(|recent| recent.0 == self.handle).map(|recent| recent.1).unwrap_or_else(|| {
                let decoded = self.decode().or_raise();
                slot.set(Some((self.handle, decoded)));
                decoded
            })
        });
        decoded.downcast_ref().expect("a handle covers the value's type")
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Shared<T> {}

impl<T: Data + fmt::Debug> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

impl<T: Data + fmt::Display> fmt::Display for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
