//! The `hdfs-native` client that moves blocks. It reaches the NameNodes only through our gateway.

use std::sync::Arc;

use hdfs_native::{Client, ClientBuilder};

use crate::failure::Failure;
use crate::namenode::{Gateway, NameNodes};
use crate::runtime;

pub(crate) struct NativeClient {
    pub(crate) client: Client,
    pub(crate) gateway: Gateway,
}

impl NativeClient {
    pub(crate) async fn new(namenodes: Arc<NameNodes>) -> Result<Self, Failure> {
        let settings = &namenodes.settings;
        let method = if settings.rpc.user.uses_kerberos() { "kerberos" } else { "simple" };
        let ours = [
            ("hadoop.security.authentication", method.to_owned()),
            ("dfs.client.use.datanode.hostname", settings.use_datanode_hostname.to_string()),
            ("dfs.client.socket-timeout", settings.socket_timeout.as_millis().to_string()),
            // The gateway does the failing over.
            ("dfs.client.failover.max.attempts", "1".to_owned()),
        ];
        let config: Vec<_> = ours.into_iter().chain(settings.block_transfer.clone()).collect();
        let gateway = Gateway::open(namenodes).await?;
        // Building may ask the KDC for a ticket.
        runtime::run_blocking(move || {
            let client = ClientBuilder::new()
                .with_url(format!("hdfs://{}", gateway.address))
                .with_user(gateway.key())
                // Its own reader of site files knows nothing of variables or includes, so it is given none.
                .with_config_dir("/dev/null")
                .with_config(config)
                .with_io_runtime(runtime::handle().clone())
                .build()?;
            Ok(Self { client, gateway })
        })
        .await
    }
}
