//! The object that says which job may write an output. It changes hands by conditional writes.

use std::sync::Arc;
use std::time::Duration;

use howdah_hadoop::{Error, FilePath, OutputTarget, Result};
use object_store::{PutMode, UpdateVersion};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::{CONTROL_FOLDER, decode, encode};
use crate::bucket::Bucket;

/// How often a job that is changing the output shows that it is alive.
const RENEW_EVERY: Duration = Duration::from_secs(2);

/// How long such a job may be silent before another takes it for dead.
const STALE_AFTER: Duration = Duration::from_secs(10);

const POLL_EVERY: Duration = Duration::from_millis(200);

/// Bounds the tries at a claim that other jobs keep winning.
const CLAIM_TRIES: usize = 8;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct State {
    job: String,
    /// Zero while tasks may write. It counts up while the driver commits or aborts.
    renewals: u64,
}

/// One job's view of the claim on its output.
pub(super) struct Claim {
    bucket: Arc<Bucket>,
    output: FilePath,
    path: FilePath,
    state: State,
}

impl Claim {
    pub(super) fn new(bucket: Arc<Bucket>, target: &OutputTarget) -> Self {
        let output = target.output().clone();
        let path = output.join(CONTROL_FOLDER).join("claim.json");
        Self { bucket, output, path, state: State { job: target.job().to_owned(), renewals: 0 } }
    }

    async fn read(&self) -> Result<Option<(State, Option<String>)>> {
        let Some((body, etag)) = self.bucket.get(&self.path).await? else { return Ok(None) };
        Ok(Some((decode(&self.path, &body)?, etag)))
    }

    /// Whether this job holds the claim and its driver has not begun to end it.
    pub(super) async fn is_open_to_tasks(&self) -> Result<bool> {
        Ok(self.read().await?.is_some_and(|(state, _)| state.job == self.state.job && state.renewals == 0))
    }

    /// Writes our state if `mode` allows, and says whether the claim is now ours.
    async fn write(&self, mode: PutMode) -> Result<bool> {
        let Err(error) = self.bucket.put(&self.path, encode(&self.state)?.into(), mode).await else { return Ok(true) };
        // A request that was retried may have collided with its own first try.
        match self.read().await {
            Ok(Some((state, _))) if state == self.state => Ok(true),
            Ok(_) if error.is_already_exists() => Ok(false),
            Err(unread) if error.is_already_exists() => Err(unread),
            _ => Err(error),
        }
    }

    /// Takes the claim. With `take_over` it displaces another job, but waits for one that is changing the output.
    pub(super) async fn acquire(&self, take_over: bool) -> Result<()> {
        let mut last_seen: Option<(State, Instant)> = None;
        let mut tries = 0;
        while tries < CLAIM_TRIES {
            let mode = match self.read().await? {
                None => PutMode::Create,
                Some(_) if !take_over => break,
                Some((state, e_tag)) => {
                    let since =
                        last_seen.filter(|(seen, _)| *seen == state).map_or_else(Instant::now, |(_, since)| since);
                    let is_busy = state.renewals > 0 && since.elapsed() < STALE_AFTER;
                    last_seen = Some((state, since));
                    if is_busy {
                        sleep(POLL_EVERY).await;
                        continue;
                    }
                    PutMode::Update(UpdateVersion { e_tag, version: None })
                }
            };
            if self.write(mode).await? {
                return Ok(());
            }
            tries += 1;
        }
        Err(Error::output_busy(&self.output, &self.path))
    }

    /// Shuts out tasks and, for a while, other jobs. Fails with [`Error::OutputLost`] if another job has the claim.
    async fn renew(&mut self) -> Result<()> {
        self.state.renewals += 1;
        // Reading first is all the protection there is on a server that ignores conditions.
        if let Some((_, e_tag)) = self.read().await?.filter(|(state, _)| state.job == self.state.job)
            && self.write(PutMode::Update(UpdateVersion { e_tag, version: None })).await?
        {
            return Ok(());
        }
        Err(Error::output_lost(&self.output))
    }

    /// Runs `work` for as long as the claim is ours.
    ///
    /// `work` is paused during each renewal, so a driver that was frozen checks before it goes on.
    pub(super) async fn hold_during<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = std::pin::pin!(work);
        loop {
            self.renew().await?;
            tokio::select! {
                biased;
                () = sleep(RENEW_EVERY) => {}
                outcome = &mut work => return outcome,
            }
        }
    }

    /// Gives up a claim that has just been held.
    pub(super) async fn release(&self) -> Result<()> {
        self.bucket.delete(vec![super::key(&self.path)]).await
    }
}
