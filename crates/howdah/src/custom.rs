//! The five properties that make an RDD. The built-in RDDs implement the same trait.

use crate::driver::{Body, Edge, Layout, Node, Origin};
use crate::{Context, Data, Location, Partitioning, Rdd, Records, Result, TaskContext};
use bytes::Bytes;
use howdah_core::classify;
use howdah_core::encoding::{self, BlockSink};
use howdah_core::lineage::{self, Operator};
use howdah_core::registry::{Packable, Parcel};
use howdah_core::task::Task;
use howdah_core::wire::PartitionId;
use howdah_hadoop::input::InputSplit;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// A new source or operator. [`Context::custom_rdd`] makes an RDD of it.
///
/// The value is serialized, and sent to executors for [`compute`](Self::compute). The other methods run in the
/// driver. If a partition comes out differently when it is computed again, all that has read it through a shuffle
/// runs again.
///
/// ```
/// use howdah::{Context, CustomRdd, Records, Result, TaskContext};
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Squares { per_partition: u64 }
///
/// impl CustomRdd for Squares {
///     type Item = u64;
///     type Partition = u64;
///
///     fn partitions(&self, _: &Context) -> Result<Vec<u64>> {
///         Ok(vec![0, self.per_partition])
///     }
///
///     fn compute(self, _: usize, first: u64, _: &TaskContext) -> Result<Records<u64>> {
///         Ok(Records::new((first..first + self.per_partition).map(|x| x * x)))
///     }
/// }
///
/// assert_eq!(Context::local(2).custom_rdd(Squares { per_partition: 2 }).collect()?, [0, 1, 4, 9]);
/// # Ok::<(), howdah::Error>(())
/// ```
pub trait CustomRdd: Data {
    /// The records.
    type Item: Data;
    /// What a task must know of its partition, besides the index. `()` if nothing.
    type Partition: Data;

    /// Lists the partitions. It is called once, when an action first needs them.
    fn partitions(&self, context: &Context) -> Result<Vec<Self::Partition>>;

    /// The records of one partition.
    fn compute(self, index: usize, partition: Self::Partition, task: &TaskContext) -> Result<Records<Self::Item>>;

    /// Every partition of a [`Parent`] that `compute` reads for this one. To depend on a shuffle, take a parent that
    /// ends in one, such as `rdd.partition_by(8)`.
    fn dependencies(&self, _index: usize, _partition: &Self::Partition) -> Vec<Dependency> {
        Vec::new()
    }

    /// How the keys are partitioned, if the records are pairs that are known to be.
    fn partitioner(&self) -> Result<Option<Partitioning>> {
        Ok(None)
    }

    /// The hosts on which the partition is cheapest to compute. With none, it takes those of its first dependency.
    fn preferred_locations(&self, _index: usize, _partition: &Self::Partition) -> Vec<Location> {
        Vec::new()
    }

    /// The files that the partition reads, which the job will not overwrite and the report names. By default it is the
    /// partition itself, if that is an [`InputSplit`].
    fn input_split(partition: &Self::Partition) -> Option<&InputSplit> {
        (partition as &dyn Any).downcast_ref()
    }
}

/// An RDD that a [`CustomRdd`] reads, in a form that can be one of its fields.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Parent<T> {
    id: u64,
    /// `None` on executors.
    #[serde(skip)]
    node: Option<Arc<Node>>,
    record: PhantomData<fn() -> T>,
}

impl<T: Data> Parent<T> {
    /// Refers to `rdd`.
    pub fn new(rdd: &Rdd<T>) -> Self {
        Self { id: rdd.node.id, node: Some(rdd.node.clone()), record: PhantomData }
    }

    fn node(&self) -> &Arc<Node> {
        self.node.as_ref().expect("inside a task, a parent can only be read")
    }

    /// The RDD, to ask for its partitions or partitioner.
    ///
    /// # Panics
    ///
    /// Inside a task.
    pub fn rdd(&self) -> Rdd<T> {
        Rdd::from_node(self.node().clone())
    }

    /// Declares that a partition reads the parent's partition `index`.
    ///
    /// # Panics
    ///
    /// Inside a task.
    pub fn dependency(&self, index: usize) -> Dependency {
        Dependency(Edge::Narrow(self.node().clone(), index))
    }

    /// The records of a partition that was declared as a dependency: from the cache, or else computed in this task.
    pub fn read(&self, index: usize, task: &TaskContext) -> Result<Records<T>> {
        lineage::read(PartitionId { rdd: self.id, index }, &task.0)
    }
}

impl<T> fmt::Debug for Parent<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Parent({})", self.id)
    }
}

/// Something that a partition reads. [`Parent::dependency`] makes one.
pub struct Dependency(pub(crate) Edge);

impl fmt::Debug for Dependency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dependency({})", self.0.source().origin)
    }
}

