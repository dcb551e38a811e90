//! The program as an executor or a scheduler, and the adapters between the cluster and the task runtime.

use crate::{Builder, Error, ErrorKind, Result};
use async_trait::async_trait;
use bytes::Bytes;
use clap::{Args, Parser};
use howdah_ballista::ballista_55::Plugin;
use howdah_ballista::{
    Access, Executor, ExecutorInfo, ExecutorOptions, Link, Scheduler, SchedulerOptions, Slot, TaskLaunch,
};
use howdah_core::blocking::block_on;
use howdah_core::hash::stable_hash;
use howdah_core::settings::{Settings, default_executor_memory};
use howdah_core::wire::Peer;
use howdah_core::worker::{Connectors, Network, Worker};
use howdah_core::{classify, encoding, folder};
use howdah_hadoop::Configuration;
use howdah_shuffle::ShuffleStore;
use serde::{Deserialize, Serialize};
use std::io::{IsTerminal, Read, Write};
use std::sync::Arc;
use std::time::Duration;
use tracing_subscriber::EnvFilter;

/// The libraries below us log failures that we go on to handle or report.
const DEFAULT_LOGS: &str = "off,howdah=warn";

const ELF_HEAD_BYTES: u64 = 4096;
/// The type and owner of the note that holds a linker's build id.
const BUILD_ID_NOTE: &[u8] = b"\x03\0\0\0GNU\0";

const ACCESS_HELP: &str = "\
Environment:
  HOWDAH_SECRET or HOWDAH_SECRET_FILE              the cluster's secret [default: made in ~/.howdah/secret]
  HOWDAH_TLS_CA, HOWDAH_TLS_CERT, HOWDAH_TLS_KEY   PEM files of your own, in place of those made from the secret";

fn help(example: &str) -> String {
    format!("Example:\n  {example}\n\n{ACCESS_HELP}")
}

#[derive(Parser)]
enum Role {
    /// Serve the tasks of drivers that run this same binary
    #[command(after_help = help("howdah executor --scheduler df://scheduler:50050 --host worker1 --cores 8"))]
    Executor(ExecutorArgs),
    /// Place the tasks of any number of drivers
    #[command(after_help = help("howdah scheduler --bind 0.0.0.0:50050"))]
    Scheduler(SchedulerArgs),
}

#[derive(Args)]
struct ExecutorArgs {
    /// The scheduler to join. The executor waits for it
    #[arg(long, value_name = "df://HOST:PORT")]
    scheduler: String,
    /// The name or address to listen on [default: the one that reaches the scheduler]
    #[arg(long)]
    host: Option<String>,
    /// The port to listen on [default: a free one]
    #[arg(long)]
    port: Option<u16>,
    /// How many tasks run at once [default: every core]
    #[arg(long, value_name = "N")]
    cores: Option<u32>,
    /// A setting for every job here, unless its driver sets it too
    #[arg(short = 'D', value_name = "KEY=VALUE")]
    settings: Vec<String>,
}

#[derive(Args)]
struct SchedulerArgs {
    /// Where to listen
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:50050")]
    bind: String,
    /// Give an executor up after this many seconds of silence. The whole cluster then bears pauses that long
    #[arg(long, value_name = "SECONDS", default_value_t = howdah_ballista::DEFAULT_TIMEOUT.as_secs())]
    executor_timeout: u64,
    /// Print the certificate that curl and Prometheus must trust, and exit
    #[arg(long)]
    print_ca: bool,
}

pub(crate) fn take(builder: &Builder) -> Result<()> {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| DEFAULT_LOGS.into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(|| crate::report::Stderr);
    let _ = logs.with_ansi(std::io::stderr().is_terminal()).try_init();

    if let Some(spawned) = howdah_ballista::spawned_executor() {
        let (options, inherited) = spawned.map_err(cluster_error)?;
        serve_driver(builder, options, encoding::from_bytes(&inherited)?)?;
    } else if std::env::args_os().nth(1).is_some_and(|first| first == "executor" || first == "scheduler") {
        match Role::parse() {
            Role::Executor(args) => serve_cluster(builder, args)?,
            Role::Scheduler(args) if args.print_ca => {
                let pem = Access::from_env().and_then(|access| access.trusted_authority()).map_err(cluster_error)?;
                std::io::stdout().write_all(pem.as_bytes())?
            }
            Role::Scheduler(args) => {
                block_on(schedule(args, plugin(builder, &builder.configuration()?)?)).map_err(cluster_error)?
            }
        }
    } else {
        return Ok(());
    }
    std::process::exit(0)
}

/// What the SQL jobs of Ballista's own clients get from this process.
fn plugin(builder: &Builder, configuration: &Configuration) -> Result<Plugin> {
    Plugin::with_file_systems(builder.connectors()(configuration.clone())).map_err(cluster_error)
}

async fn schedule(args: SchedulerArgs, plugin: Plugin) -> howdah_ballista::Result<()> {
    let scheduler = Scheduler::start(SchedulerOptions {
        bind: args.bind,
        access: Access::from_env()?,
        executor_timeout: Duration::from_secs(args.executor_timeout),
        plugin,
    })
    .await?;
    eprintln!("scheduler at df://{}", scheduler.address());
    scheduler.wait().await
}

