//! The first container of an application whose master is on the gateway, and cannot be unmanaged.
//!
//! YARN gives an unmanaged master's token only to a caller whose full name is the application's short one, which a
//! Kerberos principal never is. So YARN starts this courier as the master, and it lends its token to the real one.

use std::convert::Infallible;
use std::time::Duration;

use howdah_hadoop::security::Token;
use howdah_protocol::Result;
use howdah_protocol::limits::DEFAULT_TIMEOUT;
use howdah_protocol::net::{Access, Dialer, SchedulerLink};
use howdah_protocol::proto::{Loan, YarnJob};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::container::{Container, advise_on_gateway};
use super::launch::{ExecutorPart, Handover, Launches};
use super::link::Link;
use super::manager::{Manager, one_line};
use super::master::Master;
use super::messages::{ApplicationId, NewApplication, Resource, State, Submission};
use super::settings::{Settings, refused};

const ARGUMENTS: &str = "courier 2><LOG_DIR>/stderr";
const MEBIBYTES: i64 = 1024;
/// The driver is not in it, so a second attempt repeats nothing.
const ATTEMPTS: u32 = 2;
/// How long an application's report may lag behind the end of its attempt.
const REPORT_LAG: Duration = Duration::from_secs(2);

/// Lends the container's token. It stays until the application ends, or YARN would count a failure.
pub async fn run_courier(Container { handover, conf, master_token, .. }: Container) -> Result<()> {
    let token = master_token.ok_or_else(|| refused("this container is not an application's master"))?;
    let patience = conf.get_duration("howdah.network.timeout").map_err(refused)?.unwrap_or(DEFAULT_TIMEOUT);
    let (dialer, address) =
        (Dialer::new(&Access::new(&handover.secret)?, patience)?, handover.executor.unwrap_or_default().scheduler);
    let master = SchedulerLink::connect(&dialer, &address, "courier").await.map_err(advise_on_gateway)?;
    let lent = master.yarn_client().lend(Loan { token: token.to_url_string() }).await;
    lent.map(drop).map_err(|status| master.lost(status))
}

/// An application whose first container is a courier for `master`.
pub(super) async fn submission(
    new: &NewApplication,
    (job, settings): (&YarnJob, &Settings),
    master: &Master,
    launches: &Launches,
) -> Result<Submission> {
    let executor = Some(ExecutorPart { scheduler: master.address().to_string(), cores: 0 });
    let context = launches.context(ARGUMENTS, &Handover { executor, ..launches.handover.clone() }).await?;
    let master_size = Some(Resource { mebibytes: MEBIBYTES.min(new.largest.mebibytes), cores: 1 });
    Ok(Submission { master_size, attempts: ATTEMPTS, ..Submission::new(new.id, job, settings, context) })
}

/// The couriers of one application, as its master sees them. Each attempt has its own.
pub(super) struct Couriers<'a> {
    pub(super) manager: &'a Manager,
    pub(super) id: ApplicationId,
    pub(super) loans: watch::Receiver<Token>,
}

impl Couriers<'_> {
    pub(super) async fn next_token(&mut self, link: &Link, settings: &Settings) -> Result<Token> {
        let Self { manager, id, loans } = self;
        let explain_wait = async {
            sleep(2 * settings.heartbeat).await;
            if let Some(warning) = manager.why_no_master(*id).await {
                link.warn(warning);
            }
            std::future::pending::<Infallible>().await
        };
        tokio::select! {
            Ok(()) = loans.changed() => Ok(loans.borrow().clone()),
            report = manager.wait_until(*id, |_| false) => {
                Err(refused(format!("{id} ended before its first container ran: {}", one_line(&report?.diagnostics))))
            }
            never = explain_wait => match never {},
        }
    }

    /// Whether YARN has given up the last one, and starts another.
    pub(super) async fn is_being_replaced(&self) -> bool {
        let report = timeout(REPORT_LAG, self.manager.wait_until(self.id, |report| report.state() != State::Running));
        matches!(report.await, Ok(Ok(report)) if report.state() == State::Accepted)
    }
}
