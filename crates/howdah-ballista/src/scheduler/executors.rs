//! An executor's session on the scheduler, passed on to Ballista as registration, heartbeats and task statuses.
//!
//! Ballista's own calls for these are separate requests: a lost one strands a task, and a dead executor looks like
//! a slow one. One stream delivers in order or ends, and its end is the executor's.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpc;
use ballista_core::serde::protobuf::{
    ExecutorStoppedParams, RegisterExecutorParams, TaskKilled, TaskStatus, UpdateTaskStatusParams, failed_task,
    task_status,
};
use ballista_core::serde::scheduler::TaskKey;
use ballista_scheduler::scheduler_server::timestamp_secs;
use futures::StreamExt;
use prost::Message;
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::timeout;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Status, Streaming};

use super::Services;
use super::registry::Notices;
use crate::ExecutorInfo;
use crate::net::authority;
use crate::net::protocol::{self, Notice, Report, Upload};
use crate::net::rpc::{self, Replies, refuse};
use crate::plugin::RDD_SESSION;

type Reports = Streaming<Upload<ExecutorInfo, Report>>;

const LONGEST_HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

pub(super) fn routes(services: &Arc<Services>) -> Router {
    protocol::JOIN.route(services, join)
}

async fn join(services: Arc<Services>, mut reports: Reports) -> Result<Replies<Notice>, Status> {
    let executor = rpc::next(&mut reports).await?.head()?;
    let (notices, receiver) = unbounded_channel();
    // Spawned, so that a connection which closes midway cannot leave half a registration.
    tokio::spawn(async move { Session { services, executor }.run(reports, notices).await });
    Ok(UnboundedReceiverStream::new(receiver).boxed())
}

struct Session {
    services: Arc<Services>,
    executor: ExecutorInfo,
}

impl Session {
    async fn run(&self, mut reports: Reports, notices: Notices) {
        let (services, ExecutorInfo { id, host, .. }) = (&self.services, &self.executor);
        services.policy.slots.add_executor(id, self.executor.cores);
        if let Err(refusal) = self.register().await {
            services.policy.slots.remove_executor(id);
            let _ = notices.send(Err(refusal));
            return;
        }
        let heartbeat = LONGEST_HEARTBEAT_INTERVAL.min(services.executor_timeout / 5);
        services.registry.join(self.executor.clone(), notices, heartbeat);
        services.policy.wake();
        tracing::info!("executor {id} on {host} joined");

        let cause = loop {
            let handled = match timeout(services.executor_timeout, rpc::next(&mut reports)).await {
                Ok(Ok(report)) => self.handle(report).await,
                Ok(Err(_)) => break "its connection closed".to_owned(),
                Err(_) => break format!("it was silent for {:?}", services.executor_timeout),
            };
            if let Err(status) = handled {
                break status.message().to_owned();
            }
        };
        let reason = format!("executor {id} on {host} was lost: {cause}");
        tracing::info!("{reason}");
        services.registry.leave(&self.executor, &reason);
        services.policy.slots.remove_executor(id);
        let stopped = ExecutorStoppedParams { executor_id: id.clone(), reason };
        let _ = services.ballista.executor_stopped(Request::new(stopped)).await;
        self.cancel_stranded_sql_jobs().await;
    }

    /// Ballista's clients have no limit of their own, and Ballista's would end RDD stages too.
    async fn cancel_stranded_sql_jobs(&self) {
        let Services { ballista, registry, executor_wait, .. } = &*self.services;
        let (jobs, mut executors) = (ballista.state.task_manager.get_running_job_cache(), registry.executors());
        let mut stranded = Vec::new();
        for (id, job) in jobs.iter() {
            if job.execution_graph.read().await.session_id() != RDD_SESSION {
                stranded.push(id.clone());
            }
        }
        drop(jobs);
        let joined = async { drop(executors.wait_for(|live| !live.is_empty()).await) };
        if stranded.is_empty() || timeout(*executor_wait, joined).await.is_ok() {
            return;
        }
        for job in stranded {
            tracing::warn!(
                "cancelling job {job}, which has had no executor for {executor_wait:?} (howdah.executor.wait)"
            );
            let _ = ballista.cancel_job(job).await;
        }
    }

    async fn register(&self) -> Result<(), Status> {
        let address = authority(&self.executor.host, self.executor.port);
        let unreachable = |cause: &str| {
            refuse(format!(
                "the scheduler cannot reach this executor at {address}: {cause}; give --host an address that it can \
                 reach and, with HOWDAH_TLS_CERT, one that the executor's certificate names"
            ))
        };
        // Ballista only checks that the port is open, and would give tasks to an executor it cannot launch them on.
        self.services.dialer.ping_executor(&address).await.map_err(|cause| unreachable(&cause))?;
        let request = Request::new(RegisterExecutorParams { metadata: Some(self.executor.registration()) });
        let registered = self.services.ballista.register_executor(request).await;
        registered.map(drop).map_err(|status| unreachable(status.message()))
    }

    async fn handle(&self, report: Upload<ExecutorInfo, Report>) -> Result<(), Status> {
        match report.part()? {
            Report::Heartbeat => self.heartbeat().await,
            Report::Outcome { stage, task, outcome } => {
                if let Some(stage) = self.services.registry.stage(stage) {
                    stage.finish(task, outcome);
                }
                Ok(())
            }
            Report::Status(status) => self.task_ended(TaskStatus::decode(status).map_err(refuse)?).await,
        }
    }

    /// Ballista's handler would silently register again an executor that it has removed, whose tasks are gone.
    async fn heartbeat(&self) -> Result<(), Status> {
        let (cluster, id) = (&self.services.cluster, &self.executor.id);
        let (Ok(_), Some(mut heartbeat)) =
            (cluster.get_executor_metadata(id).await, cluster.get_executor_heartbeat(id))
        else {
            let address = authority(&self.executor.host, self.executor.port);
            return Err(refuse(format!("the scheduler could not send it tasks at {address}")));
        };
        heartbeat.timestamp = timestamp_secs();
        cluster.save_executor_heartbeat(heartbeat).await.map_err(refuse)
    }

    async fn task_ended(&self, mut status: TaskStatus) -> Result<(), Status> {
        let (stage_id, task_id) = (status.stage_id as usize, status.task_id as usize);
        let task = TaskKey { job_id: status.job_id.clone().into(), stage_id, task_id };
        self.services.policy.free_slot(&self.executor.id, &task).await;
        if let Some(task_status::Status::Failed(failure)) = &mut status.status
            && self.services.registry.lose_launch(&status.job_id, task_id, &failure.error)
        {
            // The driver decides what follows. As anything but a kill, Ballista might fail the task's whole job.
            failure.failed_reason = Some(failed_task::FailedReason::TaskKilled(TaskKilled {}));
            (failure.retryable, failure.count_to_failures) = (true, false);
        }
        let update = UpdateTaskStatusParams { executor_id: self.executor.id.clone(), task_status: vec![status] };
        SchedulerGrpc::update_task_status(&self.services.ballista, Request::new(update)).await.map(drop)
    }
}