fn serve_cluster(builder: &Builder, args: ExecutorArgs) -> Result<()> {
    let builder = args.settings.iter().try_fold(builder.clone(), |builder, setting| builder.define(setting))?;
    let configuration = builder.configuration()?;
    let defaults = ExecutorOptions::default();
    let options = ExecutorOptions {
        scheduler: args.scheduler,
        host: args.host,
        port: args.port.unwrap_or(defaults.port),
        cores: args.cores.unwrap_or(defaults.cores),
        work_dir: Settings::read(&configuration)?.local_dir,
        build: build_id()?,
        plugin: plugin(&builder, &configuration)?,
        access: Access::from_env().map_err(cluster_error)?,
        ..defaults
    };
    let worker =
        worker(configuration, builder.connectors(), folder::local_store(&options.work_dir)?, options.cores, 1)?;
    let announcement = format!("executor of build {} has joined {}", options.build, options.scheduler);
    block_on(async {
        let executor = Executor::start(options, worker).await?;
        eprintln!("{announcement}");
        executor.wait().await
    })
    .map_err(cluster_error)
}

fn serve_driver(builder: &Builder, options: ExecutorOptions, inherited: Inheritance) -> Result<()> {
    let builder = inherited.secrets.into_iter().fold(builder.clone(), |builder, (key, value)| builder.set(key, value));
    let disk = ShuffleStore::local(options.work_dir.clone());
    let worker = worker(builder.configuration()?, builder.connectors(), disk, options.cores, inherited.executors)?;
    block_on(async { Executor::start(options, worker).await?.wait().await }).map_err(cluster_error)
}

/// What a `local-cluster` executor needs and cannot be sent over the wire.
#[derive(Serialize, Deserialize)]
struct Inheritance {
    /// How many share the machine.
    executors: u32,
    secrets: Vec<(String, String)>,
}

/// The encoded [`Inheritance`] of the executors of a `local-cluster`.
pub(crate) fn inheritance(configuration: &Configuration, executors: u32) -> Result<Bytes> {
    let (shareable, mut secrets) = (configuration.shareable_entries(), configuration.entries());
    secrets.retain(|entry| !shareable.contains(entry));
    encoding::to_bytes(&Inheritance { executors, secrets })
}

/// A digest of the running binary. Closures are found by type, so only the same binary runs the same code.
pub(crate) fn build_id() -> Result<String> {
    let (mut binary, mut bytes) = (std::fs::File::open("/proc/self/exe")?, Vec::new());
    let length = binary.metadata()?.len();
    (&binary).take(ELF_HEAD_BYTES).read_to_end(&mut bytes)?;
    // Most linkers put their own digest of the program in its head, which spares reading hundreds of megabytes.
    if !bytes.windows(BUILD_ID_NOTE.len()).any(|window| window == BUILD_ID_NOTE) {
        binary.read_to_end(&mut bytes)?;
    }
    Ok(format!("{:016x}", stable_hash(&(length, bytes))))
}

pub(crate) fn cluster_error(error: impl std::fmt::Display) -> Error {
    classify::transient(ErrorKind::Cluster, error)
}

pub(crate) fn peer(executor: &ExecutorInfo) -> Peer {
    Peer { id: executor.id.clone(), host: executor.host.clone(), port: executor.port }
}

/// As much of an executor's description as it takes to dial it.
pub(crate) fn address(peer: &Peer) -> ExecutorInfo {
    let Peer { id, host, port } = peer.clone();
    ExecutorInfo { id, host, port, names: Vec::new(), cores: 0, build: String::new() }
}

/// The task runtime for one of `executors` executors on this machine.
pub(crate) fn worker(
    configuration: Configuration,
    connectors: Connectors,
    disk: ShuffleStore,
    cores: u32,
    executors: u32,
) -> Result<Arc<dyn howdah_ballista::Worker>> {
    let memory =
        Settings::read(&configuration)?.executor_memory.unwrap_or_else(|| default_executor_memory(executors as usize));
    Ok(Arc::new(RddWorker(Worker::new(configuration, connectors, disk, cores as usize, memory))))
}

struct RddWorker(Worker);

#[async_trait]
impl howdah_ballista::Worker for RddWorker {
    fn joined(&self, link: Link) {
        self.0.join(peer(link.executor()), Arc::new(ExecutorNetwork(link)));
    }

    async fn run(&self, task: TaskLaunch, _: Link, slot: Slot) -> Bytes {
        self.0.run(&task.application, &task.stage, &task.task, slot).await
    }

    async fn answer(&self, request: Bytes) -> Result<Bytes, String> {
        self.0.answer(&request).await.map_err(|error| error.to_string())
    }

    async fn end_application(&self, application: &str) {
        self.0.end_application(application).await;
    }
}

struct ExecutorNetwork(Link);

#[async_trait]
impl Network for ExecutorNetwork {
    async fn blob(&self, application: &str, id: u64) -> Result<Bytes> {
        self.0.blob(application, id).await.map_err(cluster_error)
    }

    async fn ask(&self, peer: &Peer, request: Bytes) -> Result<Bytes> {
        self.0.ask(&address(peer), request).await.map_err(cluster_error)
    }
}
