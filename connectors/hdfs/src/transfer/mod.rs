//! Reads replicated blocks that travel in the clear, with the processor's own CRC.
//!
//! `hdfs-native` checks each byte by table, which takes longer than receiving it. It still reads erasure-coded files,
//! and all blocks on a cluster whose DataNodes want SASL or encryption.

mod connection;
mod messages;
mod packets;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use self::connection::Connections;
use self::packets::Packets;
use crate::failure::Failure;
use crate::namenode::NameNodes;
use crate::namenode::messages::{ENDLESS, GetBlockLocations, GetServerDefaults, LocatedBlock, Locations};

/// One cluster's DataNodes.
pub(crate) struct DataNodes {
    namenodes: Arc<NameNodes>,
    is_encrypted: OnceCell<bool>,
    connections: Arc<Connections>,
}

/// Where the blocks of one file are.
pub(crate) struct Replicas {
    datanodes: Arc<DataNodes>,
    blocks: Vec<LocatedBlock>,
    /// The addresses that were asked for bytes of this file, and gave none.
    failed: Mutex<HashSet<String>>,
}

struct Reading {
    replicas: Arc<Replicas>,
    remaining: Range<u64>,
    current: Option<Packets>,
}

impl DataNodes {
    pub(crate) fn new(namenodes: Arc<NameNodes>) -> Arc<Self> {
        let connections = Arc::new(Connections::new(namenodes.settings.socket_timeout));
        Arc::new(Self { namenodes, is_encrypted: OnceCell::new(), connections })
    }

    /// `None` if the file is one for `hdfs-native`.
    pub(crate) async fn locate(self: &Arc<Self>, path: &str) -> Result<Option<Arc<Replicas>>, Failure> {
        let ask = || async { Ok::<_, Failure>(self.namenodes.call(GetServerDefaults {}).await?.defaults.encrypts) };
        if self.namenodes.settings.blocks_need_sasl() || *self.is_encrypted.get_or_try_init(ask).await? {
            return Ok(None);
        }
        let request = GetBlockLocations { path: path.to_owned(), offset: 0, length: i64::MAX as u64 };
        let found = self.namenodes.call(request).await?.locations;
        let found = found.ok_or_else(|| Failure::exception("FileNotFoundException", path))?;
        let is_replicated = found.erasure_coding.is_none();
        let (datanodes, blocks) = (self.clone(), readable_blocks(found));
        Ok(is_replicated.then(|| Arc::new(Replicas { datanodes, blocks, failed: Mutex::default() })))
    }
}

/// The NameNode does not know the length of a block that is being written.
fn readable_blocks(Locations { mut blocks, last_block, last_is_complete, .. }: Locations) -> Vec<LocatedBlock> {
    if let Some(mut last) = last_block.filter(|_| !last_is_complete) {
        blocks.pop_if(|block| block.offset == last.offset);
        last.block.length = ENDLESS;
        blocks.push(last);
    }
    blocks
}

fn end_of(block: &LocatedBlock) -> u64 {
    block.offset.saturating_add(block.block.length)
}

impl Replicas {
    pub(crate) fn file_length(&self) -> u64 {
        self.blocks.last().map_or(0, end_of)
    }

    /// It ends early where the file has no block.
    pub(crate) fn read(self: &Arc<Self>, range: Range<u64>) -> BoxStream<'static, Result<Bytes, Failure>> {
        let reading = Reading { replicas: self.clone(), remaining: range, current: None };
        let next = |mut reading: Reading| async move { Ok(reading.next().await?.map(|bytes| (bytes, reading))) };
        stream::try_unfold(reading, next).boxed()
    }

    /// The first bytes of `range` in `block`, and the way to the rest. The NameNode lists the nearest replica first.
    async fn begin(&self, block: &LocatedBlock, range: Range<u64>) -> Result<(Bytes, Packets), Failure> {
        let (settings, mut reasons) = (&self.datanodes.namenodes.settings, Vec::new());
        for node in &block.nodes {
            let address = format!("{}:{}", settings.datanode_host(&node.id), node.id.transfer_port);
            if self.failed.lock().contains(&address) {
                reasons.push(format!("{address}: it has failed before"));
                continue;
            }
            let begin = async {
                let mut packets = Packets::request(&self.datanodes.connections, &address, block, range.clone()).await?;
                Ok::<_, Failure>((packets.next().await?, packets))
            };
            match begin.await {
                Ok(begun) => return Ok(begun),
                Err(failure) => reasons.push(format!("{address}: {failure}")),
            }
            self.failed.lock().insert(address);
        }
        Err(Failure::Transfer(match reasons.is_empty() {
            true => "no DataNode has it".to_owned(),
            false => format!("every DataNode that has it failed ({})", reasons.join("; ")),
        }))
    }
}

impl Reading {
    async fn next(&mut self) -> Result<Option<Bytes>, Failure> {
        let Range { start, end } = self.remaining;
        let continued = match self.current.as_mut().filter(|packets| !packets.is_done()) {
            // A DataNode hangs up on a reader that pauses for long, so one that has given bytes is asked again.
            Some(packets) => {
                packets.next().await.inspect_err(|failure| tracing::debug!("a read broke: {failure}")).ok()
            }
            None => None,
        };
        let bytes = match continued {
            Some(bytes) => bytes,
            None => {
                self.current = None;
                let blocks = &self.replicas.blocks;
                let block = blocks.get(blocks.partition_point(|block| end_of(block) <= start));
                let Some(block) = block.filter(|block| block.offset <= start && start < end) else { return Ok(None) };
                let within = start - block.offset..end.min(end_of(block)) - block.offset;
                let (bytes, packets) = self.replicas.begin(block, within).await?;
                self.current = Some(packets);
                bytes
            }
        };
        self.remaining.start += bytes.len() as u64;
        Ok(Some(bytes))
    }
}
