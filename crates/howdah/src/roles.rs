//! The program as an executor's child, which runs the tasks of the driver that uploaded it.

use crate::backend::{address, cluster_error, peer, shuffle_reply, shuffle_request};
use async_trait::async_trait;
use bytes::Bytes;
use howdah_core::Result;
use howdah_core::blocking::block_on;
use howdah_core::network::{Network, Served};
use howdah_core::wire::Peer;
use howdah_core::worker::{Connectors, Place, Worker};
use howdah_hadoop::Configuration;
use howdah_protocol::Slot;
use howdah_protocol::child::{self, Parent};
use howdah_protocol::proto::{Grant, PlacedTask};
use howdah_shuffle::{FileRange, ShuffleStore};
use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tracing_subscriber::EnvFilter;

/// The libraries below us log failures that we go on to handle or report.
const DEFAULT_LOGS: &str = "off,howdah=warn";

static WOULD_SERVE: AtomicBool = AtomicBool::new(false);

/// Returns unless an executor started this process.
pub(crate) fn take(connectors: Connectors) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| DEFAULT_LOGS.into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(|| crate::report::Stderr);
    let _ = logs.with_ansi(std::io::stderr().is_terminal()).try_init();
    if child::is_child() {
        let start = |grant, parent| {
            worker(grant, parent, connectors).map_err(|error| howdah_protocol::Error::Settings(error.to_string()))
        };
        block_on(child::serve(start));
    }
    WOULD_SERVE.store(true, Ordering::Relaxed);
}

/// Refuses to send a program to a cluster if its copies there would run on as drivers.
pub(crate) fn check_would_serve() -> Result<()> {
    if WOULD_SERVE.load(Ordering::Relaxed) {
        return Ok(());
    }
    Err(howdah_core::classify::invalid(
        "executors run this program's tasks in copies of it, so its `main` must begin with `howdah::init()` or \
         `Builder::take_role`",
    ))
}

fn worker(grant: Grant, parent: Parent, connectors: Connectors) -> Result<ChildWorker> {
    let mut configuration = Configuration::load()?;
    grant.settings.iter().try_for_each(|(key, value)| configuration.set(key, value))?;
    let executor = grant.executor.unwrap_or_default();
    let place = Place {
        application: grant.application,
        executor: peer(&executor),
        network: Arc::new(ThroughParent(parent)),
        disk: ShuffleStore::local(grant.folder.into()),
        cores: executor.cores as usize,
        memory: grant.memory_bytes,
        files: grant.files.into_iter().map(|(name, path)| (name, path.into())).collect(),
    };
    Ok(ChildWorker(Worker::new(place, configuration, connectors)))
}

struct ChildWorker(Worker);

#[async_trait]
impl child::Worker for ChildWorker {
    async fn run(&self, task: PlacedTask, slot: Slot) -> Bytes {
        self.0.run(&task.common, &task.body, slot).await
    }

    async fn answer(&self, request: Bytes) -> Result<Bytes, String> {
        self.0.answer(&request).await.map_err(|error| error.to_string())
    }

    fn release(&self, id: u64) {
        self.0.release(id);
    }
}

struct ThroughParent(Parent);

#[async_trait]
impl Network for ThroughParent {
    async fn blob(&self, id: u64) -> Result<Bytes> {
        self.0.blob(id).await.map_err(cluster_error)
    }

    async fn read_shuffle(&self, peer: &Peer, ranges: &[FileRange]) -> Result<Served> {
        self.0.read_shuffle(shuffle_request(peer, ranges)).await.map(shuffle_reply).map_err(cluster_error)
    }

    async fn ask(&self, peer: &Peer, request: Bytes) -> Result<Bytes> {
        self.0.ask(address(peer), request).await.map_err(cluster_error)
    }
}
