//! S3 for Howdah: `fs.s3a.*` settings, parallel ranged reads, and commit by deferred multipart upload.
//!
//! ```
//! use howdah_hadoop::{Configuration, FileSystems};
//!
//! let mut file_systems = FileSystems::new(Configuration::default());
//! howdah_s3::register(&mut file_systems);
//! ```

mod bucket;
mod client;
mod commit;
mod file_system;
mod root_cause;
mod settings;
mod signing;
mod store;
#[cfg(test)]
mod tests;
mod upload;
mod writer;

use std::sync::Arc;

use async_trait::async_trait;
use howdah_hadoop::{Configuration, Connector, FilePath, FileSystem, FileSystems, Result};

use crate::bucket::Bucket;
use crate::file_system::S3FileSystem;
use crate::settings::{KeyStores, Settings};
use crate::signing::{Shared, Sharer};

/// Serves `s3a://` and `s3://` paths.
///
/// A bucket's settings and credentials are read when it is first used, from the registry's
/// configuration, the `AWS_*` variables and the AWS profile files.
pub fn register(file_systems: &mut FileSystems) {
    for scheme in ["s3a", "s3"] {
        file_systems.register(scheme, Arc::new(S3Connector));
    }
}

struct S3Connector;

#[async_trait]
impl Connector for S3Connector {
    async fn connect(&self, root: &FilePath, conf: &Configuration) -> Result<Arc<dyn FileSystem>> {
        self.connect_among(root, &FileSystems::new(conf.clone())).await
    }

    async fn connect_among(&self, root: &FilePath, others: &FileSystems) -> Result<Arc<dyn FileSystem>> {
        let (name, conf) = (root.authority(), others.configuration());
        let shared = Shared::find(conf.keyring(), name);
        let (key_stores, variables, given) = match &shared {
            Some(it) => {
                (KeyStores::of_driver(it.stored.clone()), Some(&it.variables), it.credentials(conf.keyring(), name))
            }
            None => (KeyStores::load(name, others).await, None, None),
        };
        let environment = |name: &str| variables.and_then(|all| all.get(name).cloned()).or(std::env::var(name).ok());
        let bucket =
            Bucket::open(root.clone(), Settings::read(name, conf, &key_stores, &environment, given).await?).await?;
        if conf.shares_secrets() {
            let sharer = Sharer::new(name, bucket.signer(), &bucket.settings().endpoint, key_stores.opened());
            conf.keyring().enlist(Arc::new(sharer));
        }
        Ok(Arc::new(S3FileSystem::new(bucket)))
    }
}
