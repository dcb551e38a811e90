//! The object that says which job may write an output, and whether its commit is decided.
//!
//! It changes only by conditional writes, so a decision and a takeover cannot both succeed.

use std::future::poll_fn;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use howdah_hadoop::{Error, FilePath, Result};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, sleep_until};

use super::output::{Output, is_merge};
use super::stored::Stored;
use crate::bucket::{Condition, Head, NewObject};

/// How often a job that is changing the output shows that it is alive.
const RENEW_EVERY: Duration = Duration::from_secs(2);

/// How long such a job may be silent before another takes it for dead.
const STALE_AFTER: Duration = Duration::from_secs(10);

const POLL_EVERY: Duration = Duration::from_millis(200);
const RELEASE_TRIES: usize = 3;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct State {
    job: String,
    /// Counts up while the holder changes the output, and is zero otherwise.
    renewals: u64,
    /// The job whose stored plan must be ended before anything else is written here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    plan: Option<String>,
}

impl Stored for State {
    /// A build that knows no plans, or no merges, must not take over a claim that has one.
    fn version(&self) -> u32 {
        self.plan.as_deref().map_or(1, |job| if is_merge(job) { 3 } else { 2 })
    }
}

/// A claim as it was read.
pub(super) struct Seen {
    state: State,
    head: Head,
}

impl Seen {
    pub(super) fn is_decided(&self) -> bool {
        self.state.plan.is_some()
    }

    pub(super) fn is_merging(&self) -> bool {
        self.state.plan.as_deref().is_some_and(is_merge)
    }

    /// Whether its holder had begun to commit or abort.
    pub(super) fn is_ending(&self) -> bool {
        self.state.renewals > 0 || self.is_decided()
    }

    pub(super) fn modified(&self) -> SystemTime {
        self.head.modified
    }
}

/// One job's view of the claim on its output.
pub(super) struct Claim {
    output: Output,
    pub path: FilePath,
    state: State,
    renew_at: Instant,
}

impl Claim {
    pub(super) fn new(output: &Output, job: &str) -> Self {
        let state = State { job: job.to_owned(), renewals: 0, plan: None };
        Self { output: output.clone(), path: output.control().join("claim.json"), state, renew_at: Instant::now() }
    }

    /// The job whose plan is decided, as of the last renewal.
    pub(super) fn plan(&self) -> Option<String> {
        self.state.plan.clone()
    }

    pub(super) async fn read(&self) -> Result<Option<Seen>> {
        let Some((head, body)) = self.output.bucket.get(&self.path).await? else { return Ok(None) };
        Ok(Some(Seen { state: State::decode(&self.path, &body)?, head }))
    }

    pub(super) async fn read_own(&self) -> Result<Option<Seen>> {
        Ok(self.read().await?.filter(|seen| seen.state.job == self.state.job))
    }

    /// Reads the claim again until nobody is changing the output, or whoever was has fallen silent.
    pub(super) async fn outwait(&self, mut seen: Option<Seen>) -> Result<Option<Seen>> {
        let mut unchanged_since = Instant::now();
        while let Some(last) = &seen
            && last.state.renewals > 0
            && unchanged_since.elapsed() < STALE_AFTER
            && last.head.age <= STALE_AFTER
        {
            sleep(POLL_EVERY).await;
            let next = self.read().await?;
            if next.as_ref().is_none_or(|next| next.state != last.state) {
                unchanged_since = Instant::now();
            }
            seen = next;
        }
        Ok(seen)
    }

    /// Whether this job holds the claim and its driver has not begun to end it.
    pub(super) async fn is_open_to_tasks(&self) -> Result<bool> {
        Ok(self.read_own().await?.is_some_and(|seen| !seen.is_ending()))
    }

