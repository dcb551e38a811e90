//! A launcher's life: joining its scheduler, hearing of applications, and joining again.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use ballista_core::serde::protobuf::{ExecutorRegistration, TaskStatus};
use futures::{FutureExt, StreamExt, stream};
use howdah_hadoop::Configuration;
use howdah_protocol::folder::ExecutorFolder;
use howdah_protocol::limits::DEFAULT_TIMEOUT;
use howdah_protocol::net::{Access, Dialer, Peers, SchedulerLink, next, refuse, scheduler_address};
use howdah_protocol::proto::{Empty, Joining, Notice, PlacedTask, Report, Version, notice, report};
use howdah_protocol::{Error, ExecutorInfo, Result, Slot, machine};
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::mpsc::unbounded_channel;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{MissedTickBehavior, interval, sleep};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::applications::Applications;
use super::site::{Machine, Site};
use crate::plugin::TaskRunner;
use crate::settings::Settings;

const FIRST_RETRY: Duration = Duration::from_millis(20);
const LONGEST_RETRY: Duration = Duration::from_millis(500);
const LEAST_MEMORY_OVERHEAD: u64 = 1 << 30;

/// How to make a [`Launcher`].
pub struct LauncherOptions {
    /// `df://HOST:PORT`, or just `HOST:PORT`.
    pub scheduler: String,
    /// The host at which others dial it.
    pub host: String,
    /// What that resolves to.
    pub address: IpAddr,
    /// The port on which its routes are served.
    pub port: u16,
    /// How many tasks run at once.
    pub cores: u32,
    /// How many executors share the machine's memory.
    pub neighbours: u32,
    /// It works in a new folder inside this one.
    pub work_dir: PathBuf,
    /// What it shows to the scheduler and its peers.
    pub access: Access,
}

/// The executor that a launcher is part of.
pub trait Registrar: Send + Sync {
    /// The id for the next session.
    fn id(&self) -> String;

    /// Called before each attempt to join. What it returns is passed on to Ballista.
    fn begin(&self, session: &Session) -> Option<ExecutorRegistration>;
}

/// One membership. When it ends the scheduler gives up its tasks and their output, so those go here too.
#[derive(Clone)]
pub struct Session {
    site: Arc<Site>,
    pub(super) applications: Arc<Applications>,
    /// Cancelled when it has ended. Cancel it to end it.
    pub ended: CancellationToken,
}

impl Session {
    /// The executor, as the cluster knows it.
    pub fn executor(&self) -> &ExecutorInfo {
        &self.site.executor
    }

    /// Has the cluster's timeout.
    pub fn dialer(&self) -> &Dialer {
        &self.site.scheduler.dialer
    }

    /// Passes a task's status on to Ballista.
    pub fn report(&self, status: &TaskStatus) {
        self.site.report(report::Kind::Status(status.encode_to_vec().into()));
    }
}

/// Runs the tasks of programs on one executor.
pub struct Launcher {
    /// With an empty id, which each session fills in.
    description: ExecutorInfo,
    scheduler: String,
    dialer: Dialer,
    machine: Arc<Machine>,
    session: Mutex<Option<Session>>,
}

impl Launcher {
    /// Children are watched from the runtime that calls this.
    pub(crate) fn new(options: LauncherOptions, settings: &Settings, conf: &Configuration) -> Result<Arc<Self>> {
        let LauncherOptions { scheduler, host, address, port, cores, neighbours, work_dir, access } = options;
        let memory = settings.memory.unwrap_or_else(|| machine::default_executor_memory(neighbours));
        let work_dir = std::path::absolute(work_dir).map_err(Error::setup("find howdah.local.dir"))?;
        let machine = Machine {
            folder: ExecutorFolder::create(&work_dir)?,
            artifacts: settings.artifact_store()?,
            memory,
            memory_overhead: settings.memory_overhead.unwrap_or(LEAST_MEMORY_OVERHEAD.max(memory / 2)),
            settings: conf.entries().into_iter().collect(),
            slots: Arc::new(Semaphore::new(cores as usize)),
            runtime: tokio::runtime::Handle::current(),
            endings: TaskTracker::new(),
        };
        let names = machine::names(&host, address);
        Ok(Arc::new(Self {
            description: ExecutorInfo { id: String::new(), host, port: port.into(), names, cores },
            scheduler: scheduler_address(&scheduler)?,
            dialer: Dialer::new(&access, DEFAULT_TIMEOUT)?,
            machine: Arc::new(machine),
            session: Mutex::default(),
        }))
    }

    /// The folder that goes when the executor does, however it ends.
    pub fn folder(&self) -> &std::path::Path {
        self.machine.folder.path()
    }

    pub(super) fn session(&self) -> Option<Session> {
        self.session.lock().clone()
    }

