//! A Bloom filter in which a key's bits all lie in one word, so that a test is one read.

use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::common::Result;
use datafusion::common::hash_utils::{QualityRandomState, create_hashes};

/// About one absent key in 200 then passes.
const KEYS_PER_WORD: usize = 4;
/// Neither a shuffle nor a spilling join uses it.
const SEED: u64 = 0x6b65_7973;

pub(super) const PASSES_ALL: [u64; 1] = [u64::MAX];

/// `keys` has at least one column.
pub(super) fn hashes_of(keys: &[ArrayRef]) -> Result<Vec<u64>> {
    let mut hashes = vec![0; keys[0].len()];
    create_hashes(keys, &QualityRandomState::with_seed(SEED), &mut hashes)?;
    Ok(hashes)
}

#[inline]
fn word_and_bits(hash: u64, words: usize) -> (usize, u64) {
    let bits = [0, 6, 12, 18].into_iter().fold(0, |bits, shift| bits | 1 << (hash >> shift & 63));
    ((((hash >> 32) * words as u64) >> 32) as usize, bits)
}

pub(super) fn build(hashes: &[Vec<u64>]) -> Vec<u64> {
    let mut words = vec![0; 1 + hashes.iter().map(Vec::len).sum::<usize>() / KEYS_PER_WORD];
    for hash in hashes.iter().flatten() {
        let (word, bits) = word_and_bits(*hash, words.len());
        words[word] |= bits;
    }
    words
}

pub(super) fn may_hold(words: &[u64], hashes: &[u64]) -> BooleanArray {
    let test = |row: usize| {
        let (word, bits) = word_and_bits(hashes[row], words.len());
        words[word] & bits == bits
    };
    BooleanBuffer::collect_bool(hashes.len(), test).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use datafusion::arrow::array::{Int64Array, StringArray};
    use std::sync::Arc;

    fn keys(range: std::ops::Range<i64>, nulls: bool) -> Vec<u64> {
        let present = |key: i64| (!nulls || key % 7 > 0).then_some(key);
        let texts = StringArray::from_iter(range.clone().map(|key| present(key).map(|key| (key % 10).to_string())));
        hashes_of(&[Arc::new(Int64Array::from_iter_values(range)), Arc::new(texts)]).unwrap()
    }

    #[test]
    fn it_passes_every_key_that_it_holds_and_few_others() {
        let words = build(&[keys(0..5000, true), keys(5000..20_000, false)]);
        let passed = |words: &[u64], hashes: Vec<u64>| may_hold(words, &hashes).true_count();
        assert_eq!(passed(&words, keys(100..5000, true)), 4900);
        assert_eq!(passed(&words, keys(1..7, false)), 6, "a column hashes alike whether or not it has a NULL");
        assert_eq!(passed(&words, keys(5000..20_000, false)), 15_000);
        assert!(passed(&words, keys(20_000..120_000, false)) < 1000);
        assert_eq!((passed(&build(&[]), keys(0..99, true)), passed(&PASSES_ALL, keys(0..99, true))), (0, 99));
    }
}
