//! The folder for the shuffle, result and spill files of Ballista's SQL jobs.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

use howdah_protocol::{Error, Result};

/// A new folder in `parent` that no other user can enter. Ballista leaves the mode of its files to the umask.
pub(crate) fn create(parent: &Path) -> Result<TempDir> {
    let mut folder = tempfile::Builder::new();
    folder.prefix("howdah-sql-").permissions(PermissionsExt::from_mode(0o700));
    std::fs::create_dir_all(parent)
        .and_then(|()| folder.tempdir_in(parent))
        .map_err(Error::setup(format!("create a work folder in {}", parent.display())))
}
