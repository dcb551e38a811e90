//! How a job's output is published: tasks write pending files, and the driver commits the ones it chose.

mod merge;
mod notes;
mod part_writer;
mod rename;
mod target;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::runtime::Handle;

pub use self::merge::Merge;
pub use self::notes::NotedOutput;
pub use self::part_writer::PartWriter;
pub(crate) use self::rename::RenameCommitter;
pub use self::target::{OutputTarget, PendingFile};
use crate::{Error, FilePath, FileSystem, FileSystems, Result};

/// A store's way of publishing job output. Programs use [`OutputJob`], which checks their requests first.
#[async_trait]
pub trait Committer: Send + Sync {
    /// Claims the output for one job, leaving existing data as it is.
    ///
    /// Without `overwrite`, an existing output or another job's claim is an error. With it, the other
    /// job must lose its power to commit.
    async fn begin(&self, target: &OutputTarget, overwrite: bool) -> Result<Box<dyn JobCommit>>;

    /// Admits the tasks of a job that will merge its files into the output, beside any others that will.
    async fn begin_merge(&self, target: &OutputTarget) -> Result<Box<dyn JobCommit>> {
        Err(Error::invalid(format!("cannot add to {}: its file system writes only whole folders", target.output())))
    }

    /// See [`OutputJob::settle`].
    async fn settle(&self, _folder: &FilePath) -> Result<()> {
        Ok(())
    }

    /// Starts a file that will be called `name` if it is committed, and that no reader sees until then.
    async fn create(&self, target: &OutputTarget, name: &str) -> Result<Box<dyn PendingWriter>>;

    /// See [`OutputJob::sweep`]. `path` is resolved.
    async fn sweep(&self, _path: &FilePath, _older_than: Duration) -> Result<Vec<(FilePath, Recovery)>> {
        Ok(Vec::new())
    }
}

/// What a sweep did about the job that held an output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recovery {
    /// The job died in its commit, and the old output is back.
    Restored,
    /// The job died in its commit, which has now been finished.
    Completed,
    /// The job's files were removed, and the output is as the job left it.
    Cleared,
    /// The job may be alive, and was left alone.
    Busy,
}

/// A [`Committer`]'s hold on one job's output.
#[async_trait]
pub trait JobCommit: Send + Sync {
    /// Publishes exactly `files` with a `_SUCCESS` file, and clears away the rest of the job.
    async fn commit(&mut self, files: Vec<PendingFile>) -> Result<()>;

    /// See [`OutputJob::merge`]. Only the jobs of [`Committer::begin_merge`] can.
    async fn merge(&mut self, _files: Vec<PendingFile>, _merge: Merge) -> Result<()> {
        Err(Error::invalid("a job that writes a whole folder cannot merge; start it with OutputJob::begin_merge"))
    }

    /// Clears away what this job wrote, and nothing else. It also follows a failed `commit`.
    async fn abort(&mut self) -> Result<()>;
}

/// One attempt's file while it is written. Dropping it discards the file.
#[async_trait]
pub trait PendingWriter: Send {
    /// Appends `data`. Large pieces are faster.
    async fn write(&mut self, data: Bytes) -> Result<()>;

    /// Stores the rest of the file, still unseen, and returns what the driver needs to commit it.
    async fn finish(self: Box<Self>) -> Result<PendingFile>;
}

/// The driver's side of one job's output.
///
/// Nothing is visible until [`commit`](Self::commit). Dropping the job aborts it in the background.
///
/// ```
/// # use howdah_hadoop::{Configuration, FilePath, FileSystems, OutputJob};
/// # tokio::runtime::Runtime::new()?.block_on(async {
/// # let dir = tempfile::tempdir()?;
/// let fs = FileSystems::new(Configuration::default());
/// let job = OutputJob::begin(&fs, &FilePath::local(dir.path().join("out"))?, false, &[]).await?;
///
/// let mut part = job.target().create(&fs, "attempt-0", "part-00000").await?;
/// part.write("hello\n".into()).await?;
/// job.commit(vec![part.finish().await?]).await?;
///
/// assert!(dir.path().join("out/_SUCCESS").exists());
/// # Ok::<(), std::io::Error>(()) })?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[must_use = "a job that is dropped is aborted"]
pub struct OutputJob {
    target: OutputTarget,
    /// `None` once the job has ended.
    hold: Option<Box<dyn JobCommit>>,
    note: Option<NotedOutput>,
    runtime: Handle,
}

