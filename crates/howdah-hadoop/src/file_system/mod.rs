//! What every store can do, and the registry that finds the store of a path.

mod local;
mod local_access;
mod registry;
mod renaming;
mod status;
mod umask;
mod view;

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};

#[cfg(test)]
pub(crate) use self::local::LocalDisk;
pub(crate) use self::local_access::user_id;
pub use self::registry::{Connector, FileSystems};
pub use self::renaming::{RenamingFileSystem, Volume};
pub(crate) use self::renaming::{ScratchFile, UNFINISHED_SUFFIX, for_all, rename_checked};
pub use self::status::{BlockHost, BlockLocation, FileStatus, FileVersion};
pub use self::umask::umask;
pub(crate) use self::view::MountTable;
pub use self::view::ViewConnector;
use crate::object_store_0_13::{FileSystemStore, ObjectStore};
use crate::{Committer, Error, FilePath, Result};

/// The bytes of a read, in order. It ends at its first error.
pub type ByteStream = BoxStream<'static, Result<Bytes>>;

/// How many folders a recursive listing reads at once.
const CONCURRENT_LISTINGS: usize = 16;

/// One store: a local disk, an HDFS cluster or a bucket.
///
/// A read-only store needs only `status`, `list` and `read`. A store with folders and an atomic
/// rename implements [`Volume`] instead, and gets the rest from [`RenamingFileSystem`].
#[async_trait]
pub trait FileSystem: Send + Sync + Debug + 'static {
    /// Describes `path`, with block locations; `None` if nothing is there.
    async fn status(&self, path: &FilePath) -> Result<Option<FileStatus>>;

    /// The children of `dir` sorted by path, with block locations. Hidden names are included.
    ///
    /// A missing `dir` is [`Error::NotFound`], and a file lists as itself.
    async fn list(&self, dir: &FilePath) -> Result<Vec<FileStatus>>;

    /// Every file and folder below `dir`, sorted by path. Otherwise like [`list`](Self::list).
    async fn list_recursive(&self, dir: &FilePath) -> Result<Vec<FileStatus>> {
        let mut found = Vec::new();
        let mut level = self.list(dir).await?;
        while !level.is_empty() {
            let folders: Vec<_> = level.iter().filter(|entry| entry.is_dir).map(|entry| entry.path.clone()).collect();
            found.append(&mut level);
            level = stream::iter(folders)
                .map(|folder| async move { self.list(&folder).await })
                .buffer_unordered(CONCURRENT_LISTINGS)
                .try_concat()
                .await?;
        }
        found.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(found)
    }

    /// Streams the part of `range` that lies within `file.length`, in bounded memory.
    ///
    /// It gives all of those bytes or an error: [`Error::Changed`] if the file is no longer `file`.
    async fn read(&self, file: &FileVersion, range: Range<u64>) -> Result<ByteStream>;

    /// Starts a file that appears whole when the writer finishes, or not at all. Missing folders are made.
    ///
    /// Without `overwrite`, finishing fails with [`Error::AlreadyExists`] if `path` is taken.
    async fn create(&self, path: &FilePath, _overwrite: bool) -> Result<Box<dyn FileWriter>> {
        Err(read_only(path))
    }

    /// Makes the folder `dir` and any missing above it.
    async fn create_dir(&self, dir: &FilePath) -> Result<()> {
        Err(read_only(dir))
    }

    /// Makes the folder `dir`, or closes an existing one, so that only this user can enter it.
    ///
    /// Missing folders above it are made as usual. Another user's folder is an error. A store whose folders have no
    /// owners, such as a bucket, does nothing.
    async fn create_private_dir(&self, _dir: &FilePath) -> Result<()> {
        Ok(())
    }

    /// Removes a file, or a folder with all it holds. A missing `path` is no error.
    async fn delete(&self, path: &FilePath) -> Result<()> {
        Err(read_only(path))
    }

    /// The one name of `path`, which need not exist, with links and other aliases resolved.
    async fn resolve(&self, path: &FilePath) -> Result<FilePath> {
        Ok(path.clone())
    }

    /// How jobs publish their output here; `None` if the store is read-only.
    fn committer(&self) -> Option<&dyn Committer> {
        None
    }

    /// How several processes write parts of one file here, if they can.
    fn multipart(&self) -> Option<&dyn Multipart> {
        None
    }

    /// This store for libraries that take an `object_store` 0.13 store. Its keys start at `root`.
    fn object_store_0_13(self: Arc<Self>, root: &FilePath) -> Arc<dyn ObjectStore> {
        Arc::new(FileSystemStore::new(self, root.clone()))
    }
}

impl dyn FileSystem {
    /// Reads all of the small file at `path`.
    pub async fn read_all(&self, path: &FilePath) -> Result<Bytes> {
        let file = self.status(path).await?.ok_or_else(|| Error::not_found(path))?.file_version();
        let chunks: Vec<Bytes> = self.read(&file, 0..file.length).await?.try_collect().await?;
        Ok(chunks.concat().into())
    }

    /// Writes `data` as the file at `path`. See [`FileSystem::create`].
    pub async fn write_all(&self, path: &FilePath, data: Bytes, overwrite: bool) -> Result<()> {
        let mut writer = self.create(path, overwrite).await?;
        writer.write(data).await?;
        writer.finish().await
    }
}

fn read_only(path: &FilePath) -> Error {
    Error::invalid(format!("cannot change {path}: its file system is read-only"))
}

/// A file being written from start to end. After an error it can only be dropped.
#[async_trait]
pub trait FileWriter: Send {
    /// Appends `data`. Large pieces are faster.
    async fn write(&mut self, data: Bytes) -> Result<()>;

    /// Ends the file, and returns once the store has all of it.
    async fn finish(self: Box<Self>) -> Result<()>;

    /// Gives the file up and waits for the store to forget it. Dropping does so in the background.
    async fn abort(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

/// Builds one file from parts that different processes send. It appears whole or not at all.
#[async_trait]
pub trait Multipart: Send + Sync {
    /// The length that every part but the last must have in a file of `length` bytes.
    fn part_size(&self, length: u64) -> u64;

    /// Starts an upload to `path` and returns its id. The caller must complete or abort it.
    async fn begin(&self, path: &FilePath) -> Result<String>;

    /// Sends part `index`, counted from 0, and returns its receipt. Sending it again replaces it.
    async fn put_part(&self, path: &FilePath, upload: &str, index: usize, data: Vec<Bytes>) -> Result<String>;

    /// Publishes the parts whose receipts are given in order, replacing any file at `path`.
    async fn complete(&self, path: &FilePath, upload: &str, receipts: Vec<String>) -> Result<()>;

    /// Discards the upload. One that has already ended is no error.
    async fn abort(&self, path: &FilePath, upload: &str) -> Result<()>;

    /// The ids of the open uploads to exactly `path`, whoever began them.
    async fn open_uploads(&self, path: &FilePath) -> Result<Vec<String>>;
}
