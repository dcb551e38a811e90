//! A stable external sort.

use super::prefetch;
use crate::Result;
use crate::blocks::StoredBlocks;
use crate::encoding::{self, Data, Decoder};
use crate::footprint::heap_size;
use crate::memory::{Reservation, Scratch};
use crate::records::Records;
use itertools::{Either, Itertools};
use serde::{Deserialize, Serialize};
use std::any::Any;
use std::cmp::Ordering;

/// How many runs are read at once. Each costs a file handle and a block of memory.
const FAN_IN: usize = 48;
const PREFETCH_BATCH: usize = 16;
const CACHE_LINE: usize = 64;

/// Sorted files, oldest first.
pub(super) struct Runs {
    scratch: Scratch,
    files: Vec<StoredBlocks>,
}

impl Runs {
    pub(super) fn new(scratch: &Scratch) -> Self {
        Self { scratch: scratch.clone(), files: Vec::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub(super) fn spill<T: Data>(&mut self, sorted: impl IntoIterator<Item = T>) -> Result<()> {
        let checked = sorted.into_iter().inspect(|_| self.scratch.cancellation().check());
        let file = StoredBlocks::write(self.scratch.dir(), |sink| encoding::encode(checked, sink))?;
        self.scratch.count_spill(file.bytes());
        self.files.push(file);
        Ok(())
    }

    /// All records in order. Equal ones come in the order they were spilled.
    pub(super) fn merge<T: Data, C>(mut self, compare: C) -> Result<impl Iterator<Item = T> + use<T, C>>
    where
        C: Fn(&T, &T) -> Ordering + Copy,
    {
        while self.files.len() > FAN_IN {
            for neighbours in &std::mem::take(&mut self.files).into_iter().chunks(FAN_IN) {
                self.spill(merge_files(neighbours.collect(), compare))?;
            }
        }
        Ok(merge_files(self.files, compare))
    }
}

fn merge_files<T: Data, C: Fn(&T, &T) -> Ordering>(files: Vec<StoredBlocks>, compare: C) -> impl Iterator<Item = T> {
    let runs = files.into_iter().enumerate();
    runs.map(|(age, file)| Decoder::<T>::new(file.read()).map(move |record| (record, age)))
        .kmerge_by(move |a: &(T, usize), b: &(T, usize)| compare(&a.0, &b.0).then(a.1.cmp(&b.1)).is_lt())
        .map(|(record, _)| record)
}

/// Keeps `reservation` for as long as `records` are in memory.
pub(super) fn holding<I: Iterator>(reservation: Reservation, records: I) -> impl Iterator<Item = I::Item> {
    let mut held = Some((records, reservation));
    std::iter::from_fn(move || {
        let next = held.as_mut()?.0.next();
        if next.is_none() {
            held = None;
        }
        next
    })
}

/// Takes records in any order, and gives them back sorted. Equal records keep their order.
pub struct Sorter<T, C> {
    compare: C,
    buffer: Vec<T>,
    buffered_bytes: usize,
    reservation: Reservation,
    runs: Runs,
}

impl<T: Data, C: Fn(&T, &T) -> Ordering + Copy + 'static> Sorter<T, C> {
    /// An empty sorter.
    pub fn new(scratch: &Scratch, compare: C) -> Self {
        Self {
            compare,
            buffer: Vec::new(),
            buffered_bytes: 0,
            reservation: scratch.reserve(),
            runs: Runs::new(scratch),
        }
    }

    /// Adds a record.
    #[inline]
    pub fn push(&mut self, record: T) -> Result<()> {
        // The second share is for the buffer's growth, and then for the sort's own working space.
        self.buffered_bytes += 2 * size_of::<T>() + heap_size(&record);
        self.buffer.push(record);
        if self.reservation.covers(self.buffered_bytes) { Ok(()) } else { self.spill() }
    }

    #[cold]
    fn spill(&mut self) -> Result<()> {
        self.buffer.sort_by(self.compare);
        self.buffered_bytes = 0;
        self.runs.spill(self.buffer.drain(..))
    }

    /// The records in order.
    pub fn finish(mut self) -> Result<impl Iterator<Item = T>> {
        if self.runs.is_empty() {
            self.buffer.sort_by(self.compare);
            return Ok(Either::Left(holding(self.reservation, self.buffer.into_iter())));
        }
        self.spill()?;
        Ok(Either::Right(self.runs.merge(self.compare)?))
    }
}

/// Sorts pairs by key. Pairs with equal keys keep their order.
pub fn sort_by_key<K: Data + Ord, V: Data>(
    pairs: Records<(K, V)>,
    ascending: bool,
    scratch: &Scratch,
) -> Result<Records<(K, V)>> {
    let mut sorter = Sorter::new(scratch, move |a: &(Prefix, K, V), b: &(Prefix, K, V)| {
        let order = a.0.number().cmp(&b.0.number()).then_with(|| a.1.cmp(&b.1));
        if ascending { order } else { order.reverse() }
    });
    for (key, value) in pairs {
        sorter.push((Prefix::of(key_bytes(&key)), key, value))?;
    }
    // In sorted order the keys lie all over memory, so each batch asks for them before they are read.
    let mut sorted = sorter.finish()?;
    let batches = std::iter::from_fn(move || {
        let batch: Vec<_> = sorted.by_ref().take(PREFETCH_BATCH).map(|(_, key, value)| (key, value)).collect();
        let lines = batch.iter().flat_map(|pair| key_bytes(&pair.0).chunks(CACHE_LINE).take(2));
        lines.for_each(|line| prefetch(line.as_ptr()));
        (!batch.is_empty()).then_some(batch)
    });
    Ok(Records::new(batches.flatten()))
}

/// The bytes of a text or byte key, which sorts as they do. Empty for other keys.
#[inline]
fn key_bytes<K: 'static>(key: &K) -> &[u8] {
    let key: &dyn Any = key;
    (key.downcast_ref::<String>().map(String::as_bytes))
        .or_else(|| key.downcast_ref::<Vec<u8>>().map(Vec::as_slice))
        .or_else(|| key.downcast_ref::<bytes::Bytes>().map(|bytes| &bytes[..]))
        .unwrap_or_default()
}

/// The start of a key, padded with zeros. It spares most comparisons a cache miss.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Prefix(#[serde(with = "postcard::fixint::le")] u64, #[serde(with = "postcard::fixint::le")] u64);

impl Prefix {
    #[inline]
    fn of(bytes: &[u8]) -> Self {
        let padded = || std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0));
        let number = u128::from_be_bytes(bytes.first_chunk().copied().unwrap_or_else(padded));
        Self((number >> 64) as u64, number as u64)
    }

    #[inline]
    fn number(self) -> u128 {
        u128::from(self.0) << 64 | u128::from(self.1)
    }
}
