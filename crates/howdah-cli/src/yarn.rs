//! `howdah yarn`: the processes of an application on YARN. Drivers and NodeManagers start them, and people do not.

use clap::{Args, Subcommand};
use howdah::hadoop::Configuration;
use howdah::{Context, Error, Result};
use howdah_core::blocking::block_on;
use howdah_protocol::proto::{FinalStatus, Tie, YarnJob};
use howdah_protocol::yarn::INTERRUPTED;
use howdah_server::yarn::{self, Container};
use std::io::Write;
use std::path::PathBuf;
use tokio_util::sync::CancellationToken;

#[derive(Subcommand)]
pub(crate) enum Role {
    /// The scheduler and master of a driver on this machine
    Master(Tied),
    /// Submit a program whose driver runs in the cluster, and wait for it
    Submit(Tied),
    /// In a container: the scheduler and master, and the driver
    Driver { logs: PathBuf },
    /// In a container: the stand-in for a master on the gateway
    Courier,
    /// In a container: an executor
    Executor,
}

#[derive(Args)]
pub(crate) struct Tied {
    /// Take the application from the driver on standard input
    #[arg(long, required = true)]
    tied: bool,
}

impl Role {
    pub(crate) fn run(self, out: &mut dyn Write) -> Result<()> {
        // SAFETY: nothing has started a thread yet.
        let container = || unsafe { Container::enter() }.map_err(Error::new);
        match self {
            Self::Master(_) => {
                let (job, secret, configuration, gone) = receive()?;
                // A driver that cannot hear this has gone, which ends the master too.
                let announce = |address| drop(writeln!(out, "{address}").and_then(|()| out.flush()));
                block_on(yarn::serve_driver((&job, &secret), &configuration, gone, announce))
            }
            Self::Submit(_) => {
                let (job, secret, configuration, gone) = receive()?;
                let status = block_on(yarn::submit((&job, &secret), &configuration, gone, out));
                status.map(|status| {
                    if status == FinalStatus::Killed {
                        std::process::exit(INTERRUPTED);
                    }
                })
            }
            Self::Driver { logs } => block_on(yarn::run_driver(container()?, &logs)),
            Self::Courier => block_on(yarn::run_courier(container()?)),
            Self::Executor => block_on(container()?.run_executor()),
        }
        .map_err(Error::new)
    }
}

/// The application, its secret and its settings, and a token that is cancelled when the driver has gone.
fn receive() -> Result<(YarnJob, String, Configuration, CancellationToken)> {
    let (Tie { secret, settings, yarn, .. }, gone) = Tie::receive().map_err(Error::new)?;
    let builder = settings.into_iter().fold(Context::builder(), |builder, (key, value)| builder.set(key, value));
    Ok((yarn.unwrap_or_default(), secret, builder.configuration()?, gone))
}
