//! Tracks the output of a shuffle's map tasks. It outlives jobs, so a later job reuses it.

use super::connection::Live;
use super::map_outputs::MapOutputs;
use super::{Connection, Node, Shuffle, Upload};
use crate::Result;
use howdah_core::wire::{MapResult, Peer, ShuffleTable};
use howdah_shuffle::{FileId, MapOutput};
use itertools::Itertools;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// A smaller table travels with each task. A larger one is fetched once by each executor.
const INLINE_TABLE_BYTES: usize = 8 << 10;
/// A reducer prefers the hosts that hold at least one in this many of its bytes.
const PREFERRED_SHARE: u64 = 5;
/// With this many maps or reducers, no host is likely to stand out.
const LOCALITY_LIMIT: usize = 1000;

impl Shuffle {
    pub(crate) fn new(id: u64, writer: Arc<Node>) -> Result<Arc<Self>> {
        let maps = writer.partitions()?;
        let state = MapOutputs {
            outputs: vec![None; maps],
            checksums: vec![None; maps],
            basis: 0,
            changed: 0,
            revision: 0,
            table: None,
        };
        Ok(Arc::new(Self {
            id,
            writer,
            running: tokio::sync::Mutex::default(),
            numbering: Arc::default(),
            state: Mutex::new(state),
        }))
    }

    /// The map tasks that have no output within reach.
    pub(super) fn missing(&self, connection: &Connection, live: &Live) -> Vec<usize> {
        let reachable = |(peer, output): &(Peer, MapOutput)| {
            connection.shared.is_some() || output.total_bytes() == 0 || live.serves(peer, output.file().attempt)
        };
        self.state.lock().outputs.iter().positions(|output| !output.as_ref().is_some_and(reachable)).collect()
    }

    /// Takes a map task's output and returns true, unless the `basis` that it was made on no longer holds.
    pub(super) fn register(&self, map: usize, executor: Peer, result: MapResult, basis: u64) -> Result<bool> {
        let (driver, mut state) = (&self.writer.driver, self.state.lock());
        if basis < state.basis {
            return Ok(false);
        }
        state.outputs[map] = Some((executor, result.output));
        state.revision += 1;
        if state.checksums[map].replace(result.checksum).is_some_and(|earlier| earlier != result.checksum) {
            state.changed = driver.next_id();
            driver.changes.fetch_add(1, Ordering::SeqCst);
            driver.accumulators.take_back(self.id, map..=map)?;
            driver.history.warn(format!(
                "the input of {} came out differently when a lost part was computed again, so all that read it runs \
                 again; the order of a HashMap, a clock or a random number can do that",
                self.writer.origin
            ));
        }
        Ok(true)
    }

    /// Forgets every output if they are older than the change `basis`. Returns the basis of what reads them.
    pub(super) fn rebase(&self, basis: u64) -> Result<u64> {
        let mut state = self.state.lock();
        if state.basis < basis {
            state.basis = basis;
            state.outputs.fill(None);
            state.checksums.fill(None);
            self.writer.driver.accumulators.take_back(self.id, ..)?;
        }
        Ok(state.basis.max(state.changed))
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
        self.writer.driver.accumulators.close(self.id);
        if let Some(connection) = self.writer.driver.connected() {
            connection.remove_files_later(self.id);
        }
    }
}
