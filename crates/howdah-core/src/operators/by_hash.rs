//! Puts entries in the order of their keys' hashes. Hashes are spread evenly, so counting can replace comparing.

use super::push_to_one_of_many;
use crate::hash::stable_hash;
use std::hash::Hash;
use std::num::NonZeroU64;

const BUCKET_BITS: u32 = 8;
const CHUNK_BYTES: usize = 8 << 10;
/// Up to this many counters stay in the processor's cache.
const MOST_SLOT_BITS: u32 = 16;

/// A key's hash, turned so that its leading bits are not those that all keys of a partition share.
pub(super) type Rank = NonZeroU64;
pub(super) type Entry<K, V> = (Rank, K, V);

#[inline]
pub(super) fn rank_of<K: Hash>(key: &K) -> Rank {
    Rank::MIN | stable_hash(key).rotate_right(24)
}

/// Entries in buckets by the first bits of their rank. Each bucket is sorted only when its turn comes, so it is still
/// in the processor's cache when it is read.
pub(super) struct Buckets<K, V>(Box<[Bucket<K, V>; 1 << BUCKET_BITS]>);

/// Every entry is `Some`, except in a sorted copy while it is being filled, in any order.
type Chunk<K, V> = Vec<Option<Entry<K, V>>>;

/// It grows by chunks, which copies nothing.
struct Bucket<K, V> {
    full: Vec<Chunk<K, V>>,
    last: Chunk<K, V>,
}

impl<K, V> Default for Buckets<K, V> {
    fn default() -> Self {
        Self(Box::new(std::array::from_fn(|_| Bucket { full: Vec::new(), last: Vec::new() })))
    }
}

impl<K, V> Buckets<K, V> {
    #[inline]
    pub(super) fn push(&mut self, entry: Entry<K, V>) {
        let bucket = &mut self.0[(entry.0.get() >> (u64::BITS - BUCKET_BITS)) as usize];
        if bucket.last.len() == bucket.last.capacity() {
            bucket.add_chunk();
        }
        push_to_one_of_many(&mut bucket.last, Some(entry));
    }

    /// The entries by rank. Those of one rank keep their order.
    pub(super) fn sorted(self) -> impl Iterator<Item = Entry<K, V>> {
        let mut chunks = Vec::from(self.0 as Box<[_]>).into_iter().flat_map(sort_bucket);
        let mut current = Vec::new().into_iter();
        std::iter::from_fn(move || {
            while current.len() == 0 {
                current = chunks.next()?.into_iter();
            }
            current.next()?
        })
    }
}

impl<K, V> Bucket<K, V> {
    #[cold]
    fn add_chunk(&mut self) {
        let room = (2 * self.last.len()).min(CHUNK_BYTES / size_of::<Entry<K, V>>()).max(2);
        self.full.push(std::mem::replace(&mut self.last, Vec::with_capacity(room)));
    }
}

fn sort_bucket<K, V>(Bucket { full: mut chunks, last }: Bucket<K, V>) -> Vec<Chunk<K, V>> {
    chunks.push(last);
    // One very large key then needs no second copy.
    if chunks.iter().flatten().flatten().is_sorted_by_key(|entry| entry.0) {
        return chunks;
    }
    let length: usize = chunks.iter().map(Vec::len).sum();
    let bits = (length.ilog2() + 2).min(MOST_SLOT_BITS);
    let slot = |entry: &Entry<K, V>| (entry.0.get() << BUCKET_BITS >> (u64::BITS - bits)) as usize;
    let mut starts = vec![0; 1 << bits];
    chunks.iter().flatten().flatten().for_each(|entry| starts[slot(entry)] += 1);
    starts.iter_mut().fold(0, |total, count| total + std::mem::replace(count, total));

    let mut sorted: Vec<_> = std::iter::repeat_with(|| None).take(length).collect();
    chunks.into_iter().flatten().flatten().for_each(|entry| {
        let start = &mut starts[slot(&entry)];
        sorted[*start] = Some(entry);
        *start += 1;
    });
    // Only ranks that share a slot can still be out of order.
    let rank = |entry: &Option<Entry<K, V>>| entry.as_ref().map(|entry| entry.0);
    let mut next = 1;
    while next < sorted.len() {
        match &sorted[next - 1..=next] {
            [Some(earlier), Some(later)] if earlier.0 > later.0 => {
                let shared = slot(later);
                next = starts[shared];
                sorted[shared.checked_sub(1).map_or(0, |before| starts[before])..next].sort_by_key(rank);
            }
            _ => next += 1,
        }
    }
    vec![sorted]
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn it_is_a_stable_sort_however_the_ranks_crowd() {
        let mut random = SmallRng::seed_from_u64(1);
        for mask in [u64::MAX, u64::MAX >> BUCKET_BITS, 0x01ff_0000_0000_0f00, 0xf0, 0] {
            let entry = |position| (Rank::MIN | random.random::<u64>() & mask, (), position);
            let mut entries: Vec<_> = (0..40_000).map(entry).collect();
            let mut buckets = Buckets::default();
            entries.iter().for_each(|entry| buckets.push(*entry));
            entries.sort();
            assert!(buckets.sorted().eq(entries), "mask {mask:x}");
        }
    }
}
