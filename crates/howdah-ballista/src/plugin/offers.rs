//! The rounds of offers that Ballista's push scheduling has no timer for.
//!
//! Ballista has no public way to ask for one, so this takes the same steps with the calls that it does publish.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpc;
use ballista_core::serde::protobuf::{ExecutorStoppedParams, MultiTaskDefinition, TaskDefinition, TaskId};
use ballista_core::serde::scheduler::ExecutorMetadata;
use ballista_scheduler::state::execution_graph::TaskDescription;
use ballista_scheduler::state::executor_manager::ExecutorManager;
use ballista_scheduler::state::task_manager::TaskLauncher;

use super::names::BallistaScheduler;
use super::policy::Policy;

/// Offers the free slots whenever `policy` wants that. Never returns.
pub(crate) async fn keep_offering(policy: Arc<Policy>, scheduler: BallistaScheduler, sender: Arc<dyn TaskLauncher>) {
    let _ = policy.scheduler.set(Arc::downgrade(&scheduler.state));
    let mut clock = policy.clock();
    loop {
        policy.round_due(&mut clock).await;
        let jobs = scheduler.state.task_manager.get_running_job_cache();
        if jobs.is_empty() || policy.cluster.executor_heartbeats().is_empty() {
            continue;
        }
        let mut by_executor = HashMap::<String, Vec<TaskDescription>>::new();
        for (executor, task) in scheduler.state.executor_manager.bind_schedulable_tasks(jobs).await.unwrap_or_default()
        {
            by_executor.entry(executor).or_default().push(task);
        }
        for (executor, tasks) in by_executor {
            tokio::spawn(launch(scheduler.clone(), sender.clone(), executor, tasks));
        }
    }
}

async fn launch(
    scheduler: BallistaScheduler,
    sender: Arc<dyn TaskLauncher>,
    executor_id: String,
    tasks: Vec<TaskDescription>,
) {
    let (state, mut definitions, mut failed) = (&scheduler.state, Vec::new(), Vec::new());
    for task in tasks {
        let job = task.key.job_id.clone();
        match state.task_manager.prepare_task_definition(task) {
            Ok(task) => definitions.push(as_sent(task)),
            Err(error) => {
                tracing::info!("cannot launch a task of job {job}: {error}");
                failed.push(job);
            }
        }
    }
    // An executor that has gone since has had its tasks taken back.
    let Ok(executor) = state.executor_manager.get_executor_metadata(&executor_id).await else { return };
    match sender.launch_tasks(&executor, definitions, &state.executor_manager).await {
        Ok(rejected) => failed.extend(rejected),
        Err(error) => {
            let stopped = ExecutorStoppedParams { executor_id, reason: format!("tasks cannot be sent to it: {error}") };
            let _ = scheduler.executor_stopped(tonic::Request::new(stopped)).await;
        }
    }
    for job in failed {
        let _ = scheduler.cancel_job(job).await;
    }
}

fn as_sent(task: TaskDefinition) -> MultiTaskDefinition {
    let TaskDefinition { task_id, task_attempt_num, global_output_partition_ids, vcores_consumed, .. } = task;
    let TaskDefinition { job_id, stage_id, stage_attempt_num, plan, session_id, launch_time, props, .. } = task;
    let task_ids = vec![TaskId { task_id, task_attempt_num, global_output_partition_ids, vcores_consumed }];
    MultiTaskDefinition { task_ids, job_id, stage_id, stage_attempt_num, plan, session_id, launch_time, props }
}

/// What Ballista's own launcher does, which it keeps private. It holds the address that executors report to.
pub(crate) struct StockSender(pub(crate) String);

#[async_trait]
impl TaskLauncher for StockSender {
    async fn launch_tasks(
        &self,
        executor: &ExecutorMetadata,
        tasks: Vec<MultiTaskDefinition>,
        executors: &ExecutorManager,
    ) -> ballista_core::error::Result<std::collections::HashSet<JobId>> {
        executors.launch_multi_task(&executor.id, tasks, self.0.clone()).await
    }
}
