//! Sorted runs of records on disk, and their merge.

use crate::Result;
use crate::blocks::StoredBlocks;
use crate::encoding::{self, Data, Decoder};
use crate::memory::{Reservation, Scratch};
use itertools::Itertools;
use std::cmp::Ordering;

/// How many runs are read at once. Each costs a file handle and a block of memory.
const FAN_IN: usize = 48;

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
        let file = StoredBlocks::write(self.scratch.dir(), |sink| encoding::encode::<T>(checked, sink))?;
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
