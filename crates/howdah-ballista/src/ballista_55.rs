//! Howdah for those who run Ballista 55's own scheduler, executor or client.

use std::sync::Arc;
use std::time::Duration;

use ballista_core::utils::default_session_builder;
use ballista_executor::execution_engine::{DefaultExecutionEngine, ExecutionEngine};
use ballista_executor::executor_process::ExecutorProcessConfig;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::create_scheduler;
use ballista_scheduler::scheduler_server::{SchedulerServer, SessionBuilder};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use howdah_hadoop::{Configuration, FilePath, FileSystems};
use howdah_locality::Waits;

use crate::plugin::{BallistaScheduler, BlockPlanner, Connectors, Policy, SharedShuffle};
use crate::{Error, Result, work_folder};

/// Ballista's own default.
const EXECUTOR_WAIT: Duration = Duration::from_secs(180);

/// Adds HDFS and S3, placement beside blocks, and shuffle in shared storage to Ballista's SQL jobs.
///
/// Each process makes its own, from its own settings, so no secret passes through Ballista.
#[derive(Clone, Debug)]
pub struct Plugin {
    file_systems: FileSystems,
    waits: Waits,
    places_scans: bool,
    shuffle_dir: Option<FilePath>,
    pub(crate) memory: Option<u64>,
    /// How long `howdah scheduler` keeps a SQL job once its last executor is lost.
    pub(crate) executor_wait: Duration,
}

impl Default for Plugin {
    /// With no settings at all, not even those of `HADOOP_CONF_DIR`.
    fn default() -> Self {
        let file_systems = crate::file_systems(Configuration::default());
        Self {
            file_systems,
            waits: Waits::default(),
            places_scans: true,
            shuffle_dir: None,
            memory: None,
            executor_wait: EXECUTOR_WAIT,
        }
    }
}

impl Plugin {
    /// Takes Hadoop's settings, `howdah.locality.*`, `howdah.shuffle.dir` and `howdah.executor.memory`.
    pub fn new(configuration: Configuration) -> Result<Self> {
        Self::with_file_systems(crate::file_systems(configuration))
    }

    /// As [`Self::new`], with the settings and connectors of `file_systems`.
    pub fn with_file_systems(file_systems: FileSystems) -> Result<Self> {
        let read = |conf: &Configuration| -> howdah_hadoop::Result<Self> {
            let wait = conf.get_duration("howdah.locality.wait")?;
            let node = conf.get_duration("howdah.locality.wait.node")?.or(wait);
            let rack = conf.get_duration("howdah.locality.wait.rack")?.or(wait);
            let shuffle_dir = conf.get("howdah.shuffle.dir").filter(|dir| !dir.is_empty());
            Ok(Self {
                file_systems: file_systems.clone(),
                waits: Waits { process: wait, node, rack },
                places_scans: conf.get_bool("howdah.locality.enabled")?.unwrap_or(true),
                shuffle_dir: shuffle_dir.map(|dir| FilePath::parse(&dir, conf)).transpose()?,
                memory: conf.get_size("howdah.executor.memory")?,
                executor_wait: conf.get_duration("howdah.executor.wait")?.unwrap_or(EXECUTOR_WAIT),
            })
        };
        read(file_systems.configuration()).map_err(|error| Error::Settings(error.to_string()))
    }

    /// Starts a scheduler from `config`, ready for Ballista's `start_grpc_service`.
    ///
    /// It keeps the codecs, the config producer and the session builder, and replaces the task distribution.
    pub async fn create_scheduler(
        &self,
        mut config: SchedulerConfig,
    ) -> Result<SchedulerServer<LogicalPlanNode, PhysicalPlanNode>> {
        let failed = |error| Error::setup("start Ballista's scheduler")(std::io::Error::other(error));
        config.validate().map_err(failed)?;
        let theirs = config.override_session_builder.take().unwrap_or_else(|| Arc::new(default_session_builder));
        config.override_session_builder = Some(self.session_builder(theirs));
        let cluster = BallistaCluster::new_from_config(&config).await.map_err(failed)?;
        let policy = self.policy(&cluster);
        config.task_distribution = TaskDistributionPolicy::Custom(policy.clone());
        let scheduler = create_scheduler(cluster, Arc::new(config)).await.map_err(failed)?;
        self.attend(policy, &scheduler);
        Ok(scheduler)
    }