impl OutputJob {
    /// Claims the folder `output`. `inputs` are the files that the job reads.
    ///
    /// Without `overwrite`, it fails if `output` exists or another job has claimed it. With it, the old
    /// output stays until the commit, another job's claim is taken over, and it fails if `output` holds an input.
    pub async fn begin(fs: &FileSystems, output: &FilePath, overwrite: bool, inputs: &[FilePath]) -> Result<Self> {
        let (store, resolved) = locate(fs, output).await?;
        if overwrite {
            refuse_to_replace_inputs(fs, &store, output, &resolved, inputs).await?;
        }
        let target = OutputTarget::for_new_job(resolved, false);
        let hold = committer(&*store, output)?.begin(&target, overwrite).await?;
        Ok(Self { target, hold: Some(hold), note: None, runtime: Handle::current() })
    }

    /// Starts a job that adds files to the folder `output`, which need not exist, and may replace some of it.
    ///
    /// Any number of these may run at once, and their commits take turns. Each file's name gets
    /// [`OutputTarget::job`] before its suffixes, which keeps it apart from those that are there.
    pub async fn begin_merge(fs: &FileSystems, output: &FilePath) -> Result<Self> {
        let (store, resolved) = locate(fs, output).await?;
        let target = OutputTarget::for_new_job(resolved, true);
        let hold = committer(&*store, output)?.begin_merge(&target).await?;
        Ok(Self { target, hold: Some(hold), note: None, runtime: Handle::current() })
    }

    /// Makes `folder` fit to be listed: waits for a merge that is being committed there, and settles one whose job died.
    pub async fn settle(fs: &FileSystems, folder: &FilePath) -> Result<()> {
        let resolved = fs.get(folder).await?.resolve(folder).await?;
        match fs.get(&resolved).await?.committer() {
            Some(committer) => committer.settle(&resolved).await,
            None => Ok(()),
        }
    }

    /// Lists the job as a [`NotedOutput`] until it ends, so that `howdah sweep` finds it with no path if this process
    /// is killed.
    pub async fn noted(mut self, fs: &FileSystems) -> Self {
        match NotedOutput::write(fs, &self.target).await {
            Ok(note) => self.note = Some(note),
            Err(error) => tracing::info!("a sweep must be given the path {}: {error}", self.target.output()),
        }
        self
    }

    /// Settles the jobs that hold the output `path`, or an output below it, and have been silent for `older_than`.
    ///
    /// A job that died in its commit is settled whatever its age. Each output is left whole, if it ever was.
    pub async fn sweep(fs: &FileSystems, path: &FilePath, older_than: Duration) -> Result<Vec<(FilePath, Recovery)>> {
        let resolved = fs.get(path).await?.resolve(path).await?;
        committer(&*fs.get(&resolved).await?, path)?.sweep(&resolved, older_than).await
    }

    /// What tasks need in order to write for this job.
    pub fn target(&self) -> OutputTarget {
        self.target.clone()
    }

    /// Publishes exactly `files` and then `_SUCCESS`, and discards every other attempt.
    ///
    /// If it fails, the job is aborted. Once begun it runs to its end, even if this future is dropped.
    pub async fn commit(self, files: Vec<PendingFile>) -> Result<()> {
        self.end(files, None).await
    }

    /// Like [`commit`](Self::commit), for a job of [`begin_merge`](Self::begin_merge) that does more than append.
    pub async fn merge(self, files: Vec<PendingFile>, merge: Merge) -> Result<()> {
        self.end(files, Some(merge)).await
    }

