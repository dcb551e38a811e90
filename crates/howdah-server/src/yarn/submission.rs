//! Submits an application whose driver runs in the cluster, and brings its output back.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use howdah_hadoop::security::enlist_named_file_systems;
use howdah_hadoop::{Configuration, FilePath, FileSystems};
use howdah_protocol::proto::{FinalStatus, YarnJob};
use howdah_protocol::yarn::GATEWAY_KEYS;
use howdah_protocol::{Error, Result};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::container::{KEYTAB, KRB5_CONF, TOKENS};
use super::launch::{DriverPart, Handover, Launches, variables};
use super::manager::{Manager, one_line};
use super::messages::{ApplicationId, Outcome, Report, Submission};
use super::outbox::{COMPLETE, Outbox, REPORT, STDERR, STDOUT, WARNINGS};
use super::settings::{Settings, refused};
use crate::signals::stop_signal;

const DRIVER_ARGUMENTS: &str = "driver <LOG_DIR> 2><LOG_DIR>/master.stderr";
const WARNINGS_INTERVAL: Duration = Duration::from_secs(1);

/// Submits `job`, and follows it to its end unless the settings say otherwise. SIGINT and SIGTERM kill it. It runs on
/// if the program that asked for it is `gone`.
pub async fn submit(
    (job, secret): (&YarnJob, &str),
    conf: &Configuration,
    gone: CancellationToken,
    out: &mut dyn Write,
) -> Result<FinalStatus> {
    let mut interrupted = std::pin::pin!(stop_signal());
    let (settings, manager) = (Settings::read(conf)?, Manager::new(conf).await?);
    let (submission, launches) = tokio::select! {
        biased;
        _ = &mut interrupted => return Ok(FinalStatus::Killed),
        () = gone.cancelled() => return Ok(FinalStatus::Killed),
        prepared = prepare((job, secret), conf, &settings, &manager) => prepared?,
    };
    let id = submission.id;
    manager.submit(submission).await?;
    if !settings.waits_for_end {
        return Ok(FinalStatus::Succeeded);
    }
    let outbox = Outbox::new(&launches.staging, &id.to_string());
    let status = tokio::select! {
        report = manager.wait_until(id, |_| false) => conclude(id, &report?, job, &outbox, out).await,
        never = pass_warnings_on(&manager, id, &settings, &outbox) => match never {},
        _ = interrupted => manager.kill(id, "its submitter was interrupted").await.map(|()| FinalStatus::Killed),
        () = gone.cancelled() => return Ok(FinalStatus::Killed),
    };
    // What is left goes with other old files.
    let _ = outbox.remove().await;
    status
}

async fn prepare(
    (job, secret): (&YarnJob, &str),
    conf: &Configuration,
    settings: &Settings,
    manager: &Manager,
) -> Result<(Submission, Launches)> {
    let (new, nodes) = tokio::try_join!(manager.new_application(), manager.nodes())?;
    settings.executor(new.largest)?;
    let master_size = Some(settings.driver(new.largest)?);
    let file_systems = howdah_ballista::file_systems(conf.clone());
    enlist_file_systems(&file_systems, job).await?;
    let service_files = enlist_services(conf);
    let (launches, user) = Launches::prepare(&file_systems, secret, job).await?;
    let is_portable = |key: &String| !GATEWAY_KEYS.contains(&&**key);
    let site = Configuration::load().map_err(refused)?.entries();
    let driver = DriverPart {
        job: YarnJob { files: Vec::new(), ..job.clone() },
        nodes,
        user,
        credentials: launches.credentials.to_bytes(),
        site: site.into_iter().filter(|(key, _)| is_portable(key)).collect(),
        // Profiles and files are this machine's.
        environment: variables(|name| {
            name.starts_with("AWS_") && !name.ends_with("_FILE") && !name.ends_with("_PROFILE")
        }),
        private_files: private_files(conf, &launches, service_files)?,
        outbox: settings.waits_for_end.then(|| new.id.to_string()),
    };
    let mut handover = Handover { driver: Some(driver), ..launches.handover.clone() };
    handover.settings.retain(|key, _| is_portable(key));
    let context = launches.context(DRIVER_ARGUMENTS, &handover).await?;
    Ok((Submission { master_size, ..Submission::new(new.id, job, settings, context) }, launches))
}

