//! The attached applications, with their stages, blobs and artifacts, and the sessions of executors' launchers.
//!
//! Ballista says who is a member. A session begins once it has registered the executor, and ends when it has not.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use ballista_scheduler::scheduler_server::timestamp_millis;
use bytes::Bytes;
use howdah_locality::Host;
use howdah_protocol::artifacts::Held;
use howdah_protocol::net::refuse;
use howdah_protocol::proto::{
    self, ApplicationState, ApplicationStatus, Artifact, BlobId, ExecutorStatus, Launch, Notice, Overview, notice,
};
use howdah_protocol::{ExecutorInfo, StageRequest};
use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;
use tonic::Status;

use crate::plugin::{Stage, StageEvents};

/// How many ended applications, and how many lost executors, are still listed.
const REMEMBERED: usize = 100;

/// How many waiting tasks of each stage tell a [`Load`] their hosts.
const SAMPLED_TASKS: usize = 4096;

/// What a scheduler has to do at one moment.
#[derive(Default)]
pub struct Load {
    /// How many tasks have no slot.
    pub waiting: usize,
    /// How many have one.
    pub running: usize,
    /// How many have ended so far.
    pub ended: usize,
    /// The hosts that hold the input of each of the first waiting tasks.
    pub wishes: Vec<Arc<[Host]>>,
    /// The ids of the executors.
    pub live: HashSet<String>,
    /// Those that have had a task since the load before.
    pub busy: HashSet<String>,
    pub(super) stages: Vec<Arc<Stage>>,
}

pub(super) type Notices = UnboundedSender<Result<Notice, Status>>;

/// One lock covers it all, so that no stage misses a change of executors, and no executor a change of drivers.
#[derive(Default)]
pub(super) struct Registry(Mutex<State>);

#[derive(Default)]
struct State {
    executors: watch::Sender<Vec<ExecutorInfo>>,
    notices: HashMap<String, Notices>,
    applications: HashMap<String, Application>,
    stages: HashMap<u64, Arc<Stage>>,
    last_stage: u64,
    ended: VecDeque<ApplicationStatus>,
    lost: VecDeque<ExecutorStatus>,
    elastic: Option<Elastic>,
}

/// What is kept only if executors come and go with the load.
#[derive(Default)]
struct Elastic {
    changes: watch::Sender<()>,
    ended_tasks: usize,
    busy: HashSet<String>,
    /// Why nothing can run any more.
    closed: Option<String>,
}

struct Application {
    status: ApplicationStatus,
    launch: Launch,
    /// By digest.
    artifacts: HashMap<String, Held>,
    /// Each in the parts in which it came.
    blobs: HashMap<u64, Vec<Bytes>>,
}

impl Application {
    fn began(&self) -> notice::Kind {
        notice::Kind::Began(proto::Application { id: self.status.id.clone(), launch: Some(self.launch.clone()) })
    }
}

impl Registry {
    /// Returns false if that executor has a session already.
    pub(super) fn join(&self, executor: ExecutorInfo, notices: Notices, heartbeat: Duration) -> bool {
        let mut state = self.0.lock();
        if state.notices.contains_key(&executor.id) {
            return false;
        }
        let welcome = notice::Kind::Welcome(heartbeat.as_millis() as u64);
        for kind in [welcome].into_iter().chain(state.applications.values().map(Application::began)) {
            let _ = notices.send(Ok(Notice { kind: Some(kind) }));
        }
        state.notices.insert(executor.id.clone(), notices);
        state.change_executors(|live| live.push(executor));
        true
    }

    pub(super) fn leave(&self, executor: &ExecutorInfo, reason: &str) {
        let mut state = self.0.lock();
        state.notices.remove(&executor.id);
        state.change_executors(|live| live.retain(|other| other.id != executor.id));
        state.stages.values().for_each(|stage| stage.lose_executor(&executor.id, reason));
        state.announce(notice::Kind::Left(executor.clone()));
        state.lost.push_front(ExecutorStatus {
            executor: Some(executor.clone()),
            running_tasks: 0,
            lost: Some(reason.into()),
        });
        state.lost.truncate(REMEMBERED);
    }

