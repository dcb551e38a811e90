//! A job's folder: how the output in it is published, and how the folder is cleared away from any state.
//!
//! An output's folder is never replaced, since its owner, ACL, quota and policies could not all be given to another.
//! It is moved out of sight, has its contents exchanged, and is moved back. Its name meanwhile tells how far that has
//! got, so anyone can finish or undo the exchange, and be interrupted in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

use super::layout::{self, EMPTYING, ENDED_SUFFIX, FILLING, READY, REPLACED, V1_ENDED, V1_OLD};
use crate::file_system::{for_all, rename_checked};
use crate::{Error, FilePath, FileStatus, OutputTarget, PendingFile, Recovery, Result, Volume};

const HEARTBEAT: Duration = Duration::from_secs(60);

/// What holds the output's own folder.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SetAside {
    /// Old entries only; the rest of them are in `replaced`.
    Emptying,
    /// New entries only; the rest of them are in `ready`.
    Filling,
    /// All of the old output, left by version 1.
    Whole,
}

impl SetAside {
    /// Reads the listing of a job's folder.
    pub(super) fn among(entries: &[FileStatus]) -> Option<Self> {
        let has = |name| entries.iter().any(|entry| entry.path.name() == name);
        [(EMPTYING, Self::Emptying), (FILLING, Self::Filling), (V1_OLD, Self::Whole)]
            .into_iter()
            .find_map(|(name, state)| (has(name) && !has(V1_ENDED)).then_some(state))
    }
}

#[derive(Clone)]
pub(super) struct Staging {
    pub(super) volume: Arc<dyn Volume>,
    pub(super) output: FilePath,
    pub(super) dir: FilePath,
}

impl Staging {
    pub(super) async fn rename(&self, from: &FilePath, to: &FilePath) -> Result<()> {
        rename_checked(&*self.volume, from, to, false).await
    }

    /// Where the job's work folder is made when there is an old output, from which it must inherit.
    pub(super) fn stand_in(&self) -> FilePath {
        self.output.join(&format!(".{}.howdah-work", layout::job_of(&self.dir)))
    }

    /// Shows sweeps that the job is alive, until the handle is dropped.
    pub(super) fn heartbeat(&self) -> AbortOnDropHandle<()> {
        let staging = self.clone();
        AbortOnDropHandle::new(tokio::spawn(async move { match staging.show_life(HEARTBEAT).await {} }))
    }

    /// Keeps the time of this folder fresh.
    pub(super) async fn show_life(&self, period: Duration) -> Infallible {
        let sign = self.dir.join("alive");
        loop {
            tokio::time::sleep(period).await;
            // A miss is made up for by the next beat.
            let _ = self.volume.create_subdir(&sign).await;
            let _ = self.volume.delete(&sign, false).await;
        }
    }

    /// Moves the chosen `files` from the subfolder `attempts` to their names in the subfolder `ready`.
    pub(super) async fn gather(&self, files: &[PendingFile], attempts: &str, ready: &str) -> Result<()> {
        let Self { volume, dir, .. } = self;
        let (attempts, ready) = (dir.join(attempts), dir.join(ready));
        let mut by_depth = BTreeMap::<usize, BTreeSet<FilePath>>::new();
        for (depth, folder) in files.iter().flat_map(|file| file.folders().enumerate()) {
            by_depth.entry(depth).or_default().insert(ready.join(folder));
        }
        for folders in by_depth.into_values() {
            for_all(Vec::from_iter(folders), |folder| async move { volume.create_subdir(&folder).await }).await?;
        }
        let moves = files.iter().map(|file| (attempts.join(file.ticket()), ready.join(file.name()))).collect();
        for_all(moves, |(from, to)| async move { self.rename(&from, &to).await }).await
    }

    /// Gives the existing output the contents of `ready`.
    pub(super) async fn exchange(&self) -> Result<()> {
        self.volume.check_room(&self.output, &self.dir.join(READY)).await?;
        self.volume.create_private_subdir(&self.dir.join(REPLACED)).await?;
        self.rename(&self.output, &self.dir.join(EMPTYING)).await?;
        self.roll_forward(SetAside::Emptying).await
    }

    async fn roll_forward(&self, state: SetAside) -> Result<()> {
        let (emptying, filling) = (self.dir.join(EMPTYING), self.dir.join(FILLING));
        if state == SetAside::Emptying {
            self.volume.move_contents(&emptying, &self.dir.join(REPLACED)).await?;
            self.rename(&emptying, &filling).await?;
        }
        self.volume.move_contents(&self.dir.join(READY), &filling).await?;
        self.rename(&filling, &self.output).await
    }

