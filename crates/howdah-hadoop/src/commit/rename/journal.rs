//! The moves by which a job merges its files into a folder, and how they are undone from any state.
//!
//! ```text
//! OUTPUT/.JOB.howdah-merge/   a job that runs its tasks; it renames this folder to take the lock
//! OUTPUT/.howdah-commit/      the lock, which one job holds for the time of its commit
//!   v1-JOB/                   in either; v1-JOB-N once it has been stopped
//!     attempts/ID             each attempt's file
//!     ready/                  the chosen files
//!     plan                    the paths that change, each ended by a NUL
//!     replaced/N              what was at the Nth of those paths
//! ```
//!
//! One end of every move is in the job's folder, so renaming that folder stops the job. The commit counts once the
//! folder has left the lock. Until then, whoever finds it there with its job dead undoes the plan.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use uuid::Uuid;

use super::layout::{self, ENDED_SUFFIX};
use super::staging::{Staging, unless_gone};
use crate::file_system::for_all;
use crate::{Error, FilePath, FileStatus, OutputTarget, Recovery, Result, Volume};

pub(super) const STAGING_SUFFIX: &str = ".howdah-merge";
pub(super) const ATTEMPTS: &str = "attempts";
pub(super) const READY: &str = "ready";
pub(super) const REPLACED: &str = "replaced";
const PLAN: &str = "plan";
const VERSION: &str = "v1-";

/// The holder of the lock changes its folder this often, and is dead after so many looks that see no change. Looks are
/// counted, not timed, so that a pause of the store kills nobody.
const PULSE: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_millis(200);
const MOST_STILL_LOOKS: u32 = 25;

/// What a commit does to one file or folder of the output.
pub(super) struct Step {
    pub(super) path: String,
    pub(super) removes: bool,
    pub(super) adds: bool,
}

/// A merging job's folder.
#[derive(Clone)]
pub(super) struct Journal(pub(super) Staging);

/// Where the job of `target` has its folder while its tasks run.
pub(super) fn job_dir(target: &OutputTarget) -> FilePath {
    target.output().join(&format!(".{0}{STAGING_SUFFIX}/{VERSION}{0}", target.job()))
}

/// A new name in `output` for something that is about to be deleted.
pub(super) fn ended(output: &FilePath) -> FilePath {
    output.join(&format!(".{}{ENDED_SUFFIX}", Uuid::new_v4().simple()))
}