/// A program's own RDD, whose fields may need their names to travel.
#[derive(Serialize, Deserialize)]
#[serde(bound = "R: Data")]
struct OfProgram<R>(#[serde(with = "howdah_core::encoding::of_program")] R);

impl<R: CustomRdd> CustomRdd for OfProgram<R> {
    type Item = R::Item;
    type Partition = R::Partition;

    fn partitions(&self, context: &Context) -> Result<Vec<R::Partition>> {
        self.0.partitions(context)
    }

    fn compute(self, index: usize, partition: R::Partition, task: &TaskContext) -> Result<Records<R::Item>> {
        self.0.compute(index, partition, task)
    }

    fn dependencies(&self, index: usize, partition: &R::Partition) -> Vec<Dependency> {
        self.0.dependencies(index, partition)
    }

    fn partitioner(&self) -> Result<Option<Partitioning>> {
        self.0.partitioner()
    }

    fn preferred_locations(&self, index: usize, partition: &R::Partition) -> Vec<Location> {
        self.0.preferred_locations(index, partition)
    }

    fn input_split(partition: &R::Partition) -> Option<&InputSplit> {
        R::input_split(partition)
    }
}

/// A [`CustomRdd`] as executors run it. It is encoded exactly as the definition is.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct Shipped<R>(Arc<R>);

impl<R: CustomRdd> Packable<dyn Operator> for Shipped<R> {
    fn erase(self) -> Box<dyn Operator> {
        Box::new(self)
    }
}

impl<R: CustomRdd> Operator for Shipped<R> {
    fn compute(self: Box<Self>, index: usize, description: &[u8], task: &Task) -> Result<Box<dyn Any>> {
        let definition = Arc::into_inner(self.0).expect("it was decoded for this call");
        Ok(Box::new(definition.compute(index, encoding::from_bytes(description)?, &TaskContext(task.clone()))?))
    }

    fn encode(&self, partition: PartitionId, task: &Task, sink: BlockSink) -> Result<()> {
        encoding::encode::<R::Item>(lineage::read::<R::Item>(partition, task)?, sink)
    }
}

struct Planned<R: CustomRdd> {
    definition: Arc<R>,
    partitions: Vec<R::Partition>,
}

impl<R: CustomRdd> Layout for Planned<R> {
    fn partitions(&self) -> usize {
        self.partitions.len()
    }

    fn description(&self, index: usize) -> Result<Bytes> {
        encoding::to_bytes(&self.partitions[index])
    }

    fn edges(&self, index: usize) -> Vec<Edge> {
        self.definition
            .dependencies(index, &self.partitions[index])
            .into_iter()
            .map(|dependency| dependency.0)
            .collect()
    }

    fn locations(&self, index: usize) -> Vec<Location> {
        self.definition.preferred_locations(index, &self.partitions[index])
    }

    fn split(&self, index: usize) -> Option<&InputSplit> {
        R::input_split(&self.partitions[index])
    }
}

fn plan<R: CustomRdd>(context: &Context, definition: &Arc<R>) -> Result<Arc<Body>> {
    let layout = Box::new(Planned { partitions: definition.partitions(context)?, definition: definition.clone() });
    check(context, Parcel::pack::<dyn Operator, _>(&Shipped(definition.clone()))?, layout, definition.partitioner()?)
}

fn check(
    context: &Context,
    operator: Parcel,
    layout: Box<dyn Layout>,
    partitioning: Option<Partitioning>,
) -> Result<Arc<Body>> {
    let partitions = layout.partitions();
    if let Some(count) = partitioning.as_ref().map(Partitioning::num_partitions).filter(|count| *count != partitions) {
        return Err(classify::invalid(format_args!("an RDD of {partitions} partitions has a partitioner of {count}")));
    }
    let edges = (0..partitions).flat_map(|index| layout.edges(index)).map(|edge| {
        if !Arc::ptr_eq(&edge.source().driver, &context.driver) {
            return Err(classify::invalid(format_args!("{} belongs to another Context", edge.source().origin)));
        }
        match &edge {
            Edge::Narrow(parent, index) if *index >= parent.partitions()? => {
                Err(classify::invalid(format_args!("{} has no partition {index} to depend on", parent.origin)))
            }
            _ => Ok(edge),
        }
    });
    let parents = edges.process_results(|edges| edges.unique_by(|edge| edge.source().id).collect())?;
    Ok(Arc::new(Body { operator, layout, partitioning, parents }))
}

impl Context {
    /// An RDD whose partitions and records come from `definition`.
    #[track_caller]
    pub fn custom_rdd<R: CustomRdd>(&self, definition: R) -> Rdd<R::Item> {
        let path = std::any::type_name::<R>().split('<').next().unwrap_or_default();
        Rdd::define(self, Origin::here(path.rsplit("::").next().unwrap_or(path)), OfProgram(definition))
    }
}

impl<T: Data> Rdd<T> {
    pub(crate) fn define<R: CustomRdd<Item = T>>(context: &Context, origin: Origin, definition: R) -> Self {
        let (owner, definition) = (context.clone(), Arc::new(definition));
        Self::from_node(Node::new(&context.driver, origin, Box::new(move || plan(&owner, &definition))))
    }
}
