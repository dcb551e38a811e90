//! The services that an application needs tokens for, and Hadoop's names for them.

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
        let opened = async { file_systems.get(&FilePath::parse(&url, conf)?).await };
        opened.await.map_err(|error| Error::setting(key, error))?;
    }
    if let Some(url) = conf.get_text("fs.defaultFS")
        && let Err(error) = async { file_systems.get(&FilePath::parse(&url, conf)?).await }.await
    {
        tracing::info!("tasks will have no token for fs.defaultFS: {error}");
    }
    Ok(())
}
