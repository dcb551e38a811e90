//! Howdah for those who run Ballista 55's own scheduler, executor or client.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ballista_core::extension::{EndpointOverrideFn, SessionConfigExt};
use ballista_core::serde::BallistaPhysicalExtensionCodec;
use ballista_core::serde::protobuf::ExecutorRegistration;
use ballista_core::utils::default_session_builder;
use ballista_executor::execution_engine::{DefaultExecutionEngine, ExecutionEngine};
use ballista_executor::executor_process::ExecutorProcessConfig;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::create_scheduler;
use ballista_scheduler::scheduler_server::{SchedulerServer, SessionBuilder};
use ballista_scheduler::state::task_manager::TaskLauncher;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;
use datafusion_proto::physical_plan::PhysicalExtensionCodec;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use howdah_hadoop::{Configuration, FileSystems};
use howdah_protocol::limits::{DEFAULT_TIMEOUT, NEVER};
use howdah_protocol::net::{Access, Dialer, Listener, authority};
use howdah_protocol::{Error, Result, machine};

use crate::launcher::{self, Launcher, LauncherOptions, Registrar, Session};
use crate::plugin::{
    BallistaScheduler, BlockPlanner, Codec, Connectors, Engine, Policy, SharedShuffle, StockSender, keep_offering,
};
use crate::service::{self, Hub};
use crate::settings::Settings;
use crate::storage::file_systems;
use crate::work_folder;

/// Adds HDFS and S3, placement beside blocks, and shuffle in shared storage to Ballista's SQL jobs, and lets its
/// cluster run Howdah's programs.
///
/// Each process makes its own, from its own settings, so no secret passes through Ballista.
#[derive(Clone, Debug)]
pub struct Plugin {
    file_systems: FileSystems,
    settings: Settings,
}

impl Default for Plugin {
    /// With no settings at all, not even those of `HADOOP_CONF_DIR`.
    fn default() -> Self {
        Self::new(Configuration::default()).expect("the defaults are valid")
    }
}

impl Plugin {
    /// Takes Hadoop's settings, `howdah.locality.*`, `howdah.shuffle.dir`, `howdah.executor.*` and `howdah.artifacts.*`.
    pub fn new(configuration: Configuration) -> Result<Self> {
        Self::with_file_systems(file_systems(configuration))
    }

    /// As [`Self::new`], with the settings and connectors of `file_systems`.
    pub fn with_file_systems(file_systems: FileSystems) -> Result<Self> {
        let settings =
            Settings::read(file_systems.configuration()).map_err(|error| Error::Settings(error.to_string()))?;
        Ok(Self { file_systems, settings })
    }

    /// Starts a scheduler from `config`, ready for Ballista's `start_grpc_service`.
    ///
    /// It keeps the codecs, the config producer and the session builder, and replaces the task distribution.
    pub async fn create_scheduler(
        &self,
        config: SchedulerConfig,
    ) -> Result<SchedulerServer<LogicalPlanNode, PhysicalPlanNode>> {
        Ok(self.start_scheduler(config).await?.0)
    }

    /// As [`Self::create_scheduler`], and opens `bind`, a host and port, to the programs that have the secret of
    /// `access`. The address that it returns is their `--master`, and what [`Self::add_launcher`] needs.
    ///
    /// Ballista's own ports must be closed to everyone else: whoever reaches them can disturb the programs' tasks.
    pub async fn create_scheduler_for_programs(
        &self,
        mut config: SchedulerConfig,
        bind: &str,
        access: &Access,
    ) -> Result<(SchedulerServer<LogicalPlanNode, PhysicalPlanNode>, SocketAddr)> {
        let listener = Listener::bind(bind, access).await?;
        let (address, timeout) = (listener.address(), Duration::from_secs(config.executor_timeout_seconds).min(NEVER));
        add_codec(&mut config.override_physical_codec);
        let (scheduler, policy) = self.start_scheduler(config).await?;
        let hub = self.hub(scheduler.clone(), policy, Dialer::new(access, timeout)?, timeout)?;
        tokio::spawn(listener.serve(service::routes(hub), timeout));
        Ok((scheduler, address))
    }

