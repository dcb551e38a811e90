//! Random chains of operators, against the same steps on a plain list.

use crate::support::{Rig, sorted};
use howdah::{Context, Rdd, StorageLevel};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use std::collections::{BTreeMap, BTreeSet};

trials![random_chains_match_the_model_and_one_order_in_every_setting];

type Pair = (String, i64);
const KINDS_OF_STEP: u64 = 26;
const STEPS: u64 = 5;

/// An RDD, and its records in some order.
struct Both(Rdd<Pair>, Vec<Pair>);

fn source(context: &Context, random: &mut SmallRng) -> Both {
    let (length, keys) = (random.random_range(0..150), random.random_range(1..60));
    let pairs = Vec::from_iter(
        (0..length).map(|_| (format!("key{}", random.random_range(0..keys)), random.random_range(-4..5))),
    );
    Both(context.parallelize(pairs.clone(), random.random_range(1..4)), pairs)
}

fn groups(pairs: &[Pair]) -> BTreeMap<String, Vec<i64>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    pairs.iter().for_each(|(key, value)| groups.entry(key.clone()).or_default().push(*value));
    groups
}

fn per_key(pairs: &[Pair], f: impl Fn(Vec<i64>) -> i64) -> Vec<Pair> {
    groups(pairs).into_iter().map(|(key, values)| (key, f(values))).collect()
}

/// A number that depends on the order of `values`.
fn digest(values: impl IntoIterator<Item = i64>) -> i64 {
    values.into_iter().fold(1, |digest, value| (digest * 31 + value) % 1009)
}

fn mix(left: Option<i64>, right: Option<i64>) -> i64 {
    digest([left.unwrap_or(77), right.unwrap_or(99)])
}

fn joined(left: &[Pair], right: &[Pair], keep: fn(Option<i64>, Option<i64>) -> bool) -> Vec<Pair> {
    let sides = [groups(left), groups(right)];
    let side = |index: usize, key| {
        sides[index].get(key).map_or(vec![None], |values| values.iter().copied().map(Some).collect())
    };
    let mut pairs = Vec::new();
    for key in BTreeSet::from_iter(sides.iter().flat_map(BTreeMap::keys)) {
        for left in side(0, key) {
            pairs.extend(
                side(1, key)
                    .into_iter()
                    .filter(|right| keep(left, *right))
                    .map(|right| (key.clone(), mix(left, right))),
            );
        }
    }
    pairs
}

impl Both {
    /// Checks the records, and returns them in the RDD's own order.
    fn in_order(&self) -> Vec<Pair> {
        let actual = self.0.collect().unwrap();
        assert_eq!(sorted(actual.clone()), sorted(self.1.clone()), "{}", self.0.to_debug_string().unwrap());
        actual
    }

    /// For a step whose order is promised.
    fn exactly(rdd: Rdd<Pair>, pairs: Vec<Pair>) -> Self {
        assert_eq!(rdd.collect().unwrap(), pairs, "{}", rdd.to_debug_string().unwrap());
        Self(rdd, pairs)
    }

