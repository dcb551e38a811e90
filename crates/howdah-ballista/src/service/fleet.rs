//! A scheduler's executors, for a resource manager that starts and ends them as the tasks need.

use std::sync::Arc;

use howdah_locality::Host;
use tokio::sync::watch;

use super::hub::Hub;
use super::registry::Load;

/// While one exists, a task waits for an executor that is on its way to the task's data.
#[derive(Clone)]
pub struct Fleet {
    hub: Arc<Hub>,
    changes: watch::Receiver<()>,
}

impl Fleet {
    /// Takes charge of the executors of `hub`. It must then answer each [`Self::load`] with [`Self::expect`].
    pub fn new(hub: Arc<Hub>) -> Self {
        Self { changes: hub.registry.make_elastic(), hub }
    }

    /// Completes when a stage has begun or ended, or an executor has come or gone.
    pub async fn changed(&mut self) {
        let _ = self.changes.changed().await;
    }

    /// What there is to do now.
    pub fn load(&self) -> Load {
        self.hub.registry.load()
    }

    /// Lets the tasks of `load` run anywhere, unless an executor `is_coming` to one of their hosts.
    pub fn expect(&self, load: &Load, mut is_coming: impl FnMut(&Host) -> bool) {
        if load.stages.iter().filter(|stage| stage.release(&mut is_coming)).count() > 0 {
            self.hub.policy.wake();
        }
    }

    /// Ends the session of an executor, if it has one.
    pub fn dismiss(&self, executor: &str, reason: &str) {
        self.hub.registry.dismiss(executor, reason);
    }

    /// Dismisses every executor, and fails every stage from now on with `reason`.
    pub fn close(&self, reason: &str) {
        self.hub.registry.close(reason);
    }
}
