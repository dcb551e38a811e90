//! The driver's side: claims an output, then commits the chosen uploads or aborts them all.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use howdah_hadoop::{Error, JobCommit, OutputTarget, PendingFile, Result};

use super::claim::{Claim, Seen};
use super::output::{CONTROL_FOLDER, Contents, Output};
use super::plan::{Ending, Plan};
use super::recovery::{broken, clear_away, end_plan};
use crate::bucket::{Depth, prefix_of};

/// Bounds the tries at a claim that other jobs keep winning.
const CLAIM_TRIES: usize = 8;

pub(super) struct MultipartJob {
    output: Output,
    target: OutputTarget,
    overwrite: bool,
    claim: Claim,
    phase: Phase,
}

enum Phase {
    Undecided,
    /// The claim may name this plan. If so, its uploads belong to whoever holds the claim.
    Planned(Plan),
    Ended,
}

impl MultipartJob {
    pub(super) async fn begin(output: Output, target: OutputTarget, overwrite: bool) -> Result<Self> {
        let claim = Claim::new(&output, target.job());
        let mut job = Self { output, target, overwrite, claim, phase: Phase::Undecided };
        job.acquire().await?;
        // Another job may have committed between the check and the claim.
        if !overwrite && let Err(error) = job.check_free().await {
            job.abort().await?;
            return Err(error);
        }
        Ok(job)
    }

    /// Takes the claim, after ending any commit that is decided. With `overwrite` it displaces another job.
    async fn acquire(&mut self) -> Result<()> {
        for _ in 0..CLAIM_TRIES {
            let is_free = match self.check_free().await {
                Err(Error::OutputExists { .. }) => false,
                outcome => outcome.map(|()| true)?,
            };
            self.output.check_not_a_file().await?;
            let mut seen = self.claim.read().await?;
            let was_decided = seen.as_ref().is_some_and(Seen::is_decided);
            if self.overwrite || was_decided {
                seen = self.claim.outwait(seen).await?;
            }
            if seen.as_ref().is_some_and(Seen::is_decided) {
                if self.claim.take_for_recovery(seen.as_ref()).await? && self.recover().await? {
                    return Ok(());
                }
            } else if !self.overwrite && was_decided {
                // That commit has just ended, so the listing is out of date.
                continue;
            } else if !is_free {
                return Err(Error::output_exists(&self.output.path));
            } else if !self.overwrite && seen.is_some() {
                break;
            } else if self.claim.take_for_tasks(seen.as_ref()).await? {
                return Ok(());
            }
        }
        Err(Error::output_busy(&self.output.path, &self.claim.path))
    }

    /// Ends another job's commit, and says whether this job is left with the claim.
    async fn recover(&mut self) -> Result<bool> {
        match end_plan(&self.output, &mut self.claim).await? {
            Some(Ending::Broken(cause)) if self.overwrite => {
                tracing::warn!("replacing {}, whose last commit cannot be finished: {cause}", self.output.path);
                let seen = self.claim.read_own().await?;
                Ok(seen.is_some() && self.claim.take_for_tasks(seen.as_ref()).await?)
            }
            Some(Ending::Broken(cause)) => Err(broken(&self.output, &cause)),
            _ => {
                tracing::warn!("ended the commit that an earlier job left unfinished in {}", self.output.path);
                clear_away(&self.output, &mut self.claim, Duration::MAX).await.map(|()| false)
            }
        }
    }

    /// It lists even when overwriting: a listing's refusal names a missing bucket or a wrong key.
    async fn check_free(&self) -> Result<()> {
        let Output { bucket, path } = &self.output;
        let (below, control) = (bucket.list(path, Depth::Glance).await?, prefix_of(&self.output.control()));
        let has_data = !below.objects.is_empty() || below.prefixes.iter().any(|prefix| *prefix != control);
        if has_data && !self.overwrite { Err(Error::output_exists(path)) } else { Ok(()) }
    }
}

/// Stores the plan of a commit, and returns it with the keys that any job has staged.
async fn prepare(
    output: &Output,
    target: &OutputTarget,
    overwrite: bool,
    files: &[PendingFile],
) -> Result<(Plan, Vec<String>)> {
    let Contents { data, staging } = output.contents().await?;
    // A folder marker made in the meantime does no harm.
    if !overwrite && data.keys().any(|name| !name.is_empty() && !name.ends_with('/')) {
        return Err(Error::output_exists(&output.path));
    }
    let plan = Plan::new(target, files, if overwrite { data } else { BTreeMap::new() })?;
    plan.store(output).await?;
    Ok((plan, staging))
}

#[async_trait]
impl JobCommit for MultipartJob {
    async fn commit(&mut self, files: Vec<PendingFile>) -> Result<()> {
        let Self { output, target, overwrite, claim, phase } = self;
        claim.renew().await?;
        let (plan, mut staging) = claim.hold_during(prepare(output, target, *overwrite, &files)).await?;
        let ending = match claim.decide().await {
            Ok(()) => claim.hold_during(plan.carry_out(output)).await,
            Err(error) => Err(error),
        };
        let outcome = match ending {
            Ok(Ending::Completed) => Ok(()),
            Ok(Ending::Undone(error) | Ending::Broken(error)) => Err(error),
            Err(error) => {
                *phase = Phase::Planned(plan);
                return Err(with_advice(output, error));
            }
        };
        *phase = Phase::Ended;

        // The other records are those of losing attempts, and of jobs that were killed or displaced.
        let spent = plan.own_keys(output);
        staging.retain(|key| !spent.contains(key));
        let cleared = claim.hold_during(output.discard(staging, spent.into_iter().collect())).await;
        if let Err(error) = claim.release().await.and(cleared) {
            tracing::warn!("`howdah sweep {}` removes the {CONTROL_FOLDER} folder that is left: {error}", output.path);
        }
        outcome
    }

    async fn abort(&mut self) -> Result<()> {
        let Self { output, target, claim, phase, .. } = self;
        let plan = match &*phase {
            Phase::Ended => return Ok(()),
            Phase::Undecided => None,
            Phase::Planned(plan) => Some(plan),
        };
        match claim.renew().await {
            // The keys are now another job's. Only the uploads are still ours, unless it is completing them.
            Err(Error::OutputLost { .. }) if plan.is_none() => return output.discard_job(target.job()).await,
            renewed => renewed?,
        }
        if let Some(plan) = plan.filter(|_| claim.plan().is_some()) {
            let undone = if plan.replaces_nothing() { claim.hold_during(plan.undo(output)).await } else { Ok(false) };
            if !matches!(undone, Ok(true)) {
                claim.step_aside().await;
                return undone.and(Err(Error::other(format!("`howdah sweep {}` finishes its commit", output.path))));
            }
        }
        let discarded = claim.hold_during(output.discard_job(target.job())).await;
        claim.release().await.and(discarded)
    }
}

/// For a failure that may have come after the decision. Its cause has been retried already.
fn with_advice(output: &Output, error: Error) -> Error {
    match error {
        Error::OutputLost { .. } => error,
        _ => Error::invalid(format!(
            "the commit to {0} stopped: {error}; if it is left without _SUCCESS, `howdah sweep {0}` makes it whole",
            output.path
        )),
    }
}
