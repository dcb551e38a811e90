//! Map outputs on an executor's own disk. They are not synced: what a crash loses is computed again.

use std::fs::{self, DirEntry, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use tempfile::{NamedTempFile, TempPath};

use super::layout::{self, Application};
use super::usage::Usage;
use super::windows::Windows;
use crate::disk::{WRITE_BUFFER_BYTES, create_private_folder, read_at};
use crate::runs::Contents;
use crate::{Error, FileId, FileRange, Result, blocking};

/// A cancelled write stops after at most this much.
const WRITE_STEP: u64 = 4 << 20;

#[derive(Clone, Debug)]
pub(super) struct Local {
    root: Arc<Path>,
    windows: Arc<Windows>,
}

impl Local {
    pub(super) fn new(dir: &Path) -> Self {
        Self { root: dir.join(layout::ROOT).into(), windows: Arc::default() }
    }

    pub(super) fn folder(&self, application: Application<'_>) -> PathBuf {
        self.root.join(application.folder())
    }

    fn shuffle_folder(&self, file: &FileId) -> Result<PathBuf> {
        Ok(self.folder(Application::new(&file.application)?).join(file.shuffle.to_string()))
    }

    pub(super) async fn write(&self, file: &FileId, contents: Contents) -> Result<()> {
        let folder = self.shuffle_folder(file)?;
        let path = folder.join(layout::file_name(file));
        let mut state = (None, contents);
        let written = loop {
            let folder = folder.clone();
            state = blocking(move || write_step(&folder, state.0, state.1)).await?;
            if state.1.remaining() == 0
                && let Some(written) = state.0.take()
            {
                break written;
            }
        };
        // Renaming here, with no await after it, means that a cancelled write never leaves a file.
        written.persist(&path).map(drop).map_err(|failure| Error::io("write shuffle file", &path, failure.error))
    }

    pub(super) async fn read(&self, ranges: Vec<FileRange>) -> Result<Vec<Bytes>> {
        let (store, found, count) = (self.clone(), self.windows.find(&ranges), ranges.len());
        if found.iter().all(Option::is_some) {
            return Ok(found.into_iter().flatten().collect());
        }
        let read = move |(range, found): (_, Option<Bytes>)| found.map_or_else(|| store.read_range(range, count), Ok);
        blocking(move || ranges.into_iter().zip(found).map(read).collect()).await
    }

    /// Reads one of the `count` ranges of a request.
    fn read_range(&self, FileRange { file, range }: FileRange, count: usize) -> Result<Bytes> {
        let path = self.shuffle_folder(&file)?.join(layout::file_name(&file));
        let opened = File::open(&path).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => Error::missing(path.display()),
            _ => Error::io("open shuffle file", &path, cause),
        })?;
        let Some(around) = self.windows.around(&range, count) else { return read_at(&opened, &path, range) };
        let length = opened.metadata().map_err(|cause| Error::io("read", &path, cause))?.len();
        let window = read_at(&opened, &path, around.start..around.end.min(length).max(range.end))?;
        self.windows.keep(file, around.start, window.clone());
        // A slice would keep the whole window for as long as the reducer takes.
        Ok(Bytes::copy_from_slice(&window[(range.start - around.start) as usize..(range.end - around.start) as usize]))
    }

    pub(super) fn move_into(&self, folder: &Path, file: &FileId) -> Option<TempPath> {
        let path = Some(self.shuffle_folder(file).ok()?.join(layout::file_name(file))).filter(|path| path.exists())?;
        let moved = temporary_file(folder).ok()?.into_temp_path();
        fs::rename(path, &moved).ok().map(|()| moved)
    }

    pub(super) async fn keep_alive(&self, application: Application<'_>) -> Result<()> {
        let folder = self.folder(application);
        blocking(move || {
            let mut private = File::options();
            private.write(true).create(true).truncate(true).mode(0o600);
            create_private_folder(&folder)
                .and_then(|()| private.open(folder.join(layout::ALIVE))?.write_all(b"\n"))
                .map_err(|cause| Error::io("write to", &folder, cause))
        })
        .await
    }

    pub(super) async fn applications(&self) -> Result<Vec<String>> {
        let root = self.root.clone();
        blocking(move || {
            let entries = entries(&root).map_err(|cause| Error::io("list", &root, cause))?;
            Ok(entries.into_iter().filter_map(|entry| entry.file_name().into_string().ok()).collect())
        })
        .await
    }

    pub(super) async fn usage(&self, application: Application<'_>) -> Result<Usage> {
        let folder = self.folder(application);
        blocking(move || {
            let mut usage = Usage::default();
            let mut add = |file: &DirEntry| {
                let metadata = file.metadata()?;
                metadata.modified().map(|modified| usage.add(metadata.len(), modified))
            };
            visit(&folder, &mut add, &|_| ()).map_err(|cause| Error::io("list", &folder, cause))?;
            Ok(usage)
        })
        .await
    }

    pub(super) async fn remove(&self, application: Application<'_>, shuffle: Option<u64>) -> Result<()> {
        self.windows.forget();
        let mut folder = self.folder(application);
        folder.extend(shuffle.map(|shuffle| shuffle.to_string()));
        // A folder that will not go holds someone else's file, or a new one of ours.
        let remove_if_empty = |folder: &Path| drop(fs::remove_dir(folder));
        blocking(move || {
            visit(&folder, &mut |file| fs::remove_file(file.path()), &remove_if_empty)
                .map_err(|cause| Error::io("remove", &folder, cause))
        })
        .await
    }
}

