//! Finds what dead jobs left beside their outputs, and settles it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::stream::{self, StreamExt};

use super::journal::{self, Journal, STAGING_SUFFIX};
use super::layout::{self, DRAFT_SUFFIX, ENDED_SUFFIX, NAME, V1_OLD};
use super::staging::{SetAside, Staging, unless_gone};
use crate::file_system::rename_checked;
use crate::{Error, FilePath, FileStatus, OutputTarget, Recovery, Result, Volume};

const CONCURRENT_LISTINGS: usize = 16;

/// A live job renames without a pause while its output is out of sight, so this much stillness shows a dead one.
const LONGEST_STILL_EXCHANGE: Duration = Duration::from_secs(5);

pub(super) struct Sweep<'a> {
    pub(super) volume: &'a Arc<dyn Volume>,
    pub(super) older_than: Duration,
}

impl Sweep<'_> {
    /// One job that cannot be settled does not stop the others. The first error is returned at the end.
    pub(super) async fn run(&self, path: &FilePath) -> Result<Vec<(FilePath, Recovery)>> {
        let (mut swept, mut outcome) = (Vec::new(), Ok(()));
        if path.parent().is_some() {
            outcome = self.sweep_claim(&layout::claim_dir(path), path, &mut swept).await;
            let prefix = layout::prefix(path);
            for entry in self.folders_in(&path.join("..")).await? {
                if entry.path.name().starts_with(&prefix) && is_leftover(&entry.path) {
                    outcome = outcome.and(self.sweep_leftover(&entry).await);
                }
            }
        }
        let mut level = vec![path.clone()];
        while !level.is_empty() {
            let listings = stream::iter(std::mem::take(&mut level))
                .map(|dir| async move { self.folders_in(&dir).await })
                .buffered(CONCURRENT_LISTINGS);
            for listing in listings.collect::<Vec<_>>().await {
                for entry in listing? {
                    if is_leftover(&entry.path) {
                        outcome = outcome.and(self.sweep_leftover(&entry).await);
                    } else if entry.path.name() == OutputTarget::MERGE_LOCK {
                        outcome = outcome.and(self.sweep_lock(&entry.path, &mut swept).await);
                    } else if entry.path.name().starts_with('.') && entry.path.name().ends_with(STAGING_SUFFIX) {
                        let recovery = unless_gone(self.sweep_merge(&entry).await);
                        outcome = outcome.and(recovery.map(|recovery| swept.extend(recovery)));
                    } else if let Some(name) = layout::claimed_name(&entry.path) {
                        let output = entry.path.join("..").join(name);
                        outcome = outcome.and(self.sweep_claim(&entry.path, &output, &mut swept).await);
                    } else {
                        level.push(entry.path);
                    }
                }
            }
        }
        outcome.map(|()| swept)
    }

    /// A folder that this user cannot list holds no job of theirs.
    async fn folders_in(&self, dir: &FilePath) -> Result<Vec<FileStatus>> {
        match self.volume.list(dir).await {
            Ok(entries) => Ok(entries.into_iter().filter(|entry| entry.is_dir).collect()),
            Err(error) if error.is_retryable() => Err(error),
            Err(_) => Ok(Vec::new()),
        }
    }

    async fn sweep_claim(
        &self,
        claim: &FilePath,
        output: &FilePath,
        swept: &mut Vec<(FilePath, Recovery)>,
    ) -> Result<()> {
        let Some(jobs) = unless_gone(self.volume.list(claim).await)? else { return Ok(()) };
        if jobs.is_empty() {
            // This fails, rightly, if a job has just taken the claim.
            let _ = self.volume.delete(claim, false).await;
        }
        for job in &jobs {
            swept.extend(unless_gone(self.sweep_job(job, output).await)?);
        }
        Ok(())
    }

    async fn sweep_job(&self, job: &FileStatus, output: &FilePath) -> Result<(FilePath, Recovery)> {
        let entries = self.volume.list(&job.path).await?;
        let long_name = unless_gone(self.volume.list(&job.path.join(NAME)).await)?.unwrap_or_default().pop();
        let output = long_name.map_or_else(|| output.clone(), |name| output.join("..").join(name.path.name()));

        let mut is_dead = entries.iter().chain([job]).all(|entry| self.is_old(entry));
        if !is_dead && SetAside::among(&entries).is_some() {
            tokio::time::sleep(LONGEST_STILL_EXCHANGE).await;
            is_dead = self.volume.list(&job.path).await? == entries;
        }
        let staging = Staging { volume: self.volume.clone(), output, dir: job.path.clone() };
        let recovery = if is_dead { staging.evict().await? } else { Recovery::Busy };
        Ok((staging.output, recovery))
    }

    async fn sweep_lock(&self, lock: &FilePath, swept: &mut Vec<(FilePath, Recovery)>) -> Result<()> {
        let output = lock.join("..");
        let recovery = match self.folders_in(lock).await?.pop().filter(|holder| self.is_old(holder)) {
            Some(holder) => {
                let staging = Staging { volume: self.volume.clone(), output: output.clone(), dir: holder.path };
                unless_gone(Journal(staging).evict().await)?
            }
            None => journal::outwait(self.volume, &output).await?,
        };
        // This fails, rightly, if a job has just taken the lock.
        let _ = self.volume.delete(lock, false).await;
        swept.extend(recovery.map(|recovery| (output, recovery)));
        Ok(())
    }

    /// For a job that has not begun to change its output.
    async fn sweep_merge(&self, staging: &FileStatus) -> Result<(FilePath, Recovery)> {
        let output = staging.path.join("..");
        if !self.volume.list(&staging.path).await?.iter().chain([staging]).all(|entry| self.is_old(entry)) {
            return Ok((output, Recovery::Busy));
        }
        let ended = journal::ended(&output);
        rename_checked(&**self.volume, &staging.path, &ended, false).await?;
        self.volume.delete(&ended, true).await.map(|()| (output, Recovery::Cleared))
    }

    async fn sweep_leftover(&self, leftover: &FileStatus) -> Result<()> {
        if !leftover.path.name().ends_with(ENDED_SUFFIX) && !self.is_old(leftover) {
            return Ok(());
        }
        // Version 1 moved a dead job into its draft before it restored that job's output.
        let mut level = Vec::from_iter(is_v1_draft(&leftover.path).then(|| leftover.path.clone()));
        while let Some(dir) = level.pop() {
            for entry in self.folders_in(&dir).await? {
                match entry.path.name() {
                    V1_OLD => {
                        return Err(Error::invalid(format!(
                            "{} is an output that was set aside, and nothing records its name; move it back or \
                             delete it",
                            entry.path
                        )));
                    }
                    name if name.starts_with("v1-") || name.starts_with("taken-") => level.push(entry.path),
                    _ => {}
                }
            }
        }
        self.volume.delete(&leftover.path, true).await
    }

    fn is_old(&self, entry: &FileStatus) -> bool {
        SystemTime::now().duration_since(entry.modified).unwrap_or_default() >= self.older_than
    }
}

fn is_leftover(dir: &FilePath) -> bool {
    let name = dir.name();
    name.starts_with('.') && (name.ends_with(DRAFT_SUFFIX) || name.ends_with(ENDED_SUFFIX)) || is_v1_draft(dir)
}

fn is_v1_draft(dir: &FilePath) -> bool {
    let job = layout::claimed_name(dir).and_then(|name| name.strip_prefix("v1-"));
    job.is_some_and(|job| job.len() == 32 && job.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
