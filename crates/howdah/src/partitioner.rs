//! How keys are assigned to partitions.

use crate::{Data, Result};
use howdah_core::classify;
use howdah_core::hash::{partition_of, stable_hash};
use howdah_core::operators::{first_bytes, key_bytes};
use howdah_core::registry::{Packable, Parcel};
use serde::{Deserialize, Serialize};
use std::any::{Any, TypeId};
use std::fmt;
use std::hash::Hash;
use std::marker::PhantomData;
use std::sync::Arc;

/// Every map task keeps a buffer for each partition, and the driver an offset for each pair of them.
const MAX_PARTITIONS: usize = 1 << 20;

/// Assigns keys to partitions. Two partitioners are alike if they have one type and serialize to the same bytes.
pub trait Partitioner: Data {
    /// The keys.
    type Key: 'static;

    /// How many partitions there are.
    fn num_partitions(&self) -> usize;

    /// The partition of `key`, below [`num_partitions`](Self::num_partitions). Equal keys must get the same one,
    /// in every process.
    fn get_partition(&self, key: &Self::Key) -> usize;
}

/// Spreads keys by a hash with a fixed seed. It is not Java's, so a key's partition differs from Spark's.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct HashPartitioner<K> {
    partitions: usize,
    key: PhantomData<fn(&K)>,
}

impl<K> HashPartitioner<K> {
    /// A partitioner into this many partitions.
    pub fn new(partitions: usize) -> Self {
        Self { partitions, key: PhantomData }
    }
}

impl<K: Hash + 'static> Partitioner for HashPartitioner<K> {
    type Key = K;

    fn num_partitions(&self) -> usize {
        self.partitions
    }

    fn get_partition(&self, key: &K) -> usize {
        partition_of(stable_hash(key), self.partitions)
    }
}

impl<K> fmt::Debug for HashPartitioner<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HashPartitioner({})", self.partitions)
    }
}

/// Gives each partition a range of keys, of about equal weight in a sample.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RangePartitioner<K> {
    /// The largest key of each range but the last.
    bounds: Vec<K>,
    /// The [`prefix`] of each bound, if keys are text or bytes. It settles most comparisons.
    prefixes: Vec<u128>,
    ascending: bool,
}

#[inline]
fn prefix(key: &[u8]) -> u128 {
    u128::from_be_bytes(first_bytes(key))
}

impl<K: Data> RangePartitioner<K> {
    pub(crate) fn with_bounds(bounds: Vec<K>, ascending: bool) -> Self {
        Self { prefixes: bounds.iter().filter_map(key_bytes).map(prefix).collect(), bounds, ascending }
    }
}

impl<K: Data + Ord> Partitioner for RangePartitioner<K> {
    type Key = K;

    fn num_partitions(&self) -> usize {
        self.bounds.len() + 1
    }

    fn get_partition(&self, key: &K) -> usize {
        let own = key_bytes(key).map(prefix);
        let below = own.map_or(0, |own| self.prefixes.partition_point(|bound| *bound < own));
        let is_settled = own.is_some() && self.prefixes.get(below) != own.as_ref();
        let range = if is_settled { below } else { below + self.bounds[below..].partition_point(|bound| bound < key) };
        if self.ascending { range } else { self.bounds.len() - range }
    }
}

/// A partitioner with its type erased, as [`crate::Rdd::partitioner`] returns it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Partitioning {
    parcel: Parcel,
    partitions: usize,
    /// Whether it is a [`RangePartitioner`], so that the keys between two lie in the partitions between theirs.
    pub(crate) is_by_range: bool,
    /// The driver's [`Original`]. Unlike a decoded copy, it keeps any broadcast in it alive and readable.
    #[serde(skip)]
    original: Option<Arc<dyn Any + Send + Sync>>,
}

type Original<K> = Arc<dyn Fn(&K) -> usize + Send + Sync>;

impl PartialEq for Partitioning {
    fn eq(&self, other: &Self) -> bool {
        (&self.parcel, self.partitions) == (&other.parcel, other.partitions)
    }
}

impl Eq for Partitioning {}

pub(crate) type Route<K> = dyn Fn(&K) -> usize;

#[derive(Serialize, Deserialize)]
#[serde(bound = "P: Data")]
struct Shipped<P>(#[serde(with = "howdah_core::encoding::of_program")] P);

impl<P: Partitioner> Packable<Route<P::Key>> for Shipped<P> {
    fn erase(self) -> Box<Route<P::Key>> {
        Box::new(move |key| self.0.get_partition(key))
    }
}

impl Partitioning {
    /// Erases `partitioner`. It must have from 1 to 1,048,576 partitions.
    pub fn new<P: Partitioner>(partitioner: P) -> Result<Self> {
        let partitions = check_count(partitioner.num_partitions())?;
        let shipped = Shipped(partitioner);
        let parcel = Parcel::pack::<Route<P::Key>, _>(&shipped)?;
        let original: Original<P::Key> = Arc::new(move |key| shipped.0.get_partition(key));
        let is_by_range = TypeId::of::<P>() == TypeId::of::<RangePartitioner<P::Key>>();
        Ok(Self { parcel, partitions, is_by_range, original: Some(Arc::new(original)) })
    }

    /// How many partitions there are.
    pub fn num_partitions(&self) -> usize {
        self.partitions
    }

    pub(crate) fn route<K: 'static>(&self) -> Result<Box<Route<K>>> {
        match self.original.as_deref().and_then(|original| original.downcast_ref::<Original<K>>()).cloned() {
            Some(original) => Ok(Box::new(move |key| original(key))),
            None => self.parcel.unpack(),
        }
    }
}

impl fmt::Debug for Partitioning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Partitioning({})", self.partitions)
    }
}

pub(crate) fn check_count(partitions: usize) -> Result<usize> {
    match partitions {
        1..=MAX_PARTITIONS => Ok(partitions),
        _ => Err(classify::invalid(format_args!(
            "the number of partitions is {partitions}, but must be from 1 to {MAX_PARTITIONS}"
        ))),
    }
}

/// What the `_in` methods take: a number of partitions to hash into, a [`Partitioner`], or a [`Partitioning`].
pub trait IntoPartitioner<K> {
    /// Erases the partitioner.
    fn into_partitioner(self) -> Result<Partitioning>;
}

impl<K: Hash + 'static> IntoPartitioner<K> for usize {
    fn into_partitioner(self) -> Result<Partitioning> {
        Partitioning::new(HashPartitioner::<K>::new(self))
    }
}

impl<K> IntoPartitioner<K> for Partitioning {
    fn into_partitioner(self) -> Result<Partitioning> {
        Ok(self)
    }
}

impl<P: Partitioner> IntoPartitioner<P::Key> for P {
    fn into_partitioner(self) -> Result<Partitioning> {
        Partitioning::new(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn a_byte_key_gets_the_range_that_comparing_it_whole_gives() {
        let random = &mut SmallRng::seed_from_u64(1);
        let mut key = || Vec::from_iter((0..random.random_range(0..24)).map(|_| u8::from(random.random_bool(0.05))));
        let mut bounds = Vec::from_iter((0..20).map(|_| key()));
        bounds.sort();
        let ranges = RangePartitioner::with_bounds(bounds.clone(), true);
        for key in (0..2000).map(|_| key()) {
            assert_eq!(ranges.get_partition(&key), bounds.partition_point(|bound| *bound < key), "{key:?}");
        }
    }
}
