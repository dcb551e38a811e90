//! The task's side of accumulators.
//!
//! Additions are labelled with the stage and partition that made them, and the driver counts each label once.
//! Those made while filling the cache are labelled with the cached partition instead and are kept with it. So they
//! count once whether it is read from the cache, or lost and computed again.

use crate::Result;
use crate::capture::Handle;
use crate::encoding::{self, Data};
use crate::partition::PartitionId;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::any::Any;

/// A value that tasks can add to. Merging must be associative and commutative, with the default as its zero.
pub trait Accumulate: Data + Default + Clone {
    /// Adds `other` to `self`.
    fn merge(&mut self, other: Self);
}

macro_rules! sums {
    ($add:expr => $($number:ty),*) => {$(
        impl Accumulate for $number {
            fn merge(&mut self, other: Self) {
                let add: fn(Self, Self) -> Option<Self> = $add;
                let overflow = concat!("an accumulator of ", stringify!($number), " overflowed; use a wider type");
                *self = add(*self, other).expect(overflow);
            }
        }
    )*};
}

sums!(Self::checked_add => i32, i64, i128, u32, u64, u128, usize);
sums!(|a, b| Some(a + b) => f32, f64);

impl<T: Data + Clone> Accumulate for Vec<T> {
    fn merge(&mut self, other: Self) {
        self.extend(other);
    }
}

/// All that one partition added to one accumulator.
#[derive(Clone, Serialize, Deserialize)]
pub struct Update {
    /// The accumulator.
    pub accumulator: Handle,
    /// The label.
    pub source: PartitionId,
    /// The encoded sum.
    pub value: Bytes,
}

trait Sum: Any + Send {
    fn encode(&self) -> Result<Bytes>;
}

impl<T: Accumulate> Sum for T {
    fn encode(&self) -> Result<Bytes> {
        encoding::to_bytes(self)
    }
}

/// Additions that have no label yet, and those that have.
#[derive(Default)]
pub(crate) struct Tally {
    open: Vec<(Handle, Box<dyn Sum>)>,
    labelled: Vec<Update>,
}

impl Tally {
    pub(crate) fn add<T: Accumulate>(&mut self, accumulator: Handle, value: T) {
        let sum = self.open.iter_mut().find(|entry| entry.0 == accumulator);
        match sum.and_then(|entry| (&mut *entry.1 as &mut dyn Any).downcast_mut::<T>()) {
            Some(sum) => sum.merge(value),
            None => self.open.push((accumulator, Box::new(value))),
        }
    }

    pub(crate) fn include(&mut self, updates: &[Update]) {
        self.labelled.extend_from_slice(updates);
    }

    pub(crate) fn close(mut self, source: PartitionId) -> Result<Vec<Update>> {
        for (accumulator, sum) in self.open {
            self.labelled.push(Update { accumulator, source, value: sum.encode()? });
        }
        Ok(self.labelled)
    }
}
