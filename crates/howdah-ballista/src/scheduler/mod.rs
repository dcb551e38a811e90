//! Ballista's scheduler with the plugin installed, behind one guarded port.

mod ballista;
mod drivers;
mod executors;
mod registry;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use datafusion::prelude::SessionContext;

use self::registry::Registry;
use crate::ballista_55::Plugin;
use crate::net::{DEFAULT_TIMEOUT, Dialer, Listener, NEVER, ServiceRuntime};
use crate::plugin::{BallistaScheduler, Policy};
use crate::{Access, Error, Result};

/// One runs Ballista's event loop; the other keeps the port answering while a query is planned.
const THREADS: usize = 2;

/// How to start a [`Scheduler`].
#[derive(Clone, Debug)]
pub struct SchedulerOptions {
    /// The host and port to listen on, by default `127.0.0.1:50050`. Port 0 picks a free one.
    pub bind: String,
    /// What drivers and executors must show, and what the scheduler shows to executors.
    pub access: Access,
    /// How long an executor may stay silent before it is given up; by default 120 seconds. Executors and drivers
    /// wait as long for the scheduler and for each other. A process whose connection closes is given up at once.
    pub executor_timeout: Duration,
    /// The stores and settings for the SQL jobs of Ballista clients.
    pub plugin: Plugin,
}

impl Default for SchedulerOptions {
    fn default() -> Self {
        Self {
            bind: "127.0.0.1:50050".into(),
            access: Access::default(),
            executor_timeout: DEFAULT_TIMEOUT,
            plugin: Plugin::default(),
        }
    }
}

/// A running scheduler, which serves drivers, executors, Ballista clients and Ballista's REST API.
/// Dropping it stops it.
pub struct Scheduler {
    address: SocketAddr,
    _runtime: ServiceRuntime,
}

/// What the scheduler's services share.
struct Services {
    ballista: BallistaScheduler,
    cluster: Arc<dyn ballista_scheduler::cluster::ClusterState>,
    policy: Arc<Policy>,
    rdd_session: Arc<SessionContext>,
    registry: Registry,
    dialer: Dialer,
    executor_timeout: Duration,
    executor_wait: Duration,
}

impl Scheduler {
    /// Returns once the port is open.
    pub async fn start(options: SchedulerOptions) -> Result<Self> {
        let timeout = options.executor_timeout.min(NEVER);
        if timeout.is_zero() {
            return Err(Error::Settings("a timeout of zero would give every executor up at once".into()));
        }
        let runtime = ServiceRuntime::new("howdah-scheduler", THREADS)?;
        let (listener, routes) = runtime
            .run(async move {
                let listener = Listener::bind(&options.bind, &options.access).await?;
                let dialer = Dialer::new(&options.access, timeout)?;
                let services = Arc::new(ballista::start(listener.address(), &dialer, timeout, &options.plugin).await?);
                let ours = drivers::routes(&services).merge(executors::routes(&services));
                Ok::<_, Error>((listener, ballista::routes(&services.ballista).merge(ours)))
            })
            .await?;
        let address = listener.address();
        runtime.handle().spawn(listener.serve(routes, timeout));
        Ok(Self { address, _runtime: runtime })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until the process gets SIGINT or SIGTERM.
    pub async fn wait(&self) -> Result<()> {
        crate::executor::stop_signal().await
    }
}
