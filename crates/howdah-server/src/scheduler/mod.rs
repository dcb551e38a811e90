//! Ballista's scheduler with the plugin installed, behind one guarded port.

mod ballista;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use howdah_ballista::ballista_55::Plugin;
use howdah_ballista::parts::Hub;
use howdah_protocol::limits::{DEFAULT_TIMEOUT, NEVER};
use howdah_protocol::net::{Access, Dialer, Listener};
use howdah_protocol::{Error, Result};

use crate::runtime::ServiceRuntime;
use crate::signals::stop_signal;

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
    /// Its settings, and the stores for the SQL jobs of Ballista clients.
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

impl Scheduler {
    /// Returns once the port is open.
    pub async fn start(options: SchedulerOptions) -> Result<Self> {
        Ok(Self::start_with(options, Router::new()).await?.0)
    }

    /// Serves `more` too.
    pub(crate) async fn start_with(options: SchedulerOptions, more: Router) -> Result<(Self, Arc<Hub>)> {
        let timeout = options.executor_timeout.min(NEVER);
        if timeout.is_zero() {
            return Err(Error::Settings("a timeout of zero would give every executor up at once".into()));
        }
        let runtime = ServiceRuntime::new("howdah-scheduler", THREADS)?;
        let (listener, (routes, hub)) = runtime
            .run(async move {
                let listener = Listener::bind(&options.bind, &options.access).await?;
                let dialer = Dialer::new(&options.access, timeout)?;
                let routes = ballista::start(listener.address(), &dialer, timeout, &options.plugin).await?;
                Ok::<_, Error>((listener, routes))
            })
            .await?;
        let address = listener.address();
        runtime.handle().spawn(listener.serve(routes.merge(more), timeout));
        Ok((Self { address, _runtime: runtime }, hub))
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until the process gets SIGINT or SIGTERM.
    pub async fn wait(&self) -> Result<()> {
        stop_signal().await
    }
}
