//! The executor as a member of Ballista's cluster, under a new id in each session.

use std::sync::Arc;

use ballista_core::BALLISTA_PROTOCOL_VERSION;
use ballista_core::serde::protobuf::executor_resource::Resource;
use ballista_core::serde::protobuf::{ExecutorRegistration, ExecutorResource, ExecutorSpecification};
use howdah_ballista::parts::{Registrar, Session};
use howdah_protocol::net::url_host;
use parking_lot::Mutex;

use super::tasks::{Tasks, Workshop};

pub(super) struct Member {
    id: Option<String>,
    workshop: Workshop,
    tasks: Mutex<Option<Arc<Tasks>>>,
}

impl Member {
    pub(super) fn new(id: Option<String>, workshop: Workshop) -> Self {
        Self { id, workshop, tasks: Mutex::default() }
    }

    /// Those of the session that is going on, if one is.
    pub(super) fn tasks(&self) -> Option<Arc<Tasks>> {
        self.tasks.lock().clone().filter(|tasks| !tasks.session.ended.is_cancelled())
    }
}

impl Registrar for Member {
    fn id(&self) -> String {
        self.id.clone().unwrap_or_else(|| uuid::Uuid::new_v4().simple().to_string()[..12].to_owned())
    }

    fn begin(&self, session: &Session) -> Option<ExecutorRegistration> {
        let executor = session.executor();
        let cores = ExecutorResource { resource: Some(Resource::Vcores(executor.cores)) };
        let registration = ExecutorRegistration {
            id: executor.id.clone(),
            // Ballista puts the host into URLs as it is.
            host: Some(url_host(&executor.host)),
            port: executor.port,
            grpc_port: executor.port,
            specification: Some(ExecutorSpecification { resources: vec![cores] }),
            os_info: Some(Default::default()),
            ballista_protocol_version: BALLISTA_PROTOCOL_VERSION,
        };
        *self.tasks.lock() = Some(Arc::new(Tasks::new(&self.workshop, session.clone(), registration.clone())));
        Some(registration)
    }
}
