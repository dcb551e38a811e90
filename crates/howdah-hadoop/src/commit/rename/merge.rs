//! A job that adds files to a folder, and replaces only some of what is there. Many may run their tasks at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::{self, StreamExt, TryStreamExt};
use tokio_util::task::AbortOnDropHandle;

use super::journal::{self, ATTEMPTS, Journal, READY, REPLACED, Step};
use super::layout;
use super::staging::{Staging, unless_gone};
use crate::{Error, FilePath, JobCommit, Merge, OutputTarget, PendingFile, Result, Volume};

const CONCURRENT_LOOKS: usize = 32;

pub(super) struct MergeJob {
    /// The job's folder before it has the lock, and while it has it.
    running: Journal,
    locked: Journal,
    made_output: bool,
    _heartbeat: AbortOnDropHandle<()>,
}

impl MergeJob {
    pub(super) async fn begin(volume: &Arc<dyn Volume>, target: &OutputTarget) -> Result<Self> {
        let (output, claim) = (target.output(), layout::claim_dir(target.output()));
        let found = volume.status(output).await?;
        match &found {
            Some(file) if !file.is_dir => return Err(layout::is_a_file(output)),
            // A new folder would be in the way of one that a job has set aside, or is about to publish.
            None if unless_gone(volume.list(&claim).await)?.is_some_and(|jobs| !jobs.is_empty()) => {
                return Err(Error::output_busy(output, claim));
            }
            _ => {}
        }
        let running = Staging { volume: volume.clone(), output: output.clone(), dir: journal::job_dir(target) };
        let locked = Journal(running.at(output.join(OutputTarget::MERGE_LOCK).join(running.dir.name())));
        let (attempts, heartbeat) = (running.dir.join(ATTEMPTS), running.heartbeat());
        let mut job = Self { running: Journal(running), locked, made_output: found.is_none(), _heartbeat: heartbeat };
        if let Err(error) = volume.create_dir(&attempts).await {
            // The first error is the one to report.
            let _ = job.abort().await;
            return Err(match error {
                Error::Denied { reason, .. } => Error::denied(output, reason),
                error => error,
            });
        }
        Ok(job)
    }

    async fn lock(&self) -> Result<()> {
        let Staging { volume, output, dir } = &self.running.0;
        let lock = output.join(OutputTarget::MERGE_LOCK);
        loop {
            match self.running.0.rename(&dir.join(".."), &lock).await {
                Err(error) if error.is_already_exists() => journal::outwait(volume, output).await?,
                outcome => return outcome,
            };
            // An empty lock is what remains of a job that was killed while it cleaned up.
            if let Err(error @ Error::Denied { .. }) = volume.delete(&lock, false).await {
                return Err(error);
            }
        }
    }

    /// A step for each thing that is replaced, and for the topmost new folder or file on the way to each new file.
    async fn plan(&self, files: &[PendingFile], replaced: &[String]) -> Result<Vec<Step>> {
        let Staging { volume, output, .. } = &self.locked.0;
        let old = match replaced {
            [whole] if whole.is_empty() => {
                let entries = volume.list(output).await?.into_iter().map(|entry| entry.path.name().to_owned());
                entries.filter(|name| !Merge::spares(name)).collect()
            }
            _ => self.existing(replaced.to_vec()).await?,
        };
        let step = |path: &str| Step { path: path.to_owned(), removes: old.contains(path), adds: false };
        let mut steps: BTreeMap<&str, Step> = old.iter().map(|path| (path.as_str(), step(path))).collect();
        let folders: BTreeSet<_> = files.iter().flat_map(PendingFile::folders).collect();
        let kept = self
            .existing(folders.into_iter().filter(|folder| !old.contains(*folder)).map(String::from).collect())
            .await?;
        for file in files {
            let topmost = file.folders().find(|folder| !kept.contains(*folder)).unwrap_or(file.name());
            steps.entry(topmost).or_insert_with(|| step(topmost)).adds = true;
        }
        Ok(steps.into_values().collect())
    }

    async fn existing(&self, paths: Vec<String>) -> Result<BTreeSet<String>> {
        let Staging { volume, output, .. } = &self.locked.0;
        let look =
            |path: String| async move { volume.status(&output.join(&path)).await.map(|found| found.map(|_| path)) };
        let looks = stream::iter(paths).map(look).buffer_unordered(CONCURRENT_LOOKS);
        Ok(looks.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    async fn publish(&self, files: &[PendingFile], merge: Merge, ended: &FilePath) -> Result<()> {
        let Staging { volume, output, dir } = &self.running.0;
        let prepared = async {
            volume.create_subdir(&dir.join(READY)).await?;
            volume.create_private_subdir(&dir.join(REPLACED)).await?;
            self.running.0.gather(files, ATTEMPTS, READY).await?;
            self.lock().await
        };
        unless_gone(prepared.await)?.ok_or_else(|| Error::output_lost(output))?;
        let moved = async {
            let steps = self.plan(files, &merge.replaced).await?;
            if !steps.is_empty() {
                unless_gone(self.locked.carry_out(&steps).await)?.ok_or_else(|| Error::output_lost(output))?;
            }
            merge.register.await?;
            match volume.create_new(&output.join(OutputTarget::SUCCESS)).await {
                Err(error) if error.is_already_exists() => Ok(()),
                marker => marker?.finish().await,
            }
        };
        self.locked.pulsing(moved).await?;
        unless_gone(self.locked.leave(ended).await)?.ok_or_else(|| Error::output_lost(output))
    }
}

#[async_trait]
impl JobCommit for MergeJob {
    async fn commit(&mut self, files: Vec<PendingFile>) -> Result<()> {
        self.merge(files, Merge::default()).await
    }

    async fn merge(&mut self, files: Vec<PendingFile>, merge: Merge) -> Result<()> {
        let Staging { volume, output, .. } = self.running.0.clone();
        let ended = journal::ended(&output);
        let Err(error) = self.publish(&files, merge, &ended).await else { return Ok(()) };
        // The last step may have been taken though its answer was lost.
        match async { self.abort().await.and(volume.status(&ended).await) }.await {
            Ok(Some(_)) => volume.delete(&ended, true).await.or(Ok(())),
            Ok(None) => Err(error),
            Err(_) => Err(Error::other(format!(
                "{error}; the commit could not be undone either, which the next statement that reads or writes {output} \
                 does, or: howdah sweep {output}"
            ))),
        }
    }

    async fn abort(&mut self) -> Result<()> {
        let Staging { volume, output, dir } = &self.running.0;
        // In this order, a request for the lock that lands late finds nothing to rename.
        let ended = journal::ended(output);
        match unless_gone(self.running.0.rename(&dir.join(".."), &ended).await)? {
            Some(()) => volume.delete(&ended, true).await?,
            None => drop(unless_gone(self.locked.evict().await)?),
        }
        if self.made_output {
            // This fails, rightly, if the folder holds anything.
            let _ = volume.delete(output, false).await;
        }
        Ok(())
    }
}
