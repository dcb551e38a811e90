//! `local[N]`: tasks run on threads of this process, with no server and no port.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use howdah_core::blocking::runtime;
use howdah_core::network::{Network, Served};
use howdah_core::settings::Settings;
use howdah_core::wire::Peer;
use howdah_core::worker::{Connectors, Place, Worker};
use howdah_core::{Error, Result};
use howdah_hadoop::Configuration;
use howdah_locality::{ExecutorSite, Placement};
use howdah_protocol::{ExecutorInfo, StageRequest, TaskEvent, machine};
use howdah_shuffle::{FileRange, ShuffleStore};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::contract::{Backend, Events};
use super::shipment::Shipment;
use super::wire::{cluster_error, peer};

pub(crate) struct Threads {
    application: String,
    shelf: Arc<Shelf>,
    executor: Arc<Executor>,
}

/// The only executor.
struct Executor {
    info: ExecutorInfo,
    worker: Worker,
    /// It is fair, and each stage waits for one slot at a time, so stages take turns.
    slots: Arc<Semaphore>,
    stopped: CancellationToken,
    tasks: TaskTracker,
}

/// What a cluster would keep for the tasks.
struct Shelf {
    blobs: Mutex<HashMap<u64, Bytes>>,
    disk: ShuffleStore,
}

impl Threads {
    pub(crate) fn new(
        cores: u32,
        shipment: &Shipment,
        settings: &Settings,
        (configuration, connectors): (Configuration, Connectors),
        disk: ShuffleStore,
    ) -> Self {
        let (application, host) = (format!("app-{:032x}", rand::random::<u128>()), Ipv4Addr::LOCALHOST);
        let names = machine::names(&host.to_string(), host.into());
        let info = ExecutorInfo { id: "local".into(), host: host.to_string(), port: 0, names, cores };
        let shelf = Arc::new(Shelf { blobs: Mutex::default(), disk: disk.clone() });
        let place = Place {
            application: application.clone(),
            executor: peer(&info),
            network: shelf.clone(),
            disk,
            cores: cores as usize,
            memory: settings.executor_memory.unwrap_or_else(|| machine::default_executor_memory(1)),
            files: shipment.files.clone(),
        };
        let executor = Executor {
            info,
            worker: Worker::new(place, configuration, connectors),
            slots: Arc::new(Semaphore::new(cores as usize)),
            stopped: CancellationToken::new(),
            tasks: TaskTracker::new(),
        };
        Self { application, shelf, executor: Arc::new(executor) }
    }
}

impl Executor {
    async fn launch(
        self: Arc<Self>,
        request: StageRequest,
        events: UnboundedSender<TaskEvent>,
        cancelled: CancellationToken,
    ) {
        let ExecutorInfo { id, host, names, .. } = &self.info;
        let (mut placement, now) = (Placement::new(request.waits), Instant::now());
        placement.set_executors(&[ExecutorSite { id: id.clone(), names: names.clone() }], now);
        request.tasks.iter().enumerate().for_each(|(index, task)| placement.push(index, &task.preference, now));
        while placement.pending() > 0 {
            let Ok(slot) = self.slots.clone().acquire_owned().await else { return };
            let Some(assigned) = placement.assign(&mut [(id.as_str(), 1)], 1, Instant::now()).pop() else {
                drop(slot);
                tokio::time::sleep_until(placement.next_deadline().unwrap_or_else(Instant::now).into()).await;
                continue;
            };
            let (task, locality) = (assigned.task, assigned.locality);
            let _ = events.send(TaskEvent::Started { task, executor: id.clone(), host: host.clone(), locality });
            let (executor, events) = (self.clone(), events.clone());
            let (stage, body) = (request.stage.clone(), request.tasks[task].body.clone());
            let run = async move {
                let outcome = executor.worker.run(&stage, &body, slot).await;
                let _ = events.send(TaskEvent::Finished { task, outcome });
            };
            self.tasks.spawn(cancelled.clone().run_until_cancelled_owned(run));
        }
    }
}

#[async_trait]
impl Backend for Threads {
    fn application(&self) -> &str {
        &self.application
    }

    fn executors(&self) -> Vec<ExecutorInfo> {
        vec![self.executor.info.clone()]
    }

    async fn run_stage(&self, request: StageRequest) -> Result<Events> {
        let ((events, heard), cancelled) = (unbounded_channel(), self.executor.stopped.child_token());
        let launching = self.executor.clone().launch(request, events, cancelled.clone());
        self.executor.tasks.spawn_on(cancelled.clone().run_until_cancelled_owned(launching), runtime());
        let cancel_on_drop = cancelled.drop_guard();
        let pass_on = move |event| {
            let _held = &cancel_on_drop;
            Ok(event)
        };
        Ok(UnboundedReceiverStream::new(heard).map(pass_on).boxed())
    }

    async fn put_blob(&self, id: u64, data: Bytes) -> Result<()> {
        self.shelf.blobs.lock().insert(id, data);
        Ok(())
    }

    async fn remove_blob(&self, id: u64) -> Result<()> {
        self.shelf.blobs.lock().remove(&id);
        Ok(())
    }

    async fn read_shuffle(&self, executor: &Peer, ranges: &[FileRange]) -> Result<Served> {
        self.shelf.read_shuffle(executor, ranges).await
    }

    async fn release(&self, _: &ExecutorInfo, id: u64) -> Result<()> {
        self.executor.worker.release(id);
        Ok(self.shelf.disk.remove_shuffle(&self.application, id).await?)
    }

    async fn shutdown(&self) {
        self.executor.stopped.cancel();
        self.executor.tasks.close();
        self.executor.tasks.wait().await;
        self.executor.worker.release_all();
    }
}

#[async_trait]
impl Network for Shelf {
    async fn blob(&self, id: u64) -> Result<Bytes> {
        self.blobs.lock().get(&id).cloned().ok_or_else(|| cluster_error(format_args!("blob {id} has been removed")))
    }

    async fn read_shuffle(&self, _: &Peer, ranges: &[FileRange]) -> Result<Served> {
        Ok(self.disk.read(ranges).await.map_err(Into::into))
    }

    async fn ask(&self, _: &Peer, _: Bytes) -> Result<Bytes> {
        Err(Error::new("a local master has no other executor"))
    }
}
