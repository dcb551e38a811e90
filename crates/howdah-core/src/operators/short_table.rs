//! The table of an emitter's short keys.
//!
//! In a large table, a probe waits longer for its page than for its cache line, and a prefetch does not hide that. So
//! the table is in parts. Pairs queue by part, and each queue is inserted in one go, into the few pages of its part.

use super::short_key::ShortKey;
use super::{prefetch, push_to_one_of_many};

const PART_BITS: u32 = 6;
const FIRST_SLOTS: usize = 4;
/// Even with few keys, a queue grows to this length.
const USUAL_QUEUE: usize = 64;
const SLOTS_PER_QUEUED: usize = 8;
const LOOKAHEAD: usize = 16;

type Slot<V> = Option<(ShortKey, V)>;

pub(super) struct ShortTable<V> {
    parts: Box<[Part<V>; 1 << PART_BITS]>,
    /// How many slots and places in queues the parts have.
    places: usize,
}

struct Part<V> {
    /// Open-addressed, and at most five eighths full.
    slots: Vec<Slot<V>>,
    occupied: usize,
    queue: Vec<(ShortKey, V)>,
    /// Its share of the table's count.
    places: usize,
}

impl<V> ShortTable<V> {
    pub(super) fn new() -> Self {
        let part = |_| Part { slots: Vec::new(), occupied: 0, queue: Vec::new(), places: 0 };
        Self { parts: Box::new(std::array::from_fn(part)), places: 0 }
    }

    /// Queues a pair. Returns its part if that must now be drained.
    #[inline]
    pub(super) fn push(&mut self, key: ShortKey, value: V) -> Option<usize> {
        let part = (key.hash() >> (u32::BITS - PART_BITS)) as usize;
        let queue = &mut self.parts[part].queue;
        let room = queue.capacity();
        push_to_one_of_many(queue, (key, value));
        (queue.len() >= room).then_some(part)
    }

    /// Inserts the queue of a part.
    pub(super) fn drain(&mut self, part: usize, merge: impl Fn(V, V) -> V) {
        let part = &mut self.parts[part];
        let (before, mut queue) = (part.places, std::mem::take(&mut part.queue));
        let (length, mut pairs) = (queue.len(), queue.drain(..));
        if part.slots.is_empty() {
            part.grow();
        }
        while let Some((key, value)) = pairs.next() {
            if let Some((upcoming, _)) = pairs.as_slice().get(LOOKAHEAD) {
                let home = part.slots.as_ptr().wrapping_add(upcoming.hash() as usize & (part.slots.len() - 1));
                // The probe may go on into the next cache line.
                prefetch(home);
                prefetch(home.wrapping_add(2).wrapping_byte_sub(1));
            }
            let slot = probe(&mut part.slots, key);
            if let Some((key, earlier)) = slot.take() {
                *slot = Some((key, merge(earlier, value)));
                continue;
            }
            *slot = Some((key, value));
            part.occupied += 1;
            if 8 * part.occupied > 5 * part.slots.len() {
                part.grow();
            }
        }
        drop(pairs);
        queue.reserve_exact((2 * length).min(USUAL_QUEUE).max(part.slots.len() / SLOTS_PER_QUEUED));
        part.places = part.slots.len() + queue.capacity();
        part.queue = queue;
        self.places += part.places - before;
    }

    /// The parts whose queues hold pairs.
    pub(super) fn undrained(&self) -> Vec<usize> {
        (0..self.parts.len()).filter(|part| !self.parts[*part].queue.is_empty()).collect()
    }

    pub(super) fn places(&self) -> usize {
        self.places
    }

    /// The memory that it takes now, and as much again, since its parts tend to double together.
    pub(super) fn peak_bytes(&self) -> usize {
        2 * self.places * size_of::<Slot<V>>()
    }

    /// Queued ones too.
    pub(super) fn values(&self) -> impl Iterator<Item = &V> {
        self.parts.iter().flat_map(|part| part.slots.iter().flatten().chain(&part.queue)).map(|pair| &pair.1)
    }

    /// The pairs that are not queued.
    pub(super) fn into_pairs(self) -> impl Iterator<Item = (ShortKey, V)> {
        Vec::from(self.parts as Box<[Part<V>]>).into_iter().flat_map(|part| without_gaps(part.slots))
    }
}

impl<V> Part<V> {
    #[cold]
    fn grow(&mut self) {
        let larger = std::iter::repeat_with(|| None).take(FIRST_SLOTS.max(2 * self.slots.len())).collect();
        for (key, value) in without_gaps(std::mem::replace(&mut self.slots, larger)) {
            *probe(&mut self.slots, key) = Some((key, value));
        }
    }
}

/// About half of the slots are empty, so a branch on each would be a guess.
fn without_gaps<V>(mut slots: Vec<Slot<V>>) -> impl Iterator<Item = (ShortKey, V)> {
    let mut taken = 0;
    for index in 0..slots.len() {
        let is_taken = slots[index].is_some();
        slots.swap(taken, index);
        taken += usize::from(is_taken);
    }
    slots.into_iter().map_while(|slot| slot)
}

/// The slot that holds `key`, or else the one that would.
#[inline]
fn probe<V>(slots: &mut [Slot<V>], key: ShortKey) -> &mut Slot<V> {
    let mask = slots.len() - 1;
    let mut index = key.hash() as usize & mask;
    while slots[index].as_ref().is_some_and(|slot| slot.0 != key) {
        index = (index + 1) & mask;
    }
    &mut slots[index]
}
