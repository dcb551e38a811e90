//! Writes a new file, steering each block away from DataNodes that are down.
//!
//! A NameNode goes on offering a dead DataNode for ten minutes, and `hdfs-native` cannot turn an
//! offer down. So we ask for each block first, in its name, until all the nodes offered are alive.
//! The NameNode takes that client's own request as a repeat of ours, and gives it the same block.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::join_all;
use hdfs_native::WriteOptions;
use hdfs_native::file::FileWriter as NativeWriter;
use howdah_hadoop::{Error, FilePath, FileWriter, Result};
use tokio::net::TcpStream;

use crate::cluster::Cluster;
use crate::encryption::Cipher;
use crate::failure::{Detail, Failure};
use crate::namenode::messages::{AbandonBlock, AddBlock, Block, DataNode, ErasureCoding, GetBlockLocations, Status};
use crate::runtime::{self, guarded};
use crate::settings::Settings;

/// The most that is written under one time limit.
const MAX_STEP: u64 = 4 << 20;

/// A firewall may hide a DataNode's IPC port, so it is not waited for.
const IPC_PROBE_TIMEOUT: Duration = Duration::from_millis(200);

pub(crate) struct HdfsWriter {
    cluster: Cluster,
    path: FilePath,
    /// `None` once closed.
    native: Option<NativeWriter>,
    /// `None` if blocks are not steered. An erasure-coded write outlives dead nodes by itself.
    lease_holder: Option<String>,
    file: Status,
    /// In an encryption zone, from the first write on.
    cipher: Option<Cipher>,
    written: u64,
    dead_nodes: Vec<DataNode>,
}

impl HdfsWriter {
    pub(crate) async fn create(cluster: Cluster, path: FilePath) -> Result<Self> {
        let (native, lease_holder) = match create_native(&cluster, &path).await {
            Ok(created) => created,
            Err(failure) => {
                if matches!(failure, Failure::Transfer(_) | Failure::TimedOut(_)) {
                    // This says why no NameNode is active, if that is the cause.
                    cluster.file_info(&path).await?;
                }
                return Err(failure.about("create", &path));
            }
        };
        let file = cluster.file_info(&path).await?.ok_or_else(|| Error::not_found(&path))?;
        let lease_holder = lease_holder.filter(|_| file.erasure_coding.is_none());
        Ok(Self {
            cluster,
            path,
            native: Some(native),
            lease_holder,
            file,
            cipher: None,
            written: 0,
            dead_nodes: Vec::new(),
        })
    }

    async fn write_all(&mut self, mut data: Bytes) -> Result<(), Failure> {
        // `hdfs-native` would store Reed-Solomon parity under any policy, and HDFS would rebuild garbage from it.
        if !data.is_empty() && self.file.erasure_coding.as_ref().is_some_and(|policy| !is_reed_solomon(policy)) {
            return Err(Failure::Unsupported(
                "its folder's erasure coding policy is not Reed-Solomon; use a replicated folder or an RS policy"
                    .into(),
            ));
        }
        if let Some(encryption) = &self.file.encryption {
            let cipher = match self.cipher.take() {
                Some(cipher) => cipher,
                None => self.cluster.kms.file_key(encryption, &self.path).await.map_err(Failure::Worded)?.cipher_at(0),
            };
            data = self.cipher.insert(cipher).apply(data);
        }
        let (limit, block_size) = (self.cluster.settings().transfer_timeout(), self.file.block_size.max(1));
        while !data.is_empty() {
            let in_block = self.written % block_size;
            if in_block == 0 {
                self.reserve_block().await?;
            }
            let step = (data.len() as u64).min(block_size - in_block).min(MAX_STEP);
            guarded(limit, self.native().write_bytes(data.split_to(step as usize))).await?;
            self.written += step;
        }
        Ok(())
    }

