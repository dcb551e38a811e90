//! The executors of a cluster, as a program may see them.

use crate::backend::yarn;
use crate::location::Place;
use crate::{Context, Location, Result};
use howdah_hadoop::BlockHost;
use howdah_locality::{Host, same_host};

/// A process that runs tasks. [`Context::executors`] lists them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Executor {
    /// Its id in the report. A process that rejoins its scheduler gets a new one.
    pub id: String,
    /// The name or address that it listens on.
    pub host: String,
    /// The port that it listens on, or 0 for the threads of a `local` master.
    pub port: u16,
    /// How many tasks it runs at once.
    pub cores: usize,
    names: Vec<String>,
}

impl Executor {
    /// Whether its tasks read the blocks on `host` locally.
    pub fn is_on(&self, host: &BlockHost) -> bool {
        same_host(&Host { name: host.name.clone(), address: host.address.clone(), rack: None }, &self.names)
    }
}

impl Location {
    /// That very executor. A task waits `howdah.locality.wait.process` for it.
    pub fn executor(executor: &Executor) -> Self {
        Self { place: Place::Executor(executor.id.clone()), bytes: 0 }
    }
}

impl Context {
    /// The cluster's executors at this moment, by host. This starts or reaches the cluster.
    ///
    /// On YARN it first waits for those that the settings always keep, for at most `howdah.executor.wait`.
    pub fn executors(&self) -> Result<Vec<Executor>> {
        let connection = self.driver.connect()?;
        if let Some(link) = connection.yarn() {
            let least = yarn::least_executors(self.configuration());
            self.driver.wait(link.wait_for_executors(least, self.driver.executor_wait()))?;
        }
        let describe = |executor: howdah_protocol::ExecutorInfo| Executor {
            id: executor.id,
            host: executor.host,
            port: executor.port as u16,
            cores: executor.cores as usize,

            names: executor.names,
        };
        let mut executors: Vec<_> = connection.executors().into_iter().map(describe).collect();
        executors.sort_by(|a, b| (&a.host, a.port).cmp(&(&b.host, b.port)));
        Ok(executors)
    }
}
