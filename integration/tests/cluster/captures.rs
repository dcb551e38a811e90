//! Closures that capture values, and fail with `?`.

use crate::support::{Rig, sorted};
use howdah::{Context, ErrorKind, attempt};
use howdah_integration::assert_mentions;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

trials![
    every_kind_of_operator_takes_captures_to_another_process,
    an_error_in_any_closure_fails_the_action_in_a_task_or_in_the_driver,
    a_destroyed_broadcast_lives_as_long_as_the_rdds_that_may_use_it,
    what_cannot_travel_is_refused_before_any_task_runs,
];

fn every_kind_of_operator_takes_captures_to_another_process() {
    let Rig { context, folder } = &Rig::new("local-cluster[2,1]", &[]);
    let (modulus, glue) = (context.share(3u64).unwrap(), context.share("+".to_owned()).unwrap());
    let (names, merges) = (context.broadcast(["a", "b", "c"].map(String::from)).unwrap(), context.accumulator(0u64));
    let numbers = context.range(0..6, 2);
    let join = move |a: String, b: String| {
        merges.add(1);
        format!("{a}{glue}{b}")
    };

    let named = numbers.map(move |x| (names.value()[(x % *modulus) as usize].clone(), x.to_string()));
    let joined = sorted(named.reduce_by_key(join).map(|(name, sum)| name + &sum).collect().unwrap());
    assert_eq!((joined, merges.value()), (["a0+3", "b1+4", "c2+5"].map(String::from).to_vec(), 3));
    assert_eq!(numbers.map(|x| x.to_string()).reduce(join).unwrap().unwrap(), "0+1+2+3+4+5");
    assert_eq!(numbers.sort_by(move |x| x % *modulus, true).collect().unwrap(), [0, 3, 1, 4, 2, 5]);
    assert_eq!(numbers.top_by(1, move |x| (x % *modulus, *x)).unwrap(), [5]);
    assert_eq!(numbers.group_by(move |x| x % *modulus).count().unwrap(), 3);
    let zipped = numbers.zip_partitions(&numbers, move |a, b| a.zip(b).map(move |(a, b)| (a + b) % *modulus));
    assert_eq!(zipped.collect().unwrap(), [0, 2, 1, 0, 2, 1]);

    let lines = context.lines(folder.put("in", "k+1\nk+2\na key that is too long to be inline+3\n"));
    let emit = move |line: &str, out: &mut howdah::Emitter<str, String>| {
        line.split_once(&**glue).into_iter().for_each(|(key, value)| out.emit(key, value.to_owned()))
    };
    assert_eq!(sorted(lines.flat_map_reduce(emit, join).values().collect().unwrap()), ["1+2", "3"]);
}

fn an_error_in_any_closure_fails_the_action_in_a_task_or_in_the_driver() {
    let rig = Rig::new("local[1]", &[("howdah.task.maxFailures", "2")]);
    let add = |a: u8, b: u8| attempt(|| Ok(a.checked_add(b).ok_or("too large")?));
    let (line, in_task) = (line!(), rig.context.parallelize([((), 200), ((), 100)], 1).reduce_by_key(add));
    let error = in_task.collect().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Program);
    assert_mentions(error, &["2 times", &format!("reduce_by_key at captures.rs:{line}"), "too large"]);

    let in_driver = rig.context.parallelize([200, 100], 2);
    assert_mentions(in_driver.reduce(add).unwrap_err(), &["reduce at captures.rs", "too large"]);
    assert_mentions(in_driver.fold(0, add).unwrap_err(), &["fold at captures.rs", "too large"]);
}

/// Counts the driver's originals that have been dropped.
#[derive(serde::Serialize, serde::Deserialize)]
struct Tracked(u64, #[serde(skip)] bool);

static FREED: AtomicUsize = AtomicUsize::new(0);

impl Drop for Tracked {
    fn drop(&mut self) {
        FREED.fetch_add(self.1.into(), SeqCst);
    }
}

fn a_destroyed_broadcast_lives_as_long_as_the_rdds_that_may_use_it() {
    let context = Context::local(1);
    let numbers = context.range(0..1, 1);
    for round in 0..5 {
        let offset = context.broadcast(Tracked(round, true)).unwrap();
        let shifted = numbers.map(move |x| x + offset.value().0).repartition(1);
        offset.destroy();
        assert_eq!((shifted.collect().unwrap(), FREED.load(SeqCst)), (vec![round], round as usize));
        drop(shifted);
        assert_mentions(numbers.map(move |_| offset.value().0).count().unwrap_err(), &["after it was destroyed"]);
    }
    context.broadcast(Tracked(0, true)).unwrap();
    drop((numbers, context));
    assert_eq!(FREED.load(SeqCst), 6);
}

fn what_cannot_travel_is_refused_before_any_task_runs() {
    let rig = Rig::new("local[1]", &[]);
    // It has the layout of a handle, so the build cannot tell.
    let bytes = [7u8; 13];
    let error = rig.context.range(0..1, 1).map(move |_| bytes.len()).count().unwrap_err();
    assert_mentions(error, &["map at captures.rs", "context.share(value)"]);
    assert_mentions(rig.context.share("x".repeat(5 << 20)).unwrap_err(), &["4 MiB", "broadcast"]);
    assert_eq!(rig.report().attempts().count(), 0);
}
