//! Carries the driver's user, tokens and secrets to its tasks, and keeps them fresh there.

use crate::Result;
use crate::backend::Backend;
use bytes::Bytes;
use futures::future::join_all;
use howdah_core::blocking::runtime;
use howdah_core::encoding;
use howdah_core::wire::{CREDENTIALS_BLOB, Delegated};
use howdah_hadoop::FileSystems;
use howdah_hadoop::security::{Credentials, Delegation, User, enlist_named_file_systems};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

/// How often the driver looks for a token that is due. Tokens expire by the wall clock, which a timer does not follow.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// How long the end of a program waits for its tokens to be cancelled.
const CANCEL_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Courier {
    dispatch: Arc<Mutex<Dispatch>>,
    tending: AbortOnDropHandle<()>,
}

struct Dispatch {
    cluster: Arc<dyn Backend>,
    delegation: Delegation,
    /// What the scheduler holds, and its version.
    sent: (Credentials, u64),
}

impl Courier {
    pub(super) async fn start(cluster: Arc<dyn Backend>, file_systems: &FileSystems) -> Result<Self> {
        let user = User::new(file_systems.configuration())?;
        if user.uses_kerberos() {
            enlist_named_file_systems(file_systems).await?;
        }
        let mut dispatch = Dispatch { cluster, delegation: Delegation::new(user), sent: Default::default() };
        dispatch.update().await?;
        let dispatch = Arc::new(Mutex::new(dispatch));
        Ok(Self { tending: AbortOnDropHandle::new(runtime().spawn(tend(dispatch.clone()))), dispatch })
    }

    /// Sends what is new, and returns the version that a task launched now must have.
    pub(super) async fn deliver(&self) -> Result<u64> {
        self.dispatch.lock().await.update().await
    }

    /// Cancels the tokens, so that a copy of one is of no use after the application.
    pub(super) async fn finish(&self) {
        self.tending.abort();
        let _ =
            tokio::time::timeout(CANCEL_PATIENCE, async { self.dispatch.lock().await.delegation.cancel().await }).await;
    }
}

async fn tend(dispatch: Arc<Mutex<Dispatch>>) {
    loop {
        tokio::time::sleep(CHECK_INTERVAL).await;
        // Jobs report a scheduler that has gone.
        let _ = dispatch.lock().await.update().await;
    }
}

impl Dispatch {
    async fn update(&mut self) -> Result<u64> {
        let credentials = self.delegation.update(SystemTime::now()).await;
        if credentials != self.sent.0 {
            let version = self.sent.1 + 1;
            let blob = encoding::to_bytes::<Delegated>(&Some((version, Bytes::from(credentials.to_bytes()))))?;
            self.cluster.put_blob(CREDENTIALS_BLOB, blob).await?;
            self.sent = (credentials, version);
            if version > 1 {
                runtime().spawn(tell_running_tasks(self.cluster.clone()));
            }
        }
        Ok(self.sent.1)
    }
}

/// A child that misses this catches up with its next task.
async fn tell_running_tasks(cluster: Arc<dyn Backend>) {
    join_all(cluster.executors().iter().map(|executor| cluster.release(executor, CREDENTIALS_BLOB))).await;
}
