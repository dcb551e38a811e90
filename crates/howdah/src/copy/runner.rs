//! Runs pieces as jobs, each task beside its blocks, and hears of files as they finish.

use super::pace;
use super::piece::{self, Outcome, Piece, Step};
use crate::driver::CALLER;
use crate::{Accumulator, Context, CustomRdd, Error, ErrorKind, Location, Records, Result, TaskContext};
use howdah_core::classify;
use howdah_hadoop::BlockHost;
use howdah_hadoop::input::InputSplit;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::time::Duration;

/// What the round trips of a piece cost, as bytes that could be copied meanwhile.
const PIECE_WEIGHT: u64 = 256 << 10;
const LIGHTEST_TASK: u64 = 4 << 20;
const HEAVIEST_TASK: u64 = 256 << 20;
/// Enough for the cores to end together, and few enough for each task to overlap its pieces.
const TASKS_PER_CORE: u64 = 4;
/// Bounds the driver's memory.
pub(super) const PIECES_PER_JOB: usize = 200_000;
const POLL: Duration = Duration::from_millis(50);

/// The pieces of one file, in order. There is at least one.
pub(super) type Work = Vec<(InputSplit, Step)>;
/// The outcome of each piece of a file, or why one failed.
pub(super) type Outcomes = Result<Vec<Outcome>, String>;

pub(super) struct Runner<'a> {
    pub(super) context: &'a Context,
    bandwidth: Option<u64>,
}

impl<'a> Runner<'a> {
    pub(super) fn new(context: &'a Context, bandwidth: Option<u64>) -> Self {
        Self { context, bandwidth }
    }

    pub(super) fn check_interrupted(&self) -> Result<()> {
        self.wait(async { Ok(()) })
    }

    /// Waits for `work`, or for an interruption.
    pub(super) fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.context.block_on(work).map_err(resumable)
    }

    /// Waits for work that must not be left half done.
    pub(super) fn finish<T>(&self, work: impl Future<Output = T>) -> T {
        howdah_core::blocking::block_on(work)
    }

    /// Runs one job. `finished` gets the index and outcomes of each file soon after its last piece is done.
    /// Returns whether any task took several attempts.
    pub(super) fn run(&self, files: Vec<Work>, mut finished: impl FnMut(Vec<(usize, Outcomes)>)) -> Result<bool> {
        self.check_interrupted()?;
        if files.is_empty() {
            return Ok(false);
        }
        let mut heard: Vec<_> = files.iter().map(|pieces| (pieces.len(), Vec::new())).collect();
        let cores = self.context.default_parallelism()?;
        let batches = batch(files, cores as u64);
        let reports = self.context.accumulator(Vec::new());
        let rate = self.bandwidth.map(|bandwidth| pace::share(bandwidth, cores, batches.len()));
        let job = self.context.custom_rdd(Transfer { batches: batches.clone(), rate, reports });

        let (mut seen, mut retried, (sender, ending)) = (0, false, mpsc::channel());
        let ended = std::thread::scope(|scope| {
            let caller = CALLER.with_borrow(Clone::clone);
            scope.spawn(move || {
                CALLER.set(caller);
                sender.send(job.count())
            });
            loop {
                let ended = ending.recv_timeout(POLL);
                let mut complete = Vec::new();
                for report in &reports.value()[seen..] {
                    seen += 1;
                    retried |= report.is_retry;
                    for (member, outcome) in batches[report.batch].iter().zip(&report.outcomes) {
                        let (pieces, outcomes) = &mut heard[member.file];
                        outcomes.push((member.index, outcome.clone()));
                        if outcomes.len() == *pieces {
                            complete.push((member.file, in_order(std::mem::take(outcomes))));
                        }
                    }
                }
                finished(complete);
                match ended {
                    Ok(ended) => return ended.map(|_| retried).map_err(resumable),
                    Err(mpsc::RecvTimeoutError::Disconnected) => return Err(Error::new("the job stopped")),
                    Err(mpsc::RecvTimeoutError::Timeout) => {}
                }
            }
        });
        reports.destroy();
        ended
    }
}

fn resumable(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Cancelled => {
            classify::permanent(error.kind(), "the copy was interrupted; run it with --update to resume")
        }
        _ => error,
    }
}

fn in_order(mut outcomes: Vec<(usize, Outcome)>) -> Outcomes {
    outcomes.sort_by_key(|(index, _)| *index);
    let checked = |(_, outcome)| if let Outcome::Failed(reason) = outcome { Err(reason) } else { Ok(outcome) };
    outcomes.into_iter().map(checked).collect()
}

