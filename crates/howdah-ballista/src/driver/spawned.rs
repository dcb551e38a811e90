//! Both sides of a `local-cluster` executor process: starting a copy of this program, and being that copy.
//!
//! The copy's standard input is a pipe from the driver. It brings the secrets, which a command line or an
//! environment would show to others, and it closes however the driver ends, even by SIGKILL.

use std::io::Read;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;
use std::{env, fs, io};

use bytes::Bytes;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, Command};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::ClusterOptions;
use crate::{Access, Error, ExecutorOptions, Result};

const PROGRAM: &str = "HOWDAH_SPAWNED_PROGRAM";
const SCHEDULER: &str = "HOWDAH_SPAWNED_SCHEDULER";
const HOST: &str = "HOWDAH_SPAWNED_HOST";
const CORES: &str = "HOWDAH_SPAWNED_CORES";
const BUILD: &str = "HOWDAH_SPAWNED_BUILD";
const WORK_DIR: &str = "HOWDAH_SPAWNED_WORK_DIR";

/// How long a copy may take to end its applications once its driver has gone.
const GRACE: Duration = Duration::from_secs(3);

static DRIVER_GONE: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);
/// Set once this process has taken the executor's role.
static OWN_WORK_DIR: OnceLock<PathBuf> = OnceLock::new();

/// The options for an [`Executor`](crate::Executor) and the driver's [`ClusterOptions::executor_secrets`], if this
/// process is one that `local-cluster` started.
///
/// From this call on, the process ends within seconds of its driver, and removes its `work_dir` when it does.
pub fn spawned_executor() -> Option<Result<(ExecutorOptions, Bytes)>> {
    is_spawned().then(take_role)
}

/// Another program that a task starts inherits the variables, but not the role.
fn is_spawned() -> bool {
    env::var(PROGRAM).is_ok_and(|program| program_identity().is_ok_and(|own| own == program))
}

/// On Linux this leads to the running program even after a rebuild has replaced its file.
fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() }
}

fn program_identity() -> io::Result<String> {
    fs::metadata(own_program()?).map(|file| format!("{}:{}", file.dev(), file.ino()))
}

/// Process lists would otherwise call the copy `exe`.
fn take_program_name() {
    if let Some(name) = env::args_os().next().as_deref().map(Path::new).and_then(Path::file_name) {
        let _ = fs::write("/proc/self/comm", name.as_encoded_bytes());
    }
}

fn take_role() -> Result<(ExecutorOptions, Bytes)> {
    let bad = |name| Error::Settings(format!("{name} is not as local-cluster sets it; unset {PROGRAM}"));
    let text = |name| env::var(name).map_err(|_| bad(name));
    let (secret, secrets) = receive_secrets().map_err(Error::setup("read what the driver sent on standard input"))?;
    let options = ExecutorOptions {
        scheduler: text(SCHEDULER)?,
        host: Some(text(HOST)?),
        port: 0,
        cores: text(CORES)?.parse().map_err(|_| bad(CORES))?,
        work_dir: env::var_os(WORK_DIR).ok_or_else(|| bad(WORK_DIR))?.into(),
        build: text(BUILD)?,
        access: Access::new(&secret)?,
        // A driver may be suspended for any length of time, and its end is noticed by other means.
        rejoin_timeout: Duration::MAX,
        plugin: Default::default(),
    };
    if OWN_WORK_DIR.set(options.work_dir.clone()).is_ok() {
        take_program_name();
        let watcher = std::thread::Builder::new().name("howdah-lifeline".into()).spawn(|| {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            DRIVER_GONE.cancel();
            std::thread::sleep(GRACE);
            remove_work_dir();
            std::process::exit(0);
        });
        watcher.map_err(Error::setup("start a thread"))?;
    }
    Ok((options, secrets))
}

fn receive_secrets() -> io::Result<(String, Bytes)> {
    let (mut length, mut message) = ([0; 8], Vec::new());
    io::stdin().read_exact(&mut length)?;
    io::stdin().take(u64::from_be_bytes(length)).read_to_end(&mut message)?;
    postcard::from_bytes(&message).map_err(io::Error::other)
}

