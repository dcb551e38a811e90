//! The applications that an executor works for. Each has a folder, and a child from its first task on.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use bytes::Bytes;
use howdah_protocol::Slot;
use howdah_protocol::proto::{Launch, PlacedTask, order, stage_event};
use howdah_shuffle::ShuffleStore;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::calls::Command;
use super::process::Program;
use super::site::{Site, TaskName};
use super::supervisor;

pub(super) struct Applications {
    site: Arc<Site>,
    live: watch::Sender<HashMap<String, Arc<Application>>>,
    session_ended: CancellationToken,
}

pub(super) struct Application {
    /// Holds what its children wrote.
    pub(super) shuffle: ShuffleStore,
    commands: UnboundedSender<Command>,
    last_call: AtomicU64,
    has_had_work: AtomicBool,
    ended: CancellationToken,
}

impl Applications {
    pub(super) fn new(site: Arc<Site>, session_ended: CancellationToken) -> Self {
        Self { site, live: watch::Sender::default(), session_ended }
    }

    pub(super) fn begin(&self, id: String, launch: Launch) {
        let machine = &self.site.machine;
        // Not named by its id: an earlier session's folder for it may still be on its way out.
        let folder: PathBuf = machine.folder.path().join(format!("app-{}", uuid::Uuid::new_v4().simple()));
        let (commands, inbox) = unbounded_channel();
        let (ended, shuffle) = (self.session_ended.child_token(), ShuffleStore::local(folder.clone()));
        let program = Program { application: id.clone(), launch, folder };
        machine.endings.spawn_on(supervisor::run(self.site.clone(), program, inbox, ended.clone()), &machine.runtime);
        let application = Application { shuffle, commands, last_call: 0.into(), has_had_work: false.into(), ended };
        self.live.send_modify(|live| drop(live.insert(id, Arc::new(application))));
    }

    pub(super) fn end(&self, id: &str) {
        self.live.send_modify(|live| live.remove(id).into_iter().for_each(|application| application.ended.cancel()));
    }

    pub(super) fn get(&self, id: &str) -> Option<Arc<Application>> {
        self.live.borrow().get(id).cloned()
    }

    /// Requests and news of applications come by different connections, so a request may overtake its application.
    pub(super) async fn wait_for(&self, id: &str) -> Option<Arc<Application>> {
        let mut live = self.live.subscribe();
        let begun = async { live.wait_for(|live| live.contains_key(id)).await.ok().map(|live| live[id].clone()) };
        self.session_ended.run_until_cancelled(begun).await.flatten()
    }

    /// Runs a task, and sees that its driver hears how it ended. One that comes after the end of its application waits
    /// for the cancellation that follows it.
    pub(super) async fn run(&self, task: PlacedTask, slot: Option<Slot>) {
        let mut running = Running { site: &self.site, task: TaskName::of(&task), call: None, is_told: false };
        let Some(application) = self.wait_for(&task.application).await else { return };
        let Ok(permit) = self.site.machine.slots.clone().acquire_owned().await else { return };
        let (call, (told, heard)) = (application.next_call(), oneshot::channel());
        let _ = application.commands.send(Command::Run { call, task, place: (permit, slot), told });
        running.call = Some((application, call));
        running.is_told = heard.await.is_ok();
    }
}

impl Application {
    fn next_call(&self) -> u64 {
        self.has_had_work.store(true, Ordering::Relaxed);
        self.last_call.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Has its child answer `request`, and starts one if there is none.
    pub(super) async fn ask(&self, request: Bytes) -> Result<Bytes, String> {
        self.call(order::Kind::Ask(request)).await
    }

    /// Has its child, if it has one, drop what it holds under `id`.
    pub(super) async fn release(&self, id: u64) {
        if self.has_had_work.load(Ordering::Relaxed) {
            let _ = self.call(order::Kind::Release(id)).await;
        }
    }

    async fn call(&self, order: order::Kind) -> Result<Bytes, String> {
        let (reply, answer) = oneshot::channel();
        let _ = self.commands.send(Command::Ask { call: self.next_call(), order, reply });
        answer.await.unwrap_or_else(|_| Err("the application has ended".into()))
    }
}

/// Cancels its task if it is dropped before the driver has been told.
struct Running<'a> {
    site: &'a Site,
    task: TaskName,
    call: Option<(Arc<Application>, u64)>,
    is_told: bool,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if self.is_told {
            return;
        }
        if let Some((application, call)) = &self.call {
            let _ = application.commands.send(Command::Cancel(*call));
        }
        let reason = format!("the executor on {} cancelled it", self.site.executor.host);
        self.site.tell(self.task, stage_event::Kind::Lost(reason));
    }
}
