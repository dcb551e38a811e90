//! ViewFS: one tree whose folders are mounted from several file systems.

mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;

pub(crate) use self::table::MountTable;
use crate::{
    ByteStream, Configuration, Connector, Error, FilePath, FileStatus, FileSystem, FileSystems, FileVersion,
    FileWriter, Result,
};

/// Serves `viewfs://` paths by the mount tables in the settings, from whichever file systems those name.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ViewConnector;

#[async_trait]
impl Connector for ViewConnector {
    async fn connect(&self, root: &FilePath, conf: &Configuration) -> Result<Arc<dyn FileSystem>> {
        self.connect_among(root, &FileSystems::new(conf.clone())).await
    }

    async fn connect_among(&self, root: &FilePath, others: &FileSystems) -> Result<Arc<dyn FileSystem>> {
        let table = MountTable::read(root, others.configuration())?;
        // The registry keeps the view, so a view that kept all of the registry would never be freed.
        Ok(Arc::new(View { table, others: others.without(root.scheme()) }))
    }
}

#[derive(Debug)]
struct View {
    table: MountTable,
    others: FileSystems,
}

impl View {
    async fn locate(&self, path: &FilePath) -> Result<(Arc<dyn FileSystem>, FilePath)> {
        let unmounted = || Error::invalid(format!("{path} is below no mount point of its view; name one that is"));
        let target = self.table.follow(path).ok_or_else(unmounted)?;
        Ok((self.others.get(&target).await?, target))
    }

    fn holds_mounts(&self, path: &FilePath) -> bool {
        !self.table.mounted_in(path).is_empty()
    }

    async fn list_target(&self, dir: &FilePath) -> Result<Vec<FileStatus>> {
        if self.table.follow(dir).is_none() {
            return Err(Error::not_found(dir));
        }
        let (store, target) = self.locate(dir).await?;
        let in_view = |entry: FileStatus| FileStatus {
            path: dir.join(entry.path.relative_to(&target).unwrap_or(entry.path.name())),
            ..entry
        };
        Ok(store.list(&target).await?.into_iter().map(in_view).collect())
    }
}

#[async_trait]
impl FileSystem for View {
    async fn status(&self, path: &FilePath) -> Result<Option<FileStatus>> {
        if self.holds_mounts(path) {
            return Ok(Some(FileStatus::dir(path.clone(), SystemTime::UNIX_EPOCH)));
        } else if self.table.follow(path).is_none() {
            return Ok(None);
        }
        let (store, target) = self.locate(path).await?;
        Ok(store.status(&target).await?.map(|status| FileStatus { path: path.clone(), ..status }))
    }

    async fn list(&self, dir: &FilePath) -> Result<Vec<FileStatus>> {
        let mounted = self.table.mounted_in(dir);
        let own = match self.list_target(dir).await {
            Err(error) if error.is_not_found() && !mounted.is_empty() => Vec::new(),
            listed => listed?,
        };
        let mut entries = BTreeMap::from_iter(own.into_iter().map(|entry| (entry.path.clone(), entry)));
        // A mount point hides what has its name, even if its own target is missing.
        for path in mounted {
            entries.remove(&path);
            entries.extend(self.status(&path).await?.map(|status| (path, status)));
        }
        Ok(entries.into_values().collect())
    }

    async fn read(&self, file: &FileVersion, range: Range<u64>) -> Result<ByteStream> {
        let (store, path) = self.locate(&file.path).await?;
        store.read(&FileVersion { path, ..file.clone() }, range).await
    }

    async fn create(&self, path: &FilePath, overwrite: bool) -> Result<Box<dyn FileWriter>> {
        if self.holds_mounts(path) {
            return Err(Error::already_exists(path));
        }
        let (store, target) = self.locate(path).await?;
        store.create(&target, overwrite).await
    }

    async fn create_dir(&self, dir: &FilePath) -> Result<()> {
        if self.holds_mounts(dir) {
            return Ok(());
        }
        let (store, target) = self.locate(dir).await?;
        store.create_dir(&target).await
    }

    async fn create_private_dir(&self, dir: &FilePath) -> Result<()> {
        let (store, target) = self.locate(dir).await?;
        store.create_private_dir(&target).await
    }

    async fn delete(&self, path: &FilePath) -> Result<()> {
        if self.holds_mounts(path) || self.table.is_mount_point(path) {
            return Err(Error::invalid(format!("cannot delete {path}: it is part of the view's mount table")));
        }
        let Some(target) = self.table.follow(path) else { return Ok(()) };
        self.others.get(&target).await?.delete(&target).await
    }

    /// Job output goes by this name, and so is committed by the file system that holds it.
    async fn resolve(&self, path: &FilePath) -> Result<FilePath> {
        if self.holds_mounts(path) {
            return Ok(path.clone());
        }
        let (store, target) = self.locate(path).await?;
        store.resolve(&target).await
    }
}
