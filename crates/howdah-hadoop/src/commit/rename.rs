//! Commit by rename: the output is built in a hidden folder beside it, and appears in one atomic step.
//!
//! ```text
//! .NAME.howdah/                the claim on the output NAME
//!   v1-JOB/attempts/ID         each attempt's file
//!   v1-JOB/ready/              the chosen files and _SUCCESS; it becomes NAME
//!   v1-JOB/old/                the output being replaced
//!   v1-JOB/taken-N/            a claim that this job took over
//! ```
//!
//! Every step of a job names its own folder, and nothing but `begin` creates that. So moving the claim
//! away is enough to stop a job and all of its tasks, wherever they are.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, StreamExt, TryStreamExt};
use uuid::Uuid;

use super::{Committer, JobCommit, OutputTarget, PROTOCOL_VERSION, PendingFile, PendingWriter};
use crate::file_system::{ScratchFile, rename_checked};
use crate::{Error, FilePath, Result, Volume};

const CONCURRENT_RENAMES: usize = 32;

/// Bounds the tries at a claim that other jobs keep taking or releasing.
const CLAIM_TRIES: usize = 8;

/// Keeps a claim's name within the 255 bytes that stores allow.
const LONGEST_PLAIN_NAME: usize = 200;

#[derive(Debug)]
pub(crate) struct RenameCommitter {
    volume: Arc<dyn Volume>,
}

impl RenameCommitter {
    pub(crate) fn new(volume: Arc<dyn Volume>) -> Self {
        Self { volume }
    }
}

fn claim_dir(output: &FilePath) -> FilePath {
    match output.name() {
        name if name.len() <= LONGEST_PLAIN_NAME => output.join(&format!("../.{name}.howdah")),
        name => output.join(&format!("../.{:08x}.howdah", crc32fast::hash(name.as_bytes()))),
    }
}

fn job_dir(target: &OutputTarget) -> FilePath {
    claim_dir(target.output()).join(&format!("v{PROTOCOL_VERSION}-{}", target.job()))
}

#[async_trait]
impl Committer for RenameCommitter {
    async fn begin(&self, target: &OutputTarget, overwrite: bool) -> Result<Box<dyn JobCommit>> {
        let mut job =
            RenameJob { volume: self.volume.clone(), output: target.output().clone(), dir: job_dir(target), overwrite };
        job.check_output().await?;
        job.claim().await?;
        // Another job may have committed between the check and the claim.
        if let Err(error) = job.check_output().await {
            job.abort().await?;
            return Err(error);
        }
        Ok(Box::new(job))
    }

    async fn create(&self, target: &OutputTarget, name: &str) -> Result<Box<dyn PendingWriter>> {
        let path = job_dir(target).join(&format!("attempts/{}", Uuid::new_v4().simple()));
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
    volume: Arc<dyn Volume>,
    output: FilePath,
    dir: FilePath,
    overwrite: bool,
}

impl RenameJob {
    async fn rename(&self, from: &FilePath, to: &FilePath) -> Result<()> {
        rename_checked(&*self.volume, from, to, false).await
    }

    /// Whether there is an old output to replace; an error if there is one that must stay.
    async fn check_output(&self) -> Result<bool> {
        match self.volume.status(&self.output).await? {
            None => Ok(false),
            Some(status) if !status.is_dir => Err(Error::invalid(format!(
                "the output {} already exists and is a file, which a job never replaces; delete it or choose another path",
                self.output
            ))),
            Some(_) if self.overwrite => self.volume.check_replaceable(&self.output).await.map(|()| true),
            Some(_) => Err(Error::output_exists(&self.output)),
        }
    }

    /// Builds the claim under a name of its own and renames it into place, which only one job can do.
    async fn claim(&self) -> Result<()> {
        let draft = self.output.join(&format!("../.{}.howdah", self.dir.name()));
        let draft_job = draft.join(self.dir.name());
        let claimed = async {
            self.volume.create_dir(&draft_job.join("attempts")).await.map_err(|error| self.blame_output(error))?;
            self.volume.create_dir(&draft_job.join("ready")).await?;
            self.put_in_place(&draft, &draft_job).await
        }
        .await;
        if claimed.is_err() {
            // The first error is the one to report.
            let _ = self.volume.delete(&draft, true).await;
        }
        claimed
    }

