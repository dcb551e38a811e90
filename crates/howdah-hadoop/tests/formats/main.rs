//! Listing, splitting, reading and writing, through the public API on a file system in memory.

mod codecs;
mod listing;
mod read_ahead;
mod sequence;
mod splits;
mod store;
mod text;

use std::io::Write;

use howdah_hadoop::codec::{Codec, Encoder};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

fn compress(codec: Codec, data: &[u8]) -> Vec<u8> {
    let mut encoder = Encoder::new(Some(codec), Vec::new()).unwrap();
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

/// Bytes that are the same on every run, drawn from `alphabet` with no byte twice in a row.
fn noise(length: usize, alphabet: &[u8]) -> Vec<u8> {
    let (mut state, mut index) = (1u64, 0);
    let next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        index = (index + 1 + (state >> 33) as usize % (alphabet.len() - 1)) % alphabet.len();
        alphabet[index]
    };
    std::iter::repeat_with(next).take(length).collect()
}

fn any_codec() -> impl Strategy<Value = Codec> {
    proptest::sample::select(Codec::ALL)
}

fn any_cuts() -> impl Strategy<Value = Vec<Index>> {
    proptest::collection::vec(any::<Index>(), 0..8)
}

fn offsets(cuts: &[Index], length: usize) -> Vec<usize> {
    cuts.iter().map(|cut| cut.index(length + 1)).collect()
}

#[derive(Clone, Debug)]
enum Damage {
    Truncate(Index),
    Flip(Index, u8),
    Overwrite(Index, Vec<u8>),
}

impl Damage {
    fn any() -> impl Strategy<Value = Self> {
        let extreme_bytes = proptest::collection::vec(proptest::sample::select(&[0, 0x7f, 0x80, 0x88, 0xff][..]), 1..9);
        prop_oneof![
            any::<Index>().prop_map(Self::Truncate),
            (any::<Index>(), 0..8u8).prop_map(|(at, bit)| Self::Flip(at, bit)),
            (any::<Index>(), extreme_bytes).prop_map(|(at, bytes)| Self::Overwrite(at, bytes)),
        ]
    }

    fn apply(&self, mut file: Vec<u8>) -> Vec<u8> {
        let length = file.len();
        match self {
            Self::Truncate(at) => file.truncate(1 + at.index(length - 1)),
            Self::Flip(at, bit) => file[at.index(length)] ^= 1 << bit,
            Self::Overwrite(at, bytes) => file[at.index(length)..].iter_mut().zip(bytes).for_each(|(a, b)| *a = *b),
        }
        file
    }
}

#[track_caller]
fn assert_mentions(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} should mention {parts:?}");
}
