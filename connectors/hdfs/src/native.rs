//! The `hdfs-native` client that moves blocks, kept pointed at the active NameNode.

use std::collections::HashMap;
use std::sync::Arc;

use hdfs_native::{Client, ClientBuilder};
use howdah_hadoop::Configuration;
use tokio::sync::Mutex;

use crate::failure::Failure;
use crate::namenode::{NameNodes, RETRIES_WITHOUT_HA};
use crate::runtime;
use crate::settings::{self, Settings};

const NAMESERVICE: &str = "howdah";
const BEST_EFFORT: &str = "dfs.client.block.write.replace-datanode-on-failure.best-effort";
const PASSED_ON: [&str; 4] = [
    "dfs.data.transfer.protection",
    "dfs.client.block.write.replace-datanode-on-failure.enable",
    "dfs.client.block.write.replace-datanode-on-failure.policy",
    BEST_EFFORT,
];

pub(crate) struct NativeClient {
    pub(crate) client: Client,
    /// The name under which it holds the files that it writes.
    pub(crate) lease_holder: Option<String>,
    addresses: Vec<String>,
}

pub(crate) struct NativeClients {
    config: HashMap<String, String>,
    current: Mutex<Option<Arc<NativeClient>>>,
}

impl NativeClients {
    pub(crate) fn new(settings: &Settings, conf: &Configuration) -> Self {
        let ours = [
            (
                "hadoop.security.authentication",
                if settings.kerberos.is_some() { "kerberos" } else { "simple" }.to_owned(),
            ),
            ("dfs.client.use.datanode.hostname", settings.use_datanode_hostname.to_string()),
            ("dfs.client.socket-timeout", settings.socket_timeout.as_millis().to_string()),
            ("dfs.client.failover.max.attempts", settings.failover_attempts.to_string()),
            ("dfs.client.failover.sleep.base.millis", settings.first_pause.as_millis().to_string()),
            ("dfs.client.failover.sleep.max.millis", settings.longest_pause.as_millis().to_string()),
            // It wants a replacement for every lost DataNode, where Hadoop goes on with two of three.
            (BEST_EFFORT, "true".to_owned()),
        ];
        let theirs = PASSED_ON.into_iter().filter_map(|key| Some((key, settings::text(conf, key)?)));
        let config = ours.into_iter().chain(theirs).map(|(key, value)| (key.to_owned(), value)).collect();
        Self { config, current: Mutex::default() }
    }

    /// A client that tries the active NameNode first. By itself it would never leave a frozen one.
    pub(crate) async fn get(&self, namenodes: &NameNodes) -> Result<Arc<NativeClient>, Failure> {
        let addresses = namenodes.addresses();
        let mut current = self.current.lock().await;
        if let Some(client) = current.as_ref().filter(|client| client.addresses == addresses) {
            return Ok(client.clone());
        }
        let config = self.config.clone();
        // Building may ask the KDC for a ticket.
        let client = runtime::run_blocking(move || build(config, addresses)).await?;
        Ok(current.insert(Arc::new(client)).clone())
    }

    /// Drops the client, whose connection may be stuck. Files that are open keep theirs.
    pub(crate) async fn reset(&self) {
        *self.current.lock().await = None;
    }
}

fn build(mut config: HashMap<String, String>, addresses: Vec<String>) -> Result<NativeClient, Failure> {
    let members: Vec<_> = (0..addresses.len()).map(|index| index.to_string()).collect();
    for (member, address) in members.iter().zip(&addresses) {
        config.insert(format!("dfs.namenode.rpc-address.{NAMESERVICE}.{member}"), address.clone());
    }
    config.insert(format!("dfs.ha.namenodes.{NAMESERVICE}"), members.join(","));
    if addresses.len() == 1 {
        config.insert("dfs.client.failover.max.attempts".to_owned(), RETRIES_WITHOUT_HA.to_string());
    }
    let client = ClientBuilder::new()
        .with_url(format!("hdfs://{NAMESERVICE}"))
        // Its own reader of site files knows nothing of variables or includes, so it is given none.
        .with_config_dir("/dev/null")
        .with_config(config)
        .with_io_runtime(runtime::handle().clone())
        .build()?;
    Ok(NativeClient { lease_holder: lease_holder(&client), client, addresses })
}

/// The client shows its name only in its `Debug` output. Without it, writes cannot avoid dead DataNodes.
fn lease_holder(client: &Client) -> Option<String> {
    let description = format!("{client:?}");
    let (_, rest) = description.split_once("client_name: \"")?;
    Some(rest.split_once('"')?.0.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn this_version_of_hdfs_native_shows_its_lease_holder() {
        let client = build(HashMap::new(), vec!["127.0.0.1:1".to_owned()]).unwrap();
        assert!(client.lease_holder.unwrap().starts_with("hdfs_native_client-"));
    }
}
