//! Commit by rename: the output is built in a hidden folder beside it, and appears in one atomic step.
//!
//! Every step of a job names the job's own folder, and nothing but `begin` creates that. So renaming the folder is
//! enough to stop a job and all of its tasks, wherever they are. The folder stays in the claim until it holds nothing
//! that is wanted, and no other job can have the output until then.

mod journal;
mod layout;
mod merge;
mod staging;
mod sweep;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::TryFutureExt;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use self::layout::{ATTEMPTS, DRAFT_SUFFIX, NAME, READY, WORK};
use self::merge::MergeJob;
use self::staging::{Staging, unless_gone};
use self::sweep::Sweep;
use super::{Committer, JobCommit, OutputTarget, PendingFile, PendingWriter, Recovery};
use crate::file_system::ScratchFile;
use crate::{Error, FilePath, Result, Volume};

/// Bounds the tries at a claim that other jobs keep taking or releasing.
const CLAIM_TRIES: u32 = 8;

#[derive(Debug)]
pub(crate) struct RenameCommitter {
    volume: Arc<dyn Volume>,
}

impl RenameCommitter {
    pub(crate) fn new(volume: Arc<dyn Volume>) -> Self {
        Self { volume }
    }
}

#[async_trait]
impl Committer for RenameCommitter {
    async fn begin(&self, target: &OutputTarget, overwrite: bool) -> Result<Box<dyn JobCommit>> {
        let staging =
            Staging { volume: self.volume.clone(), output: target.output().clone(), dir: layout::job_dir(target) };
        let withdrawn = staging.at(layout::stopped(&staging.dir));
        let heartbeat = staging.heartbeat();
        let job = RenameJob { staging, withdrawn, overwrite, _heartbeat: heartbeat };
        job.check_replaceable().await?;
        if let Err(error) = job.claim().and_then(|()| job.prepare()).await {
            // The first error is the one to report.
            let _ = job.withdraw().await;
            return Err(error);
        }
        Ok(Box::new(job))
    }

    async fn begin_merge(&self, target: &OutputTarget) -> Result<Box<dyn JobCommit>> {
        Ok(Box::new(MergeJob::begin(&self.volume, target).await?))
    }

    async fn settle(&self, folder: &FilePath) -> Result<()> {
        match self.volume.status(&folder.join(OutputTarget::MERGE_LOCK)).await {
            Ok(Some(_)) => journal::outwait(&self.volume, folder).await.map(drop),
            Err(error) if error.is_retryable() => Err(error),
            // The listing that follows has its own say about a file, or a folder that this user cannot enter.
            _ => Ok(()),
        }
    }

    async fn sweep(&self, path: &FilePath, older_than: Duration) -> Result<Vec<(FilePath, Recovery)>> {
        Sweep { volume: &self.volume, older_than }.run(path).await
    }

    async fn create(&self, target: &OutputTarget, name: &str) -> Result<Box<dyn PendingWriter>> {
        let attempts = match target.merges() {
            true => journal::job_dir(target).join(journal::ATTEMPTS),
            false => layout::job_dir(target).join(ATTEMPTS),
        };
        let path = attempts.join(&Uuid::new_v4().simple().to_string());
        match ScratchFile::create(&self.volume, path).await {
            Ok(file) => Ok(Box::new(AttemptWriter { file, target: target.clone(), name: name.to_owned(), length: 0 })),
            Err(error) if error.is_not_found() && target.output().scheme() == "file" => Err(Error::invalid(format!(
                "{}; or this machine does not share that folder with the driver, so write to HDFS or S3",
                Error::output_lost(target.output())
            ))),
            Err(error) if error.is_not_found() => Err(Error::output_lost(target.output())),
            Err(error) => Err(error),
        }
    }
}

struct AttemptWriter {
    file: ScratchFile,
    target: OutputTarget,
    name: String,
    length: u64,
}

#[async_trait]
impl PendingWriter for AttemptWriter {
    async fn write(&mut self, data: Bytes) -> Result<()> {
        self.length += data.len() as u64;
        self.file.write(data).await
    }

    async fn finish(mut self: Box<Self>) -> Result<PendingFile> {
        self.file.close().await?;
        let pending = PendingFile::new(&self.target, &self.name, self.length, self.file.path().name().to_owned());
        self.file.keep();
        Ok(pending)
    }
}

struct RenameJob {
    staging: Staging,
    /// Where the job moves its folder when it gives up, so that none of its own requests can land late.
    withdrawn: Staging,
    overwrite: bool,
    _heartbeat: AbortOnDropHandle<()>,
}

impl RenameJob {
    /// Whether there is an old output to replace; an error if there is one that must stay.
    async fn check_output(&self) -> Result<bool> {
        let Staging { volume, output, .. } = &self.staging;
        match volume.status(output).await? {
            None => Ok(false),
            Some(status) if !status.is_dir => Err(layout::is_a_file(output)),
            Some(_) if self.overwrite => Ok(true),
            Some(_) => Err(Error::output_exists(output)),
        }
    }

