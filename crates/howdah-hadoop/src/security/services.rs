//! The services that an application needs tokens for, and Hadoop's names for them.

use futures::future::join_all;

use crate::file_system::MountTable;
use crate::{Configuration, Error, FilePath, FileSystems, Result};

/// Settings that list file systems which tasks use and their driver may not.
const NAMED: [&str; 2] = ["howdah.kerberos.access.hadoopFileSystems", "mapreduce.job.hdfs-servers"];

/// The `service` of a token for the server at `address`, which is `host:port`. Hadoop's clients find it by that.
pub async fn token_service(address: &str, conf: &Configuration) -> Result<String> {
    if conf.get_bool("hadoop.security.token.service.use_ip")? == Some(false) {
        return Ok(address.to_ascii_lowercase());
    }
    let found = tokio::net::lookup_host(address).await.map_err(|error| Error::unreachable(address, error))?;
    // Java prefers IPv4.
    Ok(found.min_by_key(|found| found.is_ipv6()).map_or_else(|| address.to_owned(), |found| found.to_string()))
}

/// Opens the file systems that tasks are to have tokens for, whether or not the driver uses them: those that the
/// settings list, and `fs.defaultFS` if it can be opened.
pub async fn enlist_named_file_systems(file_systems: &FileSystems) -> Result<()> {
    let conf = file_systems.configuration();
    for (key, url) in NAMED.iter().flat_map(|key| conf.get_list(key).into_iter().map(move |url| (key, url))) {
        open(&url, file_systems).await.map_err(|error| Error::setting(key, error))?;
    }
    if let Some(url) = conf.get_text("fs.defaultFS")
        && let Err(error) = open(&url, file_systems).await
    {
        tracing::info!("tasks may have no token for fs.defaultFS: {error}");
    }
    Ok(())
}

/// For a view, this opens each cluster that it mounts.
async fn open(url: &str, file_systems: &FileSystems) -> Result<()> {
    let path = FilePath::parse(url, file_systems.configuration())?;
    if path.scheme() != "viewfs" {
        return file_systems.get(&path).await.map(drop);
    }
    let table = MountTable::read(&path.with_path("/"), file_systems.configuration())?;
    let clusters = table.targets().filter(|target| target.scheme() == "hdfs");
    join_all(clusters.map(|target| file_systems.get(target))).await.into_iter().try_for_each(|opened| opened.map(drop))
}
