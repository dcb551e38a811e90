//! A key of up to 15 bytes in two words, made without a branch on its length, which would be a guess for each key.

use crate::hash::folded_multiply;
use std::hint::select_unpredictable;
use std::num::NonZeroU64;

pub(super) const INLINE_BYTES: usize = 15;

/// Four overlapping pieces of four bytes cover the key. The last gives up its first byte to the length, plus one.
///
/// A key too short for a piece has its first, middle and last bytes in place of the first piece.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct ShortKey(u64, NonZeroU64);

#[inline]
fn piece_starts(length: usize) -> [usize; 4] {
    let last = length - 4;
    [0, last.min(4), last.min(8), last]
}

impl ShortKey {
    #[inline]
    pub(super) fn new(key: &[u8]) -> Self {
        let length = key.len();
        let byte = |index: usize| u32::from(key[index]);
        let tiny = if length == 0 { 0 } else { byte(0) | byte(length / 2) << 8 | byte(length - 1) << 16 };
        let whole = select_unpredictable(length >= 4, key, &[0; 4]);
        let [first, second, third, last] = piece_starts(whole.len()).map(|start| {
            // SAFETY: `whole` has four bytes or more, and no piece starts after the last four.
            u32::from_le(unsafe { whole.as_ptr().add(start).cast::<u32>().read_unaligned() })
        });
        let low = u64::from(select_unpredictable(length >= 4, first, tiny)) | u64::from(second) << 32;
        let high = u64::from(third) | u64::from(last >> 8) << 32 | (length as u64 + 1) << 56;
        Self(low, NonZeroU64::new(high).expect("a short key's length fits in a byte"))
    }

    #[inline]
    pub(super) fn hash(self) -> u32 {
        let mixed = folded_multiply(self.0 ^ 0x2d35_8dcc_aa6c_78a5, self.1.get() ^ 0x8bb8_4b93_962e_acc9);
        (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
    }

    /// Calls `read` with the bytes that it was made of.
    #[inline]
    pub(super) fn with_bytes<R>(self, read: impl FnOnce(&[u8]) -> R) -> R {
        let (low, high) = (self.0, self.1.get());
        let (length, mut bytes) = ((high >> 56) as usize - 1, [0; INLINE_BYTES]);
        if length < 4 {
            let [first, middle, last, ..] = low.to_le_bytes();
            bytes[..3].copy_from_slice(&[first, middle, last]);
        } else {
            // The last piece goes first, so that the others mend the byte that it lacks.
            let pieces = [low, low >> 32, high, high >> 32 << 8];
            for (start, piece) in piece_starts(length).into_iter().zip(pieces).rev() {
                bytes[start..start + 4].copy_from_slice(&(piece as u32).to_le_bytes());
            }
        }
        read(&bytes[..length])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn a_key_of_each_length_gives_its_bytes_back() {
        let random = &mut SmallRng::seed_from_u64(1);
        for length in (0..=INLINE_BYTES).cycle().take(2000) {
            let key: Vec<u8> = (0..length).map(|_| random.random::<u8>() & random.random::<u8>()).collect();
            assert_eq!(ShortKey::new(&key).with_bytes(<[u8]>::to_vec), key);
        }
    }
}
