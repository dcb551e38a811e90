//! This machine's list of the outputs that a user's drivers have begun, so that a sweep needs no path to find them.

use std::path::PathBuf;

use crate::{FilePath, FileSystems, OutputTarget, Result};

/// The version of a note, which holds its output's URL.
const SUFFIX: &str = ".v1";

/// An output that a driver on this machine began and has not been seen to end.
#[derive(Debug)]
pub struct NotedOutput {
    note: FilePath,
    output: FilePath,
}

impl NotedOutput {
    /// This user's notes in `howdah.local.dir`.
    pub async fn list(fs: &FileSystems) -> Result<Vec<Self>> {
        let dir = notes_dir(fs)?;
        let disk = fs.get(&dir).await?;
        if disk.status(&dir).await?.is_none() {
            return Ok(Vec::new());
        }
        // This refuses a folder that another user has made under our name.
        disk.create_private_dir(&dir).await?;
        let mut noted = Vec::new();
        for note in disk.list(&dir).await?.into_iter().filter(|note| note.path.name().ends_with(SUFFIX)) {
            // Its job may have just ended.
            let Ok(url) = disk.read_all(&note.path).await else { continue };
            let output = FilePath::parse(&String::from_utf8_lossy(&url), fs.configuration())?;
            noted.push(Self { note: note.path, output });
        }
        Ok(noted)
    }

    pub(super) async fn write(fs: &FileSystems, target: &OutputTarget) -> Result<Self> {
        let dir = notes_dir(fs)?;
        let (disk, note) = (fs.get(&dir).await?, dir.join(&format!("{}{SUFFIX}", target.job())));
        disk.create_private_dir(&dir).await?;
        disk.write_all(&note, target.output().to_string().into(), true).await?;
        Ok(Self { note, output: target.output().clone() })
    }

    /// The output folder.
    pub fn output(&self) -> &FilePath {
        &self.output
    }

    /// Removes the note. One that stays only costs a later sweep a look.
    pub fn forget(self) {
        let _ = std::fs::remove_file(self.note.path());
    }
}

fn notes_dir(fs: &FileSystems) -> Result<FilePath> {
    let local_dir = fs.configuration().get("howdah.local.dir").map_or_else(std::env::temp_dir, PathBuf::from);
    FilePath::local(local_dir.join(format!("howdah-outputs-{}", crate::file_system::user_id())))
}