/// A piece in a task's batch.
struct Member {
    file: usize,
    index: usize,
    split: InputSplit,
    step: Step,
}

/// Deals the pieces into tasks. All the pieces of a task share a host, if they have any.
fn batch(files: Vec<Work>, cores: u64) -> Arc<Vec<Vec<Member>>> {
    let weight = |split: &InputSplit| split.length() + PIECE_WEIGHT;
    let total: u64 = files.iter().flatten().map(|(split, _)| weight(split)).sum();
    let full = (total / (cores * TASKS_PER_CORE)).clamp(LIGHTEST_TASK, HEAVIEST_TASK);

    let mut batches = Vec::<(u64, Vec<Member>)>::new();
    // Each host's load, and the batch that it is filling.
    let mut hosts = HashMap::<Option<BlockHost>, (u64, Option<usize>)>::new();
    let mut last: Option<BlockHost> = None;
    for (file, pieces) in files.into_iter().enumerate() {
        for (index, (split, step)) in pieces.into_iter().enumerate() {
            // Staying with one host until its batch is full leaves a block's parts the choice of all its replicas.
            if !last.as_ref().is_some_and(|host| split.hosts().contains(host)) {
                let load = |host: &BlockHost| hosts.get(&Some(host.clone())).map_or(0, |it| it.0);
                last = split.hosts().iter().min_by_key(|host| load(host)).cloned();
            }
            let (load, filling) = hosts.entry(last.clone()).or_default();
            let at = *filling.get_or_insert_with(|| {
                batches.push(Default::default());
                batches.len() - 1
            });
            *load += weight(&split);
            batches[at].0 += weight(&split);
            batches[at].1.push(Member { file, index, split, step });
            if batches[at].0 >= full {
                (*filling, last) = (None, None);
            }
        }
    }
    // A file that cannot be cut should not be the last to start.
    batches.sort_by_key(|(weight, _)| Reverse(weight / full));
    Arc::new(batches.into_iter().map(|(_, members)| members).collect())
}

#[derive(Serialize, Deserialize)]
struct Report {
    batch: usize,
    is_retry: bool,
    outcomes: Vec<Outcome>,
}

/// Outcomes travel by accumulator, which the driver can read while the job runs and after it has failed.
#[derive(Serialize, Deserialize)]
struct Transfer {
    #[serde(skip)]
    batches: Arc<Vec<Vec<Member>>>,
    rate: Option<f64>,
    reports: Accumulator<Vec<Arc<Report>>>,
}

impl CustomRdd for Transfer {
    type Item = ();
    type Partition = Vec<Piece>;

    fn partitions(&self, _: &Context) -> Result<Vec<Vec<Piece>>> {
        let piece = |member: &Member| Piece { bytes: member.split.parts()[0].clone(), step: member.step.clone() };
        Ok(self.batches.iter().map(|members| members.iter().map(piece).collect()).collect())
    }

    fn compute(self, batch: usize, pieces: Vec<Piece>, task: &TaskContext) -> Result<Records<()>> {
        let outcomes = task.block_on(piece::work(task, &pieces, self.rate))?;
        self.reports.add(vec![Arc::new(Report { batch, is_retry: task.attempt_number() > 0, outcomes })]);
        Ok(Records::new([]))
    }

    fn preferred_locations(&self, index: usize, _: &Vec<Piece>) -> Vec<Location> {
        Location::of_split(&InputSplit::merge(self.batches[index].iter().map(|member| &member.split)))
    }
}

/// `file` in pieces of `size` bytes.
pub(super) fn cut(file: &howdah_hadoop::FileStatus, size: u64, step: impl Fn(usize) -> Step) -> Work {
    let piece = |index: u64| InputSplit::of_range(file, index * size..file.length.min((index + 1) * size));
    (0..file.length.div_ceil(size).max(1)).map(|index| (piece(index), step(index as usize))).collect()
}

/// `items` in runs that each make one job. `pieces` says how much of a job an item takes.
pub(super) fn jobs<T>(mut items: &[T], pieces: impl Fn(&T) -> usize) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut total = 0;
        let last = items.iter().position(|item| {
            total += pieces(item);
            total >= PIECES_PER_JOB
        });
        items.split_off(..last.map_or(items.len(), |last| last + 1)).filter(|job| !job.is_empty())
    })
}
