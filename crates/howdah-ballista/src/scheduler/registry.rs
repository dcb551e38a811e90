//! Who is connected to the scheduler, and the stages and blobs that it holds for them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::watch;
use tonic::Status;

use crate::net::protocol::{Attach, BlobId, Notice};
use crate::net::rpc::refuse;
use crate::plugin::Stage;
use crate::{ExecutorInfo, StageRequest, TaskEvent};

pub(super) type Notices = UnboundedSender<Result<Notice, Status>>;
pub(super) type StageEvents = UnboundedReceiver<Result<TaskEvent, String>>;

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
}

struct Application {
    build: String,
    /// Each in the parts in which it came.
    blobs: HashMap<u64, Vec<Bytes>>,
}

impl Registry {
    pub(super) fn join(&self, executor: ExecutorInfo, notices: Notices, heartbeat: Duration) {
        let mut state = self.0.lock();
        let applications = state.applications.keys().cloned().collect();
        let _ = notices.send(Ok(Notice::Welcome { heartbeat, applications }));
        state.notices.insert(executor.id.clone(), notices);
        state.change_executors(|live| live.push(executor));
    }

    pub(super) fn leave(&self, executor: &ExecutorInfo, reason: &str) {
        let mut state = self.0.lock();
        state.notices.remove(&executor.id);
        state.change_executors(|live| live.retain(|other| other.id != executor.id));
        state.stages.values().for_each(|stage| stage.lose_executor(&executor.id, reason));
        state.announce(|| Notice::Left(executor.clone()));
    }

    pub(super) fn executors(&self) -> watch::Receiver<Vec<ExecutorInfo>> {
        self.0.lock().executors.subscribe()
    }

    pub(super) fn attach(&self, driver: Attach) -> Result<watch::Receiver<Vec<ExecutorInfo>>, Status> {
        let mut state = self.0.lock();
        if state.applications.contains_key(&driver.application) {
            return Err(refuse(format!("application {} is already attached", driver.application)));
        }
        state.announce(|| Notice::Began(driver.application.clone()));
        state.applications.insert(driver.application, Application { build: driver.build, blobs: HashMap::new() });
        Ok(state.executors.subscribe())
    }

    pub(super) fn detach(&self, application: &str) {
        let mut state = self.0.lock();
        state.applications.remove(application);
        for stage in state.stages.values().filter(|stage| stage.application() == application) {
            stage.fail("its driver detached".into());
        }
        state.announce(|| Notice::Ended(application.to_owned()));
    }

    pub(super) fn add_stage(
        &self,
        application: &str,
        request: StageRequest,
    ) -> Result<(Arc<Stage>, StageEvents), Status> {
        let mut state = self.0.lock();
        let build = state.application(application)?.build.clone();
        state.last_stage += 1;
        let (stage, events) = Stage::new(state.last_stage, application, &build, request, &state.executors.borrow());
        let stage = Arc::new(stage);
        state.stages.insert(stage.id(), stage.clone());
        Ok((stage, events))
    }

    pub(super) fn stage(&self, id: u64) -> Option<Arc<Stage>> {
        self.0.lock().stages.get(&id).cloned()
    }

    pub(super) fn remove_stage(&self, id: u64) {
        self.0.lock().stages.remove(&id);
    }

    /// Gives up a task that Ballista knows by job and number. Returns whether it was an RDD task.
    pub(super) fn lose_launch(&self, job: &str, number: usize, reason: &str) -> bool {
        self.0.lock().stages.values().any(|stage| stage.lose_launch(job, number, reason))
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

impl State {
    fn application(&mut self, name: &str) -> Result<&mut Application, Status> {
        self.applications
            .get_mut(name)
            .ok_or_else(|| Status::not_found(format!("it has restarted, or application {name} has detached")))
    }

    fn change_executors(&self, change: impl FnOnce(&mut Vec<ExecutorInfo>)) {
        self.executors.send_modify(change);
        let live = self.executors.borrow();
        self.stages.values().for_each(|stage| stage.set_executors(&live));
    }

    fn announce(&self, notice: impl Fn() -> Notice) {
        for executor in self.notices.values() {
            // A session that has just ended will leave by itself.
            let _ = executor.send(Ok(notice()));
        }
    }
}