    async fn reserve_block(&mut self) -> Result<(), Failure> {
        let Some(holder) = self.lease_holder.clone() else { return Ok(()) };
        let previous = if self.written == 0 { None } else { Some(self.settle_full_block().await?) };
        let (namenodes, path, file_id) = (&self.cluster.namenodes, self.path.path().to_owned(), self.file.file_id);
        loop {
            let (path, holder) = (path.clone(), holder.clone());
            let excluded = self.dead_nodes.clone();
            let request =
                AddBlock { path: path.clone(), holder: holder.clone(), previous: previous.clone(), excluded, file_id };
            let offer = namenodes.call(request).await?.located;
            let alive = join_all(offer.nodes.iter().map(|node| is_alive(node, &namenodes.settings))).await;
            let known_dead = self.dead_nodes.len();
            for (node, alive) in offer.nodes.into_iter().zip(alive) {
                if !alive && self.dead_nodes.iter().all(|dead| dead.id.uuid != node.id.uuid) {
                    tracing::info!("writing {} without the DataNode {}, which is down", self.path, node.id.host);
                    self.dead_nodes.push(node);
                }
            }
            if self.dead_nodes.len() == known_dead {
                return Ok(());
            }
            namenodes.call(AbandonBlock { block: offer.block, path, holder, file_id }).await?;
        }
    }

    /// Waits until the DataNodes have all of the last block, since it cannot be repaired once another follows.
    async fn settle_full_block(&mut self) -> Result<Block, Failure> {
        guarded(self.cluster.settings().transfer_timeout(), self.native().hsync()).await?;
        // A repair gives the block a new generation, which only the NameNode can tell us.
        let request = GetBlockLocations { path: self.path.path().to_owned(), offset: self.written - 1, length: 1 };
        let last = self.cluster.namenodes.call(request).await?.locations.and_then(|locations| locations.last_block);
        let last = last.ok_or_else(|| Failure::Transfer("the NameNode has lost its last block".to_owned()))?;
        Ok(Block { length: self.file.block_size, ..last.block })
    }

    fn native(&mut self) -> &mut NativeWriter {
        self.native.as_mut().expect("only finishing or dropping takes the writer")
    }

    fn describe(&self, failure: Failure) -> Error {
        if failure.detail() == Some(Detail::TooFewDataNodes) && !self.dead_nodes.is_empty() {
            let dead: Vec<_> = self.dead_nodes.iter().map(|node| node.id.host.as_str()).collect();
            return Error::unreachable(
                format!("the DataNodes {} to write {}", dead.join(", "), self.path),
                "check that they are running, and that this machine reaches them (see dfs.client.use.datanode.hostname)",
            );
        }
        failure.about("write", &self.path)
    }
}

#[async_trait]
impl FileWriter for HdfsWriter {
    async fn write(&mut self, data: Bytes) -> Result<()> {
        self.write_all(data).await.map_err(|failure| self.describe(failure))
    }

    async fn finish(mut self: Box<Self>) -> Result<()> {
        let closed = guarded(self.cluster.settings().transfer_timeout(), self.native().close()).await;
        self.native = None;
        closed.map_err(|failure| self.describe(failure))
    }
}

impl Drop for HdfsWriter {
    /// A writer that is merely dropped keeps its DataNodes' threads alive with heartbeats for ever.
    fn drop(&mut self) {
        if let Some(mut native) = self.native.take() {
            let limit = self.cluster.settings().transfer_timeout();
            runtime::handle().spawn(async move { guarded(limit, native.close()).await });
        }
    }
}

async fn create_native(cluster: &Cluster, path: &FilePath) -> Result<(NativeWriter, Option<String>), Failure> {
    let settings = cluster.settings();
    let options = WriteOptions {
        block_size: settings.block_size,
        replication: settings.replication,
        permission: 0o666 & !settings.umask,
        overwrite: false,
        create_parent: false,
    };
    let native = cluster.native().await?;
    let writer = guarded(settings.transfer_timeout(), native.client.create(path.path(), options)).await?;
    Ok((writer, native.gateway.lease_holder()))
}

fn is_reed_solomon(policy: &ErasureCoding) -> bool {
    // Built-in policies come as an id alone: RS-6-3, RS-3-2 and RS-10-4.
    policy.schema.as_ref().map_or([1, 2, 5].contains(&policy.id), |schema| schema.codec == "rs")
}

async fn is_alive(node: &DataNode, settings: &Settings) -> bool {
    let host = settings.datanode_host(&node.id);
    let accepts = |port: u32, limit| async move {
        matches!(tokio::time::timeout(limit, TcpStream::connect((host, port as u16))).await, Ok(Ok(_)))
    };
    // The IPC port goes first because a secure DataNode logs an error when its transfer port is probed.
    accepts(node.id.ipc_port, IPC_PROBE_TIMEOUT).await
        || accepts(node.id.transfer_port, settings.rpc.connect_timeout).await
}
