//! A running task's way back into the cluster.

use std::sync::Arc;

use bytes::Bytes;
use futures::stream;
use tonic::Status;

use crate::net::protocol::{self, BlobId};
use crate::net::{Peers, SchedulerClient, rpc};
use crate::{ExecutorInfo, MAX_BLOB_BYTES, Result};

/// What a task can reach from its executor. Cheap to clone.
#[derive(Clone)]
pub struct Link {
    executor: Arc<ExecutorInfo>,
    scheduler: SchedulerClient,
    peers: Arc<Peers>,
}

impl Link {
    pub(super) fn new(executor: ExecutorInfo, scheduler: SchedulerClient, peers: Arc<Peers>) -> Self {
        Self { executor: Arc::new(executor), scheduler, peers }
    }

    /// The executor that runs the task.
    pub fn executor(&self) -> &ExecutorInfo {
        &self.executor
    }

    /// Fetches what the driver stored with [`Cluster::put_blob`](crate::Cluster::put_blob). Nothing is cached.
    pub async fn blob(&self, application: &str, id: u64) -> Result<Bytes> {
        let blob = BlobId { application: application.to_owned(), id };
        self.download(blob).await.map_err(|status| self.scheduler.lost(status))
    }

    async fn download(&self, blob: BlobId) -> Result<Bytes, Status> {
        let mut parts = protocol::GET_BLOB.call(self.scheduler.channel.clone(), stream::iter([blob])).await?;
        let length = rpc::next(&mut parts).await?.head()?;
        let mut data = Vec::with_capacity(length.min(MAX_BLOB_BYTES));
        while data.len() < length {
            data.extend_from_slice(&rpc::next(&mut parts).await?.part()?);
        }
        parts.message().await?;
        Ok(data.into())
    }

    /// Has another executor's worker answer `request`. A frozen one is waited for until the scheduler gives it up.
    pub async fn ask(&self, executor: &ExecutorInfo, request: Bytes) -> Result<Bytes> {
        self.peers.ask(executor, request).await
    }
}
