//! The threads that a server runs on.

use tokio::runtime::{Builder, Handle, Runtime};

use howdah_protocol::{Error, Result};

/// A runtime of a server's own, which stops with everything on it when dropped.
///
/// Busy tasks elsewhere in the process then cannot delay heartbeats, and Ballista's background loops, which have no
/// way to be stopped, end with their server.
pub(crate) struct ServiceRuntime {
    runtime: Option<Runtime>,
    handle: Handle,
}

impl ServiceRuntime {
    pub(crate) fn new(name: &str, threads: usize) -> Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(threads).thread_name(name).enable_all().build();
        let runtime = runtime.map_err(Error::setup(format!("start the {name} threads")))?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    /// Runs `work` on these threads. A panic in it continues in the caller.
    pub(crate) async fn run<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> T {
        // The runtime outlives this borrow, so the task cannot have been cancelled.
        self.handle.spawn(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    pub(crate) fn handle(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for ServiceRuntime {
    fn drop(&mut self) {
        // A plain drop blocks, which tokio forbids inside another runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
