//! The session of an executor's launcher, which brings its tasks' outcomes.
//!
//! That of `howdah executor` also brings what Ballista's executor sends as separate requests: its registration and its
//! tasks' statuses. A lost request strands a task, while one stream delivers in order or ends.

use std::sync::Arc;
use std::time::Duration;

use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpc;
use ballista_core::serde::protobuf::{
    ExecutorRegistration, ExecutorStoppedParams, RegisterExecutorParams, TaskStatus, UpdateTaskStatusParams,
};
use ballista_core::serde::scheduler::TaskKey;
use ballista_scheduler::scheduler_server::timestamp_secs;
use bytes::Bytes;
use futures::StreamExt;
use howdah_protocol::net::{Peers, Replies, authority, next, refuse};
use howdah_protocol::proto::{Joining, Notice, Report, TaskReport, Version, report};
use howdah_protocol::{Error, ExecutorInfo};
use prost::Message;
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::timeout;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Status, Streaming};

use super::hub::Hub;
use super::registry::Notices;
use crate::plugin::RDD_SESSION;

const LONGEST_HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

pub(super) async fn join(hub: Arc<Hub>, mut reports: Streaming<Report>) -> Result<Replies<Notice>, Status> {
    let Some(report::Kind::Joining(Joining { version, executor, registration })) = next(&mut reports).await?.kind
    else {
        return Err(refuse("a session began without its executor's description"));
    };
    Version::check(&Version::current(), "executor", &version.unwrap_or_default()).map_err(refuse)?;
    let (notices, receiver) = unbounded_channel();
    let session = Session { hub, executor: executor.unwrap_or_default() };
    // Spawned, so that a connection which closes midway cannot leave half a registration.
    tokio::spawn(async move { session.run(registration, reports, notices).await });
    Ok(UnboundedReceiverStream::new(receiver).boxed())
}

struct Session {
    hub: Arc<Hub>,
    executor: ExecutorInfo,
}

impl Session {
    async fn run(&self, registration: Option<Bytes>, mut reports: Streaming<Report>, notices: Notices) {
        let (hub, ExecutorInfo { id, host, .. }) = (&self.hub, &self.executor);
        if let Err(refusal) = self.register(registration).await {
            hub.policy.slots.remove_executor(id);
            let _ = notices.send(Err(refusal));
            return;
        }
        if !hub.registry.join(self.executor.clone(), notices, LONGEST_HEARTBEAT_INTERVAL.min(hub.executor_timeout / 5))
        {
            return;
        }
        hub.policy.wake();
        tracing::info!("executor {id} on {host} joined");

        let cause = loop {
            let handled = match timeout(hub.executor_timeout, next(&mut reports)).await {
                Ok(Ok(report)) => self.handle(report).await,
                Ok(Err(_)) => break "its connection closed".to_owned(),
                Err(_) => break format!("it was silent for {:?}", hub.executor_timeout),
            };
            if let Err(status) = handled {
                break status.message().to_owned();
            }
        };
        let reason = format!("executor {id} on {host} was lost: {cause}");
        tracing::info!("{reason}");
        hub.registry.leave(&self.executor, &reason);
        hub.policy.slots.remove_executor(id);
        let stopped = ExecutorStoppedParams { executor_id: id.clone(), reason };
        let _ = hub.ballista.executor_stopped(Request::new(stopped)).await;
        self.cancel_stranded_sql_jobs().await;
    }

    /// Ballista's clients have no limit of their own, and Ballista's would end RDD stages too.
    async fn cancel_stranded_sql_jobs(&self) {
        let Hub { ballista, policy, registry, executor_wait, .. } = &*self.hub;
        let (jobs, mut executors) = (ballista.state.task_manager.get_running_job_cache(), registry.executors());
        let mut stranded = Vec::new();
        for (id, job) in jobs.iter() {
            if job.execution_graph.read().await.session_id() != RDD_SESSION {
                stranded.push(id.clone());
            }
        }
        drop(jobs);
        let joined = async { drop(executors.wait_for(|live| !live.is_empty()).await) };
        if stranded.is_empty()
            || timeout(*executor_wait, joined).await.is_ok()
            || !policy.cluster.registered_executor_metadata().await.is_empty()
        {
            return;
        }
        for job in stranded {
            tracing::warn!(
                "cancelling job {job}, which has had no executor for {executor_wait:?} (howdah.executor.wait)"
            );
            let _ = ballista.cancel_job(job).await;
        }
    }

    async fn register(&self, registration: Option<Bytes>) -> Result<(), Status> {
        let address = authority(&self.executor.host, self.executor.port);
        let unreachable = |cause: &str| {
            refuse(format!(
                "the scheduler cannot reach this executor at {address}: {cause}; give --host an address that it can \
                 reach and, with HOWDAH_TLS_CERT, one that the executor's certificate names"
            ))
        };
        // Ballista only checks that the port is open, and would give tasks to an executor it cannot launch them on.
        Peers::new(self.hub.dialer.clone()).ping(&self.executor).await.map_err(|error| match error {
            Error::ExecutorUnreachable { cause, .. } => unreachable(&cause),
            other => unreachable(&other.to_string()),
        })?;
        let Some(registration) = registration else {
            let known = self.hub.policy.cluster.get_executor_metadata(&self.executor.id).await;
            return known.map(drop).map_err(|_| Status::unavailable("Ballista has not registered this executor yet"));
        };
        let metadata = Some(ExecutorRegistration::decode(registration).map_err(refuse)?);
        self.hub.policy.slots.add_executor(&self.executor.id, self.executor.cores);
        let registered = self.hub.ballista.register_executor(Request::new(RegisterExecutorParams { metadata })).await;
        registered.map(drop).map_err(|status| unreachable(status.message()))
    }

    async fn handle(&self, report: Report) -> Result<(), Status> {
        match report.kind {
            Some(report::Kind::Heartbeat(_)) => self.heartbeat().await,
            Some(report::Kind::Task(TaskReport { stage, event })) => {
                if let (Some(stage), Some(event)) = (self.hub.registry.stage(stage), event) {
                    stage.hear(event);
                }
                Ok(())
            }
            Some(report::Kind::Status(status)) => self.task_ended(TaskStatus::decode(status).map_err(refuse)?).await,
            Some(report::Kind::Joining(_)) | None => Ok(()),
        }
    }

    /// Ballista's handler would silently register again an executor that it has removed, whose tasks are gone.
    async fn heartbeat(&self) -> Result<(), Status> {
        let (cluster, id) = (&self.hub.policy.cluster, &self.executor.id);
        let (Ok(_), Some(mut heartbeat)) =
            (cluster.get_executor_metadata(id).await, cluster.get_executor_heartbeat(id))
        else {
            let address = authority(&self.executor.host, self.executor.port);
            return Err(refuse(format!("the scheduler could not send it tasks at {address}")));
        };
        heartbeat.timestamp = timestamp_secs();
        cluster.save_executor_heartbeat(heartbeat).await.map_err(refuse)
    }

    async fn task_ended(&self, status: TaskStatus) -> Result<(), Status> {
        let (stage_id, task_id) = (status.stage_id as usize, status.task_id as usize);
        let task = TaskKey { job_id: status.job_id.clone().into(), stage_id, task_id };
        self.hub.registry.note_ended_task(&self.executor.id);
        self.hub.policy.free_slot(&self.executor.id, &task).await;
        let update = UpdateTaskStatusParams { executor_id: self.executor.id.clone(), task_status: vec![status] };
        SchedulerGrpc::update_task_status(&*self.hub.ballista, Request::new(update)).await.map(drop)
    }
}