    fn step(self, kind: u64, random: &mut SmallRng) -> Self {
        let (Self(rdd, pairs), Self(other, others)) = (&self, source(self.0.context(), random));
        let (n, all) = (random.random_range(1..5usize), pairs.iter().cloned());
        match kind {
            // Keeps joins from growing without bound.
            _ if pairs.len() > 600 => {
                Self(rdd.distinct().reduce_by_key(i64::max), per_key(pairs, |values| values.into_iter().max().unwrap()))
            }
            0 => Self(
                rdd.map(|(key, value)| (format!("key{}", value + 9), key.len() as i64)),
                all.map(|(key, value)| (format!("key{}", value + 9), key.len() as i64)).collect(),
            ),
            1 => Self(
                {
                    let n = rdd.context().share(n as i64).unwrap();
                    rdd.filter(move |pair| pair.1 % *n == 0)
                },
                all.filter(|pair| pair.1 % n as i64 == 0).collect(),
            ),
            2 => Self(
                rdd.flat_map_values(|value| 0..value % 3),
                all.flat_map(|(key, value)| (0..value % 3).map(move |value| (key.clone(), value))).collect(),
            ),
            3 => Self(rdd.union(&other), all.chain(others).collect()),
            4 => Self(rdd.partition_by(n).union(&other.partition_by(n)), all.chain(others).collect()),
            5 => Self(rdd.reduce_by_key(|a, b| a + b), per_key(pairs, |values| values.iter().sum())),
            6 => Self(
                rdd.fold_by_key_in(n, i64::MAX, i64::min),
                per_key(pairs, |values| values.into_iter().min().unwrap()),
            ),
            7 => Self(
                rdd.aggregate_by_key(Vec::new(), |list, value| [list, vec![value]].concat(), |a, b| [a, b].concat())
                    .map_values(digest),
                per_key(&self.in_order(), digest),
            ),
            8 => Self(rdd.group_by_key_in(n).map_values(digest), per_key(&self.in_order(), digest)),
            9 => Self(
                rdd.map_groups(|_, values| digest(values.take(2))),
                per_key(&self.in_order(), |values| digest(values.into_iter().take(2))),
            ),
            10 => Self(rdd.distinct(), BTreeSet::from_iter(all).into_iter().collect()),
            11 => Self(
                rdd.join(&other).map_values(|(a, b)| mix(Some(a), Some(b))),
                joined(pairs, &others, |a, b| a.and(b).is_some()),
            ),
            12 => Self(
                rdd.left_outer_join_in(n, &other).map_values(|(a, b)| mix(Some(a), b)),
                joined(pairs, &others, |a, _| a.is_some()),
            ),
            13 => Self(
                rdd.right_outer_join(&other).map_values(|(a, b)| mix(a, Some(b))),
                joined(pairs, &others, |_, b| b.is_some()),
            ),
            14 => Self(rdd.full_outer_join(&other).map_values(|(a, b)| mix(a, b)), joined(pairs, &others, |_, _| true)),
            15 => {
                let tagged =
                    Vec::from_iter(all.map(|pair| (pair.0, 1)).chain(others.into_iter().map(|pair| (pair.0, 1000))));
                Self(
                    rdd.cogroup(&other).map_values(|(a, b)| (a.len() + 1000 * b.len()) as i64),
                    per_key(&tagged, |tags| tags.iter().sum()),
                )
            }
            16 => Self(rdd.subtract(&other), all.filter(|pair| !others.contains(pair)).collect()),
            17 => Self(
                rdd.subtract_by_key(&other),
                all.filter(|pair| others.iter().all(|other| other.0 != pair.0)).collect(),
            ),
            18 => Self(
                rdd.intersection(&other),
                BTreeSet::from_iter(all.filter(|pair| others.contains(pair))).into_iter().collect(),
            ),
            19 => Self(rdd.repartition(n + 1).coalesce(n), all.collect()),
            20 => {
                let (mut pairs, ascending) = (self.in_order(), random.random());
                pairs.sort_by(|a, b| if ascending { a.0.cmp(&b.0) } else { b.0.cmp(&a.0) });
                Self::exactly(rdd.sort_by_key_in(n, ascending), pairs)
            }
            21 => Self::exactly(
                rdd.zip_with_index().map(|(pair, index)| (pair.0, index as i64)),
                self.in_order().into_iter().map(|pair| pair.0).zip(0..).collect(),
            ),
            22 => Self::exactly(rdd.keys().zip(&rdd.values()).glom().flat_map(|partition| partition), self.in_order()),
            23 => {
                let factors = rdd.context().parallelize([1, -1], 2);
                Self(
                    rdd.cartesian(&factors).map(|((key, value), factor)| (key, value * factor)).coalesce(3),
                    all.flat_map(|(key, value)| [(key.clone(), value), (key, -value)]).collect(),
                )
            }
            24 => Self(
                rdd.persist([StorageLevel::MEMORY_ONLY, StorageLevel::MEMORY_AND_DISK, StorageLevel::DISK_ONLY][n % 3]),
                self.in_order(),
            ),
            _ => {
                let (sample, mut rest) = (rdd.sample(false, 0.6, random.random()), self.in_order().into_iter());
                let drawn = sample.collect().unwrap();
                assert!(drawn.iter().all(|pair| rest.any(|candidate| candidate == *pair)), "a sample keeps the order");
                Self(sample, drawn)
            }
        }
    }
}

/// The records at the end of each chain. Every kind of step starts one.
fn run_chains(context: &Context) -> Vec<Vec<Pair>> {
    let chain = |seed| {
        let mut random = SmallRng::seed_from_u64(seed);
        let first = source(context, &mut random).step(seed, &mut random);
        first.in_order();
        (1..STEPS).fold(first, |both, _| both.step(random.random_range(0..KINDS_OF_STEP), &mut random)).in_order()
    };
    (0..KINDS_OF_STEP).map(chain).collect()
}

fn random_chains_match_the_model_and_one_order_in_every_setting() {
    // With no preferences, `coalesce` groups alike wherever the tasks before it happened to run.
    let unplaced = ("howdah.locality.enabled", "false");
    let settings = [("local[2]", "1g"), ("local-cluster[2,1]", "1g"), ("local-cluster[2,1]", "2k")];
    let [local, separate, cramped] = settings.map(|(master, memory)| {
        let rig = Rig::new(master, &[("howdah.executor.memory", memory), unplaced]);
        (run_chains(&rig.context), rig.report().attempts().filter(|attempt| attempt.spill_bytes > 0).count())
    });
    assert!(local.0 == separate.0 && local.0 == cramped.0, "the order of records depends on the cluster or on spills");
    assert!(local.1 == 0 && cramped.1 > 200, "{} and {} tasks spilled", local.1, cramped.1);
}
