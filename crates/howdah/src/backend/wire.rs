//! Between the task runtime's types and the protocol's.

use howdah_core::network::Served;
use howdah_core::wire::{Peer, Unserved};
use howdah_core::{Error, ErrorKind, classify};
use howdah_protocol::ExecutorInfo;
use howdah_protocol::proto::{ShuffleRange, ShuffleReply, ShuffleRequest};
use howdah_shuffle::FileRange;

pub(crate) fn cluster_error(error: impl std::fmt::Display) -> Error {
    classify::transient(ErrorKind::Cluster, error)
}

pub(crate) fn peer(executor: &ExecutorInfo) -> Peer {
    Peer { id: executor.id.clone(), host: executor.host.clone(), port: executor.port as u16 }
}

/// As much of an executor's description as it takes to dial it.
pub(crate) fn address(peer: &Peer) -> ExecutorInfo {
    let Peer { id, host, port } = peer.clone();
    ExecutorInfo { id, host, port: port.into(), ..ExecutorInfo::default() }
}

pub(crate) fn shuffle_request(executor: &Peer, ranges: &[FileRange]) -> ShuffleRequest {
    let range = |FileRange { file, range }: &FileRange| ShuffleRange {
        shuffle: file.shuffle,
        map: file.map,
        attempt: file.attempt,
        start: range.start,
        end: range.end,
    };
    ShuffleRequest {
        executor: Some(address(executor)),
        ranges: ranges.iter().map(range).collect(),
        ..Default::default()
    }
}

pub(crate) fn shuffle_reply(ShuffleReply { data, failure, is_lost }: ShuffleReply) -> Served {
    failure.map_or(Ok(data), |reason| Err(Unserved { is_lost, reason }))
}