/// Sends the secrets, and then keeps the pipe open.
async fn hold_lifeline(mut pipe: ChildStdin, secrets: (String, Bytes)) -> io::Result<()> {
    let message = postcard::to_stdvec(&secrets).map_err(io::Error::other)?;
    pipe.write_u64(message.len() as u64).await?;
    pipe.write_all(&message).await?;
    std::future::pending().await
}

/// Never completes in a process that no driver spawned.
pub(crate) async fn driver_gone() {
    DRIVER_GONE.cancelled().await;
}

/// Does nothing in a process that no driver spawned.
pub(crate) fn remove_work_dir() {
    let Some(folder) = OWN_WORK_DIR.get() else { return };
    let _ = fs::remove_dir_all(folder);
    // The cluster's folder goes with the last executor to leave it.
    let _ = folder.parent().map(fs::remove_dir);
}

/// Stops a copy that runs on as if it were the driver, before it starts copies of its own.
pub(super) fn refuse_if_spawned() -> Result<()> {
    match env::var(HOST) {
        Ok(host) if is_spawned() && OWN_WORK_DIR.get().is_none() => {
            Err(Error::Spawned { host, problem: "ran on as a driver instead of taking its role".into() })
        }
        _ => Ok(()),
    }
}

/// A copy of this program that was started as an executor. Dropping this tells it to end.
pub(super) struct SpawnedExecutor {
    pub(super) host: String,
    child: Child,
    /// Kept apart from `child`, which closes its pipe when it is waited for.
    lifeline: Option<AbortOnDropHandle<io::Result<()>>>,
    work_dir: PathBuf,
}

impl SpawnedExecutor {
    pub(super) fn start(options: ExecutorOptions, cluster: &ClusterOptions) -> Result<Self> {
        let ExecutorOptions { scheduler, host, cores, work_dir, build, access, .. } = options;
        let host = host.unwrap_or_default();
        let failed = || Error::setup(format!("start the local-cluster executor on {host}"));
        create_private(&work_dir)?;
        let mut child = Command::new(own_program().map_err(failed())?)
            .arg0(env::args_os().next().unwrap_or_default())
            .args(env::args_os().skip(1))
            .envs(cluster.executor_environment.iter().map(|(name, value)| (name, value)))
            .envs([(SCHEDULER, scheduler), (HOST, host.clone()), (CORES, cores.to_string()), (BUILD, build)])
            // That of some other cluster.
            .env_remove("HOWDAH_SECRET")
            .env(PROGRAM, program_identity().map_err(failed())?)
            .env(WORK_DIR, &work_dir)
            .stdin(Stdio::piped())
            // Out of reach of the terminal's Ctrl-C, so that the driver can cancel its tasks in order.
            .process_group(0)
            .spawn()
            .map_err(failed())?;
        let secrets = (access.reveal_secret().to_owned(), cluster.executor_secrets.clone());
        let lifeline =
            child.stdin.take().map(|pipe| AbortOnDropHandle::new(tokio::spawn(hold_lifeline(pipe, secrets))));
        Ok(Self { host, lifeline, child, work_dir })
    }

    /// Completes only if the process ends.
    pub(super) async fn exit(&mut self) -> Error {
        let status = self.child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
        Error::Spawned { host: self.host.clone(), problem: format!("ended before it registered ({status})") }
    }

    pub(super) async fn stop(mut self) {
        self.lifeline = None;
        let _ = tokio::time::timeout(GRACE, self.child.wait()).await;
        self.kill().await;
    }

    pub(super) async fn kill(mut self) {
        let _ = self.child.kill().await;
        let _ = fs::remove_dir_all(&self.work_dir);
        let _ = self.work_dir.parent().map(fs::remove_dir);
    }
}

fn create_private(folder: &Path) -> Result<()> {
    let created = fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.map_err(Error::setup(format!("create the work folder {}", folder.display())))
}
