//! Tracks the output of a shuffle's map tasks. It outlives jobs, so a later job reuses it.

use super::connection::Live;
use super::{Connection, Node, Upload};
use crate::Result;
use howdah_core::wire::{Peer, ShuffleTable};
use howdah_shuffle::{FileId, MapOutput};
use itertools::Itertools;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;

/// A smaller table travels with each task. A larger one is fetched once by each executor.
const INLINE_TABLE_BYTES: usize = 8 << 10;
/// A reducer prefers the hosts that hold at least one in this many of its bytes.
const PREFERRED_SHARE: u64 = 5;
/// With this many maps or reducers, no host is likely to stand out.
const LOCALITY_LIMIT: usize = 1000;

pub(crate) struct Shuffle {
    pub(crate) id: u64,
    /// The RDD whose partitions are the map tasks. Each has one record, its `MapOutput`.
    pub(crate) writer: Arc<Node>,
    /// Held while a job runs map tasks, so that a second job waits for them instead of repeating them.
    pub(super) running: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

struct State {
    outputs: Vec<Option<(Peer, MapOutput)>>,
    /// Counts the changes to `outputs`.
    revision: u64,
    table: Option<(u64, Arc<Upload>)>,
}

impl Shuffle {
    pub(crate) fn new(id: u64, writer: Arc<Node>) -> Result<Arc<Self>> {
        let state = State { outputs: vec![None; writer.partitions()?], revision: 0, table: None };
        Ok(Arc::new(Self { id, writer, running: tokio::sync::Mutex::default(), state: Mutex::new(state) }))
    }

    /// The map tasks that have no output within reach.
    pub(super) fn missing(&self, connection: &Connection, live: &Live) -> Vec<usize> {
        let reachable = |(peer, output): &(Peer, MapOutput)| {
            connection.shared.is_some() || output.total_bytes() == 0 || live.serves(peer, output.file().attempt)
        };
        self.state.lock().outputs.iter().positions(|output| !output.as_ref().is_some_and(reachable)).collect()
    }

    pub(super) fn register(&self, map: usize, executor: Peer, output: MapOutput) {
        let mut state = self.state.lock();
        state.outputs[map] = Some((executor, output));
        state.revision += 1;
    }

    /// Forgets a lost output, unless another attempt has already taken its place.
    pub(super) fn forget(&self, file: &FileId) {
        if let Some(output) = self.state.lock().outputs.get_mut(file.map as usize) {
            output.take_if(|(_, output)| output.file() == file);
        }
    }

    /// The table for reducers, if every map task has an output within reach.
    pub(super) async fn table(&self, connection: &Arc<Connection>, live: &Live) -> Result<Option<Arc<Upload>>> {
        if !self.missing(connection, live).is_empty() {
            return Ok(None);
        }
        let (revision, table) = {
            let state = self.state.lock();
            if let Some((_, table)) = state.table.as_ref().filter(|table| table.0 == state.revision) {
                return Ok(Some(table.clone()));
            }
            let Some(outputs) = state.outputs.iter().map(Option::as_ref).collect::<Option<Vec<_>>>() else {
                return Ok(None);
            };
            let peers: Vec<Peer> = outputs.iter().map(|output| &output.0).unique().cloned().collect();
            let places: HashMap<&Peer, usize> = peers.iter().zip(0..).collect();
            let outputs = outputs.into_iter().map(|(peer, output)| (places[peer], output.clone())).collect();
            (state.revision, ShuffleTable { peers, outputs })
        };
        let table = Arc::new(connection.upload(&table, INLINE_TABLE_BYTES).await?);
        self.state.lock().table = Some((revision, table.clone()));
        Ok(Some(table))
    }

    /// The hosts whose disks hold much of a reducer's input, and how much the best of them holds.
    pub(super) fn preferred_hosts(&self, reducer: usize) -> (Vec<String>, u64) {
        let state = self.state.lock();
        let mut outputs = state.outputs.iter().flatten().peekable();
        if state.outputs.len() >= LOCALITY_LIMIT
            || outputs.peek().is_none_or(|output| output.1.partitions() >= LOCALITY_LIMIT)
        {
            return (Vec::new(), 0);
        }
        let by_host =
            outputs.map(|(peer, output)| (&peer.host, output.partition_bytes(reducer))).into_grouping_map().sum();
        let total: u64 = by_host.values().sum();
        let large = by_host.iter().filter(|(_, bytes)| **bytes > 0 && **bytes * PREFERRED_SHARE >= total);
        (large.map(|(host, _)| (*host).clone()).sorted().collect(), by_host.values().copied().max().unwrap_or(0))
    }
}

impl Drop for Shuffle {
    fn drop(&mut self) {
        if let Some(connection) = self.writer.context.driver.connected() {
            connection.remove_files_later(self.id);
        }
    }
}
