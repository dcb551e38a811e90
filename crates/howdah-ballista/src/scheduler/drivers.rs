//! What the scheduler serves to drivers: sessions, stages and blobs.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use ballista_core::JobId;
use ballista_core::serde::protobuf::{JobStatus, job_status};
use bytes::Bytes;
use futures::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::wrappers::{UnboundedReceiverStream, WatchStream};
use tonic::{Status, Streaming};

use super::Services;
use crate::net::protocol::{self, Attach, BlobId, StageHead, Upload};
use crate::net::rpc::{self, Replies, refuse};
use crate::plugin::{RddExec, Stage};
use crate::{ExecutorInfo, StageRequest, TaskEvent, TaskRequest};

/// How long Ballista gets to end a job, by itself or when told to, before it is told (again).
const JOB_END_TIMEOUT: Duration = Duration::from_millis(500);

pub(super) fn routes(services: &Arc<Services>) -> Router {
    (protocol::TIMEOUT.route(services, tell_timeout))
        .merge(protocol::ATTACH.route(services, attach))
        .merge(protocol::RUN_STAGE.route(services, run_stage))
        .merge(protocol::PUT_BLOB.route(services, put_blob))
        .merge(protocol::GET_BLOB.route(services, get_blob))
        .merge(protocol::REMOVE_BLOB.route(services, remove_blob))
}

async fn tell_timeout(services: Arc<Services>, request: Streaming<()>) -> Result<Replies<Duration>, Status> {
    rpc::only(request).await.map(|()| rpc::reply(services.executor_timeout))
}

/// Detaches its driver when dropped, which happens however the connection ends.
struct Attachment {
    services: Arc<Services>,
    application: String,
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.services.registry.detach(&self.application);
    }
}

async fn attach(services: Arc<Services>, request: Streaming<Attach>) -> Result<Replies<Vec<ExecutorInfo>>, Status> {
    let driver = rpc::only(request).await?;
    let application = driver.application.clone();
    let executors = services.registry.attach(driver)?;
    Ok(holding(Attachment { services, application }, WatchStream::new(executors).map(Ok).boxed()))
}

/// Ties the life of `guard` to that of `replies`.
fn holding<A: 'static>(guard: impl Send + 'static, replies: Replies<A>) -> Replies<A> {
    replies
        .inspect(move |_| {
            let _held = &guard;
        })
        .boxed()
}

async fn run_stage(
    services: Arc<Services>,
    mut upload: Streaming<Upload<StageHead, Vec<TaskRequest>>>,
) -> Result<Replies<TaskEvent>, Status> {
    let head = rpc::next(&mut upload).await?.head()?;
    let mut tasks = Vec::new();
    while tasks.len() < head.tasks {
        tasks.extend(rpc::next(&mut upload).await?.part()?);
    }
    upload.message().await?;
    let count = tasks.len();
    if count == 0 {
        return Ok(stream::empty().boxed());
    }
    let request = StageRequest { name: head.name.clone(), stage: head.common, waits: head.waits, tasks };
    let (stage, events) = services.registry.add_stage(&head.application, request)?;
    let cancel_on_drop = stage.ended().clone().drop_guard();
    let name = head.name.clone();
    tokio::spawn(async move {
        run_job(&services, &stage, &name, count).await;
        services.registry.remove_stage(stage.id());
    });
    let explain = move |reason| refuse(format!("the scheduler ended stage `{}`: {reason}", head.name));
    let events = UnboundedReceiverStream::new(events).map(move |event| event.map_err(&explain));
    Ok(holding(cancel_on_drop, events.boxed()))
}

/// Runs a stage as a Ballista job, and sees that neither outlives the other.
async fn run_job(services: &Services, stage: &Arc<Stage>, name: &str, tasks: usize) {
    let (subscriber, mut statuses) = mpsc::channel(16);
    let (session, plan) = (services.rdd_session.clone(), RddExec::of_stage(stage, tasks));
    let job = match services.ballista.submit_physical_plan(name, session, plan, Some(subscriber)).await {
        Ok(job) => job,
        Err(error) => return stage.fail(error.to_string()),
    };
    tokio::select! {
        reason = job_end(&mut statuses) => stage.fail(reason),
        () = stage.ended().cancelled() => {
            // A job that lost tasks never ends by itself, since Ballista waits for them to be run again.
            if stage.is_complete() && timeout(JOB_END_TIMEOUT, job_end(&mut statuses)).await.is_ok() {
                return;
            }
            cancel(services, job, &mut statuses).await;
        }
    }
    // Ballista frees the slots of a cancelled job but does not offer them to the others.
    services.policy.wake();
}

/// Ballista ignores a cancellation that arrives while it is still planning the job.
async fn cancel(services: &Services, job: JobId, statuses: &mut mpsc::Receiver<JobStatus>) {
    while services.ballista.cancel_job(job.clone()).await.is_ok() {
        if timeout(JOB_END_TIMEOUT, job_end(statuses)).await.is_ok() {
            return;
        }
    }
}

/// Waits for a job to end, and says how it did.
async fn job_end(statuses: &mut mpsc::Receiver<JobStatus>) -> String {
    while let Some(JobStatus { status, .. }) = statuses.recv().await {
        match status {
            Some(job_status::Status::Failed(failure)) => return failure.error,
            Some(job_status::Status::Successful(_)) => break,
            _ => {}
        }
    }
    "its job is over".into()
}

async fn put_blob(
    services: Arc<Services>,
    mut upload: Streaming<Upload<(BlobId, usize), Bytes>>,
) -> Result<Replies<()>, Status> {
    let (blob, length) = rpc::next(&mut upload).await?.head()?;
    let (mut parts, mut received) = (Vec::new(), 0);
    while received < length {
        let part = rpc::next(&mut upload).await?.part()?;
        received += part.len();
        parts.push(part);
    }
    upload.message().await?;
    services.registry.put_blob(&blob, parts).map(rpc::reply)
}

async fn get_blob(
    services: Arc<Services>,
    request: Streaming<BlobId>,
) -> Result<Replies<Upload<usize, Bytes>>, Status> {
    let parts = services.registry.blob(&rpc::only(request).await?)?;
    let head = Upload::Head(parts.iter().map(Bytes::len).sum());
    Ok(stream::iter([head].into_iter().chain(parts.into_iter().map(Upload::Part))).map(Ok).boxed())
}

async fn remove_blob(services: Arc<Services>, request: Streaming<BlobId>) -> Result<Replies<()>, Status> {
    services.registry.remove_blob(&rpc::only(request).await?).map(rpc::reply)
}
