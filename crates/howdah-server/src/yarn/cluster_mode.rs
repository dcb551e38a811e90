//! The master of an application in its first container, where it also runs the driver.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use howdah_hadoop::security::Credentials;
use howdah_protocol::proto::{FinalStatus, LocalFile, Verdict, YarnJob};
use howdah_protocol::yarn::{REPORT_VARIABLE, SCHEDULER_VARIABLE};
use howdah_protocol::{Error, Result};
use tokio::process::{Child, Command};

use super::container::{Container, SECRET};
use super::keeper::keep_executors;
use super::launch::{DriverPart, Handover, Launches};
use super::link::Link;
use super::master::Master;
use super::messages::Resource;
use super::outbox::{COMPLETE, Outbox, REPORT, STDERR, STDOUT, WARNINGS};
use super::session::Session;
use super::settings::{Settings, refused};
use super::staging::Staging;

/// The driver's working folder, in the container's.
const WORK: &str = "work";
/// How much of the end of a failed driver's standard error is searched for its last line.
const LAST_WORDS_BYTES: u64 = 4096;

/// Runs the driver to its end, with its output in the folder `logs`, and tells YARN how that went.
pub async fn run_driver(container: Container, logs: &Path) -> Result<()> {
    let Container { host, handover, conf, master_token, .. } = &container;
    let master = Master::start(host, &handover.secret, conf, &handover.files).await?;
    let token = master_token.clone().ok_or_else(|| refused("this container is not an application's master"))?;
    let (mut session, largest) = Session::register(conf, token, master.address()).await?;
    let ran = run(&container, &master, (&mut session, largest), logs).await;
    let verdict = ran.unwrap_or_else(|error| Verdict::new(FinalStatus::Failed, error));
    tracing::info!("the application ends: {:?} {}", verdict.status(), verdict.reason);
    master.fleet.close("the application has ended");
    session.finish(&verdict).await
}

async fn run(
    container: &Container,
    master: &Master,
    (session, largest): (&mut Session, Resource),
    logs: &Path,
) -> Result<Verdict> {
    let Container { handover, conf, .. } = container;
    let (settings, DriverPart { job, nodes, user, credentials, outbox, .. }) =
        (Settings::read(conf)?, handover.driver.clone().unwrap_or_default());
    // YARN starts a master again after a lost node or preemption, whatever the limit.
    if container.attempt() > settings.attempts {
        return Err(refused(
            "its driver was lost, and is not run again because it may have written output; if the program can safely \
             run twice, raise howdah.yarn.maxAppAttempts",
        ));
    }
    let shape = settings.executor(largest)?;
    let report = job
        .report
        .as_ref()
        .map(|path| Path::new(REPORT).with_extension(Path::new(path).extension().unwrap_or_default()));
    let report = report.map(|name| container.private.join(name));
    let mut driver = start(container, &job, master, logs, report.as_ref()).map_err(Error::setup("start the driver"))?;

    let staging = Staging::open(&howdah_ballista::file_systems(conf.clone()), &user).await.map_err(refused)?;
    let launches = Launches {
        conf: conf.clone(),
        staging,
        files: handover.files.clone(),
        handover: Handover { driver: None, ..handover.clone() },
        credentials: Credentials::parse(&credentials).map_err(refused)?,
    };
    let outbox = outbox.map(|name| Outbox::new(&launches.staging, &name));
    let status = tokio::select! {
        status = driver.wait() => status,
        () = send_warnings(&master.link, outbox.as_ref()) => unreachable!("the link outlives this"),
        error = keep_executors(master, session, &launches, (&settings, shape), nodes) => {
            master.give_up(&error);
            driver.wait().await
        }
    };
    let verdict = verdict(status.map_err(Error::setup("wait for the driver"))?, &logs.join(STDERR));
    let _ = warn_of_local_output(&logs.join(STDERR));
    if let Some(outbox) = outbox {
        let files = [(STDOUT, logs.join(STDOUT)), (STDERR, logs.join(STDERR)), (REPORT, report.unwrap_or_default())];
        let send = async {
            futures::future::try_join_all(files.iter().map(|(name, path)| outbox.put_file(name, path))).await?;
            outbox.put_text(COMPLETE, String::new()).await
        };
        if let Err(error) = send.await {
            tracing::warn!("cannot send the driver's output back: {error}");
        }
    }
    Ok(verdict)
}

/// A relative path leads into the working folder, which goes with the container. `--files` are links there.
fn warn_of_local_output(stderr: &Path) -> io::Result<()> {
    let Some(entry) = fs::read_dir(WORK)?.flatten().find(|entry| !entry.path().is_symlink()) else { return Ok(()) };
    writeln!(
        File::options().append(true).open(stderr)?,
        "warning: {} was written in the driver's container, and is gone with it; write to HDFS or S3",
        entry.file_name().display()
    )
}

fn start(
    container: &Container,
    job: &YarnJob,
    master: &Master,
    logs: &Path,
    report: Option<&PathBuf>,
) -> io::Result<Child> {
    let name = |file: &LocalFile| file.artifact.clone().unwrap_or_default().name;
    let [_howdah, program, files @ ..] = &container.handover.files[..] else {
        return Err(io::Error::other("no program came with the container"));
    };
    let (folder, input) = (Path::new(WORK), container.private.join("stdin"));
    fs::create_dir(folder)?;
    files.iter().try_for_each(|file| symlink(&file.path, folder.join(name(file))))?;
    fs::write(&input, &job.standard_input)?;
    let mut command = Command::new(&program.path);
    command.arg0(name(program)).args(job.arguments.iter().map(|argument| OsStr::from_bytes(argument)));
    command.env(SCHEDULER_VARIABLE, master.address().to_string()).envs(report.map(|path| (REPORT_VARIABLE, path)));
    command.env("HOWDAH_SECRET_FILE", container.private.join(SECRET)).current_dir(folder).kill_on_drop(true);
    command.stdin(File::open(input)?).stdout(File::create(logs.join(STDOUT))?).stderr(File::create(logs.join(STDERR))?);
    command.spawn()
}

async fn send_warnings(link: &Link, outbox: Option<&Outbox<'_>>) {
    let (mut news, mut sent) = (link.news.subscribe(), 0);
    while let Ok(warnings) = news.wait_for(|news| news.warnings.len() > sent).await.map(|news| news.warnings.clone()) {
        sent = warnings.len();
        if let Some(outbox) = outbox {
            // They are in the driver's standard error too.
            let _ = outbox.put_text(WARNINGS, warnings.join("\n")).await;
        }
    }
}

fn verdict(status: ExitStatus, stderr: &Path) -> Verdict {
    if status.success() {
        return Verdict::new(FinalStatus::Succeeded, "");
    }
    let mut end = Vec::new();
    let _ = File::open(stderr).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LAST_WORDS_BYTES)))?;
        file.read_to_end(&mut end)
    });
    let end = String::from_utf8_lossy(&end);
    let words = end.trim().lines().next_back().map(|line| format!(", after writing: {line}")).unwrap_or_default();
    Verdict::new(FinalStatus::Failed, format_args!("the driver ended ({status}){words}"))
}
