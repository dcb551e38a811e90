use super::*;
use crate::encoding::Data;
use crate::memory::{Pool, Scratch};
use crate::records::{Cancellation, Records};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::hash::{Hash, Hasher};

/// A key whose hashes mostly collide.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Clashing(u32);

impl Hash for Clashing {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.0 % 7).hash(state);
    }
}

fn pairs<K>(seed: u64, key: impl Fn(&mut SmallRng) -> K) -> Vec<(K, u32)> {
    let mut random = SmallRng::seed_from_u64(seed);
    (0..random.random_range(500..2000)).map(|position| (key(&mut random), position)).collect()
}

fn clashing(seed: u64) -> Vec<(Clashing, u32)> {
    pairs(seed, |random| Clashing(random.random_range(0..60)))
}

/// Words of every length around the inline limit, which differ in one place and may hold zero bytes.
fn words(seed: u64) -> Vec<(String, u32)> {
    pairs(seed, |random| {
        let (length, odd) = (random.random_range(0..20), random.random_range(0..20));
        let letter = ['\0', 'b', 'é'][random.random_range(0..3)];
        (0..length).map(|index| if index == odd { letter } else { 'a' }).collect()
    })
}

fn grouped<K: Ord>(pairs: impl IntoIterator<Item = (K, u32)>) -> BTreeMap<K, Vec<u32>> {
    let mut groups = BTreeMap::<K, Vec<u32>>::new();
    pairs.into_iter().for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

fn with_memory<R>(limit: usize, run: impl Fn(&Scratch) -> R) -> (R, u64) {
    let dir = tempfile::tempdir().unwrap();
    let scratch = Scratch::new(Pool::new(limit, 1), dir.path().into(), Cancellation::default());
    let result = run(&scratch);
    assert_eq!(dir.path().read_dir().unwrap().count(), 0, "spill files were left");
    (result, scratch.spilled())
}

/// The result, which must be the same record for record however often it spills.
fn whatever_the_memory<R: PartialEq + Debug>(run: impl Fn(&Scratch) -> R) -> R {
    let (roomy, spilled) = with_memory(1 << 30, &run);
    assert_eq!(spilled, 0);
    for limit in [1000, 5000] {
        let (cramped, spilled) = with_memory(limit, &run);
        assert!(spilled > 0);
        assert_eq!(cramped, roomy, "with {limit} bytes");
    }
    roomy
}

fn concat(mut a: Vec<u32>, b: Vec<u32>) -> Vec<u32> {
    a.extend(b);
    a
}

#[test]
fn combining_keeps_value_order_and_gives_one_key_order() {
    for seed in 0..5 {
        let combined: Vec<_> = whatever_the_memory(|scratch| {
            let listing = Combiner { create: |value| vec![value], add: |list, value| concat(list, vec![value]) };
            let partial = combine_partly(Records::new(clashing(seed)), listing, scratch);
            combine_fully(partial, Combiner { create: |list| list, add: concat }, concat, scratch).unwrap().collect()
        });
        let expected = grouped(clashing(seed));
        assert_eq!(combined.len(), expected.len());
        assert_eq!(BTreeMap::from_iter(combined), expected);
    }
}

#[test]
fn emitted_keys_of_any_length_stay_apart() {
    for (seed, limit) in [(0, 1 << 30), (1, 1 << 30), (2, 20_000), (3, 1000)] {
        let (partial, _) = with_memory(limit, |scratch| {
            let mut input = words(seed).into_iter();
            let feed =
                move |out: &mut Emitter<str, Vec<u32>>| input.next().map(|(k, v)| out.emit(&k, vec![v])).is_some();
            combine_emitted(feed, concat, scratch).collect::<Vec<_>>()
        });
        let expected = grouped(words(seed));
        assert_eq!(partial.len() == expected.len(), limit == 1 << 30);
        let values =
            partial.into_iter().flat_map(|(key, list)| list.into_iter().map(move |value| (key.clone(), value)));
        assert_eq!(grouped(values), expected);
    }
}

#[test]
fn grouping_separates_keys_whose_hashes_collide() {
    for seed in 0..5 {
        let groups: Vec<(_, Vec<_>)> = whatever_the_memory(|scratch| {
            let groups = Groups::new(clashing(seed).into_iter(), scratch).unwrap();
            groups.map(|key, values| values.take(key.0 as usize).collect()).collect()
        });
        let mut expected = grouped(clashing(seed));
        expected.iter_mut().for_each(|(key, values)| values.truncate(key.0 as usize));
        assert_eq!(groups.len(), expected.len());
        assert_eq!(BTreeMap::from_iter(groups), expected);
    }
}

fn check_sort<K: Data + Ord + Clone + Debug>(pairs: Vec<(K, u32)>) {
    for ascending in [true, false] {
        let sorted: Vec<_> = whatever_the_memory(|scratch| {
            sort_by_key(Records::new(pairs.clone()), ascending, scratch).unwrap().collect()
        });
        let mut expected = pairs.clone();
        expected.sort_by(|a, b| if ascending { a.0.cmp(&b.0) } else { b.0.cmp(&a.0) });
        assert_eq!(sorted, expected);
    }
}

#[test]
fn sorting_is_stable_in_both_directions() {
    for seed in 0..2 {
        check_sort(words(seed));
        check_sort(clashing(seed));
    }
}

#[test]
fn byte_keys_sort_however_long_they_agree() {
    for (seed, filler) in [(0, 0), (1, b'a'), (2, u8::MAX)] {
        check_sort(pairs(seed, |random| {
            let mut key = vec![filler; random.random_range(0..120)];
            key.extend((0..random.random_range(0..3)).map(|_| [0, b'a', u8::MAX][random.random_range(0..3)]));
            bytes::Bytes::from(key)
        }));
    }
}

#[test]
fn a_spool_replays_in_order() {
    let twice: Vec<u32> = whatever_the_memory(|scratch| {
        let mut spool = Spool::new(scratch);
        (0..1000).for_each(|value| spool.push(value).unwrap());
        let spool = &spool;
        [spool.replay(), spool.replay()]
            .into_iter()
            .flat_map(|mut at| std::iter::from_fn(move || spool.next(&mut at)))
            .collect()
    });
    assert_eq!(twice, Vec::from_iter((0..1000).chain(0..1000)));
}
