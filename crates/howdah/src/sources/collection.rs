//! RDDs of values that the driver has.

use crate::driver::Origin;
use crate::partitioner::check_count;
use crate::{Context, CustomRdd, Data, Rdd, Records, Result, TaskContext};
use bytes::Bytes;
use howdah_core::encoding::{self, Decoder};
use howdah_shuffle::Block;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use std::ops::Range;

/// Cuts `0..length` evenly, as Spark does.
fn slices(length: u64, partitions: usize) -> Result<impl Iterator<Item = Range<u64>>> {
    let edge = move |index: usize| (u128::from(length) * index as u128 / partitions as u128) as u64;
    Ok((0..check_count(partitions)?).map(move |index| edge(index)..edge(index + 1)))
}

/// Blocks: how many records, and their bytes.
type Slice = Vec<(u32, Bytes)>;

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Collection<T> {
    /// Each task gets its own slice only.
    #[serde(skip)]
    slices: Vec<Slice>,
    record: PhantomData<fn() -> T>,
}

impl<T: Data> CustomRdd for Collection<T> {
    type Item = T;
    type Partition = Slice;

    fn partitions(&self, _: &Context) -> Result<Vec<Slice>> {
        Ok(self.slices.clone())
    }

    fn compute(self, _: usize, slice: Slice, _: &TaskContext) -> Result<Records<T>> {
        Ok(Records::new(Decoder::new(Box::new(slice.into_iter().map(|(records, bytes)| Ok(Block { records, bytes }))))))
    }
}

#[derive(Serialize, Deserialize)]
struct Numbers {
    range: Range<u64>,
    partitions: usize,
}

impl CustomRdd for Numbers {
    type Item = u64;
    type Partition = Range<u64>;

    fn partitions(&self, _: &Context) -> Result<Vec<Range<u64>>> {
        Ok(slices(self.range.end.saturating_sub(self.range.start), self.partitions)?.collect())
    }

    fn compute(self, _: usize, slice: Range<u64>, _: &TaskContext) -> Result<Records<u64>> {
        Ok(Records::new(self.range.start + slice.start..self.range.start + slice.end))
    }
}

impl Context {
    /// An RDD of `records`, cut in order into `partitions` even slices.
    #[track_caller]
    pub fn parallelize<T: Data>(&self, records: impl IntoIterator<Item = T>, partitions: usize) -> Rdd<T> {
        let (origin, context, records) = (Origin::here("parallelize"), self.clone(), Vec::from_iter(records));
        Rdd::deferred(self, origin, move || {
            let encode = |range: Range<u64>| {
                let mut slice = Slice::new();
                encoding::encode::<T>(&records[range.start as usize..range.end as usize], &mut |count, bytes| {
                    slice.push((count, Bytes::copy_from_slice(bytes)));
                    Ok(())
                })?;
                Ok(slice)
            };
            let slices = slices(records.len() as u64, partitions)?.map(encode).collect::<Result<_>>()?;
            Ok(Rdd::define(&context, origin, Collection { slices, record: PhantomData }))
        })
    }

    /// An RDD of the numbers in `range`, cut in order into `partitions` even slices. Executors count them out.
    #[track_caller]
    pub fn range(&self, range: Range<u64>, partitions: usize) -> Rdd<u64> {
        Rdd::define(self, Origin::here("range"), Numbers { range, partitions })
    }

    /// An RDD with no partitions.
    #[track_caller]
    pub fn empty_rdd<T: Data>(&self) -> Rdd<T> {
        Rdd::define(self, Origin::here("empty_rdd"), Collection { slices: Vec::new(), record: PhantomData })
    }
}
