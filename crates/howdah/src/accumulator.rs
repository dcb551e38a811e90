use crate::{Accumulate, Context, Result};
use bytes::Bytes;
use howdah_core::accumulate::Update;
use howdah_core::task::Task;
use howdah_core::{encoding, records};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::ops::{Bound, RangeBounds};
use std::sync::{Arc, Weak};

/// A total that tasks add to and the driver reads. Hand it to a closure with a `_with` method.
///
/// Each partition of a stage counts once, however often it is retried, copied or computed again after a loss. As in
/// Spark, an RDD that two actions each compute counts twice. A persisted one counts once.
///
/// ```
/// let context = howdah::Context::local(2);
/// let odd = context.accumulator(0u64);
/// context.range(0..10, 2).for_each_with(odd.clone(), |odd, x| odd.add(x % 2))?;
/// assert_eq!(odd.value(), 5);
/// # Ok::<(), howdah::Error>(())
/// ```
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Accumulator<T> {
    id: u64,
    context: u64,
    /// `None` on executors.
    #[serde(skip)]
    total: Option<Arc<Mutex<Total<T>>>>,
}

struct Total<T> {
    value: T,
    /// The part of `value` that is final.
    settled: T,
    /// The rest: what each partition added, for as long as it may be computed again.
    counted: BTreeMap<(u64, usize), Bytes>,
}

impl Context {
    /// An accumulator that starts at `initial`.
    pub fn accumulator<T: Accumulate>(&self, initial: T) -> Accumulator<T> {
        let total = Total { value: initial.clone(), settled: initial, counted: BTreeMap::new() };
        let (id, total) = (self.driver.next_id(), Arc::new(Mutex::new(total)));
        let mut totals = self.driver.accumulators.0.lock();
        totals.retain(|_, total| total.strong_count() > 0);
        totals.insert(id, Arc::downgrade(&total) as Weak<dyn Count>);
        Accumulator { id, context: self.driver.token, total: Some(total) }
    }
}

impl<T: Accumulate> Accumulator<T> {
    /// Adds to the total.
    ///
    /// # Panics
    ///
    /// On a thread that a closure has started, where the addition would be lost, and if an integer overflows.
    pub fn add(&self, value: T) {
        match &self.total {
            Some(total) => {
                let mut total = total.lock();
                total.value.merge(value.clone());
                total.settled.merge(value);
            }
            None => {
                let task = Task::current().expect("an accumulator was added to outside the task's own thread");
                task.check_owns("an accumulator", self.context);
                task.accumulate(self.id, value);
            }
        }
    }

    /// The total over the tasks that have finished.
    ///
    /// # Panics
    ///
    /// In a task, which knows only its own part.
    pub fn value(&self) -> T {
        self.total.as_ref().expect("only the driver can read an accumulator").lock().value.clone()
    }
}

impl<T> Clone for Accumulator<T> {
    fn clone(&self) -> Self {
        Self { id: self.id, context: self.context, total: self.total.clone() }
    }
}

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

trait Count: Send + Sync {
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

/// A context's accumulators, by id.
#[derive(Default)]
pub(crate) struct Accumulators(Mutex<HashMap<u64, Weak<dyn Count>>>);

impl Accumulators {
    pub(crate) fn merge(&self, updates: Vec<Update>) -> Result<()> {
        let totals = self.0.lock();
        let live = updates.iter().filter_map(|update| Some((totals.get(&update.accumulator)?.upgrade()?, update)));
        live.into_iter().try_for_each(|(total, update)| total.count(update))
    }

    /// Undoes what these partitions added, because their records have been discarded.
    pub(crate) fn take_back(&self, scope: u64, partitions: impl RangeBounds<usize>) -> Result<()> {
        let sources = sources(scope, partitions);
        self.0.lock().values().filter_map(Weak::upgrade).try_for_each(|total| total.take_back(sources))
    }

    /// Stops telling apart the partitions of `scope`, which will not be computed again.
    pub(crate) fn close(&self, scope: u64) {
        // What cannot be settled, as when it overflows without the rest, stays counted.
        self.0.lock().values().filter_map(Weak::upgrade).for_each(|total| drop(total.settle(sources(scope, ..))));
    }
}
