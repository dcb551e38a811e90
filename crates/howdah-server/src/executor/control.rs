//! What an executor serves to Ballista's scheduler.
//!
//! Ballista's own server for the control calls opens a port of its own, with no way to demand a secret. Serving
//! the same gRPC interface here puts it behind the executor's one guarded port.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use axum::Router;
use ballista_core::serde::protobuf::executor_grpc_server::{ExecutorGrpc, ExecutorGrpcServer, SERVICE_NAME};
use ballista_core::serde::protobuf::{
    CancelTasksParams, CancelTasksResult, LaunchMultiTaskParams, LaunchMultiTaskResult, LaunchTaskParams,
    LaunchTaskResult, RemoveJobDataParams, RemoveJobDataResult, StopExecutorParams, StopExecutorResult,
};
use ballista_core::serde::scheduler::TaskKey;
use howdah_protocol::limits::MAX_MESSAGE_BYTES;
use howdah_protocol::net::refuse;
use tonic::{Request, Response, Status};

use super::flight::check_job_id;
use super::member::Member;

type Reply<T> = Result<Response<T>, Status>;

pub(super) fn routes(member: Arc<Member>, folder: PathBuf) -> Router {
    let control = ExecutorGrpcServer::new(Control { member, folder }).max_decoding_message_size(MAX_MESSAGE_BYTES);
    Router::new().route_service(&format!("/{SERVICE_NAME}/{{*method}}"), control)
}

struct Control {
    member: Arc<Member>,
    folder: PathBuf,
}

#[async_trait]
impl ExecutorGrpc for Control {
    async fn launch_task(&self, _: Request<LaunchTaskParams>) -> Reply<LaunchTaskResult> {
        Err(Status::unimplemented("Ballista's scheduler launches tasks with LaunchMultiTask"))
    }

    async fn launch_multi_task(&self, request: Request<LaunchMultiTaskParams>) -> Reply<LaunchMultiTaskResult> {
        let LaunchMultiTaskParams { multi_tasks, scheduler_endpoint: report_to } = request.into_inner();
        let tasks = self.member.tasks().filter(|tasks| tasks.session.executor().id == report_to);
        let tasks = tasks.ok_or_else(|| refuse(format!("executor {report_to} has left the cluster")))?;
        multi_tasks.into_iter().for_each(|launch| tasks.launch(launch));
        Ok(Response::new(LaunchMultiTaskResult::default()))
    }

    async fn cancel_tasks(&self, request: Request<CancelTasksParams>) -> Reply<CancelTasksResult> {
        if let Some(tasks) = self.member.tasks() {
            for task in request.into_inner().task_infos {
                let (stage_id, task_id) = (task.stage_id as usize, task.task_id as usize);
                tasks.cancel(TaskKey { job_id: task.job_id.into(), stage_id, task_id });
            }
        }
        Ok(Response::new(CancelTasksResult { cancelled: true }))
    }

    /// Ballista sends this to an executor that it has given up. The process lives on, and joins again.
    async fn stop_executor(&self, request: Request<StopExecutorParams>) -> Reply<StopExecutorResult> {
        if let Some(tasks) =
            self.member.tasks().filter(|tasks| tasks.session.executor().id == request.get_ref().executor_id)
        {
            tasks.session.ended.cancel();
        }
        Ok(Response::new(StopExecutorResult {}))
    }

    async fn remove_job_data(&self, request: Request<RemoveJobDataParams>) -> Reply<RemoveJobDataResult> {
        let RemoveJobDataParams { job_id, remove_stage_ids } = request.into_inner();
        check_job_id(&job_id)?;
        let job = self.folder.join(job_id);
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
