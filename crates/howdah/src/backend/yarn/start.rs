//! Starts the `howdah` process that brings an application to YARN.

use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::process::Stdio;

use bytes::Bytes;
use howdah_core::settings::Settings;
use howdah_hadoop::Configuration;
use howdah_protocol::artifacts::Upload;
use howdah_protocol::net::Access;
use howdah_protocol::proto::{LocalFile, Tie, YarnJob};
use howdah_protocol::{Error, Result, yarn};
use tokio::signal::unix::{SignalKind, signal};

use crate::backend::Shipment;
use crate::backend::servers::Server;

/// The address and secret of the application's master, and its process if this one has had to start it.
pub(in crate::backend) async fn find_master(
    shipment: &Shipment,
    uploads: &(Upload, Vec<Upload>),
    configuration: &Configuration,
) -> Result<(String, Access, Option<Server>)> {
    if let Some(address) = yarn::scheduler_beside_driver() {
        return Ok((address, Access::from_env()?, None));
    }
    let access = Access::default();
    let tie = tie(&access, configuration, job(shipment, uploads));
    let args = ["yarn", "master"];
    let mut master = Server::start("master on YARN".into(), shipment.servers.clone(), &args, tie, Stdio::piped())?;
    Ok((master.address().await?, access, Some(master)))
}

/// Has this program run again in the cluster, with the same arguments, and returns the exit code for this process.
pub(crate) async fn submit(
    shipment: &Shipment,
    (settings, configuration): (&Settings, &Configuration),
    report: Option<&Path>,
    standard_input: Bytes,
) -> Result<i32> {
    let job = YarnJob {
        arguments: std::env::args_os().skip(1).map(|argument| argument.into_vec().into()).collect(),
        standard_input,
        report: report.map(|path| path.display().to_string()),
        ..job(shipment, &shipment.uploads(settings).await?)
    };
    let listen = |kind| signal(kind).map_err(Error::setup("listen for signals"));
    let (mut interrupts, mut terminations) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let (tie, args) = (tie(&Access::default(), configuration, job), ["yarn", "submit"]);
    let mut submitter =
        Server::start("submission to YARN".into(), shipment.servers.clone(), &args, tie, Stdio::inherit())?;
    let mut is_interrupted = false;
    loop {
        tokio::select! {
            status = submitter.child.wait() => return Ok(status.map_err(Error::setup("wait for YARN"))?.code().unwrap_or(1)),
            _ = interrupts.recv() => {}
            _ = terminations.recv() => {}
        }
        if std::mem::replace(&mut is_interrupted, true) {
            return Ok(yarn::INTERRUPTED);
        }
        yarn::interrupt(&submitter.child);
    }
}

fn job(shipment: &Shipment, (program, files): &(Upload, Vec<Upload>)) -> YarnJob {
    let local = |upload: &Upload, path| LocalFile { artifact: Some(upload.artifact.clone()), path };
    let own = local(program, format!("/proc/{}/exe", std::process::id()));
    let files = files.iter().map(|file| local(file, shipment.files[&file.artifact.name].display().to_string()));
    YarnJob {
        name: program.artifact.name.clone(),
        files: [own].into_iter().chain(files).collect(),
        ..YarnJob::default()
    }
}

fn tie(access: &Access, configuration: &Configuration, job: YarnJob) -> Tie {
    let settings = configuration.entries().into_iter().collect();
    Tie { secret: access.reveal_secret().into(), settings, executors: 0, yarn: Some(job) }
}