    /// Adds to `config`, around any runtime producer and execution engine that it has. Call it last.
    ///
    /// The executor then works in a new folder inside its `work_dir`, which no other user can enter.
    pub fn configure_executor(&self, config: &mut ExecutorProcessConfig) -> Result<()> {
        let (plugin, theirs) = (self.clone(), config.override_runtime_producer.take());
        let folder = work_folder::create(&config.work_dir.clone().map_or_else(std::env::temp_dir, Into::into))?;
        config.work_dir = Some(folder.path().to_string_lossy().into_owned());
        // The folder lasts as long as this producer, and so as long as the executor.
        config.override_runtime_producer = Some(Arc::new(move |session| match &theirs {
            Some(produce) => plugin.runtime(&*produce(session)?),
            None => plugin.runtime(&RuntimeEnvBuilder::new().with_temp_file_path(folder.path()).build()?),
        }));
        // Ballista pools shuffle connections only for its own engine, so that is left alone where it can be.
        if self.shuffle_dir.is_some() {
            let theirs = config.override_execution_engine.take();
            let theirs = theirs.unwrap_or_else(|| Arc::new(DefaultExecutionEngine::new()));
            config.override_execution_engine = Some(self.engine(theirs, &config.executor_id));
        }
        config.memory_pool_size = self.memory.or(config.memory_pool_size);
        Ok(())
    }

    /// Lets a client's session, or any of DataFusion's, open `hdfs://`, `s3a://` and `s3://` URLs.
    pub fn register_connectors(&self, state: SessionState) -> datafusion::common::Result<SessionState> {
        let (runtime, id) = (self.runtime(state.runtime_env())?, state.session_id().to_owned());
        Ok(SessionStateBuilder::new_from_existing(state).with_session_id(id).with_runtime_env(runtime).build())
    }

    pub(crate) fn runtime(&self, base: &RuntimeEnv) -> datafusion::common::Result<Arc<RuntimeEnv>> {
        let stores = Connectors::around(base.object_store_registry.clone(), self.file_systems.clone());
        RuntimeEnvBuilder::from_runtime_env(base).with_object_store_registry(Arc::new(stores)).build_arc()
    }

    pub(crate) fn session_builder(&self, theirs: SessionBuilder) -> SessionBuilder {
        let plugin = self.clone();
        Arc::new(move |config| {
            let state = plugin.register_connectors(theirs(config)?)?;
            if !plugin.places_scans {
                return Ok(state);
            }
            let planner = BlockPlanner::around(state.query_planner().clone(), plugin.file_systems.clone());
            Ok(SessionStateBuilder::new_from_existing(state).with_query_planner(Arc::new(planner)).build())
        })
    }

    pub(crate) fn policy(&self, cluster: &BallistaCluster) -> Arc<Policy> {
        Arc::new(Policy::new(cluster.cluster_state(), self.waits))
    }

    /// Starts what must run beside a scheduler.
    pub(crate) fn attend(&self, policy: Arc<Policy>, scheduler: &BallistaScheduler) {
        if let Some(shuffle) = self.shared_shuffle() {
            tokio::spawn(shuffle.remove_after_jobs(scheduler.clone(), policy.started_sql_jobs()));
        }
        tokio::spawn(policy.keep_time(scheduler.clone()));
    }

    pub(crate) fn engine(&self, theirs: Arc<dyn ExecutionEngine>, executor: &str) -> Arc<dyn ExecutionEngine> {
        self.shared_shuffle().map_or(theirs.clone(), |shuffle| shuffle.engine(theirs, executor))
    }

    fn shared_shuffle(&self) -> Option<SharedShuffle> {
        self.shuffle_dir.as_ref().map(|dir| SharedShuffle::new(self.file_systems.clone(), dir))
    }
}
