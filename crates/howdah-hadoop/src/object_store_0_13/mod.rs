//! Howdah's file systems as stores of the `object_store` crate, version 0.13.
//!
//! ```
//! # use howdah_hadoop::{Configuration, FilePath, FileSystems};
//! use object_store::ObjectStoreExt;
//! # tokio::runtime::Runtime::new()?.block_on(async {
//! # let dir = tempfile::tempdir()?;
//! let fs = FileSystems::new(Configuration::default());
//! let path = FilePath::local(dir.path().join("log#1"))?;
//! let (store, key) = howdah_hadoop::object_store_0_13::locate(&fs, &path).await?;
//! store.put(&key, "hello".into()).await?;
//! # assert_eq!(std::fs::read(dir.path().join("log#1"))?, b"hello");
//! # Ok::<(), std::io::Error>(()) })?;
//! # Ok::<(), std::io::Error>(())
//! ```

mod store;
mod upload;

use std::sync::Arc;

pub use object_store::ObjectStore;
pub use object_store::path::Path;

pub(crate) use self::store::FileSystemStore;
pub use self::store::convert;
use crate::{Error, FilePath, FileSystems, Result};

/// The store that holds `path`, and the key of `path` in it. The store's keys start at the root folder.
pub async fn locate(fs: &FileSystems, path: &FilePath) -> Result<(Arc<dyn ObjectStore>, Path)> {
    Ok((fs.get(path).await?.object_store_0_13(&path.with_path("/")), key_of(path)?))
}

/// The key of `path` in its store, with no character escaped.
pub fn key_of(path: &FilePath) -> Result<Path> {
    Path::parse(path.path()).map_err(|_| {
        Error::invalid(format!("{path:?} has a control character, which an object key may not; rename it"))
    })
}