    async fn roll_back(&self, state: SetAside) -> Result<()> {
        let (emptying, filling) = (self.dir.join(EMPTYING), self.dir.join(FILLING));
        if state == SetAside::Whole {
            return self.rename(&self.dir.join(V1_OLD), &self.output).await;
        }
        if state == SetAside::Filling {
            self.volume.move_contents(&filling, &self.dir.join(READY)).await?;
            self.rename(&filling, &emptying).await?;
        }
        self.volume.move_contents(&self.dir.join(REPLACED), &emptying).await?;
        self.rename(&emptying, &self.output).await
    }

    /// The same job under the name `dir`. Renaming a job's folder stops whoever works in it, even in mid-request.
    pub(super) fn at(&self, dir: FilePath) -> Self {
        Self { dir, ..self.clone() }
    }

    /// Stops another's job and settles it. [`Error::NotFound`] means that someone else got there first.
    pub(super) async fn evict(&self) -> Result<Recovery> {
        if !["v1-", "v2-"].iter().any(|version| self.dir.name().starts_with(version)) {
            return Err(Error::invalid(format!(
                "the claim on {} holds {}, which this version of Howdah did not write; run `howdah sweep` of the \
                 version that did",
                self.output, self.dir
            )));
        }
        let stopped = self.at(layout::stopped(&self.dir));
        self.rename(&self.dir, &stopped.dir).await?;
        stopped.settle().await
    }

    /// Leaves one whole output, if there was one, and removes this folder. The job must have been stopped.
    pub(super) async fn settle(&self) -> Result<Recovery> {
        // In this order, the listing proves that nobody else was settling the job when the output was looked at.
        let occupant = self.volume.status(&self.output).await?;
        let recovery = match SetAside::among(&self.volume.list(&self.dir).await?) {
            Some(state) if self.make_way(occupant).await? => self.restore(state).await?,
            _ => Recovery::Cleared,
        };
        // It is there only if the job died in the instant that it made it, and then it is empty.
        let _ = self.volume.delete(&self.stand_in(), false).await;
        self.remove().await?;
        Ok(recovery)
    }

    /// Whether the folder that was set aside is still wanted, and can return.
    async fn make_way(&self, occupant: Option<FileStatus>) -> Result<bool> {
        let Some(occupant) = occupant else { return Ok(true) };
        if occupant.is_dir && self.volume.status(&self.output.join(OutputTarget::SUCCESS)).await?.is_some() {
            return Ok(false);
        }
        if occupant.is_dir && self.volume.list(&self.output).await?.is_empty() {
            return self.volume.delete(&self.output, false).await.map(|()| true);
        }
        Err(Error::invalid(format!(
            "a job that died set the output {0} aside in {1}, and something with no _SUCCESS has taken its place; move \
             or delete that, then run: howdah sweep {0}",
            self.output, self.dir
        )))
    }

    async fn restore(&self, state: SetAside) -> Result<Recovery> {
        match self.roll_back(state).await {
            Ok(()) => Ok(Recovery::Restored),
            // The old contents cannot return to a folder whose quota they exceed. The new ones are whole too.
            Err(error) if state != SetAside::Whole && !error.is_retryable() && !error.is_not_found() => {
                let state = SetAside::among(&self.volume.list(&self.dir).await?).ok_or(error)?;
                self.roll_forward(state).await.map(|()| Recovery::Completed)
            }
            Err(error) => Err(error),
        }
    }

    /// Deletes this folder, which holds nothing that is still wanted, and gives up the claim.
    pub(super) async fn remove(&self) -> Result<()> {
        // Moving it first shuts out running attempts, and keeps what cannot be deleted from blocking later jobs.
        let ended = layout::beside(&self.output, ENDED_SUFFIX);
        self.rename(&self.dir, &ended).await?;
        // This fails, rightly, if the claim is now another job's.
        let _ = self.volume.delete(&layout::claim_dir(&self.output), false).await;
        if let Err(error) = self.volume.delete(&ended, true).await {
            tracing::warn!("{ended} is left for `howdah sweep {}` to delete: {error}", self.output);
        }
        Ok(())
    }
}

/// Whatever has gone was settled by its own job, or by another sweep.
pub(super) fn unless_gone<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.is_not_found() => Ok(None),
        outcome => outcome.map(Some),
    }
}
