//! The drivers that an executor works for, so that each one's tasks end before its data is released.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::Worker;

pub(super) struct Applications {
    live: watch::Sender<HashMap<String, Application>>,
    endings: TaskTracker,
    worker: Arc<dyn Worker>,
    compute: Handle,
}

#[derive(Default)]
struct Application {
    ended: CancellationToken,
    tasks: TaskTracker,
}

impl Applications {
    pub(super) fn new(worker: Arc<dyn Worker>, compute: Handle) -> Self {
        Self { live: watch::Sender::default(), endings: TaskTracker::new(), worker, compute }
    }

    pub(super) fn begin(&self, name: String) {
        self.live.send_modify(|live| {
            live.entry(name).or_default();
        });
    }

    pub(super) fn end(&self, name: String) {
        let mut removed = None;
        self.live.send_modify(|live| removed = live.remove(&name));
        let Some(Application { ended, tasks }) = removed else { return };
        ended.cancel();
        tasks.close();
        let worker = self.worker.clone();
        let release = async move {
            tasks.wait().await;
            worker.end_application(&name).await;
        };
        self.endings.spawn_on(release, &self.compute);
    }

    /// Catches up with a scheduler after a time without one.
    pub(super) fn set(&self, names: Vec<String>) {
        let gone: Vec<_> = self.live.borrow().keys().filter(|name| !names.contains(name)).cloned().collect();
        gone.into_iter().for_each(|name| self.end(name));
        names.into_iter().for_each(|name| self.begin(name));
    }

    pub(super) async fn end_all(&self) {
        self.set(Vec::new());
        self.endings.close();
        self.endings.wait().await;
    }

    /// Runs a task unless its application ends first.
    ///
    /// Launches and news of applications come by different connections. A task that overtakes its application
    /// waits for it; one that comes after the end waits for the cancellation that follows it.
    pub(super) async fn run<T>(&self, name: &str, task: impl Future<Output = T>) -> Option<T> {
        let mut live = self.live.subscribe();
        let (ended, _tracked) = {
            let live = live.wait_for(|live| live.contains_key(name)).await.ok()?;
            (live[name].ended.clone(), live[name].tasks.token())
        };
        ended.run_until_cancelled(task).await
    }
}
