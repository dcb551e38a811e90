//! What a driver and its workers exchange through the cluster.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use howdah_locality::{Locality, Preference, Waits};
use serde::{Deserialize, Serialize};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::Link;

/// The most bytes in a stage's common part, and in each task's body. Larger values travel as blobs.
pub const MAX_BODY_BYTES: usize = 256 << 10;
/// The most bytes in a task's outcome.
pub const MAX_OUTCOME_BYTES: usize = 4 << 20;
/// The most bytes in a request to an executor, and in its answer.
pub const MAX_ANSWER_BYTES: usize = 64 << 20;
/// The most bytes in a blob.
pub const MAX_BLOB_BYTES: usize = 2 << 30;

/// One executor's membership of a cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExecutorInfo {
    /// Never used twice: a process that loses its scheduler rejoins under a new id.
    pub id: String,
    /// The host that others dial.
    pub host: String,
    /// Its only port.
    pub port: u16,
    /// Every name and address by which storage may know its machine.
    pub names: Vec<String>,
    /// How many tasks it runs at once.
    pub cores: u32,
    /// The program it runs. It gets tasks only from drivers of the same build.
    pub build: String,
}

/// A task as its worker receives it.
#[derive(Clone, Serialize, Deserialize)]
pub struct TaskLaunch {
    /// The driver that it belongs to.
    pub application: String,
    /// What all tasks of the stage have in common.
    pub stage: Bytes,
    /// This task's own body.
    pub task: Bytes,
}

/// A task's place on its executor. No other task gets it until every clone has been dropped.
#[derive(Clone)]
pub struct Slot {
    _freed: Arc<DropGuard>,
}

impl Slot {
    /// A slot, and a token that is cancelled once it is free.
    pub(crate) fn new() -> (Self, CancellationToken) {
        let freed = CancellationToken::new();
        (Self { _freed: Arc::new(freed.clone().drop_guard()) }, freed)
    }
}

/// Runs tasks inside an executor. Its async methods run on the tokio runtime that started the executor.
#[async_trait]
pub trait Worker: Send + Sync + 'static {
    /// Gives the link that tasks will get from now on. Called before each attempt to join or rejoin the scheduler,
    /// so before any task or request that follows it. It runs on the executor's own threads and must not block.
    fn joined(&self, _link: Link) {}

    /// Runs a task and returns its outcome, success or failure alike, of at most [`MAX_OUTCOME_BYTES`].
    /// Dropping the future cancels the task. Work that goes on after that, as on a thread, keeps `slot`.
    async fn run(&self, task: TaskLaunch, link: Link, slot: Slot) -> Bytes;

    /// Answers a request from a peer or a driver, with at most [`MAX_ANSWER_BYTES`].
    async fn answer(&self, request: Bytes) -> Result<Bytes, String>;

    /// Releases what an application left. Called on every executor once the driver has detached or died and the
    /// futures of its tasks have been dropped.
    async fn end_application(&self, application: &str);
}

/// Tasks to be launched, each at most once.
#[derive(Clone, Default)]
pub struct StageRequest {
    /// The name of the Ballista job.
    pub name: String,
    /// Sent with every task; at most [`MAX_BODY_BYTES`].
    pub stage: Bytes,
    /// How long tasks wait for their preferred places.
    pub waits: Waits,
    /// Events name a task by its position here.
    pub tasks: Vec<TaskRequest>,
}

/// One task of a [`StageRequest`].
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TaskRequest {
    /// At most [`MAX_BODY_BYTES`].
    pub body: Bytes,
    /// Where it should run.
    pub preference: Preference,
}

/// News of a task. Each task gets `Started`, then exactly one of `Finished` and `Lost`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum TaskEvent {
    /// The task was sent to an executor.
    Started {
        /// Its position in the request.
        task: usize,
        /// The executor's id.
        executor: String,
        /// The executor's host.
        host: String,
        /// How close that is to the task's data.
        locality: Locality,
    },
    /// The worker returned.
    Finished {
        /// Its position in the request.
        task: usize,
        /// What the worker returned.
        outcome: Bytes,
    },
    /// No outcome will come. The task may have run in part or in full, and may still be running.
    Lost {
        /// Its position in the request.
        task: usize,
        /// What happened, worded for the user.
        reason: String,
    },
}
