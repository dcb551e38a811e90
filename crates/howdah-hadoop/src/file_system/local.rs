//! Local disk. Symbolic links are followed, except by delete and rename.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;

use super::local_access::{self, mode_for};
use crate::{
    ByteStream, Configuration, Connector, Error, FilePath, FileStatus, FileSystem, FileVersion, FileWriter,
    RenamingFileSystem, Result, Volume,
};

/// Hadoop's default for `fs.local.block.size`.
const DEFAULT_BLOCK_SIZE: u64 = 32 << 20;

/// Large enough to hide the hop to a blocking thread, small enough to stay in a core's cache.
const READ_SIZE: u64 = 1 << 20;

pub(super) struct LocalConnector;

#[async_trait]
impl Connector for LocalConnector {
    async fn connect(&self, _root: &FilePath, conf: &Configuration) -> Result<Arc<dyn FileSystem>> {
        let block_size = conf.get_size("fs.local.block.size")?.unwrap_or(DEFAULT_BLOCK_SIZE);
        if block_size == 0 {
            return Err(Error::setting("fs.local.block.size", "must be at least 1"));
        }
        Ok(Arc::new(RenamingFileSystem::new(LocalDisk { block_size, umask: super::umask(conf)?.unwrap_or(0) })))
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct LocalDisk {
    pub(crate) block_size: u64,
    pub(crate) umask: u32,
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::other(format!("local IO stopped: {error}")))?
}

/// Runs one system call on `path` off the runtime's workers.
async fn call<T: Send + 'static>(
    action: &'static str,
    path: &FilePath,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let path = path.clone();
    blocking(move || work(Path::new(path.path())).map_err(|error| Error::io(action, &path, error))).await
}

fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn version_of(metadata: &Metadata) -> String {
    format!("{:x}-{:x}.{:x}-{:x}", metadata.ino(), metadata.mtime(), metadata.mtime_nsec(), metadata.len())
}

impl LocalDisk {
    fn describe(self, path: FilePath, on_disk: &Path) -> Result<Option<FileStatus>> {
        let metadata = match fs::metadata(on_disk).or_else(|_| fs::symlink_metadata(on_disk)) {
            Ok(metadata) => metadata,
            Err(error) if is_missing(&error) => return Ok(None),
            Err(error) => return Err(Error::io("look at", path, error)),
        };
        let modified = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
        if metadata.is_dir() {
            return Ok(Some(FileStatus::dir(path, modified)));
        }
        // A pipe or a broken link must not pass for an empty file. With a length it is opened, and refused then.
        let length = if metadata.is_file() { metadata.len() } else { 1 };
        Ok(Some(FileStatus::file(path, length, self.block_size, modified, version_of(&metadata))))
    }

    fn list_dir(self, dir: &FilePath) -> Result<Vec<FileStatus>> {
        let on_disk = Path::new(dir.path());
        let status = self.describe(dir.clone(), on_disk)?.ok_or_else(|| Error::not_found(dir))?;
        if !status.is_dir {
            return Ok(vec![status]);
        }
        if on_disk.is_symlink() && leads_to_an_ancestor(on_disk) {
            return Err(Error::invalid(format!("{dir} is a link to a folder above it, so its listing has no end")));
        }
        let failed = |error| Error::io("list", dir, error);
        let mut children = Vec::new();
        for entry in fs::read_dir(on_disk).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            children.extend(self.describe(dir.join(&entry.file_name().to_string_lossy()), &entry.path())?);
        }
        children.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(children)
    }
}

fn leads_to_an_ancestor(link: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()));
    let target = identity(link);
    link.ancestors().skip(1).any(|ancestor| identity(ancestor) == target)
}

fn open_version(file: &FileVersion) -> Result<File> {
    let path = &file.path;
    let on_disk = Path::new(path.path());
    // Opening a pipe would wait for a writer, so look first.
    match fs::metadata(on_disk) {
        Ok(metadata) if metadata.is_file() => File::open(on_disk).map_err(|error| Error::io("read", path, error)),
        Ok(_) => {
            Err(Error::invalid(format!("{path} is not a regular file; save a pipe's or device's data to one first")))
        }
        Err(error) if on_disk.is_symlink() => Err(Error::invalid(format!("{path} is a broken link: {error}"))),
        Err(error) if !is_missing(&error) => Err(Error::io("read", path, error)),
        Err(_) if path.path().contains(char::REPLACEMENT_CHARACTER) => {
            Err(Error::invalid(format!("the name of {path} is not UTF-8; rename it")))
        }
        Err(_) => Err(Error::changed(path, "it was deleted, or is not on this machine")),
    }
}

