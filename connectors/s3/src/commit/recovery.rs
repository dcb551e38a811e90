//! Clears up after a job that did not end, for a sweep or for the next job.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use howdah_hadoop::{Error, FilePath, Recovery, Result};
use uuid::Uuid;

use super::claim::{Claim, Seen};
use super::output::{CONTROL_FOLDER, Output};
use super::plan::{Ending, Plan};
use crate::bucket::{Bucket, Depth, run_all};

/// Ends the plan in a claim that was taken for recovery. `None` if there is no plan, or no longer one.
pub(super) async fn end_plan(output: &Output, claim: &mut Claim) -> Result<Option<Ending>> {
    let Some(job) = claim.plan() else { return Ok(None) };
    let resume = async {
        match Plan::load(output, &job).await? {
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

/// Aborts every job's uploads, and gives the claim up.
pub(super) async fn clear_away(output: &Output, claim: &mut Claim) -> Result<()> {
    let cleared = claim.hold_during(async { output.discard(output.contents().await?.staging, Vec::new()).await }).await;
    claim.release().await.and(cleared)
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
    clear_away(output, &mut claim).await?;
    Ok(Some(recovery))
}
