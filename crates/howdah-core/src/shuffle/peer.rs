//! Reads map outputs from the executor that holds them.

use crate::network::Network;
use crate::wire::{Peer, Unserved};
use async_trait::async_trait;
use bytes::Bytes;
use howdah_shuffle::{BlockSource, Error, FileRange, Result};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

/// The pauses before a failed request is sent again. Giving up costs a rerun of all that the executor holds.
const PAUSES: [Duration; 3] = [Duration::from_millis(100), Duration::from_millis(400), Duration::from_millis(1600)];
/// A request that took this long to fail has waited for the executor already.
const RETRY_WINDOW: Duration = Duration::from_secs(4);

/// The ids of the executors that did not answer.
pub(super) type Unreachable = Arc<Mutex<BTreeSet<String>>>;

pub(super) struct PeerSource {
    pub(super) network: Arc<dyn Network>,
    pub(super) peer: Peer,
    pub(super) unreachable: Unreachable,
}

#[async_trait]
impl BlockSource for PeerSource {
    async fn read(&self, ranges: &[FileRange]) -> Result<Vec<Bytes>> {
        let mut pauses = PAUSES.into_iter();
        loop {
            let sent = Instant::now();
            let reply = self.network.read_shuffle(&self.peer, ranges).await;
            let may_pass = !matches!(reply, Ok(Err(Unserved { is_lost: true, .. })))
                && sent.elapsed() < RETRY_WINDOW
                && !self.unreachable.lock().contains(&self.peer.id);
            match (reply, pauses.next()) {
                (Ok(Ok(bytes)), _) => return Ok(bytes),
                (_, Some(pause)) if may_pass => tokio::time::sleep(pause).await,
                (Ok(Err(unserved)), _) => {
                    return Err(Error::remote(format!("on {}: {}", self.peer.host, unserved.reason)));
                }
                (Err(error), _) => {
                    self.unreachable.lock().insert(self.peer.id.clone());
                    return Err(Error::remote(error.to_string()));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::blocking::block_on;

    type Reply = crate::Result<Result<Vec<Bytes>, Unserved>>;

    struct Scripted(Mutex<std::vec::IntoIter<Reply>>);

    #[async_trait]
    impl Network for Scripted {
        async fn blob(&self, _: u64) -> crate::Result<Bytes> {
            unreachable!("a fetch needs no blob")
        }

        async fn ask(&self, _: &Peer, _: Bytes) -> crate::Result<Bytes> {
            unreachable!("a fetch needs no child")
        }

        async fn read_shuffle(&self, _: &Peer, _: &[FileRange]) -> Reply {
            self.0.lock().next().expect("it asked too often")
        }
    }

    /// Whether the read succeeded, and whether the executor counts as lost.
    fn read(replies: Vec<Reply>) -> (bool, bool) {
        let peer = Peer { id: "e".into(), host: "h".into(), port: 1 };
        let network = Arc::new(Scripted(Mutex::new(replies.into_iter())));
        let source = PeerSource { network, peer, unreachable: Unreachable::default() };
        let read = block_on(source.read(&[]));
        (read.is_ok(), !source.unreachable.lock().is_empty())
    }

    #[test]
    fn a_fetch_is_tried_again_unless_the_file_is_lost() {
        let reset = || Err(crate::Error::new("connection reset"));
        let unserved = |is_lost| Ok(Err(Unserved { is_lost, reason: String::new() }));
        assert_eq!(read(vec![reset(), unserved(false), Ok(Ok(vec![]))]), (true, false));
        assert_eq!(read(vec![unserved(true)]), (false, false));
        assert_eq!(read(vec![reset(), reset(), reset(), reset()]), (false, true));
    }
}
