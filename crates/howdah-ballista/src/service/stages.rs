//! Runs a driver's stage as a Ballista job.

use std::sync::Arc;
use std::time::Duration;

use ballista_core::JobId;
use ballista_core::serde::protobuf::{JobStatus, job_status};
use futures::{StreamExt, stream};
use howdah_protocol::StageRequest;
use howdah_protocol::net::{Replies, next, refuse};
use howdah_protocol::proto::{StageEvent, StagePart};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Status, Streaming};

use super::hub::Hub;
use crate::plugin::{RddExec, Stage};

/// How long Ballista gets to end a job, by itself or when told to, before it is told (again).
const JOB_END_TIMEOUT: Duration = Duration::from_millis(500);

/// Ties the life of `guard` to that of `replies`.
pub(super) fn holding<A: 'static>(guard: impl Send + 'static, replies: Replies<A>) -> Replies<A> {
    replies
        .inspect(move |_| {
            let _held = &guard;
        })
        .boxed()
}

pub(super) async fn run(hub: Arc<Hub>, mut upload: Streaming<StagePart>) -> Result<Replies<StageEvent>, Status> {
    let StagePart { head, mut tasks } = next(&mut upload).await?;
    let head = head.ok_or_else(|| refuse("a stage began without its head"))?;
    while (tasks.len() as u64) < head.tasks {
        tasks.extend(next(&mut upload).await?.tasks);
    }
    upload.message().await?;
    let (count, name, application) = (tasks.len(), head.name.clone(), head.application.clone());
    if count == 0 {
        return Ok(stream::empty().boxed());
    }
    let (stage, events) = hub.registry.add_stage(&application, StageRequest::received(head, tasks))?;
    let cancel_on_drop = stage.ended().clone().drop_guard();
    let job_name = name.clone();
    tokio::spawn(async move {
        run_job(&hub, &stage, &job_name, count).await;
        hub.registry.remove_stage(stage.id());
    });
    let explain = move |reason| refuse(format!("the scheduler ended stage `{name}`: {reason}"));
    let events = UnboundedReceiverStream::new(events).map(move |event| event.map_err(&explain));
    Ok(holding(cancel_on_drop, events.boxed()))
}

/// Sees that neither the stage nor its job outlives the other.
async fn run_job(hub: &Hub, stage: &Arc<Stage>, name: &str, tasks: usize) {
    let (subscriber, mut statuses) = mpsc::channel(16);
    let (session, plan) = (hub.rdd_session.clone(), RddExec::of_stage(stage, tasks));
    let job = match hub.ballista.submit_physical_plan(name, session, plan, Some(subscriber)).await {
        Ok(job) => job,
        Err(error) => return stage.fail(error.to_string()),
    };
    tokio::select! {
        failure = job_end(&mut statuses) => match failure {
            Some(reason) => stage.fail(reason),
            // Ballista's own executors report by another connection than their outcomes take.
            None => stage.ended().cancelled().await,
        },
        () = stage.ended().cancelled() => {
            // A job that lost an executor never ends by itself, since Ballista waits for its tasks to be run again.
            if stage.is_complete() && timeout(JOB_END_TIMEOUT, job_end(&mut statuses)).await.is_ok() {
                return;
            }
            cancel(hub, job, &mut statuses).await;
        }
    }
    // Ballista frees the slots of a cancelled job but does not offer them to the others.
    hub.policy.wake();
}

/// Ballista ignores a cancellation that arrives while it is still planning the job.
async fn cancel(hub: &Hub, job: JobId, statuses: &mut mpsc::Receiver<JobStatus>) {
    while hub.ballista.cancel_job(job.clone()).await.is_ok() {
        if timeout(JOB_END_TIMEOUT, job_end(statuses)).await.is_ok() {
            return;
        }
    }
}

/// Waits for a job to end, and gives the reason unless it succeeded.
async fn job_end(statuses: &mut mpsc::Receiver<JobStatus>) -> Option<String> {
    while let Some(JobStatus { status, .. }) = statuses.recv().await {
        match status {
            Some(job_status::Status::Failed(failure)) => return Some(failure.error),
            Some(job_status::Status::Successful(_)) => return None,
            _ => {}
        }
    }
    Some("its job is over".into())
}
