//! `howdah scheduler` and `howdah executor`.

use clap::Args;
use howdah::{Builder, Context, Error, Result};
use howdah_ballista::ballista_55::Plugin;
use howdah_core::blocking::block_on;
use howdah_core::settings::Settings;
use howdah_protocol::limits::DEFAULT_TIMEOUT;
use howdah_protocol::net::Access;
use howdah_protocol::proto::Tie;
use howdah_server::{Executor, ExecutorOptions, Scheduler, SchedulerOptions};
use std::io::Write;
use std::time::Duration;

const ACCESS_HELP: &str = "\
Environment:
  HOWDAH_SECRET or HOWDAH_SECRET_FILE              the cluster's secret [default: made in ~/.howdah/secret]
  HOWDAH_TLS_CA, HOWDAH_TLS_CERT, HOWDAH_TLS_KEY   PEM files of your own, in place of those made from the secret";

pub(crate) fn help(example: &str) -> String {
    format!("Example:\n  {example}\n\n{ACCESS_HELP}")
}

#[derive(Args)]
pub(crate) struct ExecutorArgs {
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
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(Args)]
pub(crate) struct SchedulerArgs {
    /// Where to listen
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:50050")]
    bind: String,
    /// Give an executor up after this many seconds of silence. The whole cluster then bears pauses that long
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT.as_secs())]
    executor_timeout: u64,
    /// Print the certificate that curl and Prometheus must trust, and exit
    #[arg(long)]
    print_ca: bool,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(Args)]
struct ServerArgs {
    /// A setting of this server. An executor's holds for every job there, unless its driver sets it too
    #[arg(short = 'D', value_name = "KEY=VALUE")]
    settings: Vec<String>,
    /// Take the secret and the settings from the driver on standard input, and end with it
    #[arg(long, hide = true)]
    tied: bool,
}

/// What either server starts with.
struct Setup {
    access: Access,
    plugin: Plugin,
    settings: Settings,
    neighbours: u32,
    /// Completes when the driver that started this server has gone, and otherwise never.
    untied: futures::future::BoxFuture<'static, ()>,
}

impl ServerArgs {
    fn setup(&self) -> Result<Setup> {
        let mut builder = crate::settings::define(Context::builder(), &self.settings)?;
        let (access, neighbours, untied): (_, _, futures::future::BoxFuture<()>) = if self.tied {
            let (Tie { secret, settings, executors, .. }, gone) = Tie::receive().map_err(Error::new)?;
            builder = settings.into_iter().fold(builder, |builder: Builder, (key, value)| builder.set(key, value));
            (Access::new(&secret), executors, Box::pin(gone.cancelled_owned()))
        } else {
            (Access::from_env(), 1, Box::pin(std::future::pending()))
        };
        let configuration = builder.configuration()?;
        let settings = Settings::read(&configuration)?;
        let plugin = Plugin::new(configuration).map_err(Error::new)?;
        Ok(Setup { access: access.map_err(Error::new)?, plugin, settings, neighbours, untied })
    }
}

impl SchedulerArgs {
    pub(crate) fn run(self, out: &mut dyn Write) -> Result<()> {
        if self.print_ca {
            let pem = Access::from_env().and_then(|access| access.trusted_authority()).map_err(Error::new)?;
            return Ok(out.write_all(pem.as_bytes())?);
        }
        let Setup { access, plugin, untied, .. } = self.server.setup()?;
        let executor_timeout = Duration::from_secs(self.executor_timeout);
        let options = SchedulerOptions { bind: self.bind, access, executor_timeout, plugin };
        let scheduler = block_on(Scheduler::start(options)).map_err(Error::new)?;
        if self.server.tied {
            writeln!(out, "{}", scheduler.address())?;
            out.flush()?;
        } else {
            eprintln!("scheduler at df://{}", scheduler.address());
        }
        block_on(async {
            tokio::select! {
                stopped = scheduler.wait() => stopped.map_err(Error::new),
                () = untied => Ok(()),
            }
        })
    }
}

impl ExecutorArgs {
    pub(crate) fn run(self) -> Result<()> {
        let Setup { access, plugin, settings, neighbours, mut untied } = self.server.setup()?;
        let (defaults, is_tied) = (ExecutorOptions::default(), self.server.tied);
        let announcement = format!("executor has joined {}", self.scheduler);
        let work_dir = settings.local_dir;
        let options = ExecutorOptions {
            id: None,
            scheduler: self.scheduler,
            host: self.host,
            port: self.port.unwrap_or(defaults.port),
            cores: self.cores.unwrap_or(defaults.cores),
            work_dir,
            neighbours,
            access,
            rejoin_timeout: defaults.rejoin_timeout,
            plugin,
        };
        let serve = async {
            let executor = tokio::select! {
                started = Executor::start(options) => started?,
                () = &mut untied => return Ok(()),
            };
            if !is_tied {
                eprintln!("{announcement}");
            }
            tokio::select! {
                ended = executor.wait() => ended,
                () = untied => executor.stop().await,
            }
        };
        block_on(serve).map_err(Error::new)
    }
}
