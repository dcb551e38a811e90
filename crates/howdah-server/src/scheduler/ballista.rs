//! Configures and starts Ballista's own scheduler, and routes its services.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use axum::Router;
use axum::routing::{any, get};
use ballista_core::JobId;
use ballista_core::serde::protobuf::MultiTaskDefinition;
use ballista_core::serde::protobuf::scheduler_grpc_server::{SERVICE_NAME, SchedulerGrpcServer};
use ballista_core::serde::scheduler::{ExecutorMetadata, TaskKey};
use ballista_core::utils::{default_config_producer, default_session_builder};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::metrics::default_metrics_collector;
use ballista_scheduler::scheduler_server::JobIdGenerator;
use ballista_scheduler::state::executor_manager::ExecutorManager;
use ballista_scheduler::state::task_manager::TaskLauncher;

use howdah_ballista::ballista_55::{Plugin, endpoints};
use howdah_ballista::parts::{BallistaScheduler, Codec, Hub, Policy, RDD_SESSION, scheduler_routes};
use howdah_protocol::limits::{MAX_MESSAGE_BYTES, NEVER};
use howdah_protocol::net::{Dialer, refuse};
use howdah_protocol::{Error, Result};

/// How long the REST API still shows a finished job. Its record takes memory for each of its tasks.
const FINISHED_JOB_SECONDS: u64 = 300;

/// Returns all that the scheduler serves, and the plugin's part of it.
pub(super) async fn start(
    address: SocketAddr,
    dialer: &Dialer,
    executor_timeout: Duration,
    plugin: &Plugin,
) -> Result<(Router, Arc<Hub>)> {
    let mut config = SchedulerConfig {
        external_host: address.ip().to_string(),
        bind_host: address.ip().to_string(),
        bind_port: address.port(),
        // The loop posts to its own queue, and would wait for itself if that were ever full.
        event_loop_buffer_size: 1 << 24,
        finished_job_state_clean_up_interval_seconds: FINISHED_JOB_SECONDS,
        grpc_client_max_message_size: MAX_MESSAGE_BYTES as u32,
        // Ballista counts whole seconds, so this comes after the session's own timeout, which gives the reason.
        executor_timeout_seconds: executor_timeout.as_secs().saturating_add(3),
        // Each driver decides how long its stages wait for an executor.
        no_executors_grace_period_seconds: NEVER.as_secs(),
        override_create_grpc_client_endpoint: Some(endpoints(dialer.clone())),
        job_id_generator: Some(Arc::new(JobIds::new())),
        // By default the pages of a public web site may read and cancel jobs, and `/` leads to that site.
        cors_allowed_origins: "https://none.invalid".into(),
        web_tui_route: "/web-tui".into(),
        ..SchedulerConfig::default()
    };
    let cluster = BallistaCluster::new_memory(
        config.scheduler_id.clone(),
        plugin.session_builder(Arc::new(default_session_builder)),
        Arc::new(default_config_producer),
    );
    let policy = plugin.policy(&cluster);
    config.task_distribution = TaskDistributionPolicy::Custom(policy.clone());

    let failed = |error| Error::setup("start Ballista's scheduler")(std::io::Error::other(error));
    let sender = Arc::new(Sender(policy.clone()));
    let mut ballista = BallistaScheduler::new_with_task_launcher(
        address.to_string(),
        cluster,
        Codec::for_ballista(),
        Arc::new(config),
        default_metrics_collector().map_err(failed)?,
        sender.clone(),
    );
    ballista.init().await.map_err(failed)?;
    plugin.attend(policy.clone(), &ballista, sender);
    let hub = plugin.hub(ballista.clone(), policy, dialer.clone(), executor_timeout)?;
    Ok((routes(&ballista).merge(scheduler_routes(hub.clone())), hub))
}

/// Ballista's gRPC service, its REST API and its Prometheus metrics.
fn routes(ballista: &BallistaScheduler) -> Router {
    let grpc = SchedulerGrpcServer::new(ballista.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let mut routes = ballista_scheduler::api::get_routes(Arc::new(ballista.clone()))
        .route("/healthz", get("ok"))
        .route_service(&format!("/{SERVICE_NAME}/{{*method}}"), grpc);
    // Our executors make these calls through their session. Any other would take tasks and never report them.
    for method in ["RegisterExecutor", "HeartBeatFromExecutor", "PollWork", "UpdateTaskStatus"] {
        let refusal = || async {
            refuse("this scheduler takes only executors started by `howdah executor`").into_http::<axum::body::Body>()
        };
        routes = routes.route(&format!("/{SERVICE_NAME}/{method}"), any(refusal));
    }
    routes
}

/// Ballista's own generator keeps a thread that wakes every millisecond.
struct JobIds {
    scheduler: u32,
    next: AtomicU64,
}

impl JobIds {
    fn new() -> Self {
        Self { scheduler: uuid::Uuid::new_v4().as_fields().0, next: AtomicU64::new(1) }
    }
}

#[async_trait]
impl JobIdGenerator for JobIds {
    async fn next_id(&self) -> String {
        format!("{:08x}-{:06}", self.scheduler, self.next.fetch_add(1, Ordering::Relaxed))
    }
}

/// Ballista's launch call, without the SQL settings that RDD tasks do not read.
struct Sender(Arc<Policy>);

#[async_trait]
impl TaskLauncher for Sender {
    async fn launch_tasks(
        &self,
        executor: &ExecutorMetadata,
        mut tasks: Vec<MultiTaskDefinition>,
        executors: &ExecutorManager,
    ) -> ballista_core::error::Result<HashSet<JobId>> {
        for task in tasks.iter_mut().filter(|task| task.session_id == RDD_SESSION) {
            task.props = Vec::new();
        }
        for launch in &tasks {
            for task in &launch.task_ids {
                let (stage_id, task_id) = (launch.stage_id as usize, task.task_id as usize);
                self.0.take_slot(&executor.id, TaskKey { job_id: launch.job_id.clone().into(), stage_id, task_id });
            }
        }
        // The last argument says where to report: to the session of that id. A process that has since rejoined
        // under another id knows from it that the launch is stale.
        executors.launch_multi_task(&executor.id, tasks, executor.id.clone()).await
    }
}
