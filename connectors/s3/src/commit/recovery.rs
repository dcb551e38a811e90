//! Clears up after a job that did not end, for a sweep or for the next job.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use howdah_hadoop::{Error, FilePath, Recovery, Result};
use uuid::Uuid;

use super::claim::{Claim, Seen};
use super::output::{CONTROL_FOLDER, Output, is_merge};
use super::plan::{Ending, Plan};
use crate::bucket::{Bucket, Depth, prefix_of, run_all};

/// Ends the plan in a claim that was taken for recovery. `None` if there is no plan, or no longer one.
pub(super) async fn end_plan(output: &Output, claim: &mut Claim) -> Result<Option<Ending>> {
    let Some(job) = claim.plan() else { return Ok(None) };
    let resume = async {
        match Plan::load(output, &job).await? {
            Some(plan) if is_merge(&job) => plan.resume_merge(output).await.map(Some),
            Some(plan) => plan.resume(output).await.map(Some),
            None => Ok(None),
        }
    };
    let ending = claim.hold_during(resume).await;
    if matches!(ending, Err(_) | Ok(Some(Ending::Broken(_)))) {
        claim.step_aside().await;
    }
    ending
}

/// Aborts the uploads of the claim's jobs, and of merges that have been silent for `older_than`. Gives the claim up.
pub(super) async fn clear_away(output: &Output, claim: &mut Claim, older_than: Duration) -> Result<()> {
    let ended = claim.plan();
    let clear = async {
        let (control, mut jobs) = (prefix_of(&output.control()), BTreeMap::<String, (Vec<String>, bool)>::new());
        for object in output.bucket.list(&output.control(), Depth::Everything).await?.objects {
            let Some((job, _)) = object.key.strip_prefix(&control).and_then(|key| key.split_once('/')) else {
                continue;
            };
            let is_spared = is_merge(job) && ended.as_deref() != Some(job);
            let (keys, may_be_running) = jobs.entry(job.to_owned()).or_default();
            *may_be_running |= is_spared && object.modified.elapsed().unwrap_or_default() < older_than;
            keys.push(object.key);
        }
        let dead = jobs.into_values().filter(|(_, may_be_running)| !may_be_running);
        output.discard(dead.flat_map(|(keys, _)| keys).collect(), Vec::new()).await
    };
    let cleared = claim.hold_during(clear).await;
    claim.release().await.and(cleared)
}

/// Waits for a merge that is being committed, and ends one whose job is dead.
pub(super) async fn settle(output: &Output) -> Result<()> {
    let mut claim = Claim::new(output, &Uuid::new_v4().simple().to_string());
    loop {
        let seen = match claim.read().await {
            Err(error) if error.is_retryable() => return Err(error),
            // The listing that follows has its own say about a claim that this user cannot read.
            seen => seen.ok().flatten().filter(Seen::is_merging),
        };
        let Some(seen) = claim.outwait(seen).await?.filter(Seen::is_merging) else { return Ok(()) };
        if claim.take_for_recovery(Some(&seen)).await? {
            end_plan(output, &mut claim).await?;
            return clear_away(output, &mut claim, Duration::MAX).await;
        }
    }
}

pub(super) fn broken(output: &Output, cause: &Error) -> Error {
    Error::invalid(format!(
        "the commit to {} can be neither finished nor undone, since {cause}; run its job again with --overwrite",
        output.path
    ))
}

/// Fails if the files of the folder `path` are part old and part new.
pub(crate) async fn refuse_in_mid_commit(bucket: &Arc<Bucket>, path: FilePath) -> Result<()> {
    let output = Output { bucket: bucket.clone(), path };
    match Claim::new(&output, "").read().await {
        Ok(Some(seen)) if seen.is_decided() => Err(Error::invalid(format!(
            "{0} is not whole: a job is committing to it, or was stopped while it did; `howdah sweep {0}` waits for \
             that commit or finishes it",
            output.path
        ))),
        Err(error) if error.is_retryable() => Err(error),
        _ => Ok(()),
    }
}

/// Recovers `path` and every output below it. One that fails does not keep the others from their turn.
pub(super) async fn sweep(
    bucket: &Arc<Bucket>,
    path: &FilePath,
    older_than: Duration,
) -> Result<Vec<(FilePath, Recovery)>> {
    let mut last_writes = BTreeMap::new();
    for object in bucket.list(path, Depth::Everything).await?.objects {
        if let Some((folder, _)) = object.key.rsplit_once(&format!("/{CONTROL_FOLDER}/")) {
            let last_write = last_writes.entry(path.with_path(folder)).or_insert(object.modified);
            *last_write = object.modified.max(*last_write);
        }
    }
    let sweeps = last_writes.into_iter().map(|(path, last_write)| async move {
        let output = Output { bucket: bucket.clone(), path };
        let swept = sweep_output(&output, last_write, older_than).await;
        Ok(swept.map(|recovery| recovery.map(|recovery| (output.path, recovery))))
    });
    let swept = run_all(sweeps.collect()).await?;
    let mut swept: Vec<_> = swept.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?;
    swept.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(swept)
}

/// `None` if the output's job ended by itself in the meantime.
async fn sweep_output(output: &Output, last_write: SystemTime, older_than: Duration) -> Result<Option<Recovery>> {
    // A job that is running its tasks gives no sign of life but their records. One that commits renews its claim.
    let may_be_running = |seen: Option<&Seen>| {
        let last_write = seen.map_or(last_write, |seen| seen.modified().max(last_write));
        !seen.is_some_and(Seen::is_ending) && last_write.elapsed().unwrap_or_default() < older_than
    };
    let mut claim = Claim::new(output, &Uuid::new_v4().simple().to_string());
    let first = claim.read().await?;
    if may_be_running(first.as_ref()) {
        return Ok(Some(Recovery::Busy));
    }
    let was_claimed = first.is_some();
    let seen = claim.outwait(first).await?;
    if was_claimed && seen.is_none() {
        return Ok(None);
    }
    if may_be_running(seen.as_ref()) || !claim.take_for_recovery(seen.as_ref()).await? {
        return Ok(Some(Recovery::Busy));
    }
    let recovery = match end_plan(output, &mut claim).await? {
        None => Recovery::Cleared,
        Some(Ending::Completed) => Recovery::Completed,
        Some(Ending::Undone(_)) => Recovery::Restored,
        Some(Ending::Broken(cause)) => return Err(broken(output, &cause)),
    };
    clear_away(output, &mut claim, older_than).await?;
    Ok(Some(recovery))
}
