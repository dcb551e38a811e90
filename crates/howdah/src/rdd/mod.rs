//! [`Rdd`] and its operators, a family to a file.
//!
//! Nearly all are built from three RDDs: one that transforms each partition, one that zips the partitions of two
//! parents, and one that reads a shuffle.

mod actions;
mod background;
mod checkpoint;
mod coalesce;
mod combine;
mod debug;
mod estimate;
mod exchange;
mod joins;
mod local_checkpoint;
mod narrow;
mod numeric;
mod output;
mod pairs;
mod pipe;
mod positional;
mod sample;
mod save;
mod sort;
mod transform;
mod tree;
mod union;
mod zip;

pub use actions::LocalIterator;
pub use background::Action;
pub(crate) use exchange::Wanted;
pub use numeric::{Number, Stats};
#[cfg(feature = "parquet")]
pub(crate) use output::Existing;
pub use output::Output;
pub use pairs::Key;
pub use pipe::Pipe;

use crate::driver::{Node, Origin};
use crate::{Context, Data, Partitioning, Result, StorageLevel};
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// A partitioned collection of records, computed when an action asks for it and again if a part is lost.
///
/// Making an RDD touches nothing: files are listed and arguments checked by the first action. Clones are the same
/// RDD. Methods have Spark's names in snake case. One that ends in `_in` takes a number of partitions or a
/// partitioner, where Spark has an optional argument.
#[must_use = "an RDD does nothing until an action runs"]
pub struct Rdd<T> {
    pub(crate) node: Arc<Node>,
    context: Context,
    record: PhantomData<fn() -> T>,
}

impl<T: Data> Rdd<T> {
    pub(crate) fn from_node(node: Arc<Node>) -> Self {
        Self { context: Context::of(node.driver.clone()), node, record: PhantomData }
    }

    /// An RDD whose shape depends on what is only known once its parents are planned. `build` must make a new RDD.
    pub(crate) fn deferred(
        context: &Context,
        origin: Origin,
        build: impl Fn() -> Result<Self> + Send + Sync + 'static,
    ) -> Self {
        Self::from_node(Node::new(&context.driver, origin, Box::new(move || build()?.node.body())))
    }

    /// An RDD made from this one by [`Self::deferred`].
    fn derive<U: Data>(
        &self,
        origin: Origin,
        build: impl Fn(&Self) -> Result<Rdd<U>> + Send + Sync + 'static,
    ) -> Rdd<U> {
        let parent = self.clone();
        Rdd::deferred(self.context(), origin, move || build(&parent))
    }

    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Names it in the report, on the job page and in [`Self::to_debug_string`]. Returns this same RDD.
    pub fn set_name(&self, name: impl Into<String>) -> Self {
        *self.node.name.lock() = Some(name.into());
        self.clone()
    }

    /// What [`Self::set_name`] gave it.
    pub fn name(&self) -> Option<String> {
        self.node.name.lock().clone()
    }

    /// How many partitions it has. This lists input files, and after a sort runs the job that samples the keys.
    pub fn num_partitions(&self) -> Result<usize> {
        self.node.partitions()
    }

    /// How its keys are partitioned, if that is known. It costs what [`Self::num_partitions`] does.
    pub fn partitioner(&self) -> Result<Option<Partitioning>> {
        Ok(self.node.body()?.partitioning.clone())
    }

    /// Keeps each partition in memory once it has been computed: [`Self::persist`] at `MEMORY_ONLY`.
    pub fn cache(&self) -> Self {
        self.persist(StorageLevel::MEMORY_ONLY)
    }

    /// Keeps each partition on the executor that first computes it, where later tasks then run. A lost partition is
    /// computed again. Returns this same RDD.
    ///
    /// Asking for another level drops what was kept. So does dropping the RDD and all that were made from it.
    pub fn persist(&self, level: StorageLevel) -> Self {
        self.node.persist(level);
        self.clone()
    }

    /// Drops the kept partitions, and keeps no more.
    pub fn unpersist(&self) {
        self.node.unpersist();
    }

    /// The level at which it is persisted, if it is.
    pub fn storage_level(&self) -> Option<StorageLevel> {
        self.node.storage_level()
    }
}

impl<T> Clone for Rdd<T> {
    fn clone(&self) -> Self {
        Self { node: self.node.clone(), context: self.context.clone(), record: PhantomData }
    }
}

impl<T> fmt::Debug for Rdd<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Rdd({})", self.node.origin)
    }
}
