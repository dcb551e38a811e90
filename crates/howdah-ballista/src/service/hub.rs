//! What the scheduler's services share.

use std::borrow::Borrow;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionContext;
use howdah_protocol::Result;
use howdah_protocol::artifacts::ArtifactStore;
use howdah_protocol::net::Dialer;

use super::registry::Registry;
use crate::plugin::{BallistaScheduler, Policy, RDD_SESSION};
use crate::settings::Settings;

/// A Ballista scheduler, and the applications that run on it.
pub struct Hub {
    pub(super) ballista: Opaque<BallistaScheduler>,
    pub(super) policy: Opaque<Arc<Policy>>,
    pub(super) rdd_session: Opaque<Arc<SessionContext>>,
    pub(super) registry: Registry,
    pub(super) artifacts: ArtifactStore,
    pub(super) dialer: Dialer,
    pub(super) executor_timeout: Duration,
    pub(super) executor_wait: Duration,
}

/// Spares rustc from proving again, for each call of a service, that all of DataFusion's plan types are `Sync`.
/// That took most of this crate's build.
pub(super) struct Opaque<T>(Box<dyn Borrow<T> + Send + Sync>);

impl<T> Deref for Opaque<T> {
    type Target = T;

    fn deref(&self) -> &T {
        (*self.0).borrow()
    }
}

impl Hub {
    pub(crate) fn new(
        ballista: BallistaScheduler,
        policy: Arc<Policy>,
        settings: &Settings,
        dialer: Dialer,
        executor_timeout: Duration,
    ) -> Result<Arc<Self>> {
        let bare = SessionStateBuilder::new().with_session_id(RDD_SESSION.into()).build();
        Ok(Arc::new(Self {
            ballista: Opaque(Box::new(ballista)),
            policy: Opaque(Box::new(policy)),
            rdd_session: Opaque(Box::new(Arc::new(SessionContext::new_with_state(bare)))),
            registry: Registry::default(),
            artifacts: settings.artifact_store()?,
            dialer,
            executor_timeout,
            executor_wait: settings.executor_wait,
        }))
    }
}
