//! Finds the file system of a path by its scheme and authority.

mod implementation;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::local::LocalConnector;
use crate::{Configuration, Error, FilePath, FileSystem, Result};

/// Opens the file systems of one URL scheme.
#[async_trait]
pub trait Connector: Send + Sync + 'static {
    /// Opens the file system whose root folder is `root`.
    async fn connect(&self, root: &FilePath, conf: &Configuration) -> Result<Arc<dyn FileSystem>>;

    /// What the registry calls. A connector overrides it if its settings can name files on other file systems.
    async fn connect_among(&self, root: &FilePath, others: &FileSystems) -> Result<Arc<dyn FileSystem>> {
        self.connect(root, others.configuration()).await
    }
}

type Connection = Arc<OnceCell<Arc<dyn FileSystem>>>;

/// The connectors by scheme, with one open file system per authority. Clones share the open ones.
#[derive(Clone)]
pub struct FileSystems {
    conf: Arc<Configuration>,
    schemes: Arc<BTreeMap<String, Scheme>>,
}

#[derive(Clone)]
struct Scheme {
    connector: Arc<dyn Connector>,
    by_authority: Arc<Mutex<HashMap<String, Connection>>>,
}

impl FileSystems {
    /// A registry that knows local disk.
    pub fn new(conf: Configuration) -> Self {
        let mut file_systems = Self { conf: Arc::new(conf), schemes: Arc::default() };
        file_systems.register("file", Arc::new(LocalConnector));
        file_systems
    }

    /// Serves `scheme://` paths with `connector`, in place of any earlier one.
    pub fn register(&mut self, scheme: &str, connector: Arc<dyn Connector>) {
        let entry = Scheme { connector, by_authority: Arc::default() };
        Arc::make_mut(&mut self.schemes).insert(scheme.to_ascii_lowercase(), entry);
    }

    /// The same registry, with its open file systems, less one scheme.
    pub(super) fn without(&self, scheme: &str) -> Self {
        let mut rest = self.clone();
        Arc::make_mut(&mut rest.schemes).remove(scheme);
        rest
    }

    /// The settings that file systems are opened with.
    pub fn configuration(&self) -> &Configuration {
        &self.conf
    }

    /// The file system that holds `path`, opened on first use. A failure to open it is not remembered.
    pub async fn get(&self, path: &FilePath) -> Result<Arc<dyn FileSystem>> {
        let Some(scheme) = self.schemes.get(path.scheme()) else {
            let known: Vec<_> = self.schemes.keys().map(|scheme| format!("{scheme}://")).collect();
            return Err(Error::invalid(format!(
                "cannot open {path}: no connector serves {}://; use one of {}",
                path.scheme(),
                known.join(", ")
            )));
        };
        let connection = scheme.by_authority.lock().entry(path.authority().to_owned()).or_default().clone();
        let connect = || async {
            let root = path.with_path("/");
            implementation::check(&root, &self.conf)?;
            scheme.connector.connect_among(&root, self).await
        };
        connection.get_or_try_init(connect).await.cloned()
    }
}

impl fmt::Debug for FileSystems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileSystems").field("schemes", &self.schemes.keys()).finish_non_exhaustive()
    }
}
