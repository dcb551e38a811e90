//! What a driver in the cluster sends back to its submitter, by way of the staging folder.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use futures::TryStreamExt;
use howdah_hadoop::{Error, FilePath, Result};
use howdah_protocol::artifacts::read_in_parts;

use super::staging::Staging;

pub(super) const STDOUT: &str = "stdout";
pub(super) const STDERR: &str = "stderr";
pub(super) const REPORT: &str = "report";
/// The master's warnings so far, one on each line. The others come when the driver has ended.
pub(super) const WARNINGS: &str = "warnings";
/// An empty file that comes last.
pub(super) const COMPLETE: &str = "complete";

pub(super) struct Outbox<'a> {
    staging: &'a Staging,
    folder: FilePath,
}

impl<'a> Outbox<'a> {
    pub(super) fn new(staging: &'a Staging, name: &str) -> Self {
        Self { staging, folder: staging.folder.join(name) }
    }

    pub(super) async fn put_text(&self, name: &str, text: String) -> Result<()> {
        self.staging.file_system.write_all(&self.folder.join(name), text.into(), true).await
    }

    /// A file that is missing or empty is left out.
    pub(super) async fn put_file(&self, name: &str, path: &Path) -> Result<()> {
        let length = path.metadata().map_or(0, |found| found.len());
        if length == 0 {
            return Ok(());
        }
        let unreadable = |error| Error::io("read", path.display(), error);
        let mut parts = read_in_parts(File::open(path).map_err(unreadable)?.into(), length);
        let mut writer = self.staging.file_system.create(&self.folder.join(name), true).await?;
        while let Some(part) = parts.try_next().await.map_err(unreadable)? {
            writer.write(part).await?;
        }
        writer.finish().await
    }

    /// Copies a file to `out`, and says whether there was one.
    pub(super) async fn get(&self, name: &str, out: &mut dyn Write) -> Result<bool> {
        let Some(found) = self.staging.file_system.status(&self.folder.join(name)).await? else { return Ok(false) };
        let mut parts = self.staging.file_system.read(&found.file_version(), 0..found.length).await?;
        while let Some(part) = parts.try_next().await? {
            out.write_all(&part)?;
        }
        Ok(out.flush().map(|()| true)?)
    }

    pub(super) async fn remove(&self) -> Result<()> {
        self.staging.file_system.delete(&self.folder).await
    }
}
