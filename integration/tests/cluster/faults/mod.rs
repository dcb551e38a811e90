//! Seeded rounds of faults. Each gives the exact answer or a clear error, leaves one whole output, and never hangs.

mod job;
mod round;

pub(crate) use job::{DRIVER, drive};

use libtest_mimic::Trial;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

/// A round mostly waits, so several share the machine.
const ROUNDS_AT_ONCE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillChild,
    KillExecutor,
    /// Stopped for good.
    FreezeExecutor,
    /// Stopped for a while, at times for so long that it is given up. Its old tasks then run on.
    PauseExecutor,
    PauseScheduler,
    PauseDriver,
    DeleteShuffleFiles,
    CorruptShuffleFiles,
    FlakyS3,
    FailCommitRequest,
    KillDriver,
    KillDriverInCommit,
}

use Fault::*;

/// A job has the same answer after each of these.
const SURVIVABLE: &[Fault] = &[
    KillChild,
    KillExecutor,
    FreezeExecutor,
    PauseExecutor,
    PauseScheduler,
    PauseDriver,
    DeleteShuffleFiles,
    CorruptShuffleFiles,
];
const MAY_END_THE_JOB: &[Fault] = &[FlakyS3, FailCommitRequest, KillDriver, KillDriverInCommit];
/// Each fault alone, and two rounds of three faults.
const KINDS: u64 = (SURVIVABLE.len() + MAY_END_THE_JOB.len() + 2) as u64;

pub(crate) fn trials() -> Vec<Trial> {
    let trial = |name, seeds: Range<u64>| {
        Trial::test(name, move || {
            run_rounds(seeds);
            Ok(())
        })
    };
    let chosen = std::env::var("HOWDAH_FAULT_SEEDS").ok().map(|seeds| {
        let (first, end) = seeds.split_once("..").expect("HOWDAH_FAULT_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    vec![
        trial("faults::a_round_of_each_kind", 0..KINDS),
        trial("faults::a_thousand_rounds", chosen.unwrap_or(0..1000)).with_ignored_flag(true),
    ]
}

fn plan(seed: u64, random: &mut SmallRng) -> Vec<Fault> {
    let all = [SURVIVABLE, MAY_END_THE_JOB].concat();
    if let Some(alone) = all.get((seed % KINDS) as usize) {
        return vec![*alone];
    }
    loop {
        let mut faults = Vec::from_iter(SURVIVABLE.sample(random, 2).copied());
        faults.shuffle(random);
        faults.push(*all.choose(random).unwrap());
        // Two executors must be left, so that one can take over from another.
        if faults.iter().filter(|fault| matches!(fault, KillExecutor | FreezeExecutor)).count() < 2 {
            return faults;
        }
    }
}

fn run_rounds(seeds: Range<u64>) {
    let (seeds, endings) = (Mutex::new(seeds), Mutex::new(BTreeMap::<_, usize>::new()));
    let next = || seeds.lock().unwrap().next();
    let failed = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for _ in 0..ROUNDS_AT_ONCE {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    let mut random = SmallRng::seed_from_u64(seed);
                    let faults = plan(seed, &mut random);
                    let kind = if let [alone] = faults[..] { format!("{alone:?}") } else { "Three".into() };
                    let named = std::thread::Builder::new().name(format!("seed {seed}, {faults:?}"));
                    match named.spawn(move || round::run(seed, &faults, random)).unwrap().join() {
                        Ok(ending) => *endings.lock().unwrap().entry((kind, ending)).or_default() += 1,
                        Err(_) => failed.lock().unwrap().push(seed),
                    }
                }
            });
        }
    });
    endings.into_inner().unwrap().iter().for_each(|((kind, ending), rounds)| println!("{kind}: {rounds} {ending:?}"));
    assert_eq!(failed.into_inner().unwrap(), [0; 0], "the rounds of these seeds failed");
}
