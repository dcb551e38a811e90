//! One cluster's namespace, as the primitives from which commit by rename is built.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::{self, StreamExt};
use howdah_hadoop::{ByteStream, Error, FilePath, FileStatus, FileVersion, FileWriter, Result, Volume};

use crate::cluster::{Cluster, if_present};
use crate::failure::Detail;
use crate::namenode::messages::{Delete, Rename};
use crate::read::{self, OpenFiles};
use crate::status::file_status;
use crate::write::HdfsWriter;

/// Describing a file that is open for writing takes a call to a DataNode.
const CONCURRENT_OPEN_FILES: usize = 16;

pub(crate) struct HdfsVolume {
    cluster: Cluster,
    open_files: Arc<OpenFiles>,
}

impl HdfsVolume {
    pub(crate) fn new(cluster: Cluster) -> Self {
        Self { cluster, open_files: Arc::default() }
    }
}

#[async_trait]
impl Volume for HdfsVolume {
    async fn status(&self, path: &FilePath) -> Result<Option<FileStatus>> {
        let status = match self.cluster.file_info(path).await? {
            // Unlike the calls made for the purpose, a listing locates a file on any version of Hadoop
            // and needs no right to read it.
            Some(file) if !file.is_dir() => {
                let entries = self.cluster.page(path, Vec::new(), true).await?.unwrap_or_default().entries;
                entries.into_iter().find(|entry| entry.name.is_empty())
            }
            other => other,
        };
        let Some(status) = status else { return Ok(None) };
        Ok(Some(file_status(path.clone(), status, &self.cluster.namenodes).await))
    }

    async fn list(&self, dir: &FilePath) -> Result<Vec<FileStatus>> {
        let described = stream::iter(self.cluster.entries(dir, true).await?)
            .map(|(path, status)| file_status(path, status, &self.cluster.namenodes))
            .buffer_unordered(CONCURRENT_OPEN_FILES);
        let mut found: Vec<_> = described.collect().await;
        // The NameNode compares names as signed bytes.
        found.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(found)
    }

    async fn read(&self, file: &FileVersion, range: Range<u64>) -> Result<ByteStream> {
        read::stream(self.cluster.clone(), self.open_files.clone(), file.clone(), range).await
    }

    async fn create_new(&self, path: &FilePath) -> Result<Box<dyn FileWriter>> {
        Ok(Box::new(HdfsWriter::create(self.cluster.clone(), path.clone()).await?))
    }

    async fn create_dir(&self, dir: &FilePath) -> Result<()> {
        self.cluster.make_folder(dir, 0o777, true).await
    }

    async fn create_subdir(&self, dir: &FilePath) -> Result<()> {
        self.cluster.make_folder(dir, 0o777, false).await
    }

    async fn create_private_subdir(&self, dir: &FilePath) -> Result<()> {
        self.cluster.make_private_folder(dir).await
    }

    async fn create_stand_in(&self, dir: &FilePath) -> Result<()> {
        self.cluster.make_stand_in(dir).await
    }

    async fn rename(&self, from: &FilePath, to: &FilePath, overwrite: bool) -> Result<()> {
        let request = Rename { from: from.path().to_owned(), to: to.path().to_owned(), overwrite };
        self.cluster.namenodes.call(request).await.map_err(|failure| match failure.detail() {
            Some(Detail::FolderAndFile) => Error::already_exists(to),
            Some(Detail::NothingToRename) => Error::not_found(from),
            _ => failure.about(&format!("rename {from} to"), to),
        })
    }

    async fn check_replaceable(&self, dir: &FilePath) -> Result<()> {
        self.cluster.check_tree(dir).await
    }

    async fn check_room(&self, dir: &FilePath, replacement: &FilePath) -> Result<()> {
        self.cluster.check_quota(dir, replacement).await
    }

    async fn delete(&self, path: &FilePath, recursive: bool) -> Result<()> {
        let answer = self.cluster.namenodes.call(Delete { path: path.path().to_owned(), recursive }).await;
        if_present(answer, "delete", path).map(drop)
    }
}

impl fmt::Debug for HdfsVolume {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HdfsVolume").field("namenodes", &self.cluster.settings().namenodes).finish_non_exhaustive()
    }
}
