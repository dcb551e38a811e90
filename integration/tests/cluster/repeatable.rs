//! Samples, estimates, trees, ranges and local checkpoints: what they read, and what a retry or a loss does to them.

use crate::support::{Rig, cluster};
use howdah::{Context, ErrorKind, Rdd, Result, StorageLevel, TaskContext};
use howdah_integration::{Cluster, assert_mentions};
use serde_json::{Value, json};

trials![
    a_retry_changes_no_answer,
    take_sample_gives_every_record_and_every_order_the_same_chance,
    a_tree_keeps_the_order_of_its_partitions,
    a_range_reads_only_the_partitions_that_can_hold_it,
    a_local_checkpoint_outlasts_unpersist_and_with_two_copies_an_executor,
    a_wrong_argument_names_its_call,
];

fn answers(numbers: &Rdd<u64>) -> Result<Value> {
    let (pairs, kept) = (numbers.key_by(|x| x % 3), numbers.map(|x| x + 1));
    kept.local_checkpoint()?;
    Ok(json!([
        numbers.map(|x| 1.0 / (x + 1) as f64).tree_reduce(|a, b| a + b, 2)?,
        numbers.tree_aggregate(7, |a, b| a + b, |a, b| a + b, 3)?,
        numbers.take_sample(true, 40, 5)?,
        numbers.random_split(&[1.0, 2.0], 5)[1].collect()?,
        pairs.sample_by_key(true, [(0, 0.1), (1, 0.5), (2, 2.0)], 5).collect()?,
        numbers.count_approx_distinct(0.1)?,
        pairs.count_approx_distinct_by_key(0.1).collect()?,
        pairs.filter_by_range(1, 1).collect()?,
        numbers.pipe("rev").collect()?,
        kept.collect()?,
    ]))
}

fn a_retry_changes_no_answer() {
    let rig = Rig::new("local-cluster[2,1]", &[]);
    let flaky =
        rig.context.range(0..600, 6).try_map(|x| match (x % 200, TaskContext::get().unwrap().attempt_number()) {
            (150, 0) => Err("half way"),
            _ => Ok(x),
        });
    assert_eq!(answers(&flaky).unwrap(), answers(&Context::local(2).range(0..600, 6)).unwrap());
    assert!(rig.report().attempts().filter(|attempt| attempt.status == "failed").count() >= 30);
}

fn take_sample_gives_every_record_and_every_order_the_same_chance() {
    let context = Context::local(2);
    let uneven = context.union([context.range(0..1, 2), context.range(1..4, 1)]);
    for (with_replacement, outcomes) in [(false, 12), (true, 16)] {
        let mut counts = std::collections::HashMap::<_, u32>::new();
        for seed in 0..outcomes * 20 {
            *counts.entry(uneven.take_sample(with_replacement, 2, seed).unwrap()).or_default() += 1;
        }
        assert!(counts.len() as u64 == outcomes && counts.values().all(|count| (6..38).contains(count)), "{counts:?}");
    }
}

fn a_tree_keeps_the_order_of_its_partitions() {
    let rig = Rig::new("local[2]", &[]);
    let letters = rig.context.parallelize(('a'..='z').map(String::from), 27);
    assert_eq!(letters.tree_reduce(|a, b| a + &b, 3).unwrap(), Some(String::from_iter('a'..='z')));
    let mut sizes = Vec::from_iter(rig.report().stages.iter().map(|stage| stage.tasks.len()));
    sizes.sort();
    assert_eq!(sizes, [3, 9, 27]);
}

fn a_range_reads_only_the_partitions_that_can_hold_it() {
    let context = Context::local(2);
    let read = context.accumulator(0u64);
    let sorted = context.range(0..100, 2).key_by(|x| *x).sort_by_key_in(10, true).map_values(move |_| read.add(1));
    assert_eq!((sorted.filter_by_range(35, 44).count().unwrap(), read.value()), (10, 20));
}

fn a_local_checkpoint_outlasts_unpersist_and_with_two_copies_an_executor() {
    let mut servers = cluster(2);
    let rig = Rig::new(&servers.master, &[]);
    // These would come out differently if they were computed again.
    let random = || rig.context.range(0..8, 8).map(|_| rand::random::<u64>());
    let (once, twice) = (random().cache(), random().persist(StorageLevel::MEMORY_ONLY_2));
    let before = [&once, &twice].map(|rdd| rdd.collect().unwrap());
    for (rdd, before) in [&once, &twice].into_iter().zip(&before) {
        rdd.local_checkpoint().unwrap();
        rdd.unpersist();
        assert_eq!(&rdd.collect().unwrap(), before);
    }

    // Only one executor has this, whatever tasks have copied of the others.
    let host = rig.context.range(0..1, 1).map(|_| TaskContext::get().unwrap().host().to_owned());
    let holder = rig.context.accumulator(Vec::new());
    let lone = host.map(move |host| holder.add(vec![host]));
    lone.local_checkpoint().unwrap();
    servers.executors.remove(usize::from(holder.value() == [Cluster::host(1)]));
    assert_eq!(twice.collect().unwrap(), before[1]);
    assert_mentions(lone.count().unwrap_err(), &["local_checkpoint at repeatable.rs", "of a local checkpoint is lost"]);
}

fn a_wrong_argument_names_its_call() {
    let numbers = Context::local(1).range(0..9, 2);
    let pairs = numbers.key_by(|x| x % 2);
    for (result, words) in [
        (numbers.tree_reduce(u64::max, 0).map(drop), ["tree_reduce at", "the depth is 0"]),
        (numbers.take_sample(true, usize::MAX, 1).map(drop), ["take_sample at", "howdah.driver.maxResultSize"]),
        (numbers.random_split(&[1.0, f64::NAN], 1)[0].count().map(drop), ["random_split at", "NaN"]),
        (numbers.random_split(&[f64::INFINITY], 1)[0].count().map(drop), ["random_split at", "finite"]),
        (pairs.sample_by_key(true, [(0, -1.0)], 1).count().map(drop), ["sample_by_key at", "-1"]),
        (pairs.sample_by_key(false, [(0, 1.0)], 1).count().map(drop), ["sample_by_key at", "the key 1 has no"]),
        (numbers.count_approx_distinct(f64::NAN).map(drop), ["count_approx_distinct at", "NaN"]),
        (pairs.count_approx_distinct_by_key(0.0).count().map(drop), ["count_approx_distinct_by_key at", "0.0002"]),
        (numbers.pipe(" ").count().map(drop), ["pipe at", "empty"]),
        (numbers.pipe("echo 'a").count().map(drop), ["pipe at", "never closed"]),
        (numbers.pipe("echo \0").count().map(drop), ["pipe at", "NUL"]),
        (numbers.pipe(howdah::Pipe::from("env").env("a=b", "")).count().map(drop), ["pipe at", "\"a=b\""]),
    ] {
        let error = result.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid, "{error}");
        assert_mentions(error, &words);
    }
}
