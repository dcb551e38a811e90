//! One cluster's namespace, as the primitives from which commit by rename is built.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::{self, StreamExt};
use howdah_hadoop::{ByteStream, Configuration, Error, FilePath, FileStatus, FileVersion, FileWriter, Result, Volume};
use tokio::sync::OnceCell;

use crate::failure::{Detail, Failure};
use crate::namenode::NameNodes;
use crate::namenode::messages::{Delete, GetFileInfo, GetListing, Page, Rename, Status};
use crate::native::NativeClient;
use crate::read::{self, OpenFiles};
use crate::settings::Settings;
use crate::status::file_status;
use crate::write::HdfsWriter;

/// Describing a file that is open for writing takes a call to a DataNode.
const CONCURRENT_OPEN_FILES: usize = 16;

/// Clones share their connections.
#[derive(Clone)]
pub(crate) struct HdfsVolume {
    pub(crate) namenodes: Arc<NameNodes>,
    native: Arc<OnceCell<NativeClient>>,
    pub(crate) open_files: Arc<OpenFiles>,
}

impl HdfsVolume {
    /// Finds the active NameNode, so that a wrong address or a missing ticket shows at once.
    pub(crate) async fn connect(root: &FilePath, conf: &Configuration) -> Result<Self> {
        let settings = Settings::new(root.authority(), conf)?;
        let volume =
            Self { namenodes: NameNodes::new(settings).await?, native: Arc::default(), open_files: Arc::default() };
        volume.file_info(root).await?;
        Ok(volume)
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.namenodes.settings
    }

    /// Describes `path` without its blocks.
    pub(crate) async fn file_info(&self, path: &FilePath) -> Result<Option<Status>> {
        let answer = self.namenodes.call(GetFileInfo { path: path.path().to_owned() }).await;
        Ok(if_present(answer, "look up", path)?.and_then(|info| info.status))
    }

    /// The client that moves blocks, which is made on first use.
    pub(crate) async fn native(&self) -> Result<&NativeClient, Failure> {
        self.native.get_or_try_init(|| NativeClient::new(self.namenodes.clone())).await
    }

    /// The entries of `dir` that follow `start_after`. A file is its own, nameless, entry.
    async fn page(&self, dir: &FilePath, start_after: Vec<u8>, need_location: bool) -> Result<Option<Page>> {
        let request = GetListing { path: dir.path().to_owned(), start_after, need_location };
        Ok(if_present(self.namenodes.call(request).await, "list", dir)?.and_then(|listing| listing.page))
    }

    pub(crate) async fn entries(&self, dir: &FilePath, need_location: bool) -> Result<Vec<(FilePath, Status)>> {
        let mut found = Vec::new();
        let mut start_after = Some(Vec::new());
        while let Some(name) = start_after {
            let page = self.page(dir, name, need_location).await?.ok_or_else(|| Error::not_found(dir))?;
            start_after = page.entries.last().filter(|_| page.remaining > 0).map(|last| last.name.clone());
            for entry in page.entries {
                let Ok(name) = str::from_utf8(&entry.name) else {
                    let name = entry.name.escape_ascii();
                    return Err(Error::invalid(format!("the name '{name}' in {dir} is not UTF-8; rename that file")));
                };
                found.push((dir.join(name), entry));
            }
        }
        Ok(found)
    }
}

fn if_present<T>(answer: Result<T, Failure>, action: &str, path: &FilePath) -> Result<Option<T>> {
    match answer {
        Ok(answer) => Ok(Some(answer)),
        Err(failure) if failure.detail() == Some(Detail::BelowAFile) => Ok(None),
        Err(failure) if failure.is_exception("FileNotFoundException") => Ok(None),
        Err(failure) => Err(failure.about(action, path)),
    }
}

#[async_trait]
impl Volume for HdfsVolume {
    async fn status(&self, path: &FilePath) -> Result<Option<FileStatus>> {
        let status = match self.file_info(path).await? {
            // Unlike the calls made for the purpose, a listing locates a file on any version of Hadoop
            // and needs no right to read it.
            Some(file) if !file.is_dir() => {
                let entries = self.page(path, Vec::new(), true).await?.unwrap_or_default().entries;
                entries.into_iter().find(|entry| entry.name.is_empty())
            }
            other => other,
        };
        let Some(status) = status else { return Ok(None) };
        Ok(Some(file_status(path.clone(), status, self.settings()).await))
    }

    async fn list(&self, dir: &FilePath) -> Result<Vec<FileStatus>> {
        let described = stream::iter(self.entries(dir, true).await?)
            .map(|(path, status)| file_status(path, status, self.settings()))
            .buffer_unordered(CONCURRENT_OPEN_FILES);
        let mut found: Vec<_> = described.collect().await;
        // The NameNode compares names as signed bytes.
        found.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(found)
    }

    async fn read(&self, file: &FileVersion, range: Range<u64>) -> Result<ByteStream> {
        read::stream(self.clone(), file.clone(), range).await
    }

    async fn create_new(&self, path: &FilePath) -> Result<Box<dyn FileWriter>> {
        Ok(Box::new(HdfsWriter::create(self.clone(), path.clone()).await?))
    }

    async fn create_dir(&self, dir: &FilePath) -> Result<()> {
        self.make_folder(dir, 0o777, true).await
    }

    async fn create_subdir(&self, dir: &FilePath) -> Result<()> {
        self.make_folder(dir, 0o777, false).await
    }

    async fn create_private_subdir(&self, dir: &FilePath) -> Result<()> {
        self.make_private_folder(dir).await
    }

    async fn create_stand_in(&self, dir: &FilePath) -> Result<()> {
        self.make_stand_in(dir).await
    }

    async fn rename(&self, from: &FilePath, to: &FilePath, overwrite: bool) -> Result<()> {
        let request = Rename { from: from.path().to_owned(), to: to.path().to_owned(), overwrite };
        self.namenodes.call(request).await.map_err(|failure| match failure.detail() {
            Some(Detail::FolderAndFile) => Error::already_exists(to),
            Some(Detail::NothingToRename) => Error::not_found(from),
            _ => failure.about(&format!("rename {from} to"), to),
        })
    }

    async fn check_replaceable(&self, dir: &FilePath) -> Result<()> {
        self.check_tree(dir).await
    }

    async fn check_room(&self, dir: &FilePath, replacement: &FilePath) -> Result<()> {
        self.check_quota(dir, replacement).await
    }

    async fn delete(&self, path: &FilePath, recursive: bool) -> Result<()> {
        let answer = self.namenodes.call(Delete { path: path.path().to_owned(), recursive }).await;
        if_present(answer, "delete", path).map(drop)
    }
}

impl fmt::Debug for HdfsVolume {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HdfsVolume").field("namenodes", &self.settings().namenodes).finish_non_exhaustive()
    }
}
