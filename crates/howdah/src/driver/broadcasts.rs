//! Keeps each broadcast for as long as an RDD may use it.

use super::Upload;
use crate::{Data, Result};
use howdah_core::capture::Handle;
use howdah_core::classify;
use parking_lot::Mutex;
use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock, Weak};

/// The driver's copy of a value, and its claim on the cluster's.
pub(crate) struct Kept {
    handle: Handle,
    pub(crate) value: Arc<dyn Any + Send + Sync>,
    owner: Weak<Broadcasts>,
    _upload: Upload,
}

/// The broadcasts of all contexts, since a handle does not lead to its own.
static KEPT: LazyLock<Mutex<HashMap<Handle, Weak<Kept>>>> = LazyLock::new(Mutex::default);

impl Drop for Kept {
    fn drop(&mut self) {
        KEPT.lock().remove(&self.handle);
    }
}

pub(crate) fn find(handle: Handle) -> Result<Arc<Kept>> {
    KEPT.lock().get(&handle).and_then(Weak::upgrade).ok_or_else(|| {
        classify::invalid("a broadcast was used after it was destroyed, or on a thread that a closure started")
    })
}

pub(crate) fn destroy(handle: Handle) {
    let Some(owner) = find(handle).ok().and_then(|kept| kept.owner.upgrade()) else { return };
    let Some(kept) = owner.undestroyed.lock().remove(&handle) else { return };
    // RDDs take their ids from the same counter.
    owner.by_rdd.lock().range_mut(handle.id()..).for_each(|(_, held)| held.push(kept.clone()));
}

/// What keeps the broadcasts of one context.
#[derive(Default)]
pub(crate) struct Broadcasts {
    undestroyed: Mutex<HashMap<Handle, Arc<Kept>>>,
    /// Each living RDD, with the destroyed broadcasts that it may use: those that were there when it was made.
    by_rdd: Mutex<BTreeMap<u64, Vec<Arc<Kept>>>>,
}

impl Broadcasts {
    pub(crate) fn keep<T: Data>(self: &Arc<Self>, handle: Handle, value: T, upload: Upload) {
        let kept = Arc::new(Kept { handle, value: Arc::new(value), owner: Arc::downgrade(self), _upload: upload });
        KEPT.lock().insert(handle, Arc::downgrade(&kept));
        self.undestroyed.lock().insert(handle, kept);
    }

    pub(crate) fn rdd_made(&self, rdd: u64) {
        self.by_rdd.lock().insert(rdd, Vec::new());
    }

    pub(crate) fn rdd_dropped(&self, rdd: u64) {
        let _unused = self.by_rdd.lock().remove(&rdd);
    }
}
