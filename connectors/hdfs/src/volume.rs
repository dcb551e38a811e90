//! One cluster's namespace, as the primitives from which commit by rename is built.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use howdah_hadoop::{ByteStream, Configuration, Error, FilePath, FileStatus, FileVersion, FileWriter, Result, Volume};

use crate::failure::Failure;
use crate::namenode::NameNodes;
use crate::namenode::messages::{Delete, GetFileInfo, GetListing, Mkdirs, Page, Permission, Rename, Status};
use crate::native::NativeClients;
use crate::read::{self, OpenFiles};
use crate::settings::Settings;
use crate::status::file_status;
use crate::write::HdfsWriter;

/// Clones share their connections.
#[derive(Clone)]
pub(crate) struct HdfsVolume {
    pub(crate) namenodes: Arc<NameNodes>,
    pub(crate) native: Arc<NativeClients>,
    pub(crate) open_files: Arc<OpenFiles>,
}

impl HdfsVolume {
    /// Finds the active NameNode, so that a wrong address or a missing ticket shows at once.
    pub(crate) async fn connect(root: &FilePath, conf: &Configuration) -> Result<Self> {
        let settings = Settings::new(root.authority(), conf)?;
        let native = Arc::new(NativeClients::new(&settings, conf));
        let volume = Self { namenodes: NameNodes::new(settings).await?, native, open_files: Arc::default() };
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

    /// The entries of `dir` that follow `start_after`, with their blocks. A file is its own, nameless, entry.
    async fn page(&self, dir: &FilePath, start_after: Vec<u8>) -> Result<Option<Page>> {
        let request = GetListing { path: dir.path().to_owned(), start_after, need_location: true };
        Ok(if_present(self.namenodes.call(request).await, "list", dir)?.and_then(|listing| listing.page))
    }
}

fn if_present<T>(answer: Result<T, Failure>, action: &str, path: &FilePath) -> Result<Option<T>> {
    match answer {
        Ok(answer) => Ok(Some(answer)),
        Err(failure) if failure.is_below_a_file() || failure.is_exception("FileNotFoundException") => Ok(None),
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
                let entries = self.page(path, Vec::new()).await?.unwrap_or_default().entries;
                entries.into_iter().find(|entry| entry.name.is_empty())
            }
            other => other,
        };
        Ok(status.map(|status| file_status(path.clone(), status)))
    }

    async fn list(&self, dir: &FilePath) -> Result<Vec<FileStatus>> {
        let mut found = Vec::new();
        let mut start_after = Some(Vec::new());
        while let Some(name) = start_after {
            let page = self.page(dir, name).await?.ok_or_else(|| Error::not_found(dir))?;
            start_after = page.entries.last().filter(|_| page.remaining > 0).map(|last| last.name.clone());
            for entry in page.entries {
                let Ok(name) = str::from_utf8(&entry.name) else {
                    let name = entry.name.escape_ascii();
                    return Err(Error::invalid(format!("the name '{name}' in {dir} is not UTF-8; rename that file")));
                };
                found.push(file_status(dir.join(name), entry));
            }
        }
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
        let request = Mkdirs {
            path: dir.path().to_owned(),
            masked: Permission { bits: 0o777 & !self.settings().umask },
            create_parents: true,
            // A default ACL takes the place of the umask.
            unmasked: Permission { bits: 0o777 },
        };
        self.namenodes.call(request).await.map_err(|failure| failure.about("make the folder", dir))
    }

    async fn rename(&self, from: &FilePath, to: &FilePath, overwrite: bool) -> Result<()> {
        let request = Rename { from: from.path().to_owned(), to: to.path().to_owned(), overwrite };
        self.namenodes.call(request).await.map_err(|failure| {
            if failure.mentions("must both be directories") {
                Error::already_exists(to)
            } else if failure.mentions("rename source") {
                failure.about("rename", from)
            } else {
                failure.about(&format!("rename {from} to"), to)
            }
        })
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
