//! A driver's end of its connection to a cluster.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Status, Streaming};

use crate::artifacts::{Upload, read_in_parts};
use crate::error::{Error, Result};
use crate::limits::{DEFAULT_TIMEOUT, MAX_BLOB_BYTES, MAX_BODY_BYTES, PART_BYTES};
use crate::net::{Access, Dialer, Peers, SchedulerLink, next};
use crate::proto::{
    ApplicationId, ArtifactPart, AttachRequest, Attachment, BlobId, BlobPart, ExecutorInfo, Launch, Question,
    ShuffleReply, ShuffleRequest, StageEvent, StagePart, Version,
};
use crate::task::{StageRequest, TaskEvent, TaskRequest};

/// Covers a scheduler that was started a moment before its driver.
const CONNECT_PATIENCE: Duration = Duration::from_secs(2);
const CONNECT_INTERVAL: Duration = Duration::from_millis(100);
/// A scheduler that takes longer to hear a farewell learns of it when the connection closes.
const DETACH_PATIENCE: Duration = Duration::from_secs(2);
/// Bounds a part whose tasks have small bodies but long preferences.
const TASKS_PER_PART: usize = 1024;

/// An application, and the cluster to run it on.
#[derive(Clone)]
pub struct ClusterOptions {
    /// The scheduler's host and port.
    pub address: String,
    /// The cluster's secret.
    pub access: Access,
    /// How long the scheduler may take to answer at first. From then on its own timeout applies.
    pub timeout: Duration,
    /// What `howdah apps` calls the application.
    pub name: String,
    /// What each executor runs. The first word is the name of an upload, or else a program on the executor's `PATH`.
    pub command: Vec<String>,
    /// The files that each executor gets. Only those that the scheduler lacks are sent.
    pub uploads: Vec<Upload>,
}

impl ClusterOptions {
    /// Runs `program` with no arguments.
    pub fn new(address: String, access: Access, program: Upload) -> Self {
        let name = program.artifact.name.clone();
        Self { address, access, timeout: DEFAULT_TIMEOUT, command: vec![name.clone()], name, uploads: vec![program] }
    }
}

/// One application's connection to a scheduler. Dropping it ends the application.
///
/// Every call, and every stream of events, fails at once if the scheduler ends, and after its timeout if it freezes.
pub struct Cluster {
    application: String,
    scheduler: SchedulerLink,
    peers: Arc<Peers>,
    executors: watch::Receiver<Vec<ExecutorInfo>>,
    session: AbortOnDropHandle<()>,
}

impl Cluster {
    /// Attaches to the scheduler, and returns once that has the application's files.
    pub async fn connect(options: ClusterOptions) -> Result<Self> {
        let (scheduler, first, mut updates) = attach(&options).await?;
        let (publish, executors) = watch::channel(first.executors);
        let peers = Arc::new(Peers::new(scheduler.dialer.clone()));
        let known = peers.clone();
        let session = AbortOnDropHandle::new(tokio::spawn(async move {
            while let Ok(Attachment { executors: live, .. }) = next(&mut updates).await {
                let ids: HashSet<_> = live.iter().map(|executor| executor.id.clone()).collect();
                publish
                    .send_replace(live)
                    .iter()
                    .filter(|old| !ids.contains(&old.id))
                    .for_each(|old| known.give_up(old));
            }
        }));
        let cluster = Self { application: first.application, scheduler, peers, executors, session };
        for upload in options.uploads {
            if first.missing.contains(&upload.artifact) {
                cluster.put_artifact(upload).await?;
            }
        }
        Ok(cluster)
    }

    async fn put_artifact(&self, Upload { artifact, file }: Upload) -> Result<()> {
        tracing::info!("uploading {} ({} bytes)", artifact.name, artifact.length);
        // The scheduler refuses what a failed read cuts short.
        let parts = read_in_parts(file, artifact.length)
            .scan((), |(), part| std::future::ready(part.ok().map(|data| ArtifactPart { data, ..Default::default() })));
        let head = ArtifactPart { application: self.application.clone(), artifact: Some(artifact), data: Bytes::new() };
        let parts: BoxStream<'static, _> = stream::iter([head]).chain(parts).boxed();
        let put = self.scheduler.client().put_artifact(parts).boxed().await;
        put.map(drop).map_err(|status| self.scheduler.lost(status))
    }

    /// Names this application, in lower-case letters, digits and hyphens. No other has the same name.
    pub fn application(&self) -> &str {
        &self.application
    }

    /// The connection to the scheduler.
    pub fn scheduler(&self) -> &SchedulerLink {
        &self.scheduler
    }

    /// The live executors. The channel closes when the scheduler is lost.
    pub fn executors(&self) -> watch::Receiver<Vec<ExecutorInfo>> {
        self.executors.clone()
    }

