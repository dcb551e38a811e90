use crate::{Accumulate, Context, Result};
use howdah_core::accumulate::Update;
use howdah_core::encoding;
use howdah_core::task::Task;
use howdah_core::wire::PartitionId;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::fmt;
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
    /// `None` on executors.
    #[serde(skip)]
    total: Option<Arc<Mutex<Total<T>>>>,
}

struct Total<T> {
    value: T,
    counted: HashSet<PartitionId>,
}

impl Context {
    /// An accumulator that starts at `initial`.
    pub fn accumulator<T: Accumulate>(&self, initial: T) -> Accumulator<T> {
        let (id, total) =
            (self.driver.next_id(), Arc::new(Mutex::new(Total { value: initial, counted: HashSet::new() })));
        let mut totals = self.driver.accumulators.0.lock();
        totals.retain(|_, total| total.strong_count() > 0);
        totals.insert(id, Arc::downgrade(&total) as Weak<dyn Count>);
        Accumulator { id, total: Some(total) }
    }
}

impl<T: Accumulate> Accumulator<T> {
    /// Adds to the total.
    ///
    /// # Panics
    ///
    /// On a thread that a closure has started, where the addition would be lost.
    pub fn add(&self, value: T) {
        match &self.total {
            Some(total) => total.lock().value.merge(value),
            None => Task::current()
                .expect("an accumulator was added to outside the task's own thread")
                .accumulate(self.id, value),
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
        Self { id: self.id, total: self.total.clone() }
    }
}

impl<T> fmt::Debug for Accumulator<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Accumulator").finish_non_exhaustive()
    }
}

trait Count: Send + Sync {
    fn count(&self, update: &Update) -> Result<()>;
}

impl<T: Accumulate> Count for Mutex<Total<T>> {
    fn count(&self, update: &Update) -> Result<()> {
        let mut total = self.lock();
        if total.counted.insert(update.source) {
            total.value.merge(encoding::from_bytes(&update.value)?);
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
}
