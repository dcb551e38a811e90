//! Which output of each map task is the one to read.

use super::Upload;
use howdah_core::wire::Peer;
use howdah_shuffle::MapOutput;
use std::sync::Arc;

pub(super) struct MapOutputs {
    pub(super) outputs: Vec<Option<(Peer, MapOutput)>>,
    /// That of each map task's last output, even if it is lost.
    pub(super) checksums: Vec<Option<u64>>,
    /// The basis that `outputs` were made on, and the id of the latest change among them. See `staleness`.
    pub(super) basis: u64,
    pub(super) changed: u64,
    /// Counts the changes to `outputs`.
    pub(super) revision: u64,
    pub(super) table: Option<(u64, Arc<Upload>)>,
}
