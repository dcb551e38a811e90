//! Runs the tasks that Ballista launches on its executor, and reports how each ended.

use std::collections::{HashMap, VecDeque};
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::{Arc, LazyLock};

use ballista_core::error::BallistaError;
use ballista_core::extension::SessionConfigExt;
use ballista_core::registry::BallistaFunctionRegistry;
use ballista_core::serde::BallistaCodec;
use ballista_core::serde::protobuf::{
    ExecutorRegistration, FailedTask, MultiTaskDefinition, OperatorMetricsSet, SuccessfulTask, TaskStatus, task_status,
};
use ballista_core::serde::scheduler::TaskKey;
use ballista_core::serde::scheduler::from_proto::get_task_definition_vec;
use ballista_core::utils::default_config_producer;
use ballista_core::{ConfigProducer, RuntimeProducer};
use ballista_executor::execution_engine::{DefaultExecutionEngine, ExecutionEngine};
use ballista_executor::executor::Executor;
use ballista_executor::metrics::LoggingMetricsCollector;
use ballista_scheduler::scheduler_server::timestamp_millis;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::prelude::SessionConfig;
use futures::FutureExt;
use howdah_ballista::ballista_55::{Plugin, endpoints};
use howdah_ballista::parts::{Codec, Launcher, RDD_SESSION, Session};
use howdah_protocol::Slot;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

/// Built for the first SQL task, so that RDD programs do not pay for them.
static SQL_FUNCTIONS: LazyLock<BallistaFunctionRegistry> = LazyLock::new(BallistaFunctionRegistry::default);

/// How many cancellations of unknown tasks are kept, in case their launches are still on the way.
const EARLY_CANCELLATIONS: usize = 1024;

/// What lasts from one session with a scheduler to the next.
pub(super) struct Workshop {
    pub(super) plugin: Plugin,
    pub(super) launcher: Arc<Launcher>,
    /// One for each core. The scheduler cannot know of tasks that an earlier session left running.
    pub(super) slots: Arc<Semaphore>,
    /// Where SQL tasks run: the runtime of whoever started the executor.
    pub(super) compute: Handle,
    /// Ballista's work folder.
    pub(super) folder: PathBuf,
    /// Spills into that folder.
    pub(super) sql_runtime: Arc<RuntimeEnv>,
}

/// The tasks of one session.
pub(super) struct Tasks {
    pub(super) session: Session,
    /// Its own function registry is empty, and is the one for RDD tasks.
    ballista: Executor,
    engine: Arc<dyn ExecutionEngine>,
    codec: BallistaCodec,
    rdd_config: SessionConfig,
    compute: Handle,
    slots: Arc<Semaphore>,
    cancellations: Mutex<Cancellations>,
}

#[derive(Default)]
struct Cancellations {
    running: HashMap<TaskKey, CancellationToken>,
    early: VecDeque<TaskKey>,
}

impl Tasks {
    pub(super) fn new(workshop: &Workshop, session: Session, registration: ExecutorRegistration) -> Self {
        let executor = session.executor().clone();
        let engine = workshop.plugin.engine(Arc::new(DefaultExecutionEngine::new()), &executor.id);
        let engine = Plugin::with_launcher(engine, workshop.launcher.clone());
        let endpoints = endpoints(session.dialer().clone());
        let sql_config: ConfigProducer = Arc::new(move || {
            default_config_producer().with_ballista_override_create_grpc_client_endpoint(endpoints.clone())
        });
        let shared = workshop.sql_runtime.clone();
        let task_memory = workshop.plugin.memory().map(|memory| memory as usize / executor.cores as usize);
        let runtime: RuntimeProducer = Arc::new(move |_| match task_memory {
            None => Ok(shared.clone()),
            Some(bytes) => RuntimeEnvBuilder::from_runtime_env(&shared)
                .with_memory_pool(Arc::new(FairSpillPool::new(bytes)))
                .build_arc(),
        });
        let no_functions = BallistaFunctionRegistry {
            scalar_functions: HashMap::new(),
            aggregate_functions: HashMap::new(),
            window_functions: HashMap::new(),
            higher_order_functions: HashMap::new(),
        };
        let ballista = Executor::new(
            registration,
            &workshop.folder.to_string_lossy(),
            runtime,
            sql_config,
            Arc::new(no_functions),
            Arc::new(LoggingMetricsCollector::default()),
            executor.cores as usize,
            engine.clone(),
        );
        Self {
            ballista,
            engine,
            codec: Codec::for_ballista(),
            rdd_config: SessionConfig::new(),
            compute: workshop.compute.clone(),
            slots: workshop.slots.clone(),
            session,
            cancellations: Mutex::default(),
        }
    }

    /// Starts each task of `launch`. Whatever then happens, each reports exactly one status.
    pub(super) fn launch(self: &Arc<Self>, mut launch: MultiTaskDefinition) {
        let ids = std::mem::take(&mut launch.task_ids);
        for (launch, id) in std::iter::repeat_n(launch, ids.len()).zip(ids) {
            let key = TaskKey {
                job_id: launch.job_id.clone().into(),
                stage_id: launch.stage_id as usize,
                task_id: id.task_id as usize,
            };
            let cancelled = self.admit(&key);
            let launch = MultiTaskDefinition { task_ids: vec![id], ..launch };
            // An RDD task only waits for its child, and must not wait for a thread behind SQL tasks.
            let runtime = if launch.session_id == RDD_SESSION { Handle::current() } else { self.compute.clone() };
            runtime.spawn(self.clone().run_and_report(key, launch, cancelled));
        }
    }

