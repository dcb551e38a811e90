//! A scheduler and its executors, which run this program in child processes.

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use howdah_core::Result;
use howdah_core::network::Served;
use howdah_core::settings::Settings;
use howdah_core::wire::Peer;
use howdah_hadoop::Configuration;
use howdah_protocol::artifacts::Upload;
use howdah_protocol::driver::{Cluster, ClusterOptions};
use howdah_protocol::limits::DEFAULT_TIMEOUT;
use howdah_protocol::net::Access;
use howdah_protocol::{ExecutorInfo, StageRequest};
use howdah_shuffle::FileRange;
use parking_lot::Mutex;

use super::contract::{Backend, Events};
use super::servers::Servers;
use super::shipment::Shipment;
use super::wire::{cluster_error, shuffle_reply, shuffle_request};
use super::yarn::{self, Link};
use crate::report::History;

pub(crate) struct Remote {
    cluster: Cluster,
    /// Those of a `local-cluster`.
    servers: Mutex<Option<Servers>>,
    yarn: Option<Link>,
}

impl Remote {
    /// Joins a running cluster.
    pub(crate) async fn connect(address: &str, shipment: &Shipment, settings: &Settings) -> Result<Self> {
        let access = Access::from_env().map_err(cluster_error)?;
        let uploads = shipment.uploads(settings).await.map_err(cluster_error)?;
        let cluster = attach(address.into(), access, uploads, settings).await.map_err(cluster_error)?;
        Ok(Self { cluster, servers: Mutex::default(), yarn: None })
    }

    /// Starts an application on YARN, unless this process is part of one, and returns once it is running.
    pub(crate) async fn on_yarn(
        shipment: &Shipment,
        settings: &Settings,
        configuration: &Configuration,
        history: &History,
    ) -> Result<Self> {
        let start = async {
            let uploads = shipment.uploads(settings).await?;
            let (address, access, master) = yarn::find_master(shipment, &uploads, configuration).await?;
            let cluster = attach(address.clone(), access, uploads, settings).await?;
            let link = Link::open(&cluster, master, &address, settings, history).await?;
            howdah_protocol::Result::<_>::Ok(Self { cluster, servers: Mutex::default(), yarn: Some(link) })
        };
        start.await.map_err(cluster_error)
    }

    /// Starts a cluster on this machine, and returns when all of its executors have joined.
    pub(crate) async fn start(
        executors: u32,
        cores: u32,
        shipment: &Shipment,
        settings: &Settings,
        configuration: &Configuration,
    ) -> Result<Self> {
        let timeout = settings.network_timeout.unwrap_or(DEFAULT_TIMEOUT);
        let started = Servers::start(shipment.servers.clone(), executors, cores, timeout, configuration).await;
        let mut servers = started.map_err(cluster_error)?;
        let uploads = shipment.uploads(settings).await.map_err(cluster_error)?;
        let cluster = attach(servers.address.clone(), servers.access.clone(), uploads, settings).await;
        let cluster = cluster.map_err(cluster_error)?;
        servers.joined(cluster.executors()).await.map_err(cluster_error)?;
        Ok(Self { cluster, servers: Mutex::new(Some(servers)), yarn: None })
    }
}

async fn attach(
    address: String,
    access: Access,
    (program, files): (Upload, Vec<Upload>),
    settings: &Settings,
) -> howdah_protocol::Result<Cluster> {
    let mut options = ClusterOptions::new(address, access, program);
    options.timeout = settings.network_timeout.unwrap_or(DEFAULT_TIMEOUT);
    options.uploads.extend(files);
    Cluster::connect(options).await
}

#[async_trait]
impl Backend for Remote {
    fn application(&self) -> &str {
        self.cluster.application()
    }

    fn executors(&self) -> Vec<ExecutorInfo> {
        self.cluster.executors().borrow().clone()
    }

    async fn run_stage(&self, request: StageRequest) -> Result<Events> {
        Ok(self.cluster.run_stage(request).await.map_err(cluster_error)?.map_err(cluster_error).boxed())
    }

    async fn put_blob(&self, id: u64, data: Bytes) -> Result<()> {
        self.cluster.put_blob(id, data).await.map_err(cluster_error)
    }

    async fn remove_blob(&self, id: u64) -> Result<()> {
        self.cluster.remove_blob(id).await.map_err(cluster_error)
    }

    async fn read_shuffle(&self, executor: &Peer, ranges: &[FileRange]) -> Result<Served> {
        self.cluster.read_shuffle(shuffle_request(executor, ranges)).await.map(shuffle_reply).map_err(cluster_error)
    }

    async fn release(&self, executor: &ExecutorInfo, id: u64) -> Result<()> {
        self.yarn.iter().for_each(|link| link.forget(id));
        self.cluster.release(executor, id).await.map_err(cluster_error)
    }

    fn yarn(&self) -> Option<&Link> {
        self.yarn.as_ref()
    }

    async fn shutdown(&self) {
        self.cluster.shutdown().await;
        if let Some(link) = &self.yarn {
            link.close(&self.cluster).await;
        }
        let servers = self.servers.lock().take();
        if let Some(servers) = servers {
            servers.stop().await;
        }
    }
}
