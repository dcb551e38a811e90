//! The hash that assigns keys to partitions. Its seed is fixed, so every process agrees.

use std::hash::{Hash, Hasher};

const SEED: u64 = 0x243f_6a88_85a3_08d3;
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// Hashes `key` the same way in every process.
#[inline]
pub fn stable_hash<K: Hash + ?Sized>(key: &K) -> u64 {
    let mut hasher = StableHasher(SEED);
    key.hash(&mut hasher);
    hasher.finish()
}

/// The partition of a key with this hash.
#[inline]
pub fn partition_of(hash: u64, partitions: usize) -> usize {
    // Hash tables use the lowest and the highest bits, which must still vary within one partition.
    ((u64::from((hash >> 24) as u32) * partitions as u64) >> 32) as usize
}

#[inline]
pub(crate) fn folded_multiply(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

struct StableHasher(u64);

impl Hasher for StableHasher {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.write_u64(xxhash_rust::xxh3::xxh3_64(bytes));
    }

    #[inline]
    fn write_u8(&mut self, value: u8) {
        self.write_u64(value.into());
    }

    #[inline]
    fn write_u32(&mut self, value: u32) {
        self.write_u64(value.into());
    }

    #[inline]
    fn write_usize(&mut self, value: usize) {
        self.write_u64(value as u64);
    }

    #[inline]
    fn write_u64(&mut self, value: u64) {
        self.0 = folded_multiply(self.0 ^ value, MULTIPLIER);
    }

    #[inline]
    fn finish(&self) -> u64 {
        folded_multiply(self.0, SEED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterned_keys_spread_evenly() {
        for (stride, partitions) in [(1u64, 7), (1 << 20, 16), (1 << 40, 10), (1000, 1000)] {
            let mut counts = vec![0; partitions];
            for i in 0..partitions as u64 * 400 {
                counts[partition_of(stable_hash(&(i * stride)), partitions)] += 1;
            }
            assert!(counts.iter().all(|count| (300..500).contains(count)), "stride {stride}: {counts:?}");
        }
    }
}
