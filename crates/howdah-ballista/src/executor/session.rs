//! An executor's membership of a cluster: joining, heartbeats, and joining again.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use ballista_core::BALLISTA_PROTOCOL_VERSION;
use ballista_core::serde::protobuf::executor_resource::Resource;
use ballista_core::serde::protobuf::{ExecutorRegistration, ExecutorResource, ExecutorSpecification};
use futures::{FutureExt, StreamExt, stream};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tokio::time::{MissedTickBehavior, interval, sleep};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;

use super::tasks::Tasks;
use super::{Link, Process};
use crate::net::protocol::{self, Notice, Report, Upload};
use crate::net::{Peers, SchedulerClient, rpc};
use crate::plugin::{RddTask, TaskRunner};
use crate::{Error, ExecutorInfo, MAX_OUTCOME_BYTES, Result, Slot};

const FIRST_RETRY: Duration = Duration::from_millis(20);
const LONGEST_RETRY: Duration = Duration::from_millis(500);

/// One membership. When it ends the scheduler gives up its tasks, so they are cancelled here too.
pub(super) struct Session {
    pub(super) id: String,
    pub(super) tasks: Arc<Tasks>,
    pub(super) ended: CancellationToken,
}

/// Joins the scheduler, and again whenever it is lost. Returns only when there is no point in trying on.
pub(super) async fn keep_joined(process: &Arc<Process>, joined: oneshot::Sender<()>, timeout: Duration) -> Error {
    let mut first_join = Some(joined);
    let mut lost_at: Option<Instant> = None;
    let mut pause = FIRST_RETRY;
    loop {
        let on_welcome = || {
            first_join.take().map(|joined| joined.send(()));
        };
        let Err(error) = attend(process, on_welcome).await;
        match error {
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
            Error::Refused(_) if lost_at.is_some_and(|lost_at| lost_at.elapsed() < timeout) => pause = LONGEST_RETRY,
            error => return error,
        }
        sleep(pause).await;
    }
}

/// Runs one session to its end.
async fn attend(process: &Arc<Process>, on_welcome: impl FnOnce()) -> Result<std::convert::Infallible> {
    let scheduler = SchedulerClient::connect(&process.dialer, &process.scheduler).await?;
    let peers = Arc::new(Peers::new(scheduler.dialer.clone()));
    let id = uuid::Uuid::new_v4().simple().to_string()[..12].to_owned();
    let executor = ExecutorInfo { id: id.clone(), ..process.description.clone() };
    let (reports, outbox) = unbounded_channel();
    let link = Link::new(executor.clone(), scheduler.clone(), peers.clone());
    process.worker.joined(link.clone());
    let runner = Arc::new(Runner { process: process.clone(), link, reports: reports.clone() });
    let ended = CancellationToken::new();
    let tasks = Arc::new(Tasks::new(process, &scheduler.dialer, &executor, runner, reports.clone(), ended.clone()));
    // In place before joining, since the first launch may overtake the welcome.
    let _current = Current::install(process, Session { id, tasks, ended: ended.clone() });

    let parts = UnboundedReceiverStream::new(outbox).map(Upload::Part).take_until(ended.clone().cancelled_owned());
    let join = async {
        let upload = stream::iter([Upload::Head(executor)]).chain(parts);
        let mut notices = protocol::JOIN.call(scheduler.channel.clone(), upload).await?;
        match rpc::next(&mut notices).await? {
            Notice::Welcome { heartbeat, applications } => Ok((notices, heartbeat, applications)),
            _ => Err(rpc::refuse("the scheduler sent no welcome")),
        }
    };
    let (mut notices, heartbeat, applications) = join.await.map_err(|status| scheduler.unreachable(status))?;
    process.applications.set(applications);
    on_welcome();

    let mut heartbeats = interval(heartbeat.max(Duration::from_millis(1)));
    heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            notice = rpc::next(&mut notices) => match notice.map_err(|status| scheduler.lost(status))? {
                Notice::Welcome { applications, .. } => process.applications.set(applications),
                Notice::Began(application) => process.applications.begin(application),
                Notice::Ended(application) => process.applications.end(application),
                Notice::Left(executor) => peers.give_up(&executor),
            },
            _ = heartbeats.tick() => drop(reports.send(Report::Heartbeat)),
            () = ended.cancelled() => return Err(scheduler.lost(tonic::Status::aborted("it gave this executor up"))),
        }
    }
}

/// Keeps a session where the control service finds it, and ends it when dropped.
struct Current<'a>(&'a Process);

impl<'a> Current<'a> {
    fn install(process: &'a Process, session: Session) -> Self {
        *process.session.lock() = Some(Arc::new(session));
        Self(process)
    }
}

impl Drop for Current<'_> {
    fn drop(&mut self) {
        if let Some(session) = self.0.session.lock().take() {
            session.ended.cancel();
        }
    }
}

/// Hands RDD tasks to the worker, and their outcomes to the session.
struct Runner {
    process: Arc<Process>,
    link: Link,
    reports: UnboundedSender<Report>,
}

#[async_trait]
impl TaskRunner for Runner {
    async fn run(&self, RddTask { stage, index, launch }: RddTask, slot: Slot) -> Result<(), String> {
        let application = launch.application.clone();
        let work = AssertUnwindSafe(self.process.worker.run(launch, self.link.clone(), slot)).catch_unwind();
        let outcome = self.process.applications.run(&application, work).await.ok_or("its driver detached")?;
        let outcome = outcome.map_err(|_| "the worker panicked; the executor's log has the details")?;
        Error::check_size("the task's outcome", outcome.len(), MAX_OUTCOME_BYTES).map_err(|error| error.to_string())?;
        self.reports.send(Report::Outcome { stage, task: index, outcome }).map_err(|_| "the session ended".into())
    }
}

impl ExecutorInfo {
    /// How Ballista knows this executor.
    pub(crate) fn registration(&self) -> ExecutorRegistration {
        let cores = ExecutorResource { resource: Some(Resource::Vcores(self.cores)) };
        ExecutorRegistration {
            id: self.id.clone(),
            // Ballista puts the host into URLs as it is.
            host: Some(crate::net::url_host(&self.host)),
            port: self.port.into(),
            grpc_port: self.port.into(),
            specification: Some(ExecutorSpecification { resources: vec![cores] }),
            os_info: Some(Default::default()),
            ballista_protocol_version: BALLISTA_PROTOCOL_VERSION,
        }
    }
}
