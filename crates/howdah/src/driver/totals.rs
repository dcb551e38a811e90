//! The driver's count of what each partition added to each accumulator.

use crate::{Accumulate, Result};
use bytes::Bytes;
use howdah_core::accumulate::Update;
use howdah_core::capture::Handle;
use howdah_core::records::{self, OrRaise};
use howdah_core::{classify, encoding};
use parking_lot::Mutex;
use std::any::Any;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::{Bound, RangeBounds};
use std::sync::{Arc, LazyLock};

pub(crate) struct Total<T> {
    pub(crate) value: T,
    /// The part of `value` that is final.
    pub(crate) settled: T,
    /// The rest: what each partition added, for as long as it may be computed again.
    counted: BTreeMap<(u64, usize), Bytes>,
}

/// The totals of all contexts. They can be read after their context is gone.
static TOTALS: LazyLock<Mutex<HashMap<Handle, Arc<dyn Count>>>> = LazyLock::new(Mutex::default);

pub(crate) fn register<T: Accumulate>(handle: Handle, initial: T) {
    let total = Total { value: initial.clone(), settled: initial, counted: BTreeMap::new() };
    TOTALS.lock().insert(handle, Arc::new(Mutex::new(total)));
}

pub(crate) fn forget(handle: Handle) {
    TOTALS.lock().remove(&handle);
}

pub(crate) fn total_of<T: Accumulate>(handle: Handle) -> Arc<Mutex<Total<T>>> {
    let total: Arc<dyn Any + Send + Sync> = find(handle).or_raise();
    total.downcast().expect("an accumulator is read as its own type")
}

fn find(handle: Handle) -> Result<Arc<dyn Count>> {
    TOTALS.lock().get(&handle).cloned().ok_or_else(|| {
        classify::invalid("an accumulator was used after it was destroyed, or on a thread that a closure started")
    })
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
