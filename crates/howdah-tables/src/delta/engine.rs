//! `delta_kernel` over Howdah's file systems.

use std::sync::Arc;

use delta_kernel::{Engine, KernelError};
use delta_kernel_default_engine::DefaultEngineBuilder;
use delta_kernel_default_engine::executor::tokio::TokioMultiThreadExecutor;
use howdah_hadoop::FilePath;
use howdah_hadoop::input::ReadContext;
use howdah_hadoop::object_store_0_13::locate;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::{Error, Result};

/// An engine for the store that holds `path`. Its calls block.
pub(super) fn engine(path: &FilePath, input: &ReadContext) -> Result<impl Engine + use<>> {
    let (store, _) = input.runtime().block_on(locate(input.file_systems(), path))?;
    let executor = Arc::new(TokioMultiThreadExecutor::new(input.runtime().clone()));
    Ok(DefaultEngineBuilder::new(store).with_task_executor(executor).build())
}

/// The URL of a folder, which ends in a slash.
pub(super) fn url_of(folder: &FilePath) -> Result<Url> {
    let store = format!("{}://{}/", folder.scheme(), folder.authority());
    let mut url = Url::parse(&store).map_err(|error| Error::reading(folder, error))?;
    url.set_path(&format!("{}/", folder.path().trim_end_matches('/').replace('%', "%25")));
    Ok(url)
}

/// The file at a `url` that the log of the table at `root` gives.
pub(super) fn path_of(url: &Url, root: &FilePath) -> FilePath {
    let path = percent_decode_str(url.path()).decode_utf8_lossy();
    match url.scheme() == root.scheme() && !url.has_host() {
        true => root.with_path(&path),
        false => FilePath::new(url.scheme(), url.authority(), &path),
    }
}

/// Keeps a store's failure as it was, so that the task is tried again if that may help.
pub(super) fn failed(root: &FilePath, error: &KernelError) -> Error {
    match (error, Error::of(error)) {
        (KernelError::Backtraced { source, .. }, _) => failed(root, source),
        (KernelError::ObjectStore(cause), _) if matches!(Error::of(cause), Error::Storage(_)) => Error::of(cause),
        (_, Error::Invalid(cause)) => Error::Invalid(format!("cannot read the Delta table {root}: {cause}")),
        (_, stores) => stores,
    }
}