    /// Users never named the hidden folder, so say what its failure means for the path they did name.
    fn blame_output(&self, error: Error) -> Error {
        match error {
            Error::Denied { reason, .. } => Error::denied(
                &self.output,
                format!("a job must be able to write in {}: {reason}", self.output.join("..")),
            ),
            error if error.is_retryable() => error,
            error => Error::invalid(format!("cannot create the output {}: {error}", self.output)),
        }
    }

    async fn put_in_place(&self, draft: &FilePath, draft_job: &FilePath) -> Result<()> {
        let claim = claim_dir(&self.output);
        for round in 0..CLAIM_TRIES {
            match self.rename(draft, &claim).await {
                Err(error) if error.is_already_exists() => {}
                outcome => return outcome,
            }
            // An empty claim is what remains of a job that was killed while it cleaned up.
            if self.volume.delete(&claim, false).await.is_ok() {
                continue;
            }
            if !self.overwrite {
                break;
            }
            let taken = draft_job.join(&format!("taken-{round}"));
            match self.rename(&claim, &taken).await {
                Err(error) if error.is_not_found() => {}
                Err(error) => return Err(error),
                Ok(()) => {
                    for job in self.volume.list(&taken).await? {
                        self.restore_old_output(&job.path).await?;
                    }
                }
            }
        }
        Err(Error::output_busy(&self.output, claim))
    }

    /// Puts back the output that the job in `job_dir` set aside, if nothing has taken its place.
    async fn restore_old_output(&self, job_dir: &FilePath) -> Result<()> {
        let old = job_dir.join("old");
        if self.volume.status(&old).await?.is_some() && self.volume.status(&self.output).await?.is_none() {
            self.rename(&old, &self.output).await?;
        }
        Ok(())
    }

    async fn gather(&self, files: &[PendingFile], ready: &FilePath) -> Result<()> {
        // Making a folder also makes its parents, which would bring a lost claim back. A rename cannot.
        let folders: BTreeSet<&str> = files.iter().flat_map(PendingFile::folders).collect();
        if !folders.is_empty() {
            let draft = self.output.join(&format!("../.{}.howdah", self.dir.name()));
            let folders: Vec<_> = folders.into_iter().map(|folder| draft.join(folder)).collect();
            let built = async {
                stream::iter(folders)
                    .map(|folder| async move { self.volume.create_dir(&folder).await })
                    .buffer_unordered(CONCURRENT_RENAMES)
                    .try_collect::<()>()
                    .await?;
                self.volume.delete(ready, false).await?;
                self.rename(&draft, ready).await
            }
            .await;
            if built.is_err() {
                let _ = self.volume.delete(&draft, true).await;
            }
            built?;
        }
        let moves: Vec<_> =
            files.iter().map(|file| (self.dir.join("attempts").join(file.ticket()), ready.join(file.name()))).collect();
        stream::iter(moves)
            .map(|(from, to)| async move { self.rename(&from, &to).await })
            .buffer_unordered(CONCURRENT_RENAMES)
            .try_collect::<()>()
            .await?;
        self.volume.create_new(&ready.join(OutputTarget::SUCCESS)).await?.finish().await
    }

    async fn publish(&self, files: &[PendingFile]) -> Result<()> {
        let ready = self.dir.join("ready");
        self.gather(files, &ready).await?;
        if self.check_output().await? {
            self.rename(&self.output, &self.dir.join("old")).await?;
        }
        self.rename(&ready, &self.output).await
    }

    async fn release(&self) -> Result<()> {
        // Renaming first shuts out the attempts that would otherwise add files during the delete.
        match self.rename(&self.dir.join("attempts"), &self.dir.join("ended")).await {
            Err(error) if !error.is_not_found() => return Err(error),
            _ => self.volume.delete(&self.dir, true).await?,
        }
        // This fails, rightly, if the claim is now another job's.
        let _ = self.volume.delete(&claim_dir(&self.output), false).await;
        Ok(())
    }
}

#[async_trait]
impl JobCommit for RenameJob {
    async fn commit(&mut self, files: Vec<PendingFile>) -> Result<()> {
        match self.publish(&files).await {
            Err(error) if !error.is_retryable() && self.volume.status(&self.dir).await?.is_none() => {
                return Err(Error::output_lost(&self.output));
            }
            outcome => outcome?,
        }
        if let Err(error) = self.release().await {
            tracing::warn!("{} is complete, but {} is left to delete: {error}", self.output, self.dir);
        }
        Ok(())
    }

    async fn abort(&mut self) -> Result<()> {
        self.restore_old_output(&self.dir).await?;
        self.release().await
    }
}
