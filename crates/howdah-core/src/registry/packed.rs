//! The list of the types that this process has packed. That is enough where tasks run only on its own threads.

use super::entry::{Entry, Packable};
use parking_lot::RwLock;
use std::collections::HashMap;
use std::sync::LazyLock;

static ENTRIES: LazyLock<RwLock<HashMap<u64, Entry>>> = LazyLock::new(RwLock::default);

pub(super) fn enlist<I: ?Sized + 'static, P: Packable<I>>() -> u64 {
    let entry = Entry::of::<I, P>();
    entry.add_to(&mut ENTRIES.write());
    entry.key()
}

pub(super) fn find(key: u64) -> Option<Entry> {
    ENTRIES.read().get(&key).copied()
}
