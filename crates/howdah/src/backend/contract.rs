//! What a driver needs of the place where its tasks run.

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use howdah_core::Result;
use howdah_core::network::Served;
use howdah_core::wire::Peer;
use howdah_protocol::{ExecutorInfo, StageRequest, TaskEvent};
use howdah_shuffle::FileRange;

use super::yarn::Link;

/// It ends when each task has finished or been lost, or after an error. Dropping it cancels the tasks.
pub(crate) type Events = BoxStream<'static, Result<TaskEvent>>;

#[async_trait]
pub(crate) trait Backend: Send + Sync {
    /// Names this application, in lower-case letters, digits and hyphens.
    fn application(&self) -> &str;

    /// Those that are alive now.
    fn executors(&self) -> Vec<ExecutorInfo>;

    /// Launches each task at most once.
    async fn run_stage(&self, request: StageRequest) -> Result<Events>;

    /// Holds `data` for tasks to fetch.
    async fn put_blob(&self, id: u64, data: Bytes) -> Result<()>;

    async fn remove_blob(&self, id: u64) -> Result<()>;

    async fn read_shuffle(&self, executor: &Peer, ranges: &[FileRange]) -> Result<Served>;

    /// Has `executor` drop the shuffle, cached data or blob that has this id.
    async fn release(&self, executor: &ExecutorInfo, id: u64) -> Result<()>;

    /// The application's master, if it runs on YARN.
    fn yarn(&self) -> Option<&Link> {
        None
    }

    /// Cancels all tasks and ends the application.
    async fn shutdown(&self);
}
