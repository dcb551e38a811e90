//! A whole file system from the few primitives of a store that has folders and an atomic rename.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, StreamExt, TryStreamExt};
use uuid::Uuid;

use crate::commit::RenameCommitter;
use crate::{ByteStream, Committer, Error, FilePath, FileStatus, FileSystem, FileVersion, FileWriter, Result};

/// Ends the hidden name under which a file is written before it is renamed into place.
pub(crate) const UNFINISHED_SUFFIX: &str = ".howdah-unfinished";

const CONCURRENT_CALLS: usize = 32;

/// The primitives of a store with folders and an atomic rename, such as local disk or HDFS.
#[async_trait]
pub trait Volume: Send + Sync + Debug + 'static {
    /// See [`FileSystem::status`].
    async fn status(&self, path: &FilePath) -> Result<Option<FileStatus>>;

    /// See [`FileSystem::list`].
    async fn list(&self, dir: &FilePath) -> Result<Vec<FileStatus>>;

    /// See [`FileSystem::read`]. `range` is not empty and lies within `file.length`.
    async fn read(&self, file: &FileVersion, range: Range<u64>) -> Result<ByteStream>;

    /// Creates a new file, written in place.
    ///
    /// It must not make missing folders but fail with [`Error::NotFound`]: that is what keeps a
    /// task from writing once its job has ended. The caller deletes a file that it does not finish.
    async fn create_new(&self, path: &FilePath) -> Result<Box<dyn FileWriter>>;

    /// Makes `dir` and any missing folder above it. An existing folder is no error.
    async fn create_dir(&self, dir: &FilePath) -> Result<()>;

    /// Makes the new folder `dir`. Like [`create_new`](Self::create_new), it must not make missing folders above it.
    ///
    /// The default looks first and then makes it. A store that can do both in one step should.
    async fn create_subdir(&self, dir: &FilePath) -> Result<()> {
        self.status(&dir.join("..")).await?.ok_or_else(|| Error::not_found(dir))?;
        self.create_dir(dir).await
    }

    /// Like [`FileSystem::create_private_dir`], in a folder that must exist. The default suits a store with no owners.
    async fn create_private_subdir(&self, dir: &FilePath) -> Result<()> {
        self.create_subdir(dir).await
    }

    /// Makes the subfolder `dir` such that it stands in for its parent once it is moved out.
    ///
    /// What is then made in it inherits what it would have in the parent, and is hidden from whoever cannot read there.
    async fn create_stand_in(&self, dir: &FilePath) -> Result<()> {
        self.create_private_subdir(dir).await
    }

    /// Atomically gives a file or folder the name `to`; it never moves `from` into `to`.
    ///
    /// A missing `from`, or a missing parent of `to`, is [`Error::NotFound`]. An existing `to` is
    /// [`Error::AlreadyExists`], unless `overwrite` is set, which is only ever done for files.
    async fn rename(&self, from: &FilePath, to: &FilePath, overwrite: bool) -> Result<()>;

    /// Moves each entry of the folder `from`, atomically, into the folder `to`, which has none of their names.
    async fn move_contents(&self, from: &FilePath, to: &FilePath) -> Result<()> {
        let moved = |entry: FileStatus| async move {
            rename_checked(self, &entry.path, &to.join(entry.path.name()), false).await
        };
        for_all(self.list(from).await?, moved).await
    }

    /// Removes a file or folder. A missing `path` is no error.
    ///
    /// Without `recursive`, a folder that holds anything is left alone and gives an error.
    async fn delete(&self, path: &FilePath, recursive: bool) -> Result<()>;

    /// See [`FileSystem::resolve`].
    async fn resolve(&self, path: &FilePath) -> Result<FilePath> {
        Ok(path.clone())
    }

    /// Fails if the existing folder `dir` must not or cannot be moved, and have its contents replaced by a job's output.
    async fn check_replaceable(&self, _dir: &FilePath) -> Result<()> {
        Ok(())
    }

    /// Fails if the quota of the folder `dir` would not admit the contents of `replacement` in place of its own.
    async fn check_room(&self, _dir: &FilePath, _replacement: &FilePath) -> Result<()> {
        Ok(())
    }
}

/// The [`FileSystem`] of a [`Volume`]: it publishes files and job output by renaming them.
#[derive(Debug)]
pub struct RenamingFileSystem {
    volume: Arc<dyn Volume>,
    committer: RenameCommitter,
}

impl RenamingFileSystem {
    /// Wraps `volume`.
    pub fn new(volume: impl Volume) -> Self {
        let volume: Arc<dyn Volume> = Arc::new(volume);
        Self { committer: RenameCommitter::new(volume.clone()), volume }
    }

    /// Those of the [unfinished](FileStatus::is_unfinished) files that were begun for one of `targets`.
    pub fn begun_for<'a>(mut unfinished: Vec<FilePath>, targets: impl Iterator<Item = &'a FilePath>) -> Vec<FilePath> {
        let targets = targets.take_while(|_| !unfinished.is_empty());
        let begun: BTreeSet<_> = targets.map(|target| (target.parent(), unfinished_prefix(target))).collect();
        let prefix = |file: &FilePath| file.name().split('-').next().unwrap_or_default().to_owned();
        unfinished.retain(|file| begun.contains(&(file.parent(), prefix(file))));
        unfinished
    }
}

/// A checksum stands for the target's name, which may be too long to add to.
fn unfinished_prefix(target: &FilePath) -> String {
    format!(".{:08x}", crc32fast::hash(target.name().as_bytes()))
}

#[async_trait]
impl FileSystem for RenamingFileSystem {
    async fn status(&self, path: &FilePath) -> Result<Option<FileStatus>> {
        self.volume.status(path).await
    }