    pub(super) fn executors(&self) -> watch::Receiver<Vec<ExecutorInfo>> {
        self.0.lock().executors.subscribe()
    }

    /// Returns the application's id.
    pub(super) fn attach(
        &self,
        name: String,
        user: String,
        launch: Launch,
        artifacts: HashMap<String, Held>,
    ) -> String {
        let id = format!("app-{}", uuid::Uuid::new_v4().simple());
        let started_unix_millis = timestamp_millis();
        let status = ApplicationStatus { id: id.clone(), name, user, started_unix_millis, ..Default::default() };
        let application = Application { status, launch, artifacts, blobs: HashMap::new() };
        let mut state = self.0.lock();
        state.announce(application.began());
        state.applications.insert(id.clone(), application);
        id
    }

    /// Fails if the application has ended already.
    pub(super) fn end(&self, id: &str, how: ApplicationState) -> Result<(), Status> {
        let mut state = self.0.lock();
        let Some(Application { mut status, .. }) = state.applications.remove(id) else {
            return Err(refuse(format!("no application {id:?} is running; `howdah apps` lists them")));
        };
        let reason = if how == ApplicationState::Killed { killed(id) } else { "its driver detached".into() };
        state.stages.values().filter(|stage| stage.application() == id).for_each(|stage| stage.fail(reason.clone()));
        state.announce(notice::Kind::Ended(id.to_owned()));
        status.set_state(how);
        state.ended.push_front(status);
        state.ended.truncate(REMEMBERED);
        Ok(())
    }

    pub(super) fn overview(&self) -> Overview {
        let state = self.0.lock();
        let describe = |application: &Application| {
            let mut status = application.status.clone();
            for stage in state.stages.values().filter(|stage| stage.application() == status.id) {
                if !stage.ended().is_cancelled() {
                    status.running_tasks += stage.running() as u64;
                    status.waiting_tasks += stage.waiting() as u64;
                }
            }
            let is_stored = |artifact: &Artifact| application.artifacts.contains_key(&artifact.sha256);
            status.set_state(match (status.running_tasks, status.waiting_tasks) {
                _ if !application.launch.artifacts.iter().all(is_stored) => ApplicationState::Uploading,
                (0, 0) => ApplicationState::Idle,
                (0, _) => ApplicationState::Waiting,
                _ => ApplicationState::Running,
            });
            status
        };
        let mut applications: Vec<_> = state.applications.values().map(describe).collect();
        applications.extend(state.ended.iter().cloned());
        applications.sort_by_key(|application| application.started_unix_millis);
        let live = state.executors.borrow();
        let live =
            live.iter().map(|executor| ExecutorStatus { executor: Some(executor.clone()), ..Default::default() });
        Overview { applications, executors: live.chain(state.lost.iter().cloned()).collect() }
    }

    pub(super) fn add_stage(
        &self,
        application: &str,
        request: StageRequest,
    ) -> Result<(Arc<Stage>, StageEvents), Status> {
        let mut state = self.0.lock();
        state.application(application)?;
        if let Some(reason) = state.elastic.as_ref().and_then(|elastic| elastic.closed.as_ref()) {
            return Err(refuse(reason));
        }
        state.last_stage += 1;
        let (id, is_elastic) = (state.last_stage, state.elastic.is_some());
        let (stage, events) = Stage::new(id, application, request, &state.executors.borrow(), is_elastic);
        state.note_change();
        let stage = Arc::new(stage);
        state.stages.insert(stage.id(), stage.clone());
        Ok((stage, events))
    }

    pub(super) fn stage(&self, id: u64) -> Option<Arc<Stage>> {
        self.0.lock().stages.get(&id).cloned()
    }

    pub(super) fn remove_stage(&self, id: u64) {
        let mut state = self.0.lock();
        state.stages.remove(&id);
        state.note_change();
    }

    pub(super) fn note_ended_task(&self, executor: &str) {
        if let Some(elastic) = &mut self.0.lock().elastic {
            elastic.ended_tasks += 1;
            elastic.busy.insert(executor.to_owned());
        }
    }

