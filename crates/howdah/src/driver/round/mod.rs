//! One round of a stage: its missing tasks run until each has succeeded or has found its input lost.
//!
//! The driver owns attempts. A retry or a speculative copy is a new request to the scheduler, since Ballista's own
//! retries start at once, on the same executor, and repeat finished tasks when an executor is lost.

mod launch;
mod outcome;
mod watch;

use super::stage::{Job, Stage};
use super::walk::Inputs;
use super::{Upload, Walk};
use crate::report::Status;

use crate::{Error, Result};
use bytes::Bytes;
use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::{AbortHandle, BoxStream, FuturesUnordered, SelectAll};
use howdah_core::accumulate::Update;
use howdah_core::encoding::Blocks;
use howdah_protocol::TaskEvent;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How often a round looks for due retries, stragglers, and a cluster with no executor.
const TICK: Duration = Duration::from_millis(50);

pub(super) enum Ending {
    /// Every task that was missing has succeeded.
    Finished,
    /// Nothing ran, because an earlier stage has lost output.
    NotReady,
    /// Some tasks need output that an earlier stage must make again. The id is of a shuffle that lost files.
    InputLost(Error, Option<u64>),
}

/// A task that has not succeeded yet.
struct Pending {
    inputs: Inputs,
    /// Its attempts that are waiting for a slot, running, or having their result fetched.
    attempts: Vec<usize>,
}

struct Attempt {
    partition: usize,
    /// Unique within the application.
    id: u64,
    number: u32,
    request: usize,
    /// Set while it runs.
    running: Option<Running>,
    /// What it added to accumulators, until its result is taken.
    updates: Vec<Update>,
}

struct Running {
    executor: String,
    host: String,
    since: Instant,
    /// Its place in the report.
    row: usize,
}

/// Attempts that went to the scheduler together, and can only be cancelled together.
struct Request {
    attempts: std::ops::Range<usize>,
    /// How many of them are still of use.
    wanted: usize,
    abort: AbortHandle,
}

/// An attempt, its executor, and the result that was fetched from there.
type Fetched = (usize, howdah_core::wire::Peer, Result<Blocks>);

struct Round<'a> {
    job: &'a Job<'a>,
    stage: &'a mut Stage,
    /// The stage's place in the report.
    number: usize,
    walk: Walk,
    plan: Bytes,
    /// Everything that the plans refer to.
    uploads: Vec<Arc<Upload>>,
    pending: BTreeMap<usize, Pending>,
    attempts: Vec<Attempt>,
    requests: Vec<Request>,
    /// Each event comes with the index of its request's first attempt.
    events: SelectAll<BoxStream<'static, (usize, Result<TaskEvent>)>>,
    fetches: FuturesUnordered<BoxFuture<'static, Fetched>>,
    retries: Vec<(Instant, usize)>,
    /// How long each successful attempt took.
    durations: Vec<Duration>,
    result_bytes: u64,
    /// The id under which tasks store large results, and whether any has.
    results_id: u64,
    stored_results: bool,
    input_lost: Option<(Error, Option<u64>)>,
    without_executors_since: Option<Instant>,
}

pub(super) async fn run(job: &Job<'_>, stage: &mut Stage) -> Result<Ending> {
    let missing = stage.missing(&job.connection, &job.connection.live());
    if missing.is_empty() {
        return Ok(Ending::Finished);
    }
    let Some(mut round) = Round::plan(job, stage, &missing).await? else { return Ok(Ending::NotReady) };
    round.launch(missing).await?;
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    while !round.pending.is_empty() {
        tokio::select! {
            Some((first, event)) = round.events.next() => round.hear(first, event?).await?,
            Some(fetched) = round.fetches.next() => round.fetched(fetched)?,
            _ = ticks.tick() => round.look_around(Instant::now()).await?,
        }
    }
    Ok(round.input_lost.take().map_or(Ending::Finished, |(cause, shuffle)| Ending::InputLost(cause, shuffle)))
}

impl Round<'_> {
    /// Takes a task off the list, and cancels the requests that now run nothing of use.
    fn settle(&mut self, partition: usize) {
        for attempt in self.pending.remove(&partition).into_iter().flat_map(|pending| pending.attempts) {
            self.unwant(attempt);
        }
    }

    fn unwant(&mut self, attempt: usize) {
        let request = &mut self.requests[self.attempts[attempt].request];
        request.wanted -= 1;
        if request.wanted == 0 {
            request.abort.abort();
            let attempts = request.attempts.clone();
            self.mark_killed(attempts);
        }
    }

    fn mark_killed(&mut self, attempts: std::ops::Range<usize>) {
        for running in self.attempts[attempts].iter_mut().filter_map(|attempt| attempt.running.take()) {
            self.job.driver.history.end_task(self.number, running.row, Status::Killed, Default::default(), None);
        }
    }
}

impl Drop for Round<'_> {
    fn drop(&mut self) {
        self.mark_killed(0..self.attempts.len());
        if self.stored_results {
            self.job.connection.clone().remove_files_later(self.results_id);
        }
    }
}
