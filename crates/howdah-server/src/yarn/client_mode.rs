//! The master of an application whose driver stays on the gateway. YARN does not start it: it is "unmanaged", or
//! has a courier stand in for it.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use howdah_hadoop::Configuration;
use howdah_hadoop::security::{Token, User};
use howdah_protocol::Result;
use howdah_protocol::proto::{FinalStatus, Verdict, YarnJob};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::courier::{self, Couriers};
use super::keeper::keep_executors;
use super::launch::Launches;
use super::manager::{self, Manager, one_line};
use super::master::Master;
use super::messages::{ApplicationId, LaunchContext, State, Submission};
use super::session::Session;
use super::settings::{Settings, refused};
use crate::executor::route_to;
use crate::signals::stop_signal;

/// How long the end of a program waits for the ResourceManager, as through a failover.
const FINISH_PATIENCE: Duration = Duration::from_secs(60);
/// How long a failure waits to be explained by the application's report.
const REPORT_PATIENCE: Duration = Duration::from_secs(5);

/// How far the application has got, and so how it is ended.
#[derive(Default)]
struct Progress {
    submitted: Option<(Manager, ApplicationId)>,
    session: Option<Session>,
}

/// Runs `job` on YARN until its driver concludes it, or is `gone`. The driver is told the scheduler's address through
/// `announce`, and all else through that scheduler.
pub async fn serve_driver(
    (job, secret): (&YarnJob, &str),
    conf: &Configuration,
    gone: CancellationToken,
    announce: impl FnOnce(SocketAddr),
) -> Result<()> {
    let master = Master::start(&own_host(conf).await, secret, conf, &job.files).await?;
    announce(master.address());
    let mut progress = Progress::default();
    let (verdict, failure) = tokio::select! {
        Err(error) = run(&master, (job, secret), conf, &mut progress) => (Verdict::new(FinalStatus::Failed, &error), Some(error)),
        verdict = master.link.verdict() => (verdict, None),
        _ = stop_signal() => (Verdict::new(FinalStatus::Killed, "its master was told to stop"), None),
        () = gone.cancelled() => {
            (Verdict::new(FinalStatus::Failed, "the driver was killed, or exited without stopping its context"), None)
        }
    };
    let ended_by_yarn = match (&failure, &progress.submitted) {
        (Some(_), Some((manager, id))) if progress.session.is_some() => end_by_yarn(manager, *id).await,
        _ => None,
    };
    match &ended_by_yarn {
        Some(story) => master.give_up(&refused(story)),
        None => {
            master.give_up(&failure.unwrap_or_else(|| refused("the application has ended")));
            let late = |_| Err(refused(format!("the ResourceManager did not answer within {FINISH_PATIENCE:?}")));
            if let Err(error) = timeout(FINISH_PATIENCE, progress.end(&verdict)).await.unwrap_or_else(late) {
                tracing::warn!("YARN was not told how the application ended, and will give it up later: {error}");
            }
        }
    }
    master.link.concluded.cancel();
    gone.cancelled().await;
    Ok(())
}

async fn run(
    master: &Master,
    (job, secret): (&YarnJob, &str),
    conf: &Configuration,
    progress: &mut Progress,
) -> Result<Infallible> {
    let (settings, manager) = (Settings::read(conf)?, Manager::new(conf).await?);
    let (new, nodes) = tokio::try_join!(manager.new_application(), manager.nodes())?;
    settings.executor(new.largest)?;
    let (launches, _) = Launches::prepare(&howdah_ballista::file_systems(conf.clone()), secret, job).await?;

    let (manager, _) = progress.submitted.insert((manager, new.id));
    let serve = async |token, kept: &mut Option<Session>| -> Result<Infallible> {
        let (session, largest) = Session::register(conf, token, master.address()).await?;
        // Kept first, so that a refusal ends the application as failed and not as killed.
        let session = kept.insert(session);
        Err(keep_executors(master, session, &launches, (&settings, settings.executor(largest)?), nodes.clone()).await)
    };
    if settings.may_be_unmanaged && !User::new(conf).map_err(refused)?.uses_kerberos() {
        let context = LaunchContext { credentials: launches.credentials.to_bytes(), ..LaunchContext::default() };
        manager.submit(Submission::new(new.id, job, &settings, context)).await?;
        return serve(unmanaged_token(manager, new.id).await?, &mut progress.session).await;
    }
    let mut couriers = Couriers { manager, id: new.id, loans: master.link.loan.subscribe() };
    manager.submit(courier::submission(&new, (job, &settings), master, &launches).await?).await?;
    loop {
        let Err(error) = serve(couriers.next_token(&master.link, &settings).await?, &mut progress.session).await;
        if !couriers.is_being_replaced().await {
            return Err(error);
        }
        progress.session = None;
        master.link.warn("the application's first container was lost, so YARN replaces it and every executor".into());
    }
}

async fn unmanaged_token(manager: &Manager, id: ApplicationId) -> Result<Token> {
    let report = manager.wait_until(id, |report| report.master_token.is_some()).await?;
    let diagnostics = one_line(&report.diagnostics);
    report.master_token.ok_or_else(|| {
        refused(format!(
            "YARN ended {id} before its master could run: {diagnostics}; try howdah.yarn.unmanagedAM.enabled=false"
        ))
    })
}

/// What happened, if it is YARN that has ended the application.
async fn end_by_yarn(manager: &Manager, id: ApplicationId) -> Option<String> {
    let report = timeout(REPORT_PATIENCE, manager.report(id)).await.ok()?.ok()?;
    let how = if report.state() == State::Killed { "was killed" } else { "was ended by YARN" };
    (report.state() >= State::Finished).then(|| format!("{id} {how}: {}", one_line(&report.diagnostics)))
}

impl Progress {
    async fn end(self, verdict: &Verdict) -> Result<()> {
        let Some((manager, id)) = self.submitted else { return Ok(()) };
        match self.session {
            Some(mut session) => {
                session.finish(verdict).await?;
                manager.wait_until(id, |_| false).await.map(drop)
            }
            // It may never have arrived.
            None if manager.report(id).await.is_err() => Ok(()),
            None => manager.kill(id, &verdict.reason).await,
        }
    }
}

/// Where nodes can reach this machine: the address that leads to the ResourceManager.
async fn own_host(conf: &Configuration) -> String {
    if let Some(host) = conf.get_text("howdah.driver.host") {
        return host;
    }
    for address in manager::client_addresses(conf).unwrap_or_default() {
        let found = tokio::net::lookup_host(address).await.into_iter().flatten().min_by_key(SocketAddr::is_ipv6);
        if let Some(Ok(host)) = found.map(route_to) {
            return host;
        }
    }
    // The first call to the ResourceManager will say what is wrong.
    "127.0.0.1".into()
}
