//! HDFS for Howdah: files with their block locations, and commit by rename. It needs no JVM.
//!
//! `hdfs-native` writes blocks, and reads those that are erasure coded or protected. The namespace is reached by a small
//! NameNode client of our own, because that crate does not give out block locations or time its calls out.
//!
//! ```no_run
//! use howdah_hadoop::{Configuration, FilePath, FileSystems};
//!
//! # async fn example() -> howdah_hadoop::Result<()> {
//! let mut file_systems = FileSystems::new(Configuration::load()?);
//! howdah_hdfs::register(&mut file_systems);
//!
//! let logs = FilePath::parse("hdfs:///logs", file_systems.configuration())?;
//! for file in file_systems.get(&logs).await?.list(&logs).await? {
//!     println!("{} has {} blocks", file.path, file.blocks.len());
//! }
//! # Ok(())
//! # }
//! ```

mod cluster;
mod encryption;
mod failure;
mod folders;
mod namenode;
mod native;
mod read;
mod refusals;
mod runtime;
mod settings;
mod status;
mod transfer;
mod volume;
mod write;

use std::sync::Arc;

use async_trait::async_trait;
use howdah_hadoop::{
    Configuration, Connector, FilePath, FileSystem, FileSystems, RenamingFileSystem, Result, ViewConnector,
};

/// Makes `file_systems` serve `hdfs://` and `viewfs://` paths. No NameNode is contacted until a path is used.
pub fn register(file_systems: &mut FileSystems) {
    file_systems.register("hdfs", Arc::new(HdfsConnector));
    file_systems.register("viewfs", Arc::new(ViewConnector::default()));
}

struct HdfsConnector;

#[async_trait]
impl Connector for HdfsConnector {
    async fn connect(&self, root: &FilePath, conf: &Configuration) -> Result<Arc<dyn FileSystem>> {
        Ok(Arc::new(RenamingFileSystem::new(volume::HdfsVolume::new(cluster::Cluster::connect(root, conf).await?))))
    }
}
