//! The cases whose result is random or an estimate. The generators and hashes differ from Spark's, so these compare what
//! Spark promises. Each margin is about four standard deviations of the difference.

use super::answers::Answers;
use super::answers::Promise::{Contents, Exact, Placement};
use super::{ByLength, Inputs};
use howdah::{Rdd, Result};
use std::collections::{BTreeMap, BTreeSet};

/// How many there are, how many of them differ, and whether they are in order.
fn shape(sample: Vec<i64>) -> (usize, usize, bool) {
    (sample.len(), BTreeSet::from_iter(&sample).len(), sample.is_sorted())
}

fn in_key_order<K: Ord>(counts: impl IntoIterator<Item = (K, u64)>) -> Vec<u64> {
    BTreeMap::from_iter(counts).into_values().collect()
}

pub(super) fn samples(spark: &mut Answers, inputs @ Inputs { sales, amounts, .. }: &Inputs) {
    for count in [0, 30, 100, 500] {
        spark.value(&format!("take_sample of {count}"), inputs.numbers(100, 3).take_sample(false, count, 1).map(shape));
    }
    spark.value("take_sample with replacement", inputs.numbers(10, 3).take_sample(true, 500, 1).map(shape));
    spark.value("take_sample of nothing", inputs.numbers(0, 3).take_sample(true, 5, 1));
    let sample = inputs.numbers(10_000, 3).take_sample(false, 4000, 1);
    spark.near("take_sample mean", 0.04, sample.map(|sample| sample.iter().sum::<i64>() as f64 / 4000.0));

    let parts = inputs.numbers(20_000, 3).random_split(&[3.0, 0.0, 2.0], 1);
    spark.near("random_split sizes", 0.05, parts.iter().map(Rdd::count).collect::<Result<Vec<_>>>());
    spark.rdd("random_split together", Contents, &amounts.context().union(amounts.random_split(&[1.0, 1.0], 1)));
    spark.rdd("random_split into one", Exact, &amounts.random_split(&[0.1], 1)[0]);
    let placed = sales.partition_by(ByLength(3));
    spark.rdd("placed random_split", Placement, &placed.random_split(&[1.0], 1)[0]);
    spark.value("random_split by no weight", Ok(amounts.random_split(&[0.0, 0.0], 1)[0].count().is_err()));
    spark.value("random_split by a negative weight", Ok(amounts.random_split(&[2.0, -1.0], 1)[0].count().is_err()));

    let keyed = inputs.numbers(30_000, 3).key_by(|x| x % 3);
    let counts = |with_replacement, fractions: &[f64]| {
        keyed.sample_by_key(with_replacement, (0..).zip(fractions.to_vec()), 1).count_by_key().map(in_key_order)
    };
    spark.near("sample_by_key", 0.09, counts(false, &[0.3, 0.0, 1.5]));
    spark.near("sample_by_key with replacement", 0.08, counts(true, &[0.5, 1.0, 2.0]));
    spark.value("sample_by_key with a key left out", Ok(counts(false, &[0.3]).is_err()));
    let all_or_none = sales.keys().collect().unwrap().into_iter().map(|shop| {
        let fraction = if shop.starts_with("shop") { 1.0 } else { 0.0 };
        (shop, fraction)
    });
    spark.rdd("placed sample_by_key", Placement, &placed.sample_by_key(false, all_or_none, 1));
}

pub(super) fn estimates(spark: &mut Answers, inputs @ Inputs { sales, .. }: &Inputs) {
    let repeated = inputs.numbers(60_000, 4).map(|x| x % 20_000);
    spark.near("count_approx_distinct", 0.26, repeated.count_approx_distinct(0.05));
    spark.near("count_approx_distinct closely", 0.02, repeated.count_approx_distinct(0.005));
    spark.value("count_approx_distinct of few", sales.keys().count_approx_distinct(0.005));
    spark.value("count_approx_distinct of nothing", inputs.numbers(0, 2).count_approx_distinct(0.05));
    spark.value("count_approx_distinct exactly", Ok(repeated.count_approx_distinct(0.0).is_err()));
    let by_key = repeated.key_by(|x| *x < 5000).count_approx_distinct_by_key(0.01);
    spark.near("count_approx_distinct_by_key", 0.04, by_key.collect().map(in_key_order));
    let few = sales.map_values(|x| x % 2);
    spark.rdd("count_approx_distinct_by_key of few", Contents, &few.count_approx_distinct_by_key(0.01));
    let placed = few.count_approx_distinct_by_key_in(ByLength(3), 0.01);
    spark.rdd("count_approx_distinct_by_key by length", Placement, &placed);
}
