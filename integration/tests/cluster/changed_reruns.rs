//! Map tasks that deal their records differently each time they run, and lose their output at the worst moment.

use crate::support::{Rig, shuffle_files, sorted};
use futures::executor::block_on;
use howdah::{Context, Rdd};
use howdah_integration::assert_mentions;
use std::collections::HashSet;
use std::path::PathBuf;

trials![
    results_that_came_in_before_the_loss_are_made_again,
    a_saved_folder_holds_each_record_once,
    later_shuffles_and_cached_partitions_are_made_again,
    take_starts_again,
    an_iterator_that_has_given_records_fails_and_says_why,
];

const RECORDS: u64 = 600;

/// The numbers below `RECORDS` in four partitions, dealt by the order of a hash set, and by random keys.
fn dealt(context: &Context) -> [Rdd<u64>; 2] {
    let numbers = context.range(0..RECORDS, 3);
    [
        numbers.map_partitions(HashSet::<u64>::from_iter).repartition(4),
        numbers.map(|x| (rand::random::<u32>(), x)).partition_by(4).values(),
    ]
}

fn all() -> Vec<u64> {
    Vec::from_iter(0..RECORDS)
}

fn files(rig: &Rig) -> Vec<PathBuf> {
    shuffle_files(rig.folder.path("work"))
}

/// Runs `action`, and takes a map output away once two of the four tasks have read theirs.
fn with_a_loss_halfway<T: Send + 'static>(
    rig: &Rig,
    rdd: &Rdd<u64>,
    action: impl FnOnce(&Rdd<u64>) -> howdah::Result<T> + Send + 'static,
) -> T {
    let gate = rig.gate("gate");
    let running = gate.hold(rdd, 2).spawn(action);
    gate.await_marks("held", 1);
    std::fs::remove_file(&files(rig)[0]).unwrap();
    gate.open();
    block_on(running).unwrap()
}

fn results_that_came_in_before_the_loss_are_made_again() {
    for kind in 0..2 {
        let rig = Rig::new("local[1]", &[]);
        let total = rig.context.accumulator(0u64);
        let counted = dealt(&rig.context)[kind].map(move |x| {
            total.add(x);
            x
        });
        assert_eq!(sorted(with_a_loss_halfway(&rig, &counted, Rdd::collect)), all());
        assert_eq!(total.value(), all().iter().sum::<u64>());

        let report = rig.report();
        assert_eq!(report.stages[0].reruns().len(), 1, "the other map outputs still hold");
        assert!(report.stages[1].reruns().starts_with(&[0, 1]), "{report:?}");
    }
}

fn a_saved_folder_holds_each_record_once() {
    let rig = Rig::new("local[1]", &[]);
    let output = rig.folder.path("out");
    with_a_loss_halfway(&rig, &dealt(&rig.context)[0], |rdd| rdd.save_as_text_file(output));
    let saved = String::from_utf8(rig.folder.parts("out")).unwrap();
    assert_eq!(sorted(saved.lines().map(|line| line.parse().unwrap()).collect::<Vec<u64>>()), all());
}

fn later_shuffles_and_cached_partitions_are_made_again() {
    for kind in 0..2 {
        let rig = Rig::new("local[1]", &[]);
        let dealt = &dealt(&rig.context)[kind];
        dealt.count().unwrap();
        let early = files(&rig);

        let total = rig.context.accumulator(0u64);
        let cached = dealt.map(move |x| {
            total.add(x);
            x
        });
        cached.cache().first().unwrap();
        let shuffled = dealt.map(|x| (x, ())).partition_by(2).keys();
        shuffled.count().unwrap();
        let late = files(&rig).into_iter().find(|file| !early.contains(file)).unwrap();

        [&early[0], &late].into_iter().for_each(|file| std::fs::remove_file(file).unwrap());
        assert_eq!(sorted(shuffled.collect().unwrap()), all());
        assert_eq!(sorted(cached.collect().unwrap()), all());
        assert_eq!(total.value(), all().iter().sum::<u64>());
    }
}

fn take_starts_again() {
    let rig = Rig::new("local[1]", &[]);
    assert_eq!(sorted(with_a_loss_halfway(&rig, &dealt(&rig.context)[1], |rdd| rdd.take(RECORDS as usize))), all());
}

fn an_iterator_that_has_given_records_fails_and_says_why() {
    let rig = Rig::new("local[1]", &[]);
    let mut records = dealt(&rig.context)[0].to_local_iterator();
    records.next().unwrap().unwrap();
    std::fs::remove_file(&files(&rig)[0]).unwrap();
    let error = records.collect::<howdah::Result<Vec<_>>>().unwrap_err();
    assert_mentions(error, &["to_local_iterator at changed_reruns.rs", "came out differently", "checkpoint"]);
}
