//! Howdah's file systems in DataFusion's registry of object stores.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use datafusion::common::DataFusionError;
use datafusion::execution::object_store::ObjectStoreRegistry;
use datafusion::object_store::path::Path;
use datafusion::object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryFutureExt};
use howdah_hadoop::{FilePath, FileSystems};
use url::Url;

/// Serves the URLs that another registry does not.
#[derive(Debug)]
pub(crate) struct Connectors {
    others: Arc<dyn ObjectStoreRegistry>,
    file_systems: FileSystems,
}

impl Connectors {
    pub(crate) fn around(others: Arc<dyn ObjectStoreRegistry>, file_systems: FileSystems) -> Self {
        Self { others, file_systems }
    }
}

impl ObjectStoreRegistry for Connectors {
    fn register_store(&self, url: &Url, store: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        self.others.register_store(url, store)
    }

    fn deregister_store(&self, url: &Url) -> datafusion::common::Result<Arc<dyn ObjectStore>> {
        self.others.deregister_store(url)
    }

    fn get_store(&self, url: &Url) -> datafusion::common::Result<Arc<dyn ObjectStore>> {
        self.others.get_store(url).or_else(|_| {
            let root =
                FilePath::parse(&format!("{}://{}/", url.scheme(), url.authority()), self.file_systems.configuration());
            let root = root.map_err(|error| DataFusionError::External(error.into()))?;
            Ok(Arc::new(LazyStore { file_systems: self.file_systems.clone(), root }))
        })
    }
}

/// Opens its file system when it is first used, since a registry cannot wait.
#[derive(Clone, Debug)]
struct LazyStore {
    file_systems: FileSystems,
    root: FilePath,
}

impl LazyStore {
    fn open(&self) -> impl Future<Output = Result<Arc<dyn ObjectStore>>> + use<> {
        let Self { file_systems, root } = self.clone();
        async move {
            let located = howdah_hadoop::object_store_0_13::locate(&file_systems, &root).await;
            located.map(|(store, _)| store).map_err(|error| Error::Generic { store: "Howdah", source: error.into() })
        }
    }
}

impl fmt::Display for LazyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.root.fmt(f)
    }
}

#[async_trait]
impl ObjectStore for LazyStore {
    async fn put_opts(&self, key: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.open().await?.put_opts(key, payload, options).await
    }

    async fn put_multipart_opts(&self, key: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        self.open().await?.put_multipart_opts(key, options).await
    }

    async fn get_opts(&self, key: &Path, options: GetOptions) -> Result<GetResult> {
        self.open().await?.get_opts(key, options).await
    }

    async fn get_ranges(&self, key: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.open().await?.get_ranges(key, ranges).await
    }

    fn delete_stream(&self, keys: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.open().map_ok(|store| store.delete_stream(keys)).try_flatten_stream().boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let prefix = prefix.cloned();
        self.open().map_ok(move |store| store.list(prefix.as_ref())).try_flatten_stream().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.open().await?.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.open().await?.copy_opts(from, to, options).await
    }
}
