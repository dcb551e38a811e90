//! A driver's connection to its cluster.

mod local;
mod master;
pub(crate) mod spawned;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tonic::Streaming;

use self::local::LocalCluster;
pub use self::master::Master;
pub use self::spawned::spawned_executor;
use crate::net::protocol::{self, Attach, BlobId, PART_BYTES, StageHead, Upload};
use crate::net::{DEFAULT_TIMEOUT, Dialer, Peers, SchedulerClient, rpc};
use crate::{
    Access, Error, ExecutorInfo, MAX_BLOB_BYTES, MAX_BODY_BYTES, Result, StageRequest, TaskEvent, TaskRequest, Worker,
};

/// Covers a scheduler that was started a moment before its driver.
const CONNECT_PATIENCE: Duration = Duration::from_secs(2);
const CONNECT_INTERVAL: Duration = Duration::from_millis(100);
/// Bounds a part whose tasks have small bodies but long preferences.
const TASKS_PER_PART: usize = 1024;

/// How to reach or start a [`Cluster`].
#[derive(Clone)]
pub struct ClusterOptions {
    /// Where tasks run.
    pub master: Master,
    /// Names the program. Tasks go only to executors that give the same name.
    pub build: String,
    /// For `df://`. The local forms make up a secret of their own.
    pub access: Access,
    /// How long a scheduler may take to answer at first, and how long the processes of a `local-cluster` may stay
    /// silent; by default 120 seconds. A running scheduler has a timeout of its own, which applies once it answers.
    pub timeout: Duration,
    /// The executors of the local forms work in folders inside this one, and remove them when they end.
    pub work_dir: PathBuf,
    /// Added to the environment of `local-cluster` executors.
    pub executor_environment: Vec<(String, String)>,
    /// Given to each `local-cluster` executor through a pipe, out of sight of the programs that its tasks start.
    pub executor_secrets: Bytes,
    /// Runs the tasks of `local[N]`.
    pub local_worker: Option<Arc<dyn Worker>>,
}

impl Default for ClusterOptions {
    fn default() -> Self {
        Self {
            master: Master::default(),
            build: String::new(),
            access: Access::default(),
            timeout: DEFAULT_TIMEOUT,
            work_dir: std::env::temp_dir(),
            executor_environment: Vec::new(),
            executor_secrets: Bytes::new(),
            local_worker: None,
        }
    }
}

/// One driver's connection to a scheduler. For the local forms it also owns that scheduler and its executors.
///
/// Every call, and every stream of events, fails at once if the scheduler ends, and after its timeout if it freezes.
/// Dropping the connection does what [`Self::shutdown`] does, without waiting.
pub struct Cluster {
    application: String,
    scheduler: SchedulerClient,
    peers: Arc<Peers>,
    executors: watch::Receiver<Vec<ExecutorInfo>>,
    session: AbortOnDropHandle<()>,
    local: Mutex<Option<LocalCluster>>,
}

impl Cluster {
    /// Attaches to a scheduler. The local forms first start one, and return when all executors have registered.
    pub async fn connect(options: ClusterOptions) -> Result<Self> {
        spawned::refuse_if_spawned()?;
        if let Master::Remote { address } = &options.master {
            return Self::attach(address, &options.access, &options).await;
        }
        let mut local = LocalCluster::start(&options).await?;
        let cluster = Self::attach(&local.address(), &local.access, &options).await?;
        local.start_executors(&options, &cluster.application, cluster.executors()).await?;
        *cluster.local.lock() = Some(local);
        Ok(cluster)
    }

    async fn attach(address: &str, access: &Access, options: &ClusterOptions) -> Result<Self> {
        let application = format!("app-{}", uuid::Uuid::new_v4().simple());
        let dialer = Dialer::new(access, options.timeout)?;
        let started = Instant::now();
        let (scheduler, first, mut updates) = loop {
            let request = Attach { application: application.clone(), build: options.build.clone() };
            let attached = async {
                let scheduler = SchedulerClient::connect(&dialer, address).await?;
                let updates = protocol::ATTACH.call(scheduler.channel.clone(), stream::iter([request])).await;
                let mut updates = updates.map_err(|status| scheduler.unreachable(status))?;
                let first = rpc::next(&mut updates).await.map_err(|status| scheduler.unreachable(status))?;
                Ok((scheduler, first, updates))
            };
            match attached.await {
                Err(Error::SchedulerUnreachable { .. }) if started.elapsed() < CONNECT_PATIENCE => {}
                attached => break attached?,
            }
            tokio::time::sleep(CONNECT_INTERVAL).await;
        };
        let (publish, executors) = watch::channel(first);
        let peers = Arc::new(Peers::new(scheduler.dialer.clone()));
        let known = peers.clone();
        let session = AbortOnDropHandle::new(tokio::spawn(async move {
            while let Ok(live) = rpc::next(&mut updates).await {
                let ids: HashSet<_> = live.iter().map(|executor| executor.id.clone()).collect();
                publish
                    .send_replace(live)
                    .iter()
                    .filter(|old| !ids.contains(&old.id))
                    .for_each(|old| known.give_up(old));
            }
        }));
        Ok(Self { application, scheduler, peers, executors, session, local: Mutex::default() })
    }