    async fn list(&self, dir: &FilePath) -> Result<Vec<FileStatus>> {
        self.volume.list(dir).await
    }

    async fn read(&self, file: &FileVersion, range: Range<u64>) -> Result<ByteStream> {
        let range = range.start..range.end.min(file.length);
        if range.is_empty() {
            return Ok(Box::pin(futures::stream::empty()));
        }
        self.volume.read(file, range).await
    }

    async fn create(&self, path: &FilePath, overwrite: bool) -> Result<Box<dyn FileWriter>> {
        let dir = path.parent().ok_or_else(|| Error::invalid(format!("{path} is a folder, not a file")))?;
        let hidden = dir.join(&format!("{}-{}{UNFINISHED_SUFFIX}", unfinished_prefix(path), Uuid::new_v4().simple()));
        let file = match ScratchFile::create(&self.volume, hidden.clone()).await {
            Err(error) if error.is_not_found() => {
                self.volume.create_dir(&dir).await?;
                ScratchFile::create(&self.volume, hidden).await?
            }
            created => created?,
        };
        Ok(Box::new(RenamingWriter { file, target: path.clone(), overwrite }))
    }

    async fn create_dir(&self, dir: &FilePath) -> Result<()> {
        self.volume.create_dir(dir).await
    }

    async fn create_private_dir(&self, dir: &FilePath) -> Result<()> {
        let parent = dir.parent().ok_or_else(|| Error::invalid(format!("will not make the root {dir} private")))?;
        self.volume.create_dir(&parent).await?;
        self.volume.create_private_subdir(dir).await
    }

    async fn delete(&self, path: &FilePath) -> Result<()> {
        if path.parent().is_none() {
            return Err(Error::invalid(format!("will not delete {path}, the root of its file system")));
        }
        self.volume.delete(path, true).await
    }

    async fn resolve(&self, path: &FilePath) -> Result<FilePath> {
        self.volume.resolve(path).await
    }

    fn committer(&self) -> Option<&dyn Committer> {
        Some(&self.committer)
    }
}

/// A new file that is deleted on drop, unless it is kept.
pub(crate) struct ScratchFile {
    volume: Arc<dyn Volume>,
    path: FilePath,
    writer: Option<Box<dyn FileWriter>>,
    runtime: tokio::runtime::Handle,
    delete_on_drop: bool,
}

impl ScratchFile {
    pub(crate) async fn create(volume: &Arc<dyn Volume>, path: FilePath) -> Result<Self> {
        let writer = Some(volume.create_new(&path).await?);
        Ok(Self {
            volume: volume.clone(),
            path,
            writer,
            runtime: tokio::runtime::Handle::current(),
            delete_on_drop: true,
        })
    }

    pub(crate) fn path(&self) -> &FilePath {
        &self.path
    }

    pub(crate) async fn write(&mut self, data: Bytes) -> Result<()> {
        let mut writer = self.take_writer()?;
        writer.write(data).await?;
        self.writer = Some(writer);
        Ok(())
    }

    pub(crate) async fn close(&mut self) -> Result<()> {
        self.take_writer()?.finish().await
    }

    pub(crate) fn keep(mut self) {
        self.delete_on_drop = false;
    }

    async fn discard(mut self) -> Result<()> {
        self.writer = None;
        self.volume.delete(&self.path, false).await?;
        self.delete_on_drop = false;
        Ok(())
    }

    /// A write that failed or was cancelled leaves no writer, so a file with a gap is never finished.
    fn take_writer(&mut self) -> Result<Box<dyn FileWriter>> {
        self.writer.take().ok_or_else(|| Error::other(format!("an earlier write to {} failed", self.path)))
    }
}

impl Drop for ScratchFile {
    fn drop(&mut self) {
        if self.delete_on_drop {
            let (volume, path) = (self.volume.clone(), self.path.clone());
            self.runtime.spawn(async move { volume.delete(&path, false).await });
        }
    }
}

struct RenamingWriter {
    file: ScratchFile,
    target: FilePath,
    overwrite: bool,
}

#[async_trait]
impl FileWriter for RenamingWriter {
    async fn write(&mut self, data: Bytes) -> Result<()> {
        self.file.write(data).await
    }

    async fn finish(self: Box<Self>) -> Result<()> {
        let Self { mut file, target, overwrite } = *self;
        let published = async {
            file.close().await?;
            rename_checked(&*file.volume, &file.path, &target, overwrite).await
        }
        .await;
        match published {
            Ok(()) => file.keep(),
            Err(_) => drop(file.discard().await),
        }
        published
    }

    async fn abort(self: Box<Self>) -> Result<()> {
        self.file.discard().await
    }
}

/// Makes one call for each of `items`, many at a time, and stops at the first error.
pub(crate) async fn for_all<T, F: Future<Output = Result<()>>>(items: Vec<T>, call: impl FnMut(T) -> F) -> Result<()> {
    stream::iter(items).map(call).buffer_unordered(CONCURRENT_CALLS).try_collect().await
}

/// Renames, and looks at what happened if the answer was lost on the way back.
pub(crate) async fn rename_checked(
    volume: &(impl Volume + ?Sized),
    from: &FilePath,
    to: &FilePath,
    overwrite: bool,
) -> Result<()> {
    match volume.rename(from, to, overwrite).await {
        Err(error) if error.is_retryable() => match volume.status(from).await? {
            Some(_) => volume.rename(from, to, overwrite).await,
            // A source that went together with its folder was removed, not renamed.
            None if volume.status(to).await?.is_some() && volume.status(&from.join("..")).await?.is_some() => Ok(()),
            None => Err(error),
        },
        outcome => outcome,
    }
}
