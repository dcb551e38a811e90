//! How a task reaches the rest of the cluster.

use crate::Result;
use crate::encoding::{self, Data};
use crate::wire::{Peer, Request, Unserved};
use async_trait::async_trait;
use bytes::Bytes;
use howdah_shuffle::FileRange;

/// The bytes of some ranges of map outputs, or why their executor has none.
pub type Served = Result<Vec<Bytes>, Unserved>;

/// How a process reaches the rest of the cluster.
#[async_trait]
pub trait Network: Send + Sync {
    /// A blob that the driver gave to the scheduler.
    async fn blob(&self, id: u64) -> Result<Bytes>;

    /// Reads map outputs that `peer` holds. It fails if that does not answer.
    async fn read_shuffle(&self, peer: &Peer, ranges: &[FileRange]) -> Result<Served>;

    /// Has `peer` answer an encoded [`Request`].
    async fn ask(&self, peer: &Peer, request: Bytes) -> Result<Bytes>;
}

/// Sends a request, and decodes its reply.
pub(crate) async fn ask<T: Data>(network: &dyn Network, peer: &Peer, request: &Request) -> Result<T> {
    encoding::from_bytes(&network.ask(peer, encoding::to_bytes(request)?).await?)
}
