//! Where files are cut, which hosts a split prefers, and how small files are packed.

use howdah_hadoop::input::{InputSplit, PACK_SIZE};
use howdah_hadoop::sequence::SequenceFileAsTextFormat;
use howdah_hadoop::text::{TextFormat, WholeTextFormat};
use howdah_hadoop::{BlockHost, BlockLocation};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::store::Store;
use crate::{assert_mentions, seeded};

/// A host is a letter for its rack and a digit: `a1 b2`.
fn hosts(names: &str) -> Vec<BlockHost> {
    let host = |name: &str| BlockHost { name: name.to_owned(), address: None, rack: Some(name[..1].to_owned()) };
    names.split_whitespace().map(host).collect()
}

fn block(offset: u64, length: u64, names: &str) -> BlockLocation {
    BlockLocation { offset, length, hosts: hosts(names), cached_hosts: Vec::new() }
}

fn small_files<'a>(files: impl IntoIterator<Item = (usize, &'a str)>) -> Store {
    files.into_iter().enumerate().fold(Store::default(), |store, (index, (length, names))| {
        store.located_file(&format!("{index:05}"), vec![b'x'; length], vec![block(0, length as u64, names)])
    })
}

fn lengths(splits: Vec<InputSplit>) -> Vec<u64> {
    splits.iter().map(InputSplit::length).collect()
}

#[test]
fn files_are_cut_by_goal_block_and_minimum() {
    let plan = |store: &Store, partitions| lengths(store.plan("~/", TextFormat, partitions).unwrap());
    let store = Store::of("a", [b'x'; 100]).file("b", "").file("c", [b'x'; 21]);
    assert_eq!(plan(&store, 0), [100, 21]);
    assert_eq!(plan(&store, 3), [40, 40, 20, 21]);
    assert_eq!(plan(&store, 6), [20, 20, 20, 20, 20, 21]);
    assert_eq!(plan(&store.set("mapreduce.input.fileinputformat.split.minsize", "60"), 6), [60, 40, 21]);

    let in_blocks = |length| Store::default().located_file("a", vec![b'x'; length], vec![block(0, 100, "a1")]);
    assert_eq!(plan(&in_blocks(210), 1), [100, 110]);
    assert_eq!(plan(&in_blocks(211), 1), [100, 100, 11]);

    let sequence = Store::of("a", vec![0; 250_000]).plan("~/", SequenceFileAsTextFormat, 50).unwrap();
    assert_eq!(lengths(sequence), [102_400, 102_400, 45_200]);
}

#[test]
fn an_absurd_number_of_splits_is_refused() {
    let error = Store::of("a", vec![0; 3 << 20]).plan("~/", TextFormat, usize::MAX).unwrap_err();
    assert_mentions(error, &["2000000 splits"]);
}

#[test]
fn a_split_in_one_block_has_its_hosts() {
    let cached = BlockLocation { cached_hosts: hosts("b2"), ..block(10, 10, "b2 a1") };
    let store = Store::default().located_file("f", [b'x'; 20], vec![block(0, 10, "a3 a1"), cached]);
    let splits = store.plan("~/", TextFormat, 1).unwrap();
    assert_eq!((splits[0].hosts(), splits[0].cached_hosts()), (&hosts("a3 a1")[..], &[][..]));
    assert_eq!((splits[1].hosts(), splits[1].cached_hosts()), (&hosts("b2 a1")[..], &hosts("b2")[..]));
}

#[test]
fn a_split_over_blocks_prefers_the_rack_and_then_the_hosts_with_most_bytes() {
    let blocks = vec![block(0, 10, "a1 a2 b1"), block(10, 10, "a1 a2 b2"), block(20, 5, "b2 c1")];
    let splits = Store::default().located_file("f.gz", [0; 25], blocks).plan("~/", TextFormat, 1).unwrap();
    assert_eq!(splits[0].hosts(), hosts("b2 b1"));
}

#[test]
fn packs_share_a_host_or_else_a_rack() {
    let files = ["a1", "b1", "a1 c1", "a2", "b2", "c1", "d1"].map(|names| (10, names));
    let splits = small_files(files).set(PACK_SIZE, "20").plan("~/", TextFormat, 1).unwrap();
    let names = |split: &InputSplit| String::from_iter(split.parts().iter().map(|part| &part.path().name()[4..]));
    assert_eq!(Vec::from_iter(splits.iter().map(names)), ["02", "14", "35", "6"]);
    assert_eq!(splits[0].hosts(), hosts("a1"));
}

#[test]
fn packing_keeps_the_partitions_asked_for() {
    let store = small_files([(10, ""); 12]);
    assert_eq!(lengths(store.plan("~/", WholeTextFormat, 3).unwrap()), [40; 3]);
    assert_eq!(store.clone().set(PACK_SIZE, "0").plan("~/", WholeTextFormat, 3).unwrap().len(), 12);
    assert_eq!(lengths(store.set(PACK_SIZE, "1g").plan("~/", TextFormat, 4).unwrap()), [30; 4]);
}

#[test]
fn a_pack_of_tiny_files_stays_small_enough_to_send() {
    let splits = small_files([(1, ""); 5000]).plan("~/", WholeTextFormat, 1).unwrap();
    assert_eq!(splits.len(), 3);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn packing_keeps_every_part_once(files in vec((1..30usize, "([ab][12] ){0,3}"), 1..20), size in 1..80u64) {
        let parts = |splits: &[InputSplit]| Vec::from_iter(splits.iter().flat_map(|split| split.parts().to_vec()));
        let store = small_files(files.iter().map(|(length, names)| (*length, names.as_str())));
        let unpacked = store.plan("~/", TextFormat, 3)?;
        let packed = store.set(PACK_SIZE, &size.to_string()).plan("~/", TextFormat, 3)?;
        prop_assert!(packed.iter().all(|split| split.length() <= size || split.parts().len() == 1));

        let mut packed = parts(&packed);
        packed.sort_by_key(|part| (part.path().clone(), part.start()));
        prop_assert_eq!(packed, parts(&unpacked));
    }
}
