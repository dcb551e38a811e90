//! What an executor serves to its scheduler and its peers.
//!
//! Ballista's own server for the control calls opens a port of its own, with no way to demand a secret. Serving
//! the same gRPC interface here puts it behind the executor's one guarded port.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use axum::Router;
use ballista_core::serde::protobuf::executor_grpc_server::{ExecutorGrpc, ExecutorGrpcServer, SERVICE_NAME};
use ballista_core::serde::protobuf::{
    CancelTasksParams, CancelTasksResult, LaunchMultiTaskParams, LaunchMultiTaskResult, LaunchTaskParams,
    LaunchTaskResult, RemoveJobDataParams, RemoveJobDataResult, StopExecutorParams, StopExecutorResult,
};
use ballista_core::serde::scheduler::TaskKey;
use bytes::Bytes;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Request, Response, Status, Streaming};

use super::flight::check_job_id;
use super::{Process, Session};
use crate::net::rpc::{self, Replies, refuse};
use crate::net::{MAX_MESSAGE_BYTES, protocol};
use crate::{Error, MAX_ANSWER_BYTES};

type Reply<T> = Result<Response<T>, Status>;

pub(super) fn routes(process: &Arc<Process>) -> Router {
    let control = ExecutorGrpcServer::new(Control(process.clone())).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let ping = protocol::PING.route(&(), |(), request| async { rpc::only(request).await.map(rpc::reply) });
    protocol::ASK.route(process, ask).merge(ping).route_service(&format!("/{SERVICE_NAME}/{{*method}}"), control)
}

async fn ask(process: Arc<Process>, request: Streaming<Bytes>) -> Result<Replies<Result<Bytes, String>>, Status> {
    let (worker, request) = (process.worker.clone(), rpc::only(request).await?);
    tracing::debug!("answering a request of {} bytes", request.len());
    let answer = AbortOnDropHandle::new(process.compute.spawn(async move {
        let answer = worker.answer(request).await?;
        Error::check_size("an executor's answer", answer.len(), MAX_ANSWER_BYTES).map_err(|error| error.to_string())?;
        Ok(answer)
    }));
    Ok(rpc::reply(answer.await.unwrap_or_else(|panic| Err(format!("an executor failed to answer: {panic}")))))
}

struct Control(Arc<Process>);

impl Control {
    fn session(&self) -> Option<Arc<Session>> {
        self.0.session.lock().clone()
    }
}

#[async_trait]
impl ExecutorGrpc for Control {
    async fn launch_task(&self, _: Request<LaunchTaskParams>) -> Reply<LaunchTaskResult> {
        Err(Status::unimplemented("Ballista's scheduler launches tasks with LaunchMultiTask"))
    }

    async fn launch_multi_task(&self, request: Request<LaunchMultiTaskParams>) -> Reply<LaunchMultiTaskResult> {
        let LaunchMultiTaskParams { multi_tasks, scheduler_endpoint: report_to } = request.into_inner();
        let session = self.session().filter(|session| session.id == report_to);
        let session = session.ok_or_else(|| refuse(format!("executor {report_to} has left the cluster")))?;
        multi_tasks.into_iter().for_each(|launch| session.tasks.launch(launch));
        Ok(Response::new(LaunchMultiTaskResult::default()))
    }

    async fn cancel_tasks(&self, request: Request<CancelTasksParams>) -> Reply<CancelTasksResult> {
        if let Some(session) = self.session() {
            for task in request.into_inner().task_infos {
                let (stage_id, task_id) = (task.stage_id as usize, task.task_id as usize);
                session.tasks.cancel(TaskKey { job_id: task.job_id.into(), stage_id, task_id });
            }
        }
        Ok(Response::new(CancelTasksResult { cancelled: true }))
    }

    /// Ballista sends this to an executor that it has given up. The process lives on, and joins again.
    async fn stop_executor(&self, request: Request<StopExecutorParams>) -> Reply<StopExecutorResult> {
        if let Some(session) = self.session().filter(|session| session.id == request.get_ref().executor_id) {
            session.ended.cancel();
        }
        Ok(Response::new(StopExecutorResult {}))
    }

    async fn remove_job_data(&self, request: Request<RemoveJobDataParams>) -> Reply<RemoveJobDataResult> {
        let RemoveJobDataParams { job_id, remove_stage_ids } = request.into_inner();
        check_job_id(&job_id)?;
        let job = self.0.folder.path().join(job_id);
        if remove_stage_ids.is_empty() {
            remove_folder(&job).await?;
        }
        for stage in remove_stage_ids {
            remove_folder(&job.join(stage.to_string())).await?;
        }
        Ok(Response::new(RemoveJobDataResult {}))
    }
}

async fn remove_folder(folder: &Path) -> std::io::Result<()> {
    match tokio::fs::remove_dir_all(folder).await {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
