//! The methods that Howdah serves beside Ballista's.
//!
//! The encoding does not describe itself: a change to any message here needs a new version in the paths.

use std::time::Duration;

use bytes::Bytes;
use howdah_locality::Waits;
use serde::{Deserialize, Serialize};

use super::rpc::Method;
use crate::{ExecutorInfo, TaskEvent, TaskRequest};

/// How long any process of the cluster may stay silent.
pub(crate) const TIMEOUT: Method<(), Duration> = Method::new("/howdah.v2.Scheduler/Timeout");
/// A driver's session, which lasts as long as its replies are read. Each lists the live executors.
pub(crate) const ATTACH: Method<Attach, Vec<ExecutorInfo>> = Method::new("/howdah.v2.Scheduler/Attach");
/// Runs a stage. Leaving early cancels it.
pub(crate) const RUN_STAGE: Method<Upload<StageHead, Vec<TaskRequest>>, TaskEvent> =
    Method::new("/howdah.v2.Scheduler/RunStage");
/// Stores a blob. The head gives its length.
pub(crate) const PUT_BLOB: Method<Upload<(BlobId, usize), Bytes>, ()> = Method::new("/howdah.v2.Scheduler/PutBlob");
/// Fetches a blob. The head gives its length.
pub(crate) const GET_BLOB: Method<BlobId, Upload<usize, Bytes>> = Method::new("/howdah.v2.Scheduler/GetBlob");
pub(crate) const REMOVE_BLOB: Method<BlobId, ()> = Method::new("/howdah.v2.Scheduler/RemoveBlob");
/// An executor's session. Its reports arrive in order or the session ends, so none can go missing unnoticed.
pub(crate) const JOIN: Method<Upload<ExecutorInfo, Report>, Notice> = Method::new("/howdah.v2.Scheduler/Join");
/// Passes a request to an executor's worker.
pub(crate) const ASK: Method<Bytes, Result<Bytes, String>> = Method::new("/howdah.v2.Executor/Ask");
/// Shows that an executor can be reached with the caller's secret and certificates.
pub(crate) const PING: Method<(), ()> = Method::new("/howdah.v2.Executor/Ping");

/// The size of the parts of a blob or a task list.
pub(crate) const PART_BYTES: usize = 1 << 20;

/// A message of a stream that has one head and then any number of parts.
#[derive(Serialize, Deserialize)]
pub(crate) enum Upload<H, P> {
    Head(H),
    Part(P),
}

impl<H, P> Upload<H, P> {
    pub(crate) fn head(self) -> Result<H, tonic::Status> {
        match self {
            Self::Head(head) => Ok(head),
            Self::Part(_) => Err(super::rpc::refuse("a stream began without its head")),
        }
    }

    pub(crate) fn part(self) -> Result<P, tonic::Status> {
        match self {
            Self::Head(_) => Err(super::rpc::refuse("a stream has two heads")),
            Self::Part(part) => Ok(part),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Attach {
    pub(crate) application: String,
    pub(crate) build: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StageHead {
    pub(crate) application: String,
    pub(crate) name: String,
    pub(crate) common: Bytes,
    pub(crate) waits: Waits,
    pub(crate) tasks: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct BlobId {
    pub(crate) application: String,
    pub(crate) id: u64,
}

/// From an executor to its scheduler.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    Heartbeat,
    /// What a worker returned. The task's status follows.
    Outcome {
        stage: u64,
        task: usize,
        outcome: Bytes,
    },
    /// Ballista's `TaskStatus`, as protobuf. The task's slot is free.
    Status(Bytes),
}

/// From a scheduler to an executor.
#[derive(Serialize, Deserialize)]
pub(crate) enum Notice {
    /// Always first. Applications that the executor knows and that are not listed have ended.
    Welcome {
        heartbeat: Duration,
        applications: Vec<String>,
    },
    Began(String),
    Ended(String),
    /// Another executor has been given up.
    Left(ExecutorInfo),
}
