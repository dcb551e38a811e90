//! A list of records that moves to disk when it outgrows its memory.

use crate::Result;
use crate::blocks::{StoredBlocks, read_all};
use crate::encoding::{self, Data, Decoder};
use crate::footprint::heap_size;
use crate::memory::{Reservation, Scratch};

/// Records that can be read again and again, in the order they were added.
pub struct Spool<T> {
    files: Vec<StoredBlocks>,
    /// The records after those in `files`.
    tail: Vec<T>,
    tail_bytes: usize,
    reservation: Reservation,
    scratch: Scratch,
}

/// A position in a [`Spool`].
pub struct Replay<T> {
    spilled: Option<Box<Decoder<T>>>,
    in_tail: usize,
}

impl<T: Data> Spool<T> {
    /// An empty list.
    pub fn new(scratch: &Scratch) -> Self {
        Self {
            files: Vec::new(),
            tail: Vec::new(),
            tail_bytes: 0,
            reservation: scratch.reserve(),
            scratch: scratch.clone(),
        }
    }

    /// Adds a record at the end.
    #[inline]
    pub fn push(&mut self, record: T) -> Result<()> {
        self.tail_bytes += 2 * size_of::<T>() + heap_size(&record);
        self.tail.push(record);
        if self.reservation.covers(self.tail_bytes) { Ok(()) } else { self.spill() }
    }

    #[cold]
    fn spill(&mut self) -> Result<()> {
        let file = StoredBlocks::write(self.scratch.dir(), |sink| encoding::encode::<T>(self.tail.drain(..), sink))?;
        self.scratch.count_spill(file.bytes());
        self.files.push(file);
        self.tail_bytes = 0;
        Ok(())
    }

    /// Whether the list has no records.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.tail.is_empty() && self.files.is_empty()
    }

    /// Removes all records.
    #[inline]
    pub fn clear(&mut self) {
        self.files.clear();
        self.tail.clear();
        self.tail_bytes = 0;
    }

    /// The position before the first record.
    #[inline]
    pub fn replay(&self) -> Replay<T> {
        let spilled = (!self.files.is_empty()).then(|| Box::new(Decoder::new(read_all(self.files.clone()))));
        Replay { spilled, in_tail: 0 }
    }

    /// A copy of the record at `position`, which moves on.
    #[inline]
    pub fn next(&self, position: &mut Replay<T>) -> Option<T>
    where
        T: Clone,
    {
        position.spilled.as_mut().and_then(Iterator::next).or_else(|| {
            position.in_tail += 1;
            self.tail.get(position.in_tail - 1).cloned()
        })
    }

    /// Removes all records and returns them.
    pub(super) fn take(&mut self) -> impl Iterator<Item = T> + use<T> {
        self.tail_bytes = 0;
        Decoder::new(read_all(std::mem::take(&mut self.files))).chain(std::mem::take(&mut self.tail))
    }
}
