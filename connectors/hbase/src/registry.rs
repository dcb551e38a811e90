//! Finds the server of `hbase:meta`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use howdah_hadoop::Error;

use crate::connection::Call;
use crate::failure::Failure;
use crate::messages::{MetaLocations, MetaRegionServer};
use crate::servers::{Servers, Service};
use crate::settings::Registry;
use crate::zookeeper;

/// How long each address has before the next is asked too, so that a dead host costs little.
const HEAD_START: std::time::Duration = std::time::Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct MetaFinder {
    /// Until then a failure is more likely a wrong setting than an outage, and is not worth minutes of retries.
    has_had_answer: AtomicBool,
}

impl MetaFinder {
    /// Its `host:port`, which may be out of date.
    pub(crate) async fn find(&self, servers: &Servers) -> Result<String, Failure> {
        let (Registry::ZooKeeper { addresses, .. } | Registry::Servers { addresses, .. }) = &servers.settings.registry;
        let mut answers = FuturesUnordered::new();
        for (turn, address) in (0..).zip(addresses) {
            answers.push(async move {
                tokio::time::sleep(HEAD_START * turn).await;
                self.ask(servers, address).await
            });
        }
        let mut reasons = Vec::new();
        while let Some(answer) = answers.next().await {
            match answer {
                Ok(found) => {
                    self.has_had_answer.store(true, Relaxed);
                    return found.ok_or_else(|| Failure::Lost("hbase:meta is on no server".into()));
                }
                Err(Failure::Lost(reason) | Failure::Busy(reason)) => reasons.push(reason),
                Err(failure) => return Err(failure),
            }
        }
        let reasons = reasons.join("; ");
        Err(match self.has_had_answer.load(Relaxed) {
            true => Failure::Lost(reasons),
            false => {
                let reason = format!("{reasons}; check that it is running, and the addresses in hbase-site.xml");
                Error::unreachable(servers.settings.name(), reason).into()
            }
        })
    }

    async fn ask(&self, servers: &Servers, address: &str) -> Result<Option<String>, Failure> {
        let settings = &servers.settings;
        match &settings.registry {
            Registry::ZooKeeper { parent, meta_node, .. } => {
                let path = format!("{parent}/{meta_node}");
                let node = zookeeper::read::<MetaRegionServer>(address, &path, settings.connect_timeout).await;
                match node.map_err(|failure| failure.at(address))? {
                    None if !self.has_had_answer.load(Relaxed) => Err(Error::setting(
                        "zookeeper.znode.parent",
                        format!("ZooKeeper at {address} has no {path}; take the value that HBase has, or start HBase"),
                    )
                    .into()),
                    node => Ok(node.map(|node| node.server.address())),
                }
            }
            Registry::Servers { are_masters, .. } => {
                let call =
                    Call { method: "GetMetaRegionLocations", request: &(), cells: &[], timeout: settings.call_timeout };
                let service = Service::Registry { is_master: *are_masters };
                let (answer, _) = servers.call::<MetaLocations>(address, service, call).await?;
                let primary = answer.locations.into_iter().find(|location| location.region.replica == 0);
                Ok(primary.and_then(|location| location.server).map(|server| server.address()))
            }
        }
    }
}
