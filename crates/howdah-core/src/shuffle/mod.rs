//! Moves typed records through shuffle files. Results too large for the scheduler take the same way.

mod checksum;
mod peer;
mod read;
mod write;

pub use read::{fetch_result, read};
pub(crate) use write::return_records;
pub use write::write;

use crate::Result;
use crate::settings::Settings;
use howdah_hadoop::FileSystems;
use howdah_shuffle::ShuffleStore;

/// The store that `howdah.shuffle.dir` names, if it is set.
pub async fn shared_store(settings: &Settings, file_systems: &FileSystems) -> Result<Option<ShuffleStore>> {
    let Some(dir) = &settings.shuffle_dir else { return Ok(None) };
    let (store, prefix) = howdah_hadoop::object_store_0_13::locate(file_systems, dir).await?;
    Ok(Some(ShuffleStore::shared(store, prefix)))
}

/// Makes the application's folder in `howdah.shuffle.dir`, if that is set, so that no other user can enter it.
pub async fn make_shared_folder(settings: &Settings, file_systems: &FileSystems, application: &str) -> Result<()> {
    let Some(dir) = &settings.shuffle_dir else { return Ok(()) };
    let folder = dir.join(&ShuffleStore::folder_of(application)?);
    Ok(file_systems.get(&folder).await?.create_private_dir(&folder).await?)
}