    /// Like [`check_output`](Self::check_output), with the store's own objections, which may take a walk to find.
    async fn check_replaceable(&self) -> Result<bool> {
        let Staging { volume, output, .. } = &self.staging;
        Ok(self.check_output().await? && unless_gone(volume.check_replaceable(output).await)?.is_some())
    }

    /// Builds the claim under a name of its own and renames it into place, which only one job can do.
    async fn claim(&self) -> Result<()> {
        let Staging { volume, output, dir } = &self.staging;
        let draft = layout::beside(output, DRAFT_SUFFIX);
        let mut deepest = draft.join(dir.name());
        if layout::has_long_name(output) {
            deepest = deepest.join(NAME).join(output.name());
        }
        let drafted = volume.create_dir(&deepest).map_err(|error| self.blame_output(error));
        let claimed = drafted.and_then(|()| self.put_in_place(&draft)).await;
        if claimed.is_err() {
            // The first error is the one to report.
            let _ = volume.delete(&draft, true).await;
        }
        claimed
    }

    /// Users never named the hidden folder, so say what its failure means for the path they did name.
    fn blame_output(&self, error: Error) -> Error {
        let output = &self.staging.output;
        match error {
            Error::Denied { reason, .. } => {
                Error::denied(output, format!("a job must be able to write in {}: {reason}", output.join("..")))
            }
            error if error.is_retryable() => error,
            error => Error::invalid(format!("cannot create the output {output}: {error}")),
        }
    }

    async fn put_in_place(&self, draft: &FilePath) -> Result<()> {
        let Staging { volume, output, .. } = &self.staging;
        let claim = layout::claim_dir(output);
        for round in 0..=CLAIM_TRIES {
            match self.staging.rename(draft, &claim).await {
                Err(error) if error.is_already_exists() => {}
                outcome => return outcome,
            }
            // An empty claim is what remains of a job that was killed while it cleaned up.
            if volume.delete(&claim, false).await.is_ok() {
                continue;
            }
            if !self.overwrite || round == CLAIM_TRIES {
                break;
            }
            // Jobs that take the output over together would otherwise keep interrupting each other.
            let jitter = Duration::from_millis(Uuid::new_v4().as_bytes()[0].into());
            tokio::time::sleep(jitter * round).await;
            for holder in unless_gone(volume.list(&claim).await)?.unwrap_or_default() {
                unless_gone(self.staging.at(holder.path).evict().await)?;
            }
        }
        Err(Error::output_busy(output, claim))
    }

    /// Makes the folders that tasks write in.
    async fn prepare(&self) -> Result<()> {
        let Staging { volume, output, dir } = &self.staging;
        let prepared = async {
            // Another job may have committed between the first check and the claim.
            if self.check_output().await? {
                let stand_in = self.staging.stand_in();
                volume.create_stand_in(&stand_in).await.map_err(|error| match error {
                    Error::Denied { reason, .. } => Error::denied(output, reason),
                    error => error,
                })?;
                self.staging.rename(&stand_in, &dir.join(WORK)).await?;
            } else {
                volume.create_subdir(&dir.join(WORK)).await?;
            }
            volume.create_subdir(&dir.join(ATTEMPTS)).await?;
            volume.create_subdir(&dir.join(READY)).await
        };
        unless_gone(prepared.await)?.ok_or_else(|| Error::output_lost(output))
    }

    async fn publish(&self, files: &[PendingFile]) -> Result<()> {
        let Staging { volume, dir, .. } = &self.staging;
        self.staging.gather(files, ATTEMPTS, READY).await?;
        volume.create_new(&dir.join(READY).join(OutputTarget::SUCCESS)).await?.finish().await?;
        match self.check_replaceable().await? {
            true => self.staging.exchange().await,
            false => self.staging.rename(&self.staging.dir.join(READY), &self.staging.output).await,
        }
    }

    /// Settles this job as a sweep would. `None` if its folder has gone. It can be tried again after an error.
    async fn withdraw(&self) -> Result<Option<Recovery>> {
        unless_gone(self.staging.rename(&self.staging.dir, &self.withdrawn.dir).await)?;
        let recovery = unless_gone(self.withdrawn.settle().await)?;
        if recovery.is_none() {
            // Whoever took the job over may have looked for this before it was made.
            let _ = self.staging.volume.delete(&self.staging.stand_in(), false).await;
        }
        Ok(recovery)
    }
}

#[async_trait]
impl JobCommit for RenameJob {
    async fn commit(&mut self, files: Vec<PendingFile>) -> Result<()> {
        let output = &self.staging.output;
        let Err(error) = self.publish(&files).await else {
            if let Err(error) = unless_gone(self.staging.remove().await) {
                tracing::warn!("{output} is complete, but its claim is left for `howdah sweep {output}`: {error}");
            }
            return Ok(());
        };
        match self.withdraw().await {
            Ok(Some(Recovery::Completed)) => Ok(()),
            Ok(Some(_)) => Err(error),
            Ok(None) => Err(Error::output_lost(output)),
            Err(_) => Err(Error::other(format!(
                "{error}; the commit could not be undone either, so to put back any old output run: howdah sweep \
                 {output}"
            ))),
        }
    }

    async fn abort(&mut self) -> Result<()> {
        self.withdraw().await.map(drop)
    }
}
