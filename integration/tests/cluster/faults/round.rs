//! One round: a job replaces an older output while faults strike it. A fault that does not land fails the round.

use super::Fault::{self, *};
use super::job::{Barrier, DRIVER, Job, STAGES};
use super::{MAY_END_THE_JOB, SURVIVABLE};
use crate::support::{EXECUTOR_TIMEOUT, cluster, shuffle_files};
use howdah::Context;
use howdah::hadoop::FilePath;
use howdah_integration::{Cluster, CommitFault, Folder, Process, Report, Run, eventually, howdah, unique};
use rand::RngExt;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

const EXECUTORS: usize = 3;
/// More parts than the job writes, so that a mix of the two outputs shows.
const OLD_PARTS: u64 = 10;
/// A commit looks at each of the eight uploads and then completes it, and has ten steps besides.
const COMMIT_REQUESTS: usize = 26;

/// Writes the old outputs and reads the results, past the faults.
static BYSTANDER: LazyLock<Context> = LazyLock::new(|| Context::local(2));

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ending {
    Succeeded,
    FailedWithTheOldOutput,
    FailedWithTheNewOutput,
}

struct Round {
    random: SmallRng,
    cluster: Cluster,
    /// The executors that have not been killed or frozen.
    alive: Vec<usize>,
    s3: howdah_integration::FlakyS3,
    driver: Process,
    folder: Folder,
}

pub(super) fn run(seed: u64, faults: &[Fault], mut random: SmallRng) -> Ending {
    let (cluster, s3, folder) = (cluster(EXECUTORS), howdah_integration::FlakyS3::start(seed), Folder::new());
    s3.expect_commit_requests(COMMIT_REQUESTS);
    let job = *[Job::Steady, Job::Erratic].choose(&mut random).unwrap();
    let has = |kinds: &[Fault]| faults.iter().any(|fault| kinds.contains(fault));
    let shuffle_dir = match random.random_range(0..3) {
        0 if has(&[DeleteShuffleFiles, CorruptShuffleFiles]) => folder.path("mounted"),
        0 => unique("s3a://test"),
        _ => String::new(),
    };
    let on_s3 = has(&[FlakyS3, FailCommitRequest, KillDriverInCommit]) || random.random_bool(0.5);
    let output = unique(if on_s3 { "s3a://test" } else { "hdfs://" }) + "/out";
    BYSTANDER.range(0..OLD_PARTS, OLD_PARTS as usize).save_as_text_file(&output).unwrap();

    let mut stages = rand::seq::index::sample(&mut random, STAGES, faults.len()).into_vec();
    stages.sort_unstable();
    let barriers = Vec::from_iter(stages.iter().map(|stage| Barrier::of(Path::new(&folder.path("")), *stage)));
    // Of eight tasks, at most four pass and three are held, so one has always still to start.
    barriers.iter().for_each(|barrier| barrier.close_after(random.random_range(1..=4)));

    let mut driver = Command::new(std::env::current_exe().unwrap());
    driver.args([DRIVER, &format!("{job:?}"), &folder.path(""), &output, "--master", &cluster.master]);
    driver.args(["--report", &folder.path("report.json"), "-Dhowdah.locality.wait=100ms"]);
    let settings = [
        ("fs.s3a.endpoint", s3.endpoint()),
        ("howdah.shuffle.dir", shuffle_dir),
        ("howdah.local.dir", folder.path("work")),
    ];
    let driver = Process::start(driver.args(settings.map(|(key, value)| format!("-D{key}={value}"))));

    let mut round = Round { random, cluster, alive: Vec::from_iter(0..EXECUTORS), s3, driver, folder };
    faults.iter().zip(&barriers).for_each(|(fault, barrier)| round.strike(*fault, barrier));
    let status = round.driver.wait();
    round.s3.heal();
    let said = round.driver.stderr();
    assert!(!said.contains("panicked"), "{said}");
    assert!(status.success() || has(MAY_END_THE_JOB), "the job should have survived: {said}");
    assert!(status.code() != Some(1) || said.contains(output.rsplit('/').nth(1).unwrap()) || has(&[FlakyS3]), "{said}");
    if let [alone] = faults
        && SURVIVABLE.contains(alone)
    {
        round.assert_felt(*alone);
    }

    if !status.success() {
        howdah(&["sweep", &output, "-D", &format!("howdah.local.dir={}", round.folder.path("work"))]).succeeds();
    }
    let lines = committed(&output);
    if status.success() {
        let total = std::fs::read_to_string(round.folder.path("total")).unwrap();
        assert_eq!(total, lines.iter().sum::<u64>().to_string(), "a wrong accumulator");
    } else if lines.iter().copied().eq(0..OLD_PARTS) {
        return Ending::FailedWithTheOldOutput;
    }
    assert!(job.is_answer(lines), "a wrong answer of {job:?} in {output}: {said}");
    if status.success() { Ending::Succeeded } else { Ending::FailedWithTheNewOutput }
}

fn committed(output: &str) -> Vec<u64> {
    let marker = FilePath::parse(&format!("{output}/_SUCCESS"), BYSTANDER.configuration()).unwrap();
    let status = BYSTANDER.block_on(async { BYSTANDER.file_systems().get(&marker).await?.status(&marker).await });
    assert!(status.unwrap().is_some(), "{output} has no _SUCCESS");
    BYSTANDER.text_file(output).collect().unwrap().iter().map(|line| line.parse().unwrap()).collect()
}

