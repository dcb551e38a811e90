//! The folder on local disk that holds one user's shuffle files and spills.

use crate::{Result, classify};
use howdah_shuffle::ShuffleStore;
use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};
use tokio_util::task::AbortOnDropHandle;

/// Far shorter than the least `howdah.shuffle.maxAge`.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(60);

/// The store in this user's folder under `dir`. Its name never changes, so a later run can sweep what a killed one left.
pub fn local_store(dir: &Path) -> Result<ShuffleStore> {
    let create = || {
        // SAFETY: `geteuid` takes nothing and cannot fail.
        let user = unsafe { libc::geteuid() };
        let folder = dir.join(format!("howdah-{user}"));
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        // Anyone can make a folder of that name in /tmp, and would then read our records.
        match fs::symlink_metadata(&folder)?.uid() == user {
            true => {
                fs::set_permissions(&folder, fs::Permissions::from_mode(0o700)).map(|()| ShuffleStore::local(folder))
            }
            false => Err(std::io::Error::other(format!("{} belongs to another user", folder.display()))),
        }
    };
    create().map_err(|error| {
        classify::invalid(format_args!(
            "cannot keep work files in {}: {error}; set howdah.local.dir to a folder that you can write",
            dir.display()
        ))
    })
}

/// Shows that `application` is alive until the handle is dropped, and sweeps the files of those long dead.
pub fn tend(store: ShuffleStore, application: String, max_age: Duration) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(crate::blocking::runtime().spawn(async move {
        if let Err(error) = store.sweep(max_age, SystemTime::now()).await {
            tracing::info!("cannot sweep old shuffle files: {error}");
        }
        loop {
            tokio::time::sleep(KEEP_ALIVE_INTERVAL).await;
            if let Err(error) = store.keep_alive(&application).await {
                tracing::warn!("cannot mark this program's shuffle files as in use: {error}");
            }
        }
    }))
}