/// Waits until nobody holds the lock of `output`, and undoes the commit of a holder that is dead.
pub(super) async fn outwait(volume: &Arc<dyn Volume>, output: &FilePath) -> Result<Option<Recovery>> {
    let lock = output.join(OutputTarget::MERGE_LOCK);
    let (mut last, mut still_looks, mut recovery) = (Vec::new(), 0, None);
    loop {
        let holders = unless_gone(volume.list(&lock).await)?.unwrap_or_default();
        let Some(holder) = holders.first() else { return Ok(recovery) };
        still_looks = if holders == last { still_looks + 1 } else { 0 };
        if still_looks >= MOST_STILL_LOOKS {
            let journal = Journal(Staging { volume: volume.clone(), output: output.clone(), dir: holder.path.clone() });
            recovery = unless_gone(journal.evict().await)?.or(recovery);
        }
        last = holders;
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

impl Journal {
    /// Runs `work`, and shows meanwhile that this folder's job is alive.
    pub(super) async fn pulsing<T>(&self, work: impl Future<Output = T>) -> T {
        let pulse = pin!(self.0.show_life(PULSE));
        tokio::select! {
            outcome = work => outcome,
            never = pulse => match never {},
        }
    }

    pub(super) async fn carry_out(&self, steps: &[Step]) -> Result<()> {
        let Staging { volume, dir, .. } = &self.0;
        let draft = dir.join("draft");
        let mut plan = volume.create_new(&draft).await?;
        plan.write(steps.iter().flat_map(|step| [&step.path, "\0"]).collect::<String>().into()).await?;
        plan.finish().await?;
        self.0.rename(&draft, &dir.join(PLAN)).await?;

        // A reader that does not know the lock may miss rows for a moment, but never sees old and new together.
        for adds in [false, true] {
            let numbers = (0..steps.len()).filter(|number| steps[*number].adds == adds).collect();
            for_all(numbers, |number: usize| self.take(number, &steps[number])).await?;
        }
        Ok(())
    }

    async fn take(&self, number: usize, Step { path, removes, adds }: &Step) -> Result<()> {
        let place = self.0.output.join(path);
        if *removes {
            self.0.rename(&place, &self.replaced(number)).await?;
        }
        if *adds { self.0.rename(&self.0.dir.join(READY).join(path), &place).await } else { Ok(()) }
    }

    fn replaced(&self, number: usize) -> FilePath {
        self.0.dir.join(&format!("{REPLACED}/{number}"))
    }

    /// Stops the holder of the lock and undoes its commit. [`Error::NotFound`] means that someone else got there first.
    pub(super) async fn evict(&self) -> Result<Recovery> {
        let Staging { output, dir, .. } = &self.0;
        if !dir.name().starts_with(VERSION) {
            return Err(Error::invalid(format!(
                "this version of Howdah did not write {dir}; run `howdah sweep {output}` of the version that did"
            )));
        }
        let stopped = Self(self.0.at(layout::stopped(dir)));
        self.0.rename(dir, &stopped.0.dir).await.map_err(|error| match error {
            Error::Denied { reason, .. } => Error::denied(
                output,
                format!("a job died in its commit there, and its owner must run `howdah sweep {output}`: {reason}"),
            ),
            error => error,
        })?;
        let recovery = stopped.pulsing(stopped.undo()).await?;
        stopped.leave(&ended(output)).await.map(|()| recovery)
    }

    /// Moves this folder out of the lock, to `ended`, and deletes it.
    pub(super) async fn leave(&self, ended: &FilePath) -> Result<()> {
        let Staging { volume, output, dir } = &self.0;
        self.0.rename(dir, ended).await?;
        // This fails, rightly, if the lock is now another job's.
        let _ = volume.delete(&output.join(OutputTarget::MERGE_LOCK), false).await;
        if let Err(error) = volume.delete(ended, true).await {
            tracing::warn!("{ended} is left for `howdah sweep {output}` to delete: {error}");
        }
        Ok(())
    }

    async fn undo(&self) -> Result<Recovery> {
        let Staging { volume, output, dir } = &self.0;
        let Some(plan) = volume.status(&dir.join(PLAN)).await? else { return Ok(Recovery::Cleared) };
        let chunks: Vec<_> = volume.read(&plan.file_version(), 0..plan.length).await?.try_collect().await?;
        let paths =
            String::from_utf8_lossy(&chunks.concat()).split_terminator('\0').map(String::from).collect::<Vec<_>>();
        if let Some(path) = paths.iter().find(|path| output.join(path).relative_to(output) != Some(path)) {
            return Err(Error::invalid(format!(
                "{} names {path:?}, which is outside its output; delete it",
                plan.path
            )));
        }
        for_all(paths.clone(), |path| self.take_back(path)).await?;
        for_all(paths.into_iter().enumerate().collect(), |(number, path)| self.put_back(number, path)).await?;
        Ok(Recovery::Restored)
    }

    /// What another program has written to since stays as it is.
    async fn take_back(&self, path: String) -> Result<()> {
        let Staging { volume, output, dir } = &self.0;
        let job = &layout::job_of(dir)[VERSION.len()..];
        let (mut found, mut has_own) = (Vec::from_iter(volume.status(&output.join(&path)).await?), false);
        while let Some(FileStatus { path, is_dir, .. }) = found.pop() {
            match is_dir {
                true => found.extend(volume.list(&path).await?),
                false if path.name().contains(job) => has_own = true,
                false => return Ok(()),
            }
        }
        if has_own { self.0.rename(&output.join(&path), &dir.join(READY).join(&path)).await } else { Ok(()) }
    }

    async fn put_back(&self, number: usize, path: String) -> Result<()> {
        let Staging { volume, output, dir } = &self.0;
        let (old, place) = (self.replaced(number), output.join(&path));
        if volume.status(&old).await?.is_none() {
            return Ok(());
        }
        volume.create_dir(&place.join("..")).await?;
        let Some(occupant) = volume.status(&place).await? else { return self.0.rename(&old, &place).await };
        // A metastore makes an empty folder for a partition that it is told of.
        if occupant.is_dir && volume.list(&place).await?.is_empty() {
            volume.delete(&place, false).await?;
            return self.0.rename(&old, &place).await;
        }
        // Whoever wrote there built on the finished step, which therefore stands.
        if volume.status(&dir.join(READY).join(&path)).await?.is_none() {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "a job that died set {place} aside as {old}, and something else has taken its place; delete the one that \
             you do not want, then run: howdah sweep {output}"
        )))
    }
}