impl Round {
    /// Waits until every executor holds a task at `barrier`, strikes, and lets the job go on.
    fn strike(&mut self, fault: Fault, barrier: &Barrier) {
        eventually("every executor held a task", || {
            assert!(self.driver.is_running(), "the job ended before {fault:?}: {}", self.driver.stderr());
            self.alive.iter().all(|executor| barrier.holder_on(&Cluster::host(*executor)).is_some())
        });
        let victim = *self.alive.choose(&mut self.random).unwrap();
        let spoilt = self.s3.faults();
        match fault {
            KillChild => {
                let child = barrier.holder_on(&Cluster::host(victim)).unwrap();
                assert_eq!(self.cluster.children(victim), [child as u32]);
                // SAFETY: `kill` touches no memory, and the id is that of a child of our own executor.
                assert_eq!(unsafe { libc::kill(child, libc::SIGKILL) }, 0);
            }
            KillExecutor | FreezeExecutor => {
                self.alive.retain(|executor| *executor != victim);
                let process = &mut self.cluster.executors[victim];
                if fault == KillExecutor { kill(process) } else { stop(process) }
            }
            PauseExecutor => {
                let longest = EXECUTOR_TIMEOUT.mul_f64(1.5);
                return pause(&mut self.cluster.executors[victim], longest.mul_f64(self.random.random()), barrier);
            }
            PauseScheduler | PauseDriver => {
                let process = if fault == PauseDriver { &mut self.driver } else { &mut self.cluster.scheduler };
                return pause(process, (EXECUTOR_TIMEOUT / 3).mul_f64(self.random.random()), barrier);
            }
            DeleteShuffleFiles | CorruptShuffleFiles => self.damage_each_shuffle(fault),
            FlakyS3 => self.s3.fail(100),
            FailCommitRequest => drop(self.s3.fail_commit()),
            KillDriverInCommit => drop(self.s3.fail_commit_with(CommitFault::Outage)),
            KillDriver => kill(&mut self.driver),
        }
        barrier.open();
        if fault == FlakyS3 {
            eventually("a request was spoilt", || self.s3.faults() > spoilt);
            self.s3.fail(self.random.random_range(3..20));
        }
        if matches!(fault, FailCommitRequest | KillDriverInCommit) {
            eventually("the commit met its fault", || self.s3.commit_fault_landed() || !self.driver.is_running());
            assert!(self.s3.commit_fault_landed(), "the job ended before {fault:?}: {}", self.driver.stderr());
            if fault == KillDriverInCommit {
                kill(&mut self.driver);
            }
            // An outage lasts this long.
            std::thread::sleep(Duration::from_millis(self.random.random_range(0..2000)));
            self.s3.heal();
        }
    }

    /// Deletes or corrupts one map output of each shuffle.
    fn damage_each_shuffle(&mut self, fault: Fault) {
        let places =
            self.alive.iter().map(|executor| self.cluster.disk(*executor)).chain([self.folder.path("mounted")]);
        let mut by_shuffle = BTreeMap::<_, Vec<PathBuf>>::new();
        for file in places.flat_map(shuffle_files) {
            let shuffle = file.iter().skip_while(|name| *name != "howdah-shuffle").nth(2).unwrap().to_owned();
            by_shuffle.entry(shuffle).or_default().push(file);
        }
        assert!(!by_shuffle.is_empty(), "there is no shuffle file to damage");
        for files in by_shuffle.values() {
            let file = files.choose(&mut self.random).unwrap();
            if fault == DeleteShuffleFiles {
                std::fs::remove_file(file).unwrap();
                continue;
            }
            // Some in every block, since the tasks that are held have read theirs.
            let mut bytes = std::fs::read(file).unwrap();
            for stretch in bytes.chunks_mut(8) {
                stretch[self.random.random_range(0..stretch.len())] ^= 1 << self.random.random_range(0..8);
            }
            std::fs::write(file, bytes).unwrap();
        }
    }

    /// A loss must show in the report too. With several faults, one can hide another there.
    fn assert_felt(&self, fault: Fault) {
        let status = match fault {
            KillChild | KillExecutor | FreezeExecutor => "lost",
            DeleteShuffleFiles | CorruptShuffleFiles => "failed",
            _ => return,
        };
        let report = Report::read(&self.folder.path("report.json"));
        assert!(report.attempts().any(|attempt| attempt.status == status), "no attempt is {status}: {report:?}");
    }
}

fn kill(process: &mut Process) {
    assert!(process.is_running(), "it ended before it was killed: {}", process.stderr());
    process.signal(libc::SIGKILL);
    eventually("the process ended", || !process.is_running());
}

fn stop(process: &mut Process) {
    process.signal(libc::SIGSTOP);
    let status = format!("/proc/{}/status", process.id());
    eventually("the process stopped", || std::fs::read_to_string(&status).unwrap().contains("State:\tT"));
}

/// The other processes go on meanwhile.
fn pause(process: &mut Process, time: Duration, barrier: &Barrier) {
    stop(process);
    barrier.open();
    std::thread::sleep(time);
    process.signal(libc::SIGCONT);
}