    /// Names this connection, in lower-case letters, digits and hyphens. No other has the same name.
    pub fn application(&self) -> &str {
        &self.application
    }

    /// The live executors, of every build. The channel closes when the scheduler is lost.
    pub fn executors(&self) -> watch::Receiver<Vec<ExecutorInfo>> {
        self.executors.clone()
    }

    /// Runs the tasks as one Ballista job. The stream ends when each has finished or been lost, or after an error.
    /// Dropping it cancels the job.
    ///
    /// No task is launched twice. Tasks wait while there is no executor of this build.
    pub async fn run_stage(&self, request: StageRequest) -> Result<BoxStream<'static, Result<TaskEvent>>> {
        let StageRequest { name, stage: common, waits, tasks } = request;
        Error::check_size("a stage's description", common.len(), MAX_BODY_BYTES)?;
        for task in &tasks {
            Error::check_size("a task's description", task.body.len(), MAX_BODY_BYTES)?;
        }
        let count = tasks.len();
        let head = StageHead { application: self.application.clone(), name, common, waits, tasks: count };
        let upload = [Upload::Head(head)].into_iter().chain(in_parts(tasks).into_iter().map(Upload::Part));
        let events = protocol::RUN_STAGE.call(self.scheduler.channel.clone(), stream::iter(upload)).await;
        Ok(until_settled(events.map_err(|status| self.scheduler.lost(status))?, count, self.scheduler.clone()))
    }

    /// Has the scheduler hold `data` for tasks to fetch, until it is removed or this driver detaches.
    pub async fn put_blob(&self, id: u64, data: Bytes) -> Result<()> {
        Error::check_size("a value shared with tasks", data.len(), MAX_BLOB_BYTES)?;
        let mut upload = vec![Upload::Head((self.blob(id), data.len()))];
        upload.extend(data.chunks(PART_BYTES).map(|part| Upload::Part(data.slice_ref(part))));
        let put = protocol::PUT_BLOB.call(self.scheduler.channel.clone(), stream::iter(upload));
        async { rpc::only(put.await?).await }.await.map_err(|status| self.scheduler.lost(status))
    }

    /// Frees a blob. One that is not there is no error.
    pub async fn remove_blob(&self, id: u64) -> Result<()> {
        let removed = protocol::REMOVE_BLOB.call_once(self.scheduler.channel.clone(), self.blob(id)).await;
        removed.map_err(|status| self.scheduler.lost(status))
    }

    fn blob(&self, id: u64) -> BlobId {
        BlobId { application: self.application.clone(), id }
    }

    /// Has an executor's worker answer `request`. A frozen one is waited for until the scheduler gives it up.
    pub async fn ask(&self, executor: &ExecutorInfo, request: Bytes) -> Result<Bytes> {
        self.peers.ask(executor, request).await
    }

    /// Detaches, which cancels this driver's stages and ends its application on every executor.
    /// The local forms also stop their executors, and return when those have gone.
    pub async fn shutdown(&self) {
        self.session.abort();
        let local = self.local.lock().take();
        if let Some(local) = local {
            local.stop().await;
        }
    }
}

fn in_parts(tasks: Vec<TaskRequest>) -> Vec<Vec<TaskRequest>> {
    let mut parts: Vec<Vec<TaskRequest>> = Vec::new();
    let mut bytes = 0;
    for task in tasks {
        bytes += task.body.len();
        match parts.last_mut() {
            Some(part) if bytes <= PART_BYTES && part.len() < TASKS_PER_PART => part.push(task),
            _ => {
                bytes = task.body.len();
                parts.push(vec![task]);
            }
        }
    }
    parts
}

/// Passes events on, and makes an error of a stream that ends with tasks unaccounted for.
fn until_settled(
    events: Streaming<TaskEvent>,
    tasks: usize,
    scheduler: SchedulerClient,
) -> BoxStream<'static, Result<TaskEvent>> {
    let events = stream::try_unfold((events, tasks), |(mut events, unsettled)| async move {
        if unsettled == 0 {
            return Ok(None);
        }
        let event = rpc::next(&mut events).await?;
        let settled = usize::from(!matches!(event, TaskEvent::Started { .. }));
        Ok(Some((event, (events, unsettled - settled))))
    });
    events.map(move |event| event.map_err(|status| scheduler.lost(status))).fuse().boxed()
}
