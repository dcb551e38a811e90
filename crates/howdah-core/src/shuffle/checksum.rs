//! Tells whether two attempts of a map task gave each reducer the same records, wherever their blocks ended.

use crate::encoding::HEADER_BYTES;
use crate::hash::stable_hash;
use crc32fast::Hasher;

/// For each reducer, how many records it got, and the CRC of their bytes.
pub(super) struct Checksum(Vec<(u64, u32)>);

impl Checksum {
    pub(super) fn new(reducers: usize) -> Self {
        Self(vec![(0, 0); reducers])
    }

    pub(super) fn add(&mut self, reducer: usize, records: u32, block: &[u8]) {
        let (count, crc) = self.0[reducer];
        let mut hasher = Hasher::new_with_initial(crc);
        hasher.update(&block[HEADER_BYTES..]);
        self.0[reducer] = (count + u64::from(records), hasher.finalize());
    }

    pub(super) fn value(&self) -> u64 {
        stable_hash(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(blocks: &[(usize, &str)]) -> u64 {
        let mut checksum = Checksum::new(2);
        for (reducer, records) in blocks {
            checksum.add(*reducer, records.len() as u32, &[&[0; HEADER_BYTES], records.as_bytes()].concat());
        }
        checksum.value()
    }

    #[test]
    fn it_sees_the_order_and_the_reducer_of_records_but_not_their_blocks() {
        let whole = of(&[(0, "abc"), (1, "d")]);
        assert_eq!(whole, of(&[(0, "a"), (1, "d"), (0, "bc")]));
        for other in [[(0, "acb"), (1, "d")], [(0, "ab"), (1, "cd")], [(1, "abc"), (0, "d")]] {
            assert_ne!(whole, of(&other));
        }
    }
}