    fn admit(&self, key: &TaskKey) -> CancellationToken {
        let cancelled = self.session.ended.child_token();
        let mut cancellations = self.cancellations.lock();
        if let Some(position) = cancellations.early.iter().position(|early| early == key) {
            cancellations.early.remove(position);
            cancelled.cancel();
        } else {
            cancellations.running.insert(key.clone(), cancelled.clone());
        }
        cancelled
    }

    pub(super) fn cancel(&self, key: TaskKey) {
        let mut cancellations = self.cancellations.lock();
        if let Some(cancelled) = cancellations.running.remove(&key) {
            cancelled.cancel();
        } else {
            cancellations.early.push_front(key);
            cancellations.early.truncate(EARLY_CANCELLATIONS);
        }
    }

    async fn run_and_report(self: Arc<Self>, key: TaskKey, launch: MultiTaskDefinition, cancelled: CancellationToken) {
        let mut status = TaskStatus {
            task_id: key.task_id as u32,
            job_id: launch.job_id.clone(),
            stage_id: launch.stage_id,
            stage_attempt_num: launch.stage_attempt_num,
            launch_time: launch.launch_time,
            start_exec_time: timestamp_millis(),
            ..TaskStatus::default()
        };
        let is_rdd = launch.session_id == RDD_SESSION;
        let _permit = cancelled.run_until_cancelled(self.slots.acquire()).await;
        let (slot, freed) = Slot::new();
        let result = AssertUnwindSafe(self.run(&key, launch, slot, &cancelled)).catch_unwind().await;
        // The status frees the slot on the scheduler. That of a SQL task must not wait otherwise: it is its result.
        if is_rdd || cancelled.is_cancelled() {
            freed.cancelled().await;
        }
        status.end_exec_time = timestamp_millis();
        status.status = Some(match result.unwrap_or_else(|_| Err(BallistaError::Internal("a task panicked".into()))) {
            Ok((success, metrics)) => {
                status.metrics = metrics;
                task_status::Status::Successful(success)
            }
            Err(error) => task_status::Status::Failed(FailedTask::from(error)),
        });
        // After a cancellation the key is no longer ours: a later attempt of the stage may be using it.
        if !cancelled.is_cancelled() {
            self.cancellations.lock().running.remove(&key);
        }
        self.session.report(&status);
    }

    async fn run(
        &self,
        key: &TaskKey,
        launch: MultiTaskDefinition,
        slot: Slot,
        cancelled: &CancellationToken,
    ) -> Result<(SuccessfulTask, Vec<OperatorMetricsSet>), BallistaError> {
        if cancelled.is_cancelled() {
            return Err(BallistaError::Cancelled);
        }
        let (functions, config) = match launch.session_id.as_str() {
            RDD_SESSION => (&*self.ballista.function_registry, self.rdd_config.clone()),
            _ => (&*SQL_FUNCTIONS, self.ballista.produce_config()),
        };
        let task = get_task_definition_vec(
            launch,
            self.ballista.runtime_producer.clone(),
            config,
            functions.scalar_functions.clone(),
            functions.aggregate_functions.clone(),
            functions.window_functions.clone(),
            functions.higher_order_functions.clone(),
            self.codec.clone(),
        )?
        .remove(0);
        let stage = self.engine.create_query_stage_exec(
            task.job_id,
            task.stage_id,
            task.task_id,
            task.global_output_partition_ids,
            task.plan,
            self.ballista.work_dir(),
            &task.session_config,
        )?;
        let runtime =
            self.ballista.produce_runtime_for_session(&task.session_id, &task.session_config, task.vcores_consumed)?;
        let context = TaskContext::new(
            Some(format!("{}/{}.{}/{}", key.job_id, key.stage_id, task.stage_attempt_num, key.task_id)),
            task.session_id,
            // Whatever a cancelled plan leaves running still has its context.
            task.session_config.with_extension(Arc::new(slot)),
            functions.scalar_functions.clone(),
            functions.higher_order_functions.clone(),
            functions.aggregate_functions.clone(),
            functions.window_functions.clone(),
            runtime,
        );

        // Ballista can cancel a task only once it has been polled, hence the order.
        let mut execution = pin!(self.ballista.execute_query_stage(key.clone(), stage.clone(), Arc::new(context)));
        let partitions = tokio::select! {
            biased;
            partitions = &mut execution => partitions?,
            () = cancelled.cancelled() => {
                self.ballista.cancel_task(key.job_id.clone(), key.stage_id, key.task_id).await?;
                execution.await?
            }
        };
        let success = SuccessfulTask {
            executor_id: self.ballista.metadata.id.clone(),
            partitions,
            runtime_stats: stage.collect_runtime_stats_reports(),
            task_column_stats: stage.collect_column_stats(),
            window_state: stage.collect_window_state_reports()?,
        };
        let metrics: Result<_, _> = stage.collect_plan_metrics().into_iter().map(TryInto::try_into).collect();
        Ok((success, metrics.unwrap_or_default()))
    }
}