    /// Writes our state if the claim is still `seen`, and says whether it is now ours.
    async fn replace(&self, seen: Option<&Seen>) -> Result<bool> {
        let condition = seen.map_or(Condition::Absent, |seen| Condition::HasEtag(&seen.head.etag));
        let new = NewObject { condition, is_bookkeeping: true, ..NewObject::default() };
        let Err(error) = self.output.bucket.put(&self.path, self.state.encode()?.into(), new).await else {
            return Ok(true);
        };
        // A request that was retried may have collided with its own first try.
        match self.read().await {
            Ok(Some(seen)) if seen.state == self.state => Ok(true),
            Ok(_) if error.is_already_exists() => Ok(false),
            Err(unread) if error.is_already_exists() => Err(unread),
            _ => Err(error),
        }
    }

    /// Takes the claim for a job's tasks, if it is still `seen`. Any plan in it is given up.
    pub(super) async fn take_for_tasks(&mut self, seen: Option<&Seen>) -> Result<bool> {
        (self.state.renewals, self.state.plan) = (0, None);
        self.replace(seen).await
    }

    /// Takes the claim, with any plan in it, to clear up after its holder.
    pub(super) async fn take_for_recovery(&mut self, seen: Option<&Seen>) -> Result<bool> {
        (self.state.renewals, self.state.plan) = (1, seen.and_then(|seen| seen.state.plan.clone()));
        self.renew_at = Instant::now();
        self.replace(seen).await
    }

    /// Changes a claim that is ours. Fails with [`Error::OutputLost`] if another job has it.
    async fn update(&mut self, change: impl FnOnce(&mut State)) -> Result<()> {
        let lost = || Error::output_lost(&self.output.path);
        // Reading first is all the protection there is on a server that ignores conditions.
        let seen = self.read_own().await?.ok_or_else(lost)?;
        // The store knows better than we do whether a write that failed took effect.
        self.state.plan.clone_from(&seen.state.plan);
        self.state.renewals += 1;
        change(&mut self.state);
        let sent = Instant::now();
        if !self.replace(Some(&seen)).await? {
            return Err(Error::output_lost(&self.output.path));
        }
        // Counted from the request, since we may have been frozen while the answer waited.
        self.renew_at = (Instant::now() + RENEW_EVERY).min(sent + STALE_AFTER / 2);
        Ok(())
    }

    /// Shuts out tasks and, for a while, other jobs.
    pub(super) async fn renew(&mut self) -> Result<()> {
        self.update(|_| {}).await
    }

    /// The point of no return: from here on, whoever holds the claim owes the output this job's plan.
    pub(super) async fn decide(&mut self) -> Result<()> {
        self.update(|state| state.plan = Some(state.job.clone())).await
    }

    /// Leaves a plan that could not be ended to the next comer, who then need not wait. It may well fail too.
    pub(super) async fn step_aside(&mut self) {
        if let Err(error) = self.update(|state| state.renewals = 0).await {
            tracing::debug!("cannot mark {} as idle: {error}", self.path);
        }
    }

    /// Runs `work` for as long as the claim is ours.
    ///
    /// `work` is paused during each renewal, so a driver that was frozen checks before it goes on.
    pub(super) async fn hold_during<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = std::pin::pin!(work);
        loop {
            // A second renewal makes sure of a first that was slow. More could go on for ever.
            for _ in 0..2 {
                if Instant::now() >= self.renew_at {
                    self.renew().await?;
                }
            }
            let until = self.renew_at.max(Instant::now() + POLL_EVERY);
            let in_time = poll_fn(|cx| if Instant::now() < until { work.as_mut().poll(cx) } else { Poll::Pending });
            tokio::select! {
                outcome = in_time => return outcome,
                () = sleep_until(until) => {}
            }
        }
    }

    /// Gives the claim up. It looks before each try, since the next job may take it as soon as one has worked.
    pub(super) async fn release(&self) -> Result<()> {
        let mut outcome = Ok(());
        for _ in 0..RELEASE_TRIES {
            if self.read_own().await?.is_none() {
                return Ok(());
            }
            outcome = self.output.bucket.delete_once(&self.path).await;
            if !outcome.as_ref().is_err_and(Error::is_retryable) {
                break;
            }
            sleep(POLL_EVERY).await;
        }
        outcome
    }
}
