//! Ballista's executor with the plugin installed, behind one guarded port.

mod applications;
mod control;
mod flight;
mod host;
mod link;
mod session;
mod tasks;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use self::applications::Applications;
pub use self::link::Link;
use self::session::Session;
use crate::ballista_55::Plugin;
use crate::driver::{Master, spawned};
use crate::net::{DEFAULT_TIMEOUT, Dialer, Listener, ServiceRuntime, authority};
use crate::{Access, Error, ExecutorInfo, Result, Worker, work_folder};

/// How long a stopping executor waits for its worker to release what applications left.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(20);

/// How to start an [`Executor`].
#[derive(Clone, Debug)]
pub struct ExecutorOptions {
    /// `df://HOST:PORT`, or just `HOST:PORT`.
    pub scheduler: String,
    /// The address to listen on and to be dialled at. By default, the one from which the scheduler is reached.
    pub host: Option<String>,
    /// 0, the default, picks a free port.
    pub port: u16,
    /// How many tasks run at once; by default one for each core.
    pub cores: u32,
    /// SQL jobs keep their files in a new folder inside this one, which is removed when the executor stops.
    pub work_dir: PathBuf,
    /// Names the program. Tasks come only from drivers that give the same name.
    pub build: String,
    /// What callers must show, and what the executor shows to the scheduler and its peers.
    pub access: Access,
    /// How long to keep trying to rejoin a lost scheduler; by default 10 minutes.
    pub rejoin_timeout: Duration,
    /// The stores and settings for the SQL jobs of Ballista clients.
    pub plugin: Plugin,
}

impl Default for ExecutorOptions {
    fn default() -> Self {
        Self {
            scheduler: "df://127.0.0.1:50050".into(),
            host: None,
            port: 0,
            cores: Master::every_core(),
            work_dir: std::env::temp_dir(),
            build: String::new(),
            access: Access::default(),
            rejoin_timeout: Duration::from_secs(600),
            plugin: Plugin::default(),
        }
    }
}

/// A running executor. Dropping it cancels its tasks and closes its port.
pub struct Executor {
    stop: CancellationToken,
    /// Taken by whoever sees it end.
    life: tokio::sync::Mutex<Option<JoinHandle<Result<()>>>>,
    _runtime: ServiceRuntime,
}

/// What lasts from one session with a scheduler to the next.
struct Process {
    /// With an empty id, which each session fills in.
    description: ExecutorInfo,
    scheduler: String,
    dialer: Dialer,
    /// One for each core. The scheduler cannot know of tasks that an earlier session left running.
    slots: Arc<Semaphore>,
    worker: Arc<dyn Worker>,
    applications: Applications,
    /// Where tasks and the worker run: the runtime of whoever started the executor.
    compute: Handle,
    /// Ballista's work folder.
    folder: TempDir,
    /// Spills into that folder.
    sql_runtime: Arc<RuntimeEnv>,
    plugin: Plugin,
    session: Mutex<Option<Arc<Session>>>,
}

impl Executor {
    /// Returns once the scheduler has accepted it, waiting as long as it takes for the scheduler to start.
    pub async fn start(options: ExecutorOptions, worker: Arc<dyn Worker>) -> Result<Self> {
        if options.cores == 0 {
            return Err(Error::Settings("an executor needs at least 1 core".into()));
        }
        let threads = options.cores.div_ceil(4).min(Master::every_core());
        let runtime = ServiceRuntime::new("howdah-executor", threads as usize)?;
        let stop = CancellationToken::new();
        let (joined, first_join) = oneshot::channel();
        let life = runtime.handle().spawn(live(options, worker, Handle::current(), joined, stop.clone()));
        let executor = Self { stop, life: Some(life).into(), _runtime: runtime };
        if first_join.await.is_err() {
            executor.ended().await?;
        }
        Ok(executor)
    }

    /// Serves until [`Self::stop`], SIGINT or SIGTERM, or the end of the driver that spawned this process.
    /// Fails once the scheduler is lost for good.
    pub async fn wait(&self) -> Result<()> {
        let ended = tokio::select! {
            ended = self.ended() => ended,
            signalled = stop_signal() => signalled.and(self.stop().await),
        };
        spawned::remove_work_dir();
        ended
    }

    /// Leaves the cluster, cancels the running tasks and ends every application.
    pub async fn stop(&self) -> Result<()> {
        self.stop.cancel();
        self.ended().await
    }

    async fn ended(&self) -> Result<()> {
        let mut life = self.life.lock().await;
        let Some(running) = life.as_mut() else { return Ok(()) };
        let ended = running.await;
        *life = None;
        ended.unwrap_or_else(|panic| Err(Error::setup("run the executor")(panic.into())))
    }
}

async fn live(
    options: ExecutorOptions,
    worker: Arc<dyn Worker>,
    compute: Handle,
    joined: oneshot::Sender<()>,
    stop: CancellationToken,
) -> Result<()> {
    let scheduler = Master::scheduler_address(&options.scheduler)?;
    let dialer = Dialer::new(&options.access, DEFAULT_TIMEOUT)?;
    let host = host::choose(options.host, &scheduler).await?;
    let listener = Listener::bind(&authority(&host, options.port), &options.access).await?;
    let description = ExecutorInfo {
        id: String::new(),
        names: host::names(&host, listener.address().ip()),
        host,
        port: listener.address().port(),
        cores: options.cores,
        build: options.build,
    };
    let folder = work_folder::create(&options.work_dir)?;
    let sql_runtime = RuntimeEnvBuilder::new().with_temp_file_path(folder.path()).build();
    let sql_runtime = sql_runtime.and_then(|base| options.plugin.runtime(&base)).map_err(std::io::Error::from);
    let sql_runtime = sql_runtime.map_err(Error::setup(format!("prepare {} for spills", folder.path().display())))?;
    let process = Arc::new(Process {
        description,
        scheduler,
        slots: Arc::new(Semaphore::new(options.cores as usize)),
        dialer,
        applications: Applications::new(worker.clone(), compute.clone()),
        worker,
        compute,
        folder,
        sql_runtime,
        plugin: options.plugin,
        session: Mutex::default(),
    });
    let routes = control::routes(&process).merge(flight::routes(process.folder.path()));
    let ended = tokio::select! {
        never = listener.serve(routes, DEFAULT_TIMEOUT) => match never {},
        error = session::keep_joined(&process, joined, options.rejoin_timeout) => Err(error),
        () = stop.cancelled() => Ok(()),
        () = spawned::driver_gone() => Ok(()),
    };
    if tokio::time::timeout(CLEANUP_TIMEOUT, process.applications.end_all()).await.is_err() {
        tracing::warn!("stopping without having released every application's data after {CLEANUP_TIMEOUT:?}");
    }
    // Open connections still hold the process, and the program may exit before they let go.
    let _ = std::fs::remove_dir_all(process.folder.path());
    ended
}

/// Completes when the process is asked to stop.
pub(crate) async fn stop_signal() -> Result<()> {
    let listen = |kind| signal(kind).map_err(Error::setup("listen for signals"));
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}