    /// Runs the tasks as one Ballista job. The stream ends when each has finished or been lost, or after an error.
    /// Dropping it cancels the job.
    ///
    /// No task is launched twice. Tasks wait while there is no executor.
    pub async fn run_stage(&self, request: StageRequest) -> Result<BoxStream<'static, Result<TaskEvent>>> {
        Error::check_size("a stage's description", request.stage.len(), MAX_BODY_BYTES)?;
        for task in &request.tasks {
            Error::check_size("a task's description", task.body.len(), MAX_BODY_BYTES)?;
        }
        let count = request.tasks.len();
        let head = StagePart { head: Some(request.head(&self.application)), tasks: Vec::new() };
        let events = self.scheduler.client().run_stage(stream::iter(in_parts(head, request.tasks))).await;
        let events = events.map_err(|status| self.scheduler.lost(status))?.into_inner();
        Ok(until_settled(events, count, self.scheduler.clone()))
    }

    /// Has the scheduler hold `data` for tasks to fetch, until it is removed or this driver detaches.
    pub async fn put_blob(&self, id: u64, data: Bytes) -> Result<()> {
        Error::check_size("a value shared with tasks", data.len(), MAX_BLOB_BYTES)?;
        let mut parts = vec![BlobPart { blob: Some(self.own(id)), length: data.len() as u64, data: Bytes::new() }];
        parts.extend(data.chunks(PART_BYTES).map(|part| BlobPart { data: data.slice_ref(part), ..Default::default() }));
        let put = self.scheduler.client().put_blob(stream::iter(parts)).await;
        put.map(drop).map_err(|status| self.scheduler.lost(status))
    }

    /// Frees a blob. One that is not there is no error.
    pub async fn remove_blob(&self, id: u64) -> Result<()> {
        self.scheduler.client().remove_blob(self.own(id)).await.map(drop).map_err(|status| self.scheduler.lost(status))
    }

    /// Has `executor` drop the shuffle, cached data or blob that has this id.
    pub async fn release(&self, executor: &ExecutorInfo, id: u64) -> Result<()> {
        self.peers.release(executor, self.own(id)).await
    }

    fn own(&self, id: u64) -> BlobId {
        BlobId { application: self.application.clone(), id }
    }

    /// Reads this application's map outputs or results from an executor.
    pub async fn read_shuffle(&self, request: ShuffleRequest) -> Result<ShuffleReply> {
        self.peers.read_shuffle(ShuffleRequest { application: self.application.clone(), ..request }).await
    }

    /// Has this application's child on `executor` answer `request`.
    pub async fn ask(&self, executor: &ExecutorInfo, request: Bytes) -> Result<Bytes> {
        let (executor, application) = (Some(executor.clone()), self.application.clone());
        self.peers.ask(Question { executor, application, request }).await
    }

    /// Detaches, which cancels this driver's stages and ends its application on every executor.
    pub async fn shutdown(&self) {
        let (mut client, application) = (self.scheduler.client(), ApplicationId { id: self.application.clone() });
        if !self.session.is_finished() {
            let _ = tokio::time::timeout(DETACH_PATIENCE, client.detach(application)).await;
        }
        self.session.abort();
    }
}

async fn attach(options: &ClusterOptions) -> Result<(SchedulerLink, Attachment, Streaming<Attachment>)> {
    let artifacts = options.uploads.iter().map(|upload| upload.artifact.clone()).collect();
    let request = AttachRequest {
        version: Some(Version::current()),
        name: options.name.clone(),
        user: std::env::var("USER").unwrap_or_else(|_| crate::machine::user_id().to_string()),
        launch: Some(Launch { command: options.command.clone(), artifacts }),
    };
    let (dialer, started) = (Dialer::new(&options.access, options.timeout)?, Instant::now());
    loop {
        let attached = async {
            let scheduler = SchedulerLink::connect(&dialer, &options.address, "program").await?;
            let updates = scheduler.client().attach(request.clone()).await;
            let mut updates = updates.map_err(|status| scheduler.unreachable(status))?.into_inner();
            let first = next(&mut updates).await.map_err(|status| scheduler.unreachable(status))?;
            Ok((scheduler, first, updates))
        };
        match attached.await {
            Err(Error::SchedulerUnreachable { .. }) if started.elapsed() < CONNECT_PATIENCE => {}
            attached => return attached,
        }
        tokio::time::sleep(CONNECT_INTERVAL).await;
    }
}

fn in_parts(head: StagePart, tasks: Vec<TaskRequest>) -> Vec<StagePart> {
    let (mut parts, mut bytes) = (vec![head], 0);
    for task in tasks {
        bytes += task.body.len();
        match parts.last_mut() {
            Some(part) if bytes <= PART_BYTES && part.tasks.len() < TASKS_PER_PART => part.tasks.push(task.into()),
            _ => {
                bytes = task.body.len();
                parts.push(StagePart { head: None, tasks: vec![task.into()] });
            }
        }
    }
    parts
}

/// Passes events on, and makes an error of a stream that ends with tasks unaccounted for.
fn until_settled(
    events: Streaming<StageEvent>,
    tasks: usize,
    scheduler: SchedulerLink,
) -> BoxStream<'static, Result<TaskEvent>> {
    let events = stream::try_unfold((events, tasks), |(mut events, unsettled)| async move {
        if unsettled == 0 {
            return Ok::<_, Status>(None);
        }
        loop {
            let Some(event) = TaskEvent::received(next(&mut events).await?) else { continue };
            let settled = usize::from(matches!(event, TaskEvent::Finished { .. } | TaskEvent::Lost { .. }));
            return Ok(Some((event, (events, unsettled - settled))));
        }
    });
    events.map(move |event| event.map_err(|status| scheduler.lost(status))).fuse().boxed()
}
