//! The servers that a driver starts for itself: the stock `howdah` program, with a secret that no one else knows.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use futures::future::{join_all, select_all};
use howdah_hadoop::Configuration;
use howdah_protocol::net::Access;
use howdah_protocol::proto::Tie;
use howdah_protocol::{Error, ExecutorInfo, Result, tie};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

const START_PATIENCE: Duration = Duration::from_secs(60);

/// Dropping this tells them to end.
pub(super) struct Servers {
    pub(super) address: String,
    pub(super) access: Access,
    scheduler: Server,
    executors: Vec<Server>,
}

pub(super) struct Server {
    name: String,
    program: PathBuf,
    pub(super) child: Child,
    /// Kept apart from `child`, which closes its pipe when it is waited for.
    tie: Option<AbortOnDropHandle<io::Result<()>>>,
}

impl Servers {
    pub(super) async fn start(
        program: Option<PathBuf>,
        executors: u32,
        cores: u32,
        patience: Duration,
        configuration: &Configuration,
    ) -> Result<Self> {
        let access = Access::default();
        let settings = configuration.entries().into_iter().collect();
        let tie = Tie { secret: access.reveal_secret().into(), settings, executors, yarn: None };
        let start = |name, args: &[&str]| Server::start(name, program.clone(), args, tie.clone(), Stdio::piped());

        let seconds = patience.as_millis().div_ceil(1000).min(u32::MAX.into()).to_string();
        let mut scheduler = start(
            "local-cluster scheduler".into(),
            &["scheduler", "--bind=127.0.0.1:0", "--executor-timeout", &seconds],
        )?;
        let address = scheduler.address().await?;
        let executor = |index| {
            let (host, cores) = (format!("127.0.0.{}", index + 2), cores.to_string());
            start(
                format!("local-cluster executor on {host}"),
                &["executor", "--scheduler", &address, "--host", &host, "--cores", &cores],
            )
        };
        let executors = (0..executors).map(executor).collect::<Result<_>>()?;
        Ok(Self { address, access, scheduler, executors })
    }

    /// Returns when `live` lists all of the executors.
    pub(super) async fn joined(&mut self, mut live: watch::Receiver<Vec<ExecutorInfo>>) -> Result<()> {
        let count = self.executors.len();
        let all = timeout(START_PATIENCE, async { live.wait_for(|live| live.len() >= count).await.is_ok() });
        let joined = tokio::select! {
            (error, ..) = select_all(self.executors.iter_mut().map(|executor| Box::pin(executor.exit()))) => return Err(error),
            joined = all => joined == Ok(true),
        };
        let late = || self.scheduler.failed(format!("did not get all of its executors within {START_PATIENCE:?}"));
        joined.then_some(()).ok_or_else(late)
    }

    /// Returns when the executors have removed their files and gone.
    pub(super) async fn stop(mut self) {
        join_all(self.executors.into_iter().map(Server::stop)).await;
        let _ = self.scheduler.child.kill().await;
    }
}

impl Server {
    /// Runs `program`, or else the `howdah` that the environment leads to.
    pub(super) fn start(
        name: String,
        program: Option<PathBuf>,
        args: &[&str],
        tie: Tie,
        stdout: Stdio,
    ) -> Result<Self> {
        let named = || std::env::var_os("HOWDAH_PROGRAM").filter(|program| !program.is_empty()).map(PathBuf::from);
        let program = program.or_else(named).unwrap_or_else(|| "howdah".into());
        let mut command = Command::new(&program);
        command.args(args).arg("--tied").stdin(Stdio::piped()).stdout(stdout);
        // That of some other cluster.
        command.env_remove("HOWDAH_SECRET");
        // Out of reach of the terminal's Ctrl-C, so that the driver can cancel its tasks in order.
        let mut child = command.process_group(0).spawn().map_err(|error| {
            Error::Settings(format!(
                "the {name} needs the `howdah` program, and cannot run {}: {error}; put it on PATH, or name it in \
                 HOWDAH_PROGRAM",
                program.display()
            ))
        })?;
        let tie = child.stdin.take().map(|pipe| AbortOnDropHandle::new(tokio::spawn(tie.hold(pipe))));
        Ok(Self { name, program, child, tie })
    }

    /// What a scheduler prints once it listens.
    pub(super) async fn address(&mut self) -> Result<String> {
        let mut lines = BufReader::new(self.child.stdout.take().expect("it is piped")).lines();
        match timeout(START_PATIENCE, lines.next_line()).await {
            Ok(Ok(Some(line))) if line.parse::<std::net::SocketAddr>().is_ok() => Ok(line),
            Ok(Ok(None)) => Err(self.exit().await),
            _ => {
                let _ = self.child.kill().await;
                Err(self.failed("did not say where it listens".into()))
            }
        }
    }

    /// Completes only if the process ends.
    async fn exit(&mut self) -> Error {
        let status = self.child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
        self.failed(format!("ended before it was ready ({status})"))
    }

    fn failed(&self, problem: String) -> Error {
        Error::Spawned { server: self.name.clone(), problem, program: self.program.display().to_string() }
    }

    pub(super) async fn stop(mut self) {
        self.tie = None;
        let _ = timeout(tie::GRACE, self.child.wait()).await;
        let _ = self.child.kill().await;
    }
}