/// Writes the next part of `contents`, to a new file in `folder` if there is none yet.
fn write_step(
    folder: &Path,
    file: Option<NamedTempFile>,
    mut contents: Contents,
) -> Result<(Option<NamedTempFile>, Contents)> {
    let file = file.map_or_else(|| temporary_file(folder), Ok)?;
    let mut out = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file.as_file());
    let written = contents.next_part(WRITE_STEP)?.into_iter().try_for_each(|chunk| out.write_all(&chunk));
    written.and_then(|()| out.flush()).map_err(|cause| Error::io("write a shuffle file in", folder, cause))?;
    drop(out);
    Ok((Some(file), contents))
}

/// Calls `on_file` for each of our files below `folder`, and then `on_folder`. It follows no links, and passes over
/// what others remove meanwhile.
fn visit(
    folder: &Path,
    on_file: &mut dyn FnMut(&DirEntry) -> io::Result<()>,
    on_folder: &dyn Fn(&Path),
) -> io::Result<()> {
    if !unless_gone(fs::symlink_metadata(folder).map(|metadata| metadata.is_dir()))? {
        return Ok(());
    }
    for entry in entries(folder)? {
        unless_gone(entry.file_type().and_then(|kind| match entry.file_name().to_str() {
            Some(name) if kind.is_file() && layout::is_ours(name) => on_file(&entry),
            _ => visit(&entry.path(), on_file, on_folder),
        }))?;
    }
    on_folder(folder);
    Ok(())
}

fn entries(folder: &Path) -> io::Result<Vec<DirEntry>> {
    unless_gone(fs::read_dir(folder).and_then(Iterator::collect))
}

fn unless_gone<T: Default>(result: io::Result<T>) -> io::Result<T> {
    result.or_else(|cause| if cause.kind() == ErrorKind::NotFound { Ok(T::default()) } else { Err(cause) })
}

/// A new file in `folder` that only this user can read, named so that a sweep finds it if the process is killed.
pub(crate) fn temporary_file(folder: &Path) -> Result<NamedTempFile> {
    create_private_folder(folder)
        .and_then(|()| tempfile::Builder::new().prefix("tmp-").suffix(layout::SUFFIX).tempfile_in(folder))
        .map_err(|cause| Error::io("create a file in", folder, cause))
}
