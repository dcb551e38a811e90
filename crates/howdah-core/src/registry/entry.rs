//! What the list of packable types holds for each.

use crate::{Result, encoding};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::any::{Any, TypeId};
use std::collections::HashMap;

/// A type that another process receives as the trait object `I`.
///
/// Its fields travel without names, so one whose type the program chooses needs [`encoding::of_program`].
pub trait Packable<I: ?Sized>: Serialize + DeserializeOwned + 'static {
    /// Erases the type.
    fn erase(self) -> Box<I>;
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    type_id: TypeId,
    pub(super) unpack: fn(&[u8]) -> Result<Box<dyn Any>>,
}

impl Entry {
    pub(super) fn of<I: ?Sized + 'static, P: Packable<I>>() -> Self {
        Self {
            type_id: TypeId::of::<(P, Box<I>)>(),
            unpack: |fields| Ok(Box::new(encoding::from_plain_bytes::<P>(fields)?.erase())),
        }
    }

    pub(super) fn key(&self) -> u64 {
        crate::hash::stable_hash(&self.type_id)
    }

    pub(super) fn add_to(self, entries: &mut HashMap<u64, Self>) {
        let twin = entries.insert(self.key(), self);
        assert!(twin.is_none_or(|twin| twin.type_id == self.type_id), "two operator types share a 64-bit key");
    }
}