    /// Joins the scheduler, and again whenever it is lost. Returns when it has refused, or been away for `timeout`.
    /// With a `timeout` of zero it tries to join only once.
    pub async fn keep_joined(
        &self,
        registrar: &dyn Registrar,
        joined: oneshot::Sender<()>,
        timeout: Duration,
    ) -> Error {
        let mut first_join = Some(joined);
        let mut lost_at: Option<Instant> = None;
        let mut pause = FIRST_RETRY;
        loop {
            let on_welcome = || {
                first_join.take().map(|joined| joined.send(()));
            };
            let Err(error) = self.attend(registrar, on_welcome).await;
            match error {
                error if timeout.is_zero() => return error,
                Error::SchedulerLost { cause, address } => {
                    tracing::info!("lost the scheduler at {address} ({cause}); trying to rejoin it");
                    (lost_at, pause) = (Some(Instant::now()), FIRST_RETRY);
                }
                Error::SchedulerUnreachable { .. } if lost_at.is_none_or(|lost_at| lost_at.elapsed() < timeout) => {
                    if lost_at.is_none() && pause == FIRST_RETRY {
                        tracing::warn!("waiting for the scheduler: {error}");
                    }
                    pause = LONGEST_RETRY.min(pause * 2);
                }
                // A network that is still recovering may let the executor through before it lets the scheduler back.
                Error::Refused(_) if lost_at.is_some_and(|lost_at| lost_at.elapsed() < timeout) => {
                    pause = LONGEST_RETRY
                }
                error => return error,
            }
            sleep(pause).await;
        }
    }

    /// Once [`Self::keep_joined`] has returned or been dropped, waits for the children to end, and removes all files.
    pub async fn clean_up(&self) {
        self.machine.endings.close();
        self.machine.endings.wait().await;
        self.machine.folder.remove();
    }

    /// Runs one session to its end.
    async fn attend(&self, registrar: &dyn Registrar, on_welcome: impl FnOnce()) -> Result<std::convert::Infallible> {
        let scheduler = SchedulerLink::connect(&self.dialer, &self.scheduler, "executor").await?;
        let executor = ExecutorInfo { id: registrar.id(), ..self.description.clone() };
        let (reports, outbox) = unbounded_channel();
        let (machine, peers) = (self.machine.clone(), Peers::new(scheduler.dialer.clone()));
        let site = Arc::new(Site { machine, executor: executor.clone(), scheduler: scheduler.clone(), peers, reports });
        let ended = CancellationToken::new();
        let applications = Arc::new(Applications::new(site.clone(), ended.clone()));
        let session = Session { site: site.clone(), applications: applications.clone(), ended: ended.clone() };
        // In place before joining, since the first launch may overtake the welcome.
        let _current = Current::install(self, session.clone());
        let registration = registrar.begin(&session).map(|registration| registration.encode_to_vec().into());

        let joining = Joining { version: Some(Version::current()), executor: Some(executor), registration };
        let rest = UnboundedReceiverStream::new(outbox).take_until(ended.clone().cancelled_owned());
        let upload = stream::iter([Report { kind: Some(report::Kind::Joining(joining)) }]).chain(rest).boxed();
        let (mut notices, heartbeat) =
            join(&scheduler, upload).await.map_err(|status| scheduler.unreachable(status))?;
        on_welcome();

        let mut heartbeats = interval(Duration::from_millis(heartbeat.max(1)));
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                notice = next(&mut notices) => match notice.map_err(|status| scheduler.lost(status))?.kind {
                    Some(notice::Kind::Began(began)) => applications.begin(began.id, began.launch.unwrap_or_default()),
                    Some(notice::Kind::Ended(application)) => applications.end(&application),
                    Some(notice::Kind::Left(executor)) => site.peers.give_up(&executor),
                    Some(notice::Kind::Welcome(_)) | None => {}
                },
                _ = heartbeats.tick() => site.report(report::Kind::Heartbeat(Empty {})),
                () = ended.cancelled() => return Err(scheduler.lost(tonic::Status::aborted("it gave this executor up"))),
            }
        }
    }
}

/// The notices that follow the welcome, and the milliseconds between heartbeats.
async fn join(
    scheduler: &SchedulerLink,
    upload: stream::BoxStream<'static, Report>,
) -> Result<(tonic::Streaming<Notice>, u64), tonic::Status> {
    let mut notices = scheduler.client().join(upload).boxed().await?.into_inner();
    match next(&mut notices).await?.kind {
        Some(notice::Kind::Welcome(heartbeat)) => Ok((notices, heartbeat)),
        _ => Err(refuse("the scheduler sent no welcome")),
    }
}

#[async_trait]
impl TaskRunner for Launcher {
    async fn run(&self, task: PlacedTask, slot: Option<Slot>) {
        // With no session, the scheduler has given the task up.
        if let Some(session) = self.session() {
            session.applications.run(task, slot).await;
        }
    }
}

/// Keeps a session where tasks and requests find it, and ends it when dropped.
struct Current<'a>(&'a Launcher);

impl<'a> Current<'a> {
    fn install(launcher: &'a Launcher, session: Session) -> Self {
        *launcher.session.lock() = Some(session);
        Self(launcher)
    }
}

impl Drop for Current<'_> {
    fn drop(&mut self) {
        if let Some(session) = self.0.session.lock().take() {
            session.ended.cancel();
        }
    }
}