    async fn start_scheduler(&self, mut config: SchedulerConfig) -> Result<(BallistaScheduler, Arc<Policy>)> {
        let failed = |error| Error::setup("start Ballista's scheduler")(std::io::Error::other(error));
        config.validate().map_err(failed)?;
        let theirs = config.override_session_builder.take().unwrap_or_else(|| Arc::new(default_session_builder));
        config.override_session_builder = Some(self.session_builder(theirs));
        let cluster = BallistaCluster::new_from_config(&config).await.map_err(failed)?;
        let policy = self.policy(&cluster);
        config.task_distribution = TaskDistributionPolicy::Custom(policy.clone());
        let sender = Arc::new(StockSender(config.scheduler_endpoint()));
        let scheduler = create_scheduler(cluster, Arc::new(config)).await.map_err(failed)?;
        self.attend(policy.clone(), &scheduler, sender);
        Ok((scheduler, policy))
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
        if self.settings.shuffle_dir.is_some() {
            let theirs = config.override_execution_engine.take();
            let theirs = theirs.unwrap_or_else(|| Arc::new(DefaultExecutionEngine::new()));
            config.override_execution_engine = Some(self.engine(theirs, &config.executor_id));
        }
        config.memory_pool_size = self.settings.memory.or(config.memory_pool_size);
        Ok(())
    }

    /// Lets the executor of `config` run the tasks of programs, each program in a child process. `scheduler` is the
    /// address that [`Self::create_scheduler_for_programs`] opened. Call it before [`Self::configure_executor`].
    ///
    /// It serves their shuffles on a free port of the executor's host, to those who have the secret of `access`.
    pub async fn add_launcher(
        &self,
        config: &mut ExecutorProcessConfig,
        scheduler: &str,
        access: &Access,
    ) -> Result<()> {
        let no_host = || Error::Settings("an executor that runs programs needs an external_host".into());
        let host = config.external_host.clone().ok_or_else(no_host)?;
        let listener = Listener::bind(&authority(&host, 0), access).await?;
        let launcher = self.launcher(LauncherOptions {
            scheduler: scheduler.into(),
            host,
            address: listener.address().ip(),
            port: listener.address().port(),
            cores: if config.vcores == 0 { machine::cores() } else { config.vcores as u32 },
            neighbours: 1,
            work_dir: config.work_dir.clone().map_or_else(std::env::temp_dir, Into::into),
            access: access.clone(),
        })?;
        add_codec(&mut config.override_physical_codec);
        let theirs = config.override_execution_engine.take();
        let theirs = theirs.unwrap_or_else(|| Arc::new(DefaultExecutionEngine::new()));
        config.override_execution_engine = Some(Self::with_launcher(theirs, launcher.clone()));
        tokio::spawn(listener.serve(launcher::routes(launcher.clone()), DEFAULT_TIMEOUT));
        let executor = StockExecutor(config.executor_id.clone());
        tokio::spawn(async move {
            let error = launcher.keep_joined(&executor, tokio::sync::oneshot::channel().0, NEVER).await;
            eprintln!("this executor will run no Howdah program: {error}");
        });
        Ok(())
    }

    /// Lets a client's session, or any of DataFusion's, open `hdfs://`, `s3a://` and `s3://` URLs.
    pub fn register_connectors(&self, state: SessionState) -> datafusion::common::Result<SessionState> {
        let (runtime, id) = (self.runtime(state.runtime_env())?, state.session_id().to_owned());
        Ok(SessionStateBuilder::new_from_existing(state).with_session_id(id).with_runtime_env(runtime).build())
    }
}

/// For `howdah-server`. None of it is stable.
#[doc(hidden)]
impl Plugin {
    /// Takes `files`, by digest, in place of uploads of them.
    #[must_use]
    pub fn providing(mut self, files: HashMap<String, PathBuf>) -> Self {
        self.settings.provided = files;
        self
    }

