//! Ballista's executor with the plugin installed, behind one guarded port.

mod control;
mod flight;
mod host;
mod member;
mod tasks;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use howdah_ballista::ballista_55::Plugin;
use howdah_ballista::parts::{LauncherOptions, launcher_routes};
use howdah_protocol::limits::DEFAULT_TIMEOUT;
use howdah_protocol::net::{Access, Listener, authority, scheduler_address};
use howdah_protocol::{Error, Result, machine};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub(crate) use self::host::route_to;
use self::member::Member;
use self::tasks::Workshop;
use crate::runtime::ServiceRuntime;
use crate::signals::stop_signal;

/// How long a stopping executor waits for its children to end and their files to go.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(20);

/// How to start an [`Executor`].
#[derive(Clone, Debug)]
pub struct ExecutorOptions {
    /// What the cluster calls it, which suits only one that never rejoins. By default each session gets a new id.
    pub id: Option<String>,
    /// `df://HOST:PORT`, or just `HOST:PORT`.
    pub scheduler: String,
    /// The address to listen on and to be dialled at. By default, the one from which the scheduler is reached.
    pub host: Option<String>,
    /// 0, the default, picks a free port.
    pub port: u16,
    /// How many tasks run at once; by default one for each core.
    pub cores: u32,
    /// It keeps its files in a new folder inside this one, which is removed when the executor stops.
    pub work_dir: PathBuf,
    /// How many executors share this machine, and so its memory unless the plugin has `howdah.executor.memory`.
    pub neighbours: u32,
    /// What callers must show, and what the executor shows to the scheduler and its peers.
    pub access: Access,
    /// How long to keep trying to rejoin a lost scheduler; by default 10 minutes. With zero, it does not wait for its
    /// first session either.
    pub rejoin_timeout: Duration,
    /// Its settings, which programs get too, and the stores for the SQL jobs of Ballista clients.
    pub plugin: Plugin,
}

impl Default for ExecutorOptions {
    fn default() -> Self {
        Self {
            id: None,
            scheduler: "df://127.0.0.1:50050".into(),
            host: None,
            port: 0,
            cores: machine::cores(),
            work_dir: std::env::temp_dir(),
            neighbours: 1,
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

impl Executor {
    /// Returns once the scheduler has accepted it, waiting as long as it takes for the scheduler to start.
    pub async fn start(options: ExecutorOptions) -> Result<Self> {
        if options.cores == 0 {
            return Err(Error::Settings("an executor needs at least 1 core".into()));
        }
        let threads = options.cores.div_ceil(2).min(machine::cores());
        let runtime = ServiceRuntime::new("howdah-executor", threads as usize)?;
        let stop = CancellationToken::new();
        let (joined, first_join) = oneshot::channel();
        let life = runtime.handle().spawn(live(options, Handle::current(), joined, stop.clone()));
        let executor = Self { stop, life: Some(life).into(), _runtime: runtime };
        if first_join.await.is_err() {
            executor.ended().await?;
        }
        Ok(executor)
    }

    /// Serves until [`Self::stop`], SIGINT or SIGTERM. Fails once the scheduler is lost for good.
    pub async fn wait(&self) -> Result<()> {
        tokio::select! {
        ended = self.ended() => ended,
                    signalled = stop_signal() => signalled.and(self.stop().await),
                }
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
    compute: Handle,
    joined: oneshot::Sender<()>,
    stop: CancellationToken,
) -> Result<()> {
    let ExecutorOptions { id, scheduler, host, port, cores, work_dir, neighbours, access, rejoin_timeout, plugin } =
        options;
    let scheduler = scheduler_address(&scheduler)?;
    let host = host::choose(host, &scheduler).await?;
    let listener = Listener::bind(&authority(&host, port), &access).await?;
    let (address, port) = (listener.address().ip(), listener.address().port());
    let launcher =
        plugin.launcher(LauncherOptions { scheduler, host, address, port, cores, neighbours, work_dir, access })?;

    let folder = launcher.folder().join("sql");
    let sql_runtime = std::fs::create_dir(&folder)
        .and_then(|()| Ok(plugin.runtime(&RuntimeEnvBuilder::new().with_temp_file_path(&folder).build()?)?));
    let sql_runtime = sql_runtime.map_err(Error::setup(format!("prepare {} for spills", folder.display())))?;
    let slots = Arc::new(Semaphore::new(cores as usize));
    let workshop = Workshop { plugin, launcher: launcher.clone(), slots, compute, folder: folder.clone(), sql_runtime };
    let member = Arc::new(Member::new(id, workshop));
    let routes = launcher_routes(launcher.clone()).merge(flight::routes(&folder));
    let routes = routes.merge(control::routes(member.clone(), folder));
    let ended = tokio::select! {
        never = listener.serve(routes, DEFAULT_TIMEOUT) => match never {},
        error = launcher.keep_joined(&*member, joined, rejoin_timeout) => Err(error),
        () = stop.cancelled() => Ok(()),
    };
    if tokio::time::timeout(CLEANUP_TIMEOUT, launcher.clean_up()).await.is_err() {
        tracing::warn!("stopping without having removed every application's files after {CLEANUP_TIMEOUT:?}");
    }
    ended
}
