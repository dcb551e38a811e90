//! Large values that each executor fetches once.

use crate::driver::broadcasts;
use crate::{Context, Data, Result};
use howdah_core::capture::{Handle, Kind};
use howdah_core::records::OrRaise;
use howdah_core::task::Task;
use howdah_core::wire::Payload;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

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

impl Context {
    /// Sends `value` to the cluster. Encoded, it may take up to 2 GiB.
    pub fn broadcast<T: Data>(&self, value: T) -> Result<Broadcast<T>> {
        let upload = self.driver.wait(self.driver.connect()?.upload(&value, 0))?;
        let Payload::Blob(id) = upload.payload else { unreachable!("no value is smaller than zero bytes") };
        let handle = Handle::new(Kind::Broadcast, self.driver.token, id);
        self.driver.broadcasts.keep(handle, value, upload);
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
            let value = broadcasts::find(self.handle).or_raise().value.clone().downcast();
            Rc::new(value.expect("a broadcast is read as its own type"))
        }))
    }

    /// Frees the value everywhere, as soon as the RDDs that were made while it existed are dropped.
    ///
    /// A loop that broadcasts in each round should call this at the end of each.
    pub fn destroy(self) {
        broadcasts::destroy(self.handle);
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