/// The driver may have no ticket, so it needs a token for each HDFS that its settings or its arguments name.
async fn enlist_file_systems(file_systems: &FileSystems, job: &YarnJob) -> Result<()> {
    enlist_named_file_systems(file_systems).await.map_err(refused)?;
    let arguments = job.arguments.iter().filter_map(|argument| str::from_utf8(argument).ok());
    for url in arguments.flat_map(|argument| argument.split(',')).filter(|url| url.starts_with("hdfs://")) {
        if let Ok(path) = FilePath::parse(url, file_systems.configuration()) {
            // The driver will say what is wrong with it, if it uses it at all.
            let _ = file_systems.get(&path).await;
        }
    }
    Ok(())
}

/// Has tokens issued for the metastore and HBase, and returns their site files. The program may use neither.
fn enlist_services(conf: &Configuration) -> Vec<(&'static str, PathBuf)> {
    let mut files = Vec::new();
    match howdah_hive::Metastore::configured(conf) {
        Ok(Some(metastore)) => {
            conf.keyring().enlist(metastore.token_issuer());
            files.extend(metastore.site_file().map(|path| ("hive-site.xml", path.to_owned())));
        }
        Ok(None) => {}
        Err(error) => eprintln!("warning: the driver will have no metastore: {error}"),
    }
    let open = |settings: howdah_hbase::Settings| howdah_hbase::Cluster::new(&settings, conf);
    if let Err(error) = howdah_hbase::Settings::find(conf).and_then(|found| found.map(open).transpose()) {
        eprintln!("warning: the driver will have no token for HBase: {error}");
    }
    files.extend(howdah_hbase::site_file().ok().flatten().map(|path| ("hbase-site.xml", path)));
    files
}

fn private_files(
    conf: &Configuration,
    launches: &Launches,
    mut paths: Vec<(&str, PathBuf)>,
) -> Result<HashMap<String, Vec<u8>>> {
    let mut files = HashMap::new();
    match conf.get_text("howdah.kerberos.keytab") {
        Some(keytab) => {
            paths.push((KEYTAB, keytab.into()));
            paths.extend(
                std::env::var_os("KRB5_CONFIG")
                    .map(PathBuf::from)
                    .filter(|path| path.is_file())
                    .map(|path| (KRB5_CONF, path)),
            );
        }
        None => drop(files.insert(TOKENS.to_owned(), launches.credentials.to_bytes())),
    }
    for (name, path) in paths {
        files.insert(name.into(), std::fs::read(&path).map_err(Error::setup(format!("read {}", path.display())))?);
    }
    Ok(files)
}

async fn pass_warnings_on(
    manager: &Manager,
    id: ApplicationId,
    settings: &Settings,
    outbox: &Outbox<'_>,
) -> std::convert::Infallible {
    sleep(2 * settings.heartbeat).await;
    if let Some(warning) = manager.why_no_master(id).await {
        eprintln!("warning: {warning}, or lower howdah.driver.memory");
    }
    let (start, mut shown) = (Instant::now(), 0);
    loop {
        let mut warnings = Vec::new();
        if outbox.get(WARNINGS, &mut warnings).await.is_ok() {
            for warning in String::from_utf8_lossy(&warnings).lines().skip(shown) {
                eprintln!("warning: {warning}");
                shown += 1;
            }
        }
        sleep((start.elapsed() / 10).clamp(WARNINGS_INTERVAL, 30 * WARNINGS_INTERVAL)).await;
    }
}

async fn conclude(
    id: ApplicationId,
    report: &Report,
    job: &YarnJob,
    outbox: &Outbox<'_>,
    out: &mut dyn Write,
) -> Result<FinalStatus> {
    let fetch = async {
        outbox.get(STDERR, &mut std::io::stderr()).await?;
        let mut contents = Vec::new();
        if let (Some(path), true) = (&job.report, outbox.get(REPORT, &mut contents).await?) {
            std::fs::write(path, contents).map_err(|error| howdah_hadoop::Error::io("write", path, error))?;
        }
        outbox.get(STDOUT, out).await?;
        outbox.get(COMPLETE, &mut std::io::sink()).await
    };
    let (fetched, logs) = (fetch.await, format!("see `yarn logs -applicationId {id}`"));
    match (report.outcome(), fetched) {
        (Outcome::Succeeded, Ok(true)) => Ok(FinalStatus::Succeeded),
        (Outcome::Succeeded, fetched) => {
            let cause = fetched.map_or_else(|error| error.to_string(), |_| "its master could not store it".into());
            eprintln!("warning: {id} succeeded, but not all that its driver wrote came back ({cause}); {logs}");
            Ok(FinalStatus::Succeeded)
        }
        (outcome, _) => {
            let how = if outcome == Outcome::Killed { "was killed" } else { "failed" };
            Err(refused(format!("{id} {how}: {}; {logs}", one_line(&report.diagnostics))))
        }
    }
}
