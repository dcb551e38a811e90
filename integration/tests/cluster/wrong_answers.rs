//! Ordinary programs that could get a wrong answer in silence. Each gets the right one, or an error.

use crate::support::{Rig, sorted};
use howdah::{Context, Records, StorageLevel};
use howdah_integration::assert_mentions;
use serde::{Deserialize, Serialize};
use std::panic::{AssertUnwindSafe, catch_unwind};

trials![
    a_caught_input_error_still_fails_the_job,
    a_caught_fetch_error_still_makes_the_input_again,
    a_panic_may_be_caught_only_in_the_closure_that_makes_it,
    skipped_fields_come_back_from_every_place_that_holds_records,
    a_handle_of_another_context_is_refused,
    an_accumulator_never_wraps,
    records_that_change_after_they_were_counted_get_no_index,
];

/// Goes on after every failure, as a careless "skip bad records" does.
fn swallowing<T>(mut records: Records<T>) -> Vec<T> {
    let mut kept = Vec::new();
    loop {
        match catch_unwind(AssertUnwindSafe(|| records.next())) {
            Ok(Some(record)) => kept.push(record),
            Ok(None) => return kept,
            Err(_) => {}
        }
    }
}

fn a_caught_input_error_still_fails_the_job() {
    let rig = Rig::new("local[1]", &[]);
    let output = howdah::Output::new(rig.folder.path("whole")).codec(howdah::hadoop::codec::Codec::Gzip);
    rig.context.range(0..200_000, 1).save_as_text_file(output).unwrap();
    let whole = std::fs::read(rig.folder.path("whole/part-00000.gz")).unwrap();
    let lines = rig.context.text_file(rig.folder.put("cut.gz", &whole[..whole.len() / 2])).map_partitions(swallowing);

    assert_mentions(lines.save_as_text_file(rig.folder.path("results/out")).unwrap_err(), &["cut.gz", "cut short"]);
    assert_eq!(rig.folder.list("results"), [""; 0]);
    // The second job would find the half that the first had read.
    let cached = lines.cache();
    (0..2).for_each(|_| assert_mentions(cached.count().unwrap_err(), &["cut.gz"]));
}

fn a_caught_fetch_error_still_makes_the_input_again() {
    let rig = Rig::new("local[1]", &[]);
    let dealt = rig.context.range(0..100, 4).repartition(2).map_partitions(swallowing);
    assert_eq!(dealt.count().unwrap(), 100);
    std::fs::remove_file(&crate::support::shuffle_files(rig.folder.path("work"))[1]).unwrap();
    assert_eq!(sorted(dealt.collect().unwrap()), Vec::from_iter(0..100));
}

fn a_panic_may_be_caught_only_in_the_closure_that_makes_it() {
    let numbers = Rig::new("local[1]", &[("howdah.task.maxFailures", "1")]);
    let numbers = numbers.context.range(0..4, 1);
    assert_eq!(numbers.flat_map(|x| catch_unwind(|| 12 / x).ok()).collect().unwrap(), [12, 6, 4]);

    let (line, divided) = (line!(), numbers.map(|x| 12 / x));
    let error = divided.map_partitions(swallowing).collect().unwrap_err();
    assert_mentions(error, &[&format!("map at wrong_answers.rs:{line}"), "caught its panic"]);
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Posting {
    #[serde(skip_serializing_if = "Option::is_none")]
    debit: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    credit: Option<u64>,
}

fn posting(x: u64) -> Posting {
    Posting { debit: (x % 2 == 1).then_some(x), credit: (x % 3 != 1).then_some(x + 1) }
}

#[derive(Serialize, Deserialize)]
struct Twice(Posting);

impl howdah::CustomRdd for Twice {
    type Item = Posting;
    type Partition = Posting;

    fn partitions(&self, _: &Context) -> howdah::Result<Vec<Posting>> {
        Ok(vec![self.0.clone()])
    }

    fn compute(self, _: usize, partition: Posting, _: &howdah::TaskContext) -> howdah::Result<Records<Posting>> {
        Ok(Records::new([self.0, partition]))
    }
}

fn skipped_fields_come_back_from_every_place_that_holds_records() {
    let rig = Rig::new("local-cluster[2,1]", &[("howdah.executor.memory", "64k")]);
    let (postings, expected) = (rig.context.range(0..3000, 3).map(posting), Vec::from_iter((0..3000).map(posting)));
    assert_eq!(rig.context.parallelize(expected.clone(), 2).collect().unwrap(), expected);
    assert_eq!(postings.persist(StorageLevel::DISK_ONLY).collect().unwrap(), expected);
    assert_eq!(postings.sort_by(Posting::clone, true).collect().unwrap(), sorted(expected.clone()));

    let (shared, added) = (rig.context.broadcast(posting(0)).unwrap(), rig.context.accumulator(Vec::new()));
    let own = rig.context.share(posting(1)).unwrap();
    let values = rig.context.range(0..1, 1).map(move |_| {
        added.add(vec![posting(2), posting(3)]);
        [(*own).clone(), shared.value().clone()]
    });
    assert_eq!(values.collect().unwrap(), [[posting(1), posting(0)]]);
    assert_eq!(added.value(), [posting(2), posting(3)]);
    assert_eq!(rig.context.range(0..1, 1).aggregate(posting(0), |zero, _| zero, |_, task| task).unwrap(), posting(0));
    assert_eq!(rig.context.custom_rdd(Twice(posting(0))).collect().unwrap(), [posting(0), posting(0)]);
    assert!(rig.report().attempts().any(|attempt| attempt.spill_bytes > 0));
}

fn a_handle_of_another_context_is_refused() {
    // Both make the same handles in the same order, so their ids are alike.
    let make = |value: u64| {
        let context = Context::local(1);
        (context.accumulator(0u64), context.broadcast(value).unwrap(), context)
    };
    let ((foreign_total, foreign_value, _other), (total, _value, context)) = (make(1), make(2));
    let one = context.range(0..1, 1);
    let read = one.map(move |_| *foreign_value.value()).collect();
    assert_mentions(read.unwrap_err(), &["map at wrong_answers.rs", "a broadcast belongs to another Context"]);
    let added = one.for_each(move |_| foreign_total.add(1));
    assert_mentions(added.unwrap_err(), &["an accumulator belongs to another Context"]);
    assert_eq!((total.value(), foreign_total.value()), (0, 0));
}

fn an_accumulator_never_wraps() {
    let rig = Rig::new("local[1]", &[("howdah.task.maxFailures", "1")]);
    // With one partition the task's sum overflows, and with two the driver's.
    for partitions in [1, 2] {
        let total = rig.context.accumulator(0i32);
        let added = rig.context.parallelize([i32::MAX, 1], partitions).for_each(move |x| total.add(x));
        assert_mentions(added.unwrap_err(), &["an accumulator of i32 overflowed"]);
    }
    assert_eq!(rig.context.parallelize([i32::MAX, 1], 1).sum().unwrap(), 2_147_483_648.0);
}

fn records_that_change_after_they_were_counted_get_no_index() {
    let context = Context::local(1);
    for grows in [false, true] {
        let grows = context.share(grows).unwrap();
        let changing = context.range(0..8, 2).filter(move |x| {
            let is_counting = howdah::TaskContext::get().unwrap().stage_id().is_multiple_of(2);
            *x != 1 || is_counting != *grows
        });
        assert_mentions(changing.zip_with_index().collect().unwrap_err(), &["zip_with_index", "another number"]);
    }
}
