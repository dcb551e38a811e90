//! The one accumulator of a context that all its piped scripts count into.

use super::totals;
use howdah_core::capture::{Handle, Kind};
use howdah_core::pipe::Counters;
use std::collections::BTreeMap;
use std::sync::OnceLock;

/// Made by the first `pipe`.
#[derive(Default)]
pub(crate) struct ScriptCounters(OnceLock<Handle>);

impl ScriptCounters {
    /// The accumulator. If there is none yet, it takes this id in the context with this token.
    pub(crate) fn handle(&self, context: u32, id: u64) -> Handle {
        *self.0.get_or_init(|| {
            let handle = Handle::new(Kind::Accumulator, context, id);
            totals::register(handle, Counters::default());
            handle
        })
    }

    pub(crate) fn totals(&self) -> Option<BTreeMap<String, BTreeMap<String, i64>>> {
        self.0.get().map(|handle| totals::total_of::<Counters>(*handle).lock().value.0.clone())
    }
}

impl Drop for ScriptCounters {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(totals::forget);
    }
}
