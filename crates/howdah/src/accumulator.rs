//! Totals that tasks add to, and the driver's count of what each partition added.

use crate::{Accumulate, Context, Result};
use bytes::Bytes;
use howdah_core::accumulate::Update;
use howdah_core::capture::{Handle, Kind};
use howdah_core::records::{self, OrRaise};
use howdah_core::task::Task;
use howdah_core::{classify, encoding};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::any::Any;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::{Arc, LazyLock};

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

struct Total<T> {
    value: T,
    /// The part of `value` that is final.
    settled: T,
    /// The rest: what each partition added, for as long as it may be computed again.
    counted: BTreeMap<(u64, usize), Bytes>,
}

/// The totals of all contexts. They can be read after their context is gone.
static TOTALS: LazyLock<Mutex<HashMap<Handle, Arc<dyn Count>>>> = LazyLock::new(Mutex::default);

fn find(handle: Handle) -> Result<Arc<dyn Count>> {
    TOTALS.lock().get(&handle).cloned().ok_or_else(|| {
        classify::invalid("an accumulator was used after it was destroyed, or on a thread that a closure started")
    })
}

impl Context {
    /// An accumulator that starts at `initial`.
    pub fn accumulator<T: Accumulate>(&self, initial: T) -> Accumulator<T> {
        let handle = Handle::new(Kind::Accumulator, self.driver.token, self.driver.next_id());
        let total = Total { value: initial.clone(), settled: initial, counted: BTreeMap::new() };
        TOTALS.lock().insert(handle, Arc::new(Mutex::new(total)));
        Accumulator { handle, value: PhantomData }
    }
}

impl<T: Accumulate> Accumulator<T> {
    fn total(self) -> Arc<Mutex<Total<T>>> {
        let total: Arc<dyn Any + Send + Sync> = find(self.handle).or_raise();
        total.downcast().expect("an accumulator is read as its own type")
    }

    /// Adds to the total. In a closure, call it on the task's own thread.
    ///
    /// # Panics
    ///
    /// If an integer overflows.
    pub fn add(&self, value: T) {
        if let Some(task) = Task::current() {
            return task.accumulate(self.handle, value);
        }
        let total = self.total();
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
        self.total().lock().value.clone()
    }

    /// Frees the total, which is otherwise kept until the program ends. Later additions by tasks are dropped.
    pub fn destroy(self) {
        TOTALS.lock().remove(&self.handle);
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

/// Some partitions of one shuffle, job or cached RDD.
type Sources = (Bound<(u64, usize)>, Bound<(u64, usize)>);

fn sources(scope: u64, partitions: impl RangeBounds<usize>) -> Sources {
    let within = |bound: Bound<&usize>, outermost| match bound {
        Bound::Unbounded => Bound::Included((scope, outermost)),
        bound => bound.map(|index| (scope, *index)),
    };
    (within(partitions.start_bound(), 0), within(partitions.end_bound(), usize::MAX))
}

trait Count: Any + Send + Sync {
    fn count(&self, update: &Update) -> Result<()>;
    fn take_back(&self, sources: Sources) -> Result<()>;
    fn settle(&self, sources: Sources) -> Result<()>;
}

/// A merge that panics, as on overflow, gives an error.
fn merged<'a, T: Accumulate>(total: &mut T, additions: impl IntoIterator<Item = &'a Bytes>) -> Result<()> {
    let add = |addition: &Bytes| encoding::from_bytes(addition).map(|addition| total.merge(addition));
    records::catch(|| additions.into_iter().try_for_each(add)).map_err(|failure| failure.0)
}

impl<T: Accumulate> Count for Mutex<Total<T>> {
    fn count(&self, update: &Update) -> Result<()> {
        let Total { value, counted, .. } = &mut *self.lock();
        if let Entry::Vacant(uncounted) = counted.entry((update.source.rdd, update.source.index)) {
            merged(value, [&update.value])?;
            uncounted.insert(update.value.clone());
        }
        Ok(())
    }

    fn take_back(&self, sources: Sources) -> Result<()> {
        let Total { value, settled, counted } = &mut *self.lock();
        if counted.extract_if(sources, |_, _| true).count() == 0 {
            return Ok(());
        }
        value.clone_from(settled);
        merged(value, counted.values())
    }

    fn settle(&self, sources: Sources) -> Result<()> {
        let Total { settled, counted, .. } = &mut *self.lock();
        for (source, addition) in Vec::from_iter(counted.range(sources).map(|(source, it)| (*source, it.clone()))) {
            merged(settled, [&addition])?;
            counted.remove(&source);
        }
        Ok(())
    }
}

/// The accumulators that each shuffle, job or cached RDD of a context has added to.
#[derive(Default)]
pub(crate) struct Accumulators(Mutex<HashMap<u64, HashSet<Handle>>>);

fn totals(handles: Option<HashSet<Handle>>) -> impl Iterator<Item = Arc<dyn Count>> {
    handles.into_iter().flatten().filter_map(|handle| find(handle).ok())
}

impl Accumulators {
    pub(crate) fn merge(&self, updates: Vec<Update>) -> Result<()> {
        updates.iter().try_for_each(|update| {
            self.0.lock().entry(update.source.rdd).or_default().insert(update.accumulator);
            find(update.accumulator).map_or(Ok(()), |total| total.count(update))
        })
    }

    /// Undoes what these partitions added, because their records have been discarded.
    pub(crate) fn take_back(&self, scope: u64, partitions: impl RangeBounds<usize>) -> Result<()> {
        let (handles, sources) = (self.0.lock().get(&scope).cloned(), sources(scope, partitions));
        totals(handles).try_for_each(|total| total.take_back(sources))
    }

    /// Stops telling apart the partitions of `scope`, which will not be computed again.
    pub(crate) fn close(&self, scope: u64) {
        let handles = self.0.lock().remove(&scope);
        // What cannot be settled, as when it overflows without the rest, stays counted.
        totals(handles).for_each(|total| drop(total.settle(sources(scope, ..))));
    }
}