/// Reads `length` bytes at `offset` without first zeroing the buffer, or fewer at the end of the file.
fn read_at(file: &File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut buffer = Vec::with_capacity(length);
    while buffer.len() < length {
        let filled = buffer.len();
        let position = libc::off_t::try_from(offset + filled as u64).map_err(io::Error::other)?;
        let spare = &mut buffer.spare_capacity_mut()[..length - filled];
        // SAFETY: `spare` is valid for writes of its length, and `file` keeps the descriptor open.
        let count = unsafe { libc::pread(file.as_raw_fd(), spare.as_mut_ptr().cast(), spare.len(), position) };
        match usize::try_from(count).map_err(|_| io::Error::last_os_error()) {
            Ok(0) => break,
            // SAFETY: `pread` has filled `count` more bytes, all within the capacity.
            Ok(count) => unsafe { buffer.set_len(filled + count) },
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(buffer)
}

struct Reading {
    file: FileVersion,
    opened: Option<File>,
    rest: Range<u64>,
}

impl Reading {
    fn next_chunk(mut self) -> Result<Option<(Bytes, Self)>> {
        let opened = self.opened.take().map_or_else(|| open_version(&self.file), Ok)?;
        let length = READ_SIZE.min(self.rest.end - self.rest.start);
        let failed = |error| Error::io("read", &self.file.path, error);
        let chunk = read_at(&opened, self.rest.start, length as usize).map_err(failed)?;

        // Checked after the read, so that no byte of a later state is ever handed out.
        let metadata = opened.metadata().map_err(failed)?;
        if metadata.len() != self.file.length {
            let reason = format!("its length went from {} to {} bytes", self.file.length, metadata.len());
            return Err(Error::changed(&self.file.path, reason));
        }
        if version_of(&metadata) != self.file.version || chunk.len() as u64 != length {
            return Err(Error::changed(&self.file.path, "it was rewritten or replaced"));
        }
        self.rest.start += length;
        self.opened = Some(opened);
        Ok(Some((chunk.into(), self)))
    }
}

fn rename_if_free(from: &Path, to: &Path) -> io::Result<()> {
    let is_dir = fs::symlink_metadata(from)?.is_dir();
    // A link fails atomically if the name is taken, but not every file system has links.
    if !is_dir && fs::hard_link(from, to).is_ok() {
        return fs::remove_file(from);
    }
    if fs::symlink_metadata(to).is_ok() {
        return Err(ErrorKind::AlreadyExists.into());
    }
    // A folder can replace only an empty folder, so losing a race here destroys nothing.
    fs::rename(from, to).map_err(|error| match error.kind() {
        ErrorKind::DirectoryNotEmpty => ErrorKind::AlreadyExists.into(),
        _ => error,
    })
}

#[async_trait]
impl Volume for LocalDisk {
    async fn status(&self, path: &FilePath) -> Result<Option<FileStatus>> {
        let (disk, path) = (*self, path.clone());
        blocking(move || disk.describe(path.clone(), Path::new(path.path()))).await
    }

    async fn list(&self, dir: &FilePath) -> Result<Vec<FileStatus>> {
        let (disk, dir) = (*self, dir.clone());
        blocking(move || disk.list_dir(&dir)).await
    }

    async fn read(&self, file: &FileVersion, range: Range<u64>) -> Result<ByteStream> {
        let reading = Reading { file: file.clone(), opened: None, rest: range };
        Ok(Box::pin(futures::stream::try_unfold(reading, |reading| async move {
            if reading.rest.is_empty() { Ok(None) } else { blocking(move || reading.next_chunk()).await }
        })))
    }

    async fn create_new(&self, path: &FilePath) -> Result<Box<dyn FileWriter>> {
        let umask = self.umask;
        let create = move |path: &Path| {
            File::options().write(true).create_new(true).mode(mode_for(path, 0o666, umask)).open(path)
        };
        let file = call("create", path, create).await?;
        Ok(Box::new(LocalWriter { path: path.clone(), file: Arc::new(file) }))
    }

    async fn create_dir(&self, dir: &FilePath) -> Result<()> {
        let umask = self.umask;
        call("create", dir, move |dir| DirBuilder::new().recursive(true).mode(mode_for(dir, 0o777, umask)).create(dir))
            .await
    }

    async fn create_subdir(&self, dir: &FilePath) -> Result<()> {
        let umask = self.umask;
        call("create", dir, move |dir| DirBuilder::new().mode(mode_for(dir, 0o777, umask)).create(dir)).await
    }

    async fn create_private_subdir(&self, dir: &FilePath) -> Result<()> {
        call("create", dir, local_access::create_private_dir).await
    }

    async fn create_stand_in(&self, dir: &FilePath) -> Result<()> {
        // Where nothing is hidden, executors that run as other users keep whatever right to write they had.
        match call("look at", &dir.join(".."), local_access::is_open_to_all).await? {
            true => self.create_subdir(dir).await,
            false => self.create_private_subdir(dir).await,
        }
    }

    /// Unlike a listing, this copes with names that are not UTF-8.
    async fn move_contents(&self, from: &FilePath, to: &FilePath) -> Result<()> {
        let to = to.clone();
        let entries = call("list", from, |from| fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()).await?;
        blocking(move || {
            entries.iter().try_for_each(|entry| {
                let moved = fs::rename(entry.path(), Path::new(to.path()).join(entry.file_name()));
                moved.map_err(|error| Error::io("move", entry.path().display(), error))
            })
        })
        .await
    }

    async fn rename(&self, from: &FilePath, to: &FilePath, overwrite: bool) -> Result<()> {
        let (from, to) = (from.clone(), to.clone());
        blocking(move || {
            let (source, target) = (Path::new(from.path()), Path::new(to.path()));
            let renamed = if overwrite { fs::rename(source, target) } else { rename_if_free(source, target) };
            renamed.map_err(|error| match error.kind() {
                ErrorKind::NotFound => Error::not_found(&from),
                _ => Error::io("create", &to, error),
            })
        })
        .await
    }

    async fn delete(&self, path: &FilePath, recursive: bool) -> Result<()> {
        call("delete", path, move |path| {
            let deleted = fs::symlink_metadata(path).and_then(|metadata| match (metadata.is_dir(), recursive) {
                (true, true) => fs::remove_dir_all(path),
                (true, false) => fs::remove_dir(path),
                (false, _) => fs::remove_file(path),
            });
            deleted.or_else(|error| if is_missing(&error) { Ok(()) } else { Err(error) })
        })
        .await
    }

    async fn resolve(&self, path: &FilePath) -> Result<FilePath> {
        let resolved = call("resolve", path, |path| {
            let existing = path
                .ancestors()
                .find_map(|ancestor| Some(fs::canonicalize(ancestor).ok()?.join(path.strip_prefix(ancestor).ok()?)));
            Ok(existing.unwrap_or_else(|| path.to_owned()))
        });
        FilePath::local(resolved.await?)
    }

    async fn check_replaceable(&self, dir: &FilePath) -> Result<()> {
        let obstacle = call("look at", dir, |dir| {
            if std::env::current_dir().is_ok_and(|current| current.starts_with(dir)) {
                return Ok(Some("holds the working directory"));
            }
            let is_mounted = fs::metadata(dir)?.dev() != fs::metadata(dir.join(".."))?.dev();
            Ok(is_mounted.then_some("is a mount point"))
        });
        match obstacle.await? {
            Some(obstacle) => {
                Err(Error::invalid(format!("will not overwrite {dir}: it {obstacle}; name a folder inside it")))
            }
            None => Ok(()),
        }
    }
}

struct LocalWriter {
    path: FilePath,
    file: Arc<File>,
}

#[async_trait]
impl FileWriter for LocalWriter {
    async fn write(&mut self, data: Bytes) -> Result<()> {
        let file = self.file.clone();
        call("write", &self.path, move |_| (&*file).write_all(&data)).await
    }

    /// A network file system may report a full disk only when the file is closed, which dropping it would ignore.
    async fn finish(self: Box<Self>) -> Result<()> {
        let file = Arc::into_inner(self.file);
        let file = file.ok_or_else(|| Error::other(format!("a write to {} was cancelled", self.path)))?;
        // SAFETY: the descriptor is open, and `into_raw_fd` has given up the only handle to it.
        let close = move |_: &Path| match unsafe { libc::close(file.into_raw_fd()) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        };
        call("write", &self.path, close).await
    }
}