    pub fn runtime(&self, base: &RuntimeEnv) -> datafusion::common::Result<Arc<RuntimeEnv>> {
        let stores = Connectors::around(base.object_store_registry.clone(), self.file_systems.clone());
        RuntimeEnvBuilder::from_runtime_env(base).with_object_store_registry(Arc::new(stores)).build_arc()
    }

    pub fn session_builder(&self, theirs: SessionBuilder) -> SessionBuilder {
        let plugin = self.clone();
        Arc::new(move |config| {
            let state = plugin.register_connectors(theirs(config)?)?;
            if !plugin.settings.places_scans {
                return Ok(state);
            }
            let planner = BlockPlanner::around(state.query_planner().clone(), plugin.file_systems.clone());
            Ok(SessionStateBuilder::new_from_existing(state).with_query_planner(Arc::new(planner)).build())
        })
    }

    pub fn policy(&self, cluster: &BallistaCluster) -> Arc<Policy> {
        Arc::new(Policy::new(cluster.cluster_state(), self.settings.waits))
    }

    /// Starts what must run beside a scheduler.
    pub fn attend(&self, policy: Arc<Policy>, scheduler: &BallistaScheduler, sender: Arc<dyn TaskLauncher>) {
        if let Some(shuffle) = self.shared_shuffle() {
            tokio::spawn(shuffle.remove_after_jobs(scheduler.clone(), policy.started_sql_jobs()));
        }
        tokio::spawn(keep_offering(policy, scheduler.clone(), sender));
    }

    pub fn hub(
        &self,
        scheduler: BallistaScheduler,
        policy: Arc<Policy>,
        dialer: Dialer,
        timeout: Duration,
    ) -> Result<Arc<Hub>> {
        Hub::new(scheduler, policy, &self.settings, dialer, timeout)
    }

    pub fn launcher(&self, options: LauncherOptions) -> Result<Arc<Launcher>> {
        Launcher::new(options, &self.settings, self.file_systems.configuration())
    }

    pub fn with_launcher(theirs: Arc<dyn ExecutionEngine>, launcher: Arc<Launcher>) -> Arc<dyn ExecutionEngine> {
        Arc::new(Engine::around(theirs, launcher))
    }

    pub fn memory(&self) -> Option<u64> {
        self.settings.memory
    }

    pub fn engine(&self, theirs: Arc<dyn ExecutionEngine>, executor: &str) -> Arc<dyn ExecutionEngine> {
        self.shared_shuffle().map_or(theirs.clone(), |shuffle| shuffle.engine(theirs, executor))
    }

    fn shared_shuffle(&self) -> Option<SharedShuffle> {
        self.settings.shuffle_dir.as_ref().map(|dir| SharedShuffle::new(self.file_systems.clone(), dir))
    }
}

fn add_codec(codec: &mut Option<Arc<dyn PhysicalExtensionCodec>>) {
    let theirs = codec.take().unwrap_or_else(|| Arc::new(BallistaPhysicalExtensionCodec::default()));
    *codec = Some(Arc::new(Codec::around(theirs)));
}

/// Ballista's own executor, which registers by itself under this id.
struct StockExecutor(String);

impl Registrar for StockExecutor {
    fn id(&self) -> String {
        self.0.clone()
    }

    fn begin(&self, _: &Session) -> Option<ExecutorRegistration> {
        None
    }
}

/// Lets Ballista's own client reach `howdah scheduler` and its executors, with the secret of `access`.
pub fn configure_client(config: SessionConfig, access: &Access) -> Result<SessionConfig> {
    Ok(config.with_ballista_override_create_grpc_client_endpoint(endpoints(Dialer::new(access, DEFAULT_TIMEOUT)?)))
}

/// Makes the connections that Ballista opens by itself the same as ours.
#[doc(hidden)]
pub fn endpoints(dialer: Dialer) -> EndpointOverrideFn {
    Arc::new(move |stock| Ok(dialer.endpoint(stock.uri().authority().map_or("", |address| address.as_str()))?))
}
