//! Large values that each executor fetches once.

use crate::driver::Upload;
use crate::{Context, Data, Result};
use howdah_core::capture::{Handle, Kind};
use howdah_core::classify;
use howdah_core::records::OrRaise;
use howdah_core::task::Task;
use howdah_core::wire::Payload;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::{Arc, LazyLock, Weak};

/// A read-only value that each executor fetches once, however many tasks use it. Closures can capture it.
///
/// It is kept until it is [destroyed](Self::destroy), or its context is dropped.
///
/// ```
/// # use std::collections::HashMap;
/// let context = howdah::Context::local(2);
/// let names = context.broadcast(HashMap::from([(404, "not found".to_owned())]))?;
/// let named = context.parallelize([404], 1).map(move |code| names.value()[&code].clone());
/// assert_eq!(named.collect()?, ["not found"]);
/// # Ok::<(), howdah::Error>(())
/// ```
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Broadcast<T> {
    handle: Handle,
    value: PhantomData<fn() -> T>,
}

/// The value of a [`Broadcast`], which lives at least as long as this does.
#[expect(clippy::redundant_allocation, reason = "threads would contend for the count of the `Arc` at every record")]
pub struct BroadcastValue<T>(Rc<Arc<T>>);

/// The driver's copy of a value, and its claim on the cluster's.
pub(crate) struct Kept {
    handle: Handle,
    value: Arc<dyn Any + Send + Sync>,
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

/// What keeps the broadcasts of one context.
#[derive(Default)]
pub(crate) struct Broadcasts {
    undestroyed: Mutex<HashMap<Handle, Arc<Kept>>>,
    /// Each living RDD, with the destroyed broadcasts that it may use: those that were there when it was made.
    by_rdd: Mutex<BTreeMap<u64, Vec<Arc<Kept>>>>,
}

impl Broadcasts {
    pub(crate) fn rdd_made(&self, rdd: u64) {
        self.by_rdd.lock().insert(rdd, Vec::new());
    }

    pub(crate) fn rdd_dropped(&self, rdd: u64) {
        let _unused = self.by_rdd.lock().remove(&rdd);
    }
}

impl Context {
    /// Sends `value` to the cluster. Encoded, it may take up to 2 GiB.
    pub fn broadcast<T: Data>(&self, value: T) -> Result<Broadcast<T>> {
        let upload = self.driver.wait(self.driver.connect()?.upload(&value, 0))?;
        let Payload::Blob(id) = upload.payload else { unreachable!("no value is smaller than zero bytes") };
        let (handle, owner) = (Handle::new(Kind::Broadcast, self.driver.token, id), &self.driver.broadcasts);
        let kept = Arc::new(Kept { handle, value: Arc::new(value), owner: Arc::downgrade(owner), _upload: upload });
        KEPT.lock().insert(handle, Arc::downgrade(&kept));
        owner.undestroyed.lock().insert(handle, kept);
        Ok(Broadcast { handle, value: PhantomData })
    }
}

impl<T: Data> Broadcast<T> {
    /// The value.
    ///
    /// # Panics
    ///
    /// After [`Self::destroy`], and on a thread that a closure has started. Lend such a thread the value instead.
    #[inline]
    pub fn value(&self) -> BroadcastValue<T> {
        BroadcastValue(Task::broadcast(self.handle).unwrap_or_else(|| {
            let value = find(self.handle).or_raise().value.clone().downcast();
            Rc::new(value.expect("a broadcast is read as its own type"))
        }))
    }

    /// Frees the value everywhere, as soon as the RDDs that were made while it existed are dropped.
    ///
    /// A loop that broadcasts in each round should call this at the end of each.
    pub fn destroy(self) {
        let Some(owner) = find(self.handle).ok().and_then(|kept| kept.owner.upgrade()) else { return };
        let Some(kept) = owner.undestroyed.lock().remove(&self.handle) else { return };
        // RDDs take their ids from the same counter.
        owner.by_rdd.lock().range_mut(self.handle.id()..).for_each(|(_, held)| held.push(kept.clone()));
    }
}

impl<T> Clone for Broadcast<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Broadcast<T> {}

impl<T> fmt::Debug for Broadcast<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Broadcast").finish_non_exhaustive()
    }
}

impl<T> std::ops::Deref for BroadcastValue<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: fmt::Debug> fmt::Debug for BroadcastValue<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