    async fn end(mut self, files: Vec<PendingFile>, merge: Option<Merge>) -> Result<()> {
        let checked = self.target.check_files(&files);
        let checked = checked.and(merge.iter().try_for_each(|merge| merge.check(self.target.output())));
        let Some(mut hold) = self.hold.take() else { return Err(Error::output_lost(self.target.output())) };
        let note = self.note.take();
        let committing = self.runtime.spawn(async move {
            let outcome = async {
                checked?;
                match merge {
                    Some(merge) => hold.merge(files, merge).await,
                    None => hold.commit(files).await,
                }
            }
            .await;
            match (&outcome, note) {
                (Ok(()), Some(note)) => note.forget(),
                (Ok(()), None) => {}
                (Err(_), note) => abort_or_warn(hold, note).await,
            }
            outcome
        });
        committing
            .await
            .map_err(|error| Error::other(format!("the commit of {} stopped: {error}", self.target.output())))?
    }

    /// Discards everything that this job's attempts wrote, finished or not. Any old output stays.
    pub async fn abort(mut self) -> Result<()> {
        match self.hold.take() {
            Some(hold) => abort(hold, self.note.take()).await,
            None => Ok(()),
        }
    }
}

impl Drop for OutputJob {
    fn drop(&mut self) {
        if let Some(hold) = self.hold.take() {
            self.runtime.spawn(abort_or_warn(hold, self.note.take()));
        }
    }
}

impl fmt::Debug for OutputJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OutputJob").field("target", &self.target).finish_non_exhaustive()
    }
}

async fn abort(mut hold: Box<dyn JobCommit>, note: Option<NotedOutput>) -> Result<()> {
    hold.abort().await?;
    if let Some(note) = note {
        note.forget();
    }
    Ok(())
}

async fn abort_or_warn(hold: Box<dyn JobCommit>, note: Option<NotedOutput>) {
    if let Err(error) = abort(hold, note).await {
        tracing::warn!("a failed job's files are left for `howdah sweep`: {error}");
    }
}

async fn locate(fs: &FileSystems, output: &FilePath) -> Result<(Arc<dyn FileSystem>, FilePath)> {
    let resolved = fs.get(output).await?.resolve(output).await?;
    if resolved.parent().is_none() {
        return Err(Error::invalid(format!("the output {output} is a root folder; name a folder inside it")));
    }
    // A view's folders are on other file systems.
    Ok((fs.get(&resolved).await?, resolved))
}

fn committer<'a>(store: &'a dyn FileSystem, output: &FilePath) -> Result<&'a dyn Committer> {
    store
        .committer()
        .ok_or_else(|| Error::invalid(format!("cannot write {output}: its file system takes no job output")))
}

async fn refuse_to_replace_inputs(
    fs: &FileSystems,
    store: &Arc<dyn FileSystem>,
    output: &FilePath,
    resolved_output: &FilePath,
    inputs: &[FilePath],
) -> Result<()> {
    let mut other_clusters = BTreeSet::new();
    for input in inputs.iter().collect::<BTreeSet<_>>() {
        let input_store = fs.get(input).await?;
        let resolved = input_store.resolve(input).await?;
        let mut is_inside = input.starts_with(output) || resolved.starts_with(resolved_output);

        // One cluster may go by a nameservice, a host name and an address. Only the file itself can tell.
        let namesake = resolved_output.with_path(resolved.path());
        if !is_inside
            && resolved.scheme() == "hdfs"
            && resolved.scheme() == namesake.scheme()
            && namesake.starts_with(resolved_output)
            && other_clusters.insert(resolved.authority().to_owned())
            && let (Some(a), Some(b)) = (input_store.status(input).await?, store.status(&namesake).await?)
        {
            is_inside = (a.version, a.modified, a.length) == (b.version, b.modified, b.length);
        }
        if is_inside {
            return Err(Error::invalid(format!(
                "will not overwrite {output}: it holds the job's input {input}; write to another folder"
            )));
        }
    }
    Ok(())
}
