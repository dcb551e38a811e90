//! Totals that tasks add to.

use crate::driver::totals;
use crate::{Accumulate, Context};
use howdah_core::capture::{Handle, Kind};
use howdah_core::task::Task;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::marker::PhantomData;

/// A total that tasks add to and the driver reads. Closures can capture it.
///
/// Each partition of a stage counts once, however often it is retried, copied or computed again after a loss. As in
/// Spark, an RDD that two actions each compute counts twice. A persisted one counts once.
///
/// ```
/// let context = howdah::Context::local(2);
/// let odd = context.accumulator(0u64);
/// context.range(0..10, 2).for_each(move |x| odd.add(x % 2))?;
/// assert_eq!(odd.value(), 5);
/// # Ok::<(), howdah::Error>(())
/// ```
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Accumulator<T> {
    handle: Handle,
    value: PhantomData<fn() -> T>,
}

impl Context {
    /// An accumulator that starts at `initial`.
    pub fn accumulator<T: Accumulate>(&self, initial: T) -> Accumulator<T> {
        let handle = Handle::new(Kind::Accumulator, self.driver.token, self.driver.next_id());
        totals::register(handle, initial);
        Accumulator { handle, value: PhantomData }
    }
}

impl<T: Accumulate> Accumulator<T> {
    /// Adds to the total. In a closure, call it on the task's own thread.
    ///
    /// # Panics
    ///
    /// If an integer overflows.
    pub fn add(&self, value: T) {
        if let Some(task) = Task::current() {
            return task.accumulate(self.handle, value);
        }
        let total = totals::total_of::<T>(self.handle);
        let mut total = total.lock();
        total.value.merge(value.clone());
        total.settled.merge(value);
    }

    /// The total over the tasks that have finished.
    ///
    /// # Panics
    ///
    /// In a task, which knows only its own part, and after [`Self::destroy`].
    pub fn value(&self) -> T {
        assert!(Task::current().is_none(), "only the driver can read an accumulator");
        totals::total_of::<T>(self.handle).lock().value.clone()
    }

    /// Frees the total, which is otherwise kept until the program ends. Later additions by tasks are dropped.
    pub fn destroy(self) {
        totals::forget(self.handle);
    }
}

impl<T> Clone for Accumulator<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Accumulator<T> {}

impl<T> fmt::Debug for Accumulator<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Accumulator").finish_non_exhaustive()
    }
}
