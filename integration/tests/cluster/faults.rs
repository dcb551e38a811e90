//! Seeded rounds of random faults. Each gives the exact answer or a clear error, and none hangs.

use crate::support::{Rig, cluster, shuffle_files};
use howdah::{Context, Rdd};
use howdah_integration::{Cluster, FlakyS3, eventually, unique};
use libtest_mimic::Trial;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use std::ops::Range;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

pub(crate) fn trials() -> Vec<Trial> {
    let trial = |name, seeds: Range<u64>| {
        Trial::test(name, move || {
            run_rounds(seeds);
            Ok(())
        })
    };
    vec![
        trial("faults::a_round_of_each_kind", 0..7),
        trial("faults::two_hundred_rounds", 0..200).with_ignored_flag(true),
    ]
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    Freeze,
    /// A freeze that ends, after which the executor's old tasks run on.
    Pause,
    Delete,
    Corrupt,
    FlakyS3,
    /// Any three of the others.
    Several,
}

const SINGLE: [Fault; 6] = [Fault::Kill, Fault::Freeze, Fault::Pause, Fault::Delete, Fault::Corrupt, Fault::FlakyS3];
/// A round mostly waits, so several share the machine.
const ROUNDS_AT_ONCE: usize = 4;

/// Four stages, with every operator whose records depend on their order.
fn job(context: &Context) -> Rdd<String> {
    let dawdle = |records| {
        std::thread::sleep(Duration::from_millis(60));
        records
    };
    let sums =
        context.range(0..2000, 6).map_partitions(dawdle).map(|x| (x % 300, x)).reduce_by_key(|a, b| a + b).cache();
    let dealt = sums.keys().map_partitions(dawdle).sample(true, 2.0, 1).repartition(5).zip_with_unique_id();
    dealt.join(&sums).map(|(key, (id, sum))| key * id + sum).map_partitions(dawdle).map(|x| x.to_string())
}

static ANSWER: LazyLock<Vec<String>> = LazyLock::new(|| job(&Context::local(2)).collect().unwrap());

fn strike(fault: Fault, cluster: &mut Cluster, s3: &FlakyS3, shared: Option<&str>, random: &mut SmallRng) {
    let executor = &mut cluster.executors[random.random_range(0..3)];
    match fault {
        Fault::Kill => executor.signal(libc::SIGKILL),
        Fault::Freeze => executor.signal(libc::SIGSTOP),
        Fault::Pause => {
            executor.signal(libc::SIGSTOP);
            std::thread::sleep(Duration::from_millis(random.random_range(500..8000)));
            executor.signal(libc::SIGCONT);
        }
        Fault::FlakyS3 => s3.fail(random.random_range(3..20)),
        _ => {
            let files = Vec::from_iter(
                (0..3).map(|index| cluster.disk(index)).chain(shared.map(str::to_owned)).flat_map(shuffle_files),
            );
            for file in files.sample(random, 3) {
                // The job may remove the file first.
                let _ = match std::fs::read(file) {
                    Ok(mut bytes) if fault == Fault::Corrupt && !bytes.is_empty() => {
                        let position = random.random_range(0..bytes.len());
                        bytes[position] ^= 1 << random.random_range(0..8);
                        std::fs::write(file, bytes)
                    }
                    _ => std::fs::remove_file(file),
                };
            }
        }
    }
}

/// The kind of round, whether any attempt failed or any request was spoilt, and the job's error.
fn round(seed: u64) -> (Fault, bool, Option<String>) {
    let (mut random, mut cluster, s3) = (SmallRng::seed_from_u64(seed), cluster(3), FlakyS3::start(seed));
    let kind = *SINGLE.get(seed as usize % (SINGLE.len() + 1)).unwrap_or(&Fault::Several);
    let faults = if kind == Fault::Several {
        Vec::from_iter((0..3).map(|_| *SINGLE.choose(&mut random).unwrap()))
    } else {
        vec![kind]
    };
    let mounted = howdah_integration::Folder::new();
    let shuffle_dir = match random.random_range(0..3) {
        0 if matches!(kind, Fault::Delete | Fault::Corrupt) => mounted.path(""),
        0 => unique("s3a://test"),
        _ => String::new(),
    };
    let endpoint = s3.endpoint();
    let settings =
        [("fs.s3a.endpoint", &*endpoint), ("howdah.shuffle.dir", &shuffle_dir), ("howdah.executor.wait", "10s")];
    let (rig, output) = (Rig::new(&cluster.master, &settings), unique("s3a://test"));
    let (rdd, target) = (job(&rig.context), output.clone());
    let running = std::thread::spawn(move || rdd.save_as_text_file(target));

    // Faults follow the job's progress rather than the clock, so that they land within it on any machine.
    let mut files_seen = 0;
    for fault in &faults {
        files_seen += random.random_range(0..18 / faults.len());
        let written =
            || (0..3).map(|index| cluster.disk(index)).chain([mounted.path("")]).flat_map(shuffle_files).count();
        let (start, blind) = (Instant::now(), Duration::from_millis(random.random_range(0..1500)));
        eventually("the job got far enough", || {
            running.is_finished()
                || written() >= files_seen
                || (shuffle_dir.starts_with("s3a") && start.elapsed() > blind)
        });
        std::thread::sleep(Duration::from_millis(random.random_range(0..60)));
        strike(*fault, &mut cluster, &s3, Some(&mounted.path("")), &mut random);
    }
    eventually(&format!("the job of seed {seed} ended"), || running.is_finished());
    let error = running.join().unwrap().err().map(|error| error.to_string());
    s3.fail(0);
    let report = rig.report();

    let check = Context::local(1);
    let success = howdah::hadoop::FilePath::parse(&format!("{output}/_SUCCESS"), check.configuration()).unwrap();
    let marked =
        check.block_on(async { check.file_systems().get(&success).await?.status(&success).await }).unwrap().is_some();
    assert_eq!(marked, error.is_none(), "seed {seed}, {faults:?}: {error:?}");
    match &error {
        None => {
            assert!(check.text_file(&output).collect().unwrap() == *ANSWER, "seed {seed}, {faults:?}: a wrong answer")
        }
        Some(error) => assert!(
            matches!(kind, Fault::Several | Fault::FlakyS3) && !error.contains("panicked"),
            "seed {seed}, {faults:?}: {error}"
        ),
    }
    (kind, s3.faults() > 0 || report.attempts().any(|attempt| attempt.attempt > 0), error)
}

fn run_rounds(seeds: Range<u64>) {
    let (seeds, tally) = (Mutex::new(seeds), Mutex::new(std::collections::BTreeMap::<Fault, [usize; 3]>::new()));
    let next = || seeds.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..ROUNDS_AT_ONCE {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    let (kind, felt, error) = round(seed);
                    error.iter().for_each(|error| println!("seed {seed} ended in an error: {error}"));
                    let mut tally = tally.lock().unwrap();
                    let [rounds, disturbed, errors] = tally.entry(kind).or_default();
                    (*rounds, *disturbed, *errors) =
                        (*rounds + 1, *disturbed + usize::from(felt), *errors + usize::from(error.is_some()));
                }
            });
        }
    });
    let tally = tally.into_inner().unwrap();
    for (kind, [rounds, disturbed, errors]) in &tally {
        println!("{kind:?}: {rounds} rounds, {disturbed} with reruns or spoilt requests, {errors} errors");
    }
    assert!(tally.values().any(|counts| counts[1] > 0), "no fault landed inside a job");
}
