//! A job that adds files to a folder, and replaces only some of what is there. It claims the folder only to commit.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use howdah_hadoop::{Error, JobCommit, Merge, OutputTarget, PendingFile, Result};
use object_store::PutPayload;

use super::claim::{Claim, Seen};
use super::output::{CONTROL_FOLDER, Output, staging_name};
use super::plan::{Ending, Plan};
use super::recovery::{broken, clear_away, end_plan};
use crate::bucket::{Depth, NewObject, key, prefix_of, run_all};

pub(super) struct MergeJob {
    output: Output,
    target: OutputTarget,
    /// That of its staging folder, and in the claim.
    name: String,
    claim: Claim,
    /// Whether the claim may name its plan. If so, its uploads belong to whoever holds the claim.
    may_be_decided: bool,
    is_ended: bool,
}

impl MergeJob {
    pub(super) async fn begin(output: Output, target: OutputTarget) -> Result<Self> {
        output.check_not_a_file().await?;
        let (name, new) = (staging_name(&target), NewObject { is_bookkeeping: true, ..NewObject::default() });
        output.bucket.put(&output.admission_of(&name), PutPayload::new(), new).await?;
        Ok(Self { claim: Claim::new(&output, &name), output, target, name, may_be_decided: false, is_ended: false })
    }

    /// Takes the claim, after waiting for any commit and ending one whose job is dead.
    async fn acquire(&mut self) -> Result<()> {
        loop {
            let seen = self.claim.outwait(self.claim.read().await?).await?;
            if seen.as_ref().is_some_and(|seen| !seen.is_ending()) {
                return Err(Error::output_busy(&self.output.path, &self.claim.path));
            }
            if !self.claim.take_for_recovery(seen.as_ref()).await? {
                continue;
            }
            if !seen.as_ref().is_some_and(Seen::is_decided) {
                return Ok(());
            }
            self.recover().await?;
        }
    }

    /// Ends the plan in the claim, which is ours, and gives the claim up.
    async fn recover(&mut self) -> Result<Option<Ending>> {
        let ending = end_plan(&self.output, &mut self.claim).await?;
        if let Some(Ending::Broken(cause)) = &ending {
            return Err(broken(&self.output, cause));
        }
        clear_away(&self.output, &mut self.claim, Duration::MAX).await.map(|()| ending)
    }

    async fn publish(&mut self, files: &[PendingFile], merge: Merge) -> Result<Ending> {
        self.acquire().await?;
        let Self { output, target, name, claim, may_be_decided, .. } = self;
        let Merge { replaced, register, .. } = merge;
        let prepare = async {
            // A sweep, or a job that replaced the whole folder, has aborted the uploads of a job that it shut out.
            let admission = output.admission_of(name);
            output.bucket.head(&admission).await?.ok_or_else(|| Error::output_lost(&output.path))?;
            output.bucket.delete(vec![key(&admission)]).await?;
            let plan = Plan::new(target, files, old_objects(output, &replaced).await?)?;
            plan.store(output).await.map(|()| plan)
        };
        let plan = claim.hold_during(prepare).await?;
        *may_be_decided = true;
        claim.decide().await?;
        let ending = claim.hold_during(plan.merge(output, register)).await?;
        self.is_ended = true;

        let clear = async {
            let (spent, mut staging) = (plan.own_keys(output), output.staged_by(name).await?);
            staging.retain(|key| !spent.contains(key));
            output.discard(staging, spent.into_iter().collect()).await
        };
        let cleared = claim.hold_during(clear).await;
        if let Err(error) = claim.release().await.and(cleared) {
            tracing::warn!("`howdah sweep {}` removes the {CONTROL_FOLDER} folder that is left: {error}", output.path);
        }
        Ok(ending)
    }

    /// Settles this job as a sweep would, and says whether its own plan turned out to be carried out.
    async fn withdraw(&mut self) -> Result<bool> {
        if self.is_ended {
            return Ok(false);
        }
        self.output.bucket.delete(vec![key(&self.output.admission_of(&self.name))]).await?;
        let mut is_completed = false;
        if self.claim.read_own().await?.is_some() {
            self.claim.renew().await?;
            is_completed = matches!(self.recover().await?, Some(Ending::Completed)) && self.may_be_decided;
        } else if self.may_be_decided {
            return Ok(false);
        }
        self.output.discard_job(&self.name).await?;
        self.is_ended = true;
        Ok(is_completed)
    }
}

/// The ETags of `_SUCCESS` and of what is in the `replaced` folders, by their keys relative to the output.
async fn old_objects(output: &Output, replaced: &[String]) -> Result<BTreeMap<String, String>> {
    let (folders, prefix) =
        (Vec::from_iter(replaced.iter().map(|name| output.path.join(name))), prefix_of(&output.path));
    let listings =
        run_all(folders.iter().map(|folder| output.bucket.list(folder, Depth::Everything)).collect()).await?;
    let objects = listings.into_iter().flat_map(|listing| listing.objects);
    let mut old: BTreeMap<_, _> =
        objects.filter_map(|object| Some((object.key.strip_prefix(&prefix)?.to_owned(), object.etag))).collect();
    let replaces_all = folders.contains(&output.path);
    old.retain(|name, _| !replaces_all || !(name.is_empty() || name.split('/').next().is_some_and(Merge::spares)));
    let success = output.bucket.head(&output.success()).await?;
    old.extend(success.map(|success| (OutputTarget::SUCCESS.to_owned(), success.etag)));
    Ok(old)
}

#[async_trait]
impl JobCommit for MergeJob {
    async fn commit(&mut self, files: Vec<PendingFile>) -> Result<()> {
        self.merge(files, Merge::default()).await
    }

    async fn merge(&mut self, files: Vec<PendingFile>, merge: Merge) -> Result<()> {
        let error = match self.publish(&files, merge).await {
            Ok(Ending::Completed) => return Ok(()),
            Ok(Ending::Undone(error) | Ending::Broken(error)) => return Err(error),
            Err(error) => error,
        };
        match self.withdraw().await {
            Ok(true) => Ok(()),
            Err(_) if self.may_be_decided => Err(Error::invalid(format!(
                "the commit to {0} stopped: {error}; the next statement that reads or writes there makes it whole, or: \
                 howdah sweep {0}",
                self.output.path
            ))),
            _ => Err(error),
        }
    }

    async fn abort(&mut self) -> Result<()> {
        self.withdraw().await.map(drop)
    }
}