    pub(super) fn make_elastic(&self) -> watch::Receiver<()> {
        self.0.lock().elastic.get_or_insert_default().changes.subscribe()
    }

    pub(super) fn load(&self) -> Load {
        let state = &mut *self.0.lock();
        let mut load = Load { live: state.notices.keys().cloned().collect(), ..Load::default() };
        if let Some(elastic) = &mut state.elastic {
            (load.ended, load.busy) = (elastic.ended_tasks, std::mem::take(&mut elastic.busy));
        }
        for stage in state.stages.values().filter(|stage| !stage.ended().is_cancelled()) {
            let executors = stage.executors_of_tasks();
            load.running += executors.len();
            load.busy.extend(executors);
            load.waiting += stage.waiting();
            load.wishes.extend(stage.wishes(SAMPLED_TASKS));
            load.stages.push(stage.clone());
        }
        load
    }

    pub(super) fn dismiss(&self, executor: &str, reason: &str) {
        if let Some(notices) = self.0.lock().notices.get(executor) {
            let _ = notices.send(Err(refuse(reason)));
        }
    }

    pub(super) fn close(&self, reason: &str) {
        let mut state = self.0.lock();
        state.elastic.get_or_insert_default().closed = Some(reason.into());
        state.stages.values().for_each(|stage| stage.fail(reason.into()));
        state.notices.values().for_each(|notices| drop(notices.send(Err(refuse(reason)))));
    }

    pub(super) fn expects(&self, application: &str, artifact: &Artifact) -> Result<(), Status> {
        match self.0.lock().application(application)?.launch.artifacts.contains(artifact) {
            true => Ok(()),
            false => Err(refuse(format!("{} is not a file of application {application}", artifact.name))),
        }
    }

    pub(super) fn put_artifact(&self, application: &str, sha256: String, held: Held) -> Result<(), Status> {
        self.0.lock().application(application)?.artifacts.insert(sha256, held);
        Ok(())
    }

    pub(super) fn artifact(&self, artifact: &Artifact) -> Result<Held, Status> {
        let state = self.0.lock();
        let held = state.applications.values().find_map(|application| application.artifacts.get(&artifact.sha256));
        held.cloned().ok_or_else(|| refuse(format!("no running application has uploaded {}", artifact.name)))
    }

    pub(super) fn put_blob(&self, blob: &BlobId, parts: Vec<Bytes>) -> Result<(), Status> {
        self.0.lock().application(&blob.application)?.blobs.insert(blob.id, parts);
        Ok(())
    }

    pub(super) fn blob(&self, blob: &BlobId) -> Result<Vec<Bytes>, Status> {
        let parts = self.0.lock().application(&blob.application)?.blobs.get(&blob.id).cloned();
        parts.ok_or_else(|| refuse(format!("blob {} of application {} has been removed", blob.id, blob.application)))
    }

    pub(super) fn remove_blob(&self, blob: &BlobId) -> Result<(), Status> {
        self.0.lock().application(&blob.application)?.blobs.remove(&blob.id);
        Ok(())
    }
}

fn killed(application: &str) -> String {
    format!("application {application} was ended by `howdah kill`")
}

impl State {
    fn application(&mut self, id: &str) -> Result<&mut Application, Status> {
        let ended = &self.ended;
        self.applications.get_mut(id).ok_or_else(|| {
            match ended.iter().any(|ended| ended.id == id && ended.state() == ApplicationState::Killed) {
                true => refuse(killed(id)),
                false => Status::not_found(format!("it has restarted, or application {id} has detached")),
            }
        })
    }

    fn change_executors(&self, change: impl FnOnce(&mut Vec<ExecutorInfo>)) {
        self.executors.send_modify(change);
        let live = self.executors.borrow();
        self.stages.values().for_each(|stage| stage.set_executors(&live));
        self.note_change();
    }

    fn note_change(&self) {
        self.elastic.iter().for_each(|elastic| elastic.changes.send_replace(()));
    }

    fn announce(&self, kind: notice::Kind) {
        for executor in self.notices.values() {
            // A session that has just ended will leave by itself.
            let _ = executor.send(Ok(Notice { kind: Some(kind.clone()) }));
        }
    }
}
