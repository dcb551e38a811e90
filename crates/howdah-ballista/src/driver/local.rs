//! The clusters that a driver starts for itself.

use std::time::Duration;

use futures::future::{join_all, select_all};
use tokio::sync::watch;

use super::spawned::SpawnedExecutor;
use super::{ClusterOptions, Master};
use crate::net::NEVER;
use crate::{Access, Error, Executor, ExecutorInfo, ExecutorOptions, Result, Scheduler, SchedulerOptions};

const REGISTRATION_TIMEOUT: Duration = Duration::from_secs(30);

/// A scheduler on loopback, with its executors and a secret that no one else knows.
pub(super) struct LocalCluster {
    pub(super) access: Access,
    embedded: Option<Executor>,
    spawned: Vec<SpawnedExecutor>,
    scheduler: Scheduler,
}

impl LocalCluster {
    pub(super) async fn start(options: &ClusterOptions) -> Result<Self> {
        let access = Access::default();
        // An executor inside the driver cannot die alone. It falls silent only when the whole program is suspended.
        let executor_timeout = if let Master::Local { .. } = options.master { NEVER } else { options.timeout };
        let options = SchedulerOptions {
            bind: "127.0.0.1:0".into(),
            access: access.clone(),
            executor_timeout,
            plugin: Default::default(),
        };
        Ok(Self { access, embedded: None, spawned: Vec::new(), scheduler: Scheduler::start(options).await? })
    }

    pub(super) fn address(&self) -> String {
        self.scheduler.address().to_string()
    }

    /// Returns when `live` lists them all.
    pub(super) async fn start_executors(
        &mut self,
        options: &ClusterOptions,
        application: &str,
        mut live: watch::Receiver<Vec<ExecutorInfo>>,
    ) -> Result<()> {
        let template = ExecutorOptions {
            scheduler: self.address(),
            host: Some("127.0.0.1".into()),
            port: 0,
            cores: 1,
            work_dir: options.work_dir.clone(),
            build: options.build.clone(),
            access: self.access.clone(),
            rejoin_timeout: NEVER,
            plugin: Default::default(),
        };
        match options.master {
            Master::Local { cores } => {
                let worker = options.local_worker.clone();
                let worker = worker.ok_or_else(|| Error::Settings("a local master needs a worker".into()))?;
                self.embedded = Some(Executor::start(ExecutorOptions { cores, ..template }, worker).await?);
                let _ = live.wait_for(|live| !live.is_empty()).await;
                Ok(())
            }
            Master::LocalCluster { executors, cores } => {
                let folder = options.work_dir.join(application);
                let started = async {
                    for host in (0..executors).map(|index| format!("127.0.0.{}", index + 2)) {
                        let work_dir = folder.join(&host);
                        let executor = ExecutorOptions { host: Some(host), cores, work_dir, ..template.clone() };
                        self.spawned.push(SpawnedExecutor::start(executor, options)?);
                    }
                    self.registered(live).await
                };
                let started = started.await;
                if started.is_err() {
                    join_all(self.spawned.drain(..).map(SpawnedExecutor::kill)).await;
                }
                started
            }
            Master::Remote { .. } => Ok(()),
        }
    }

    async fn registered(&mut self, mut live: watch::Receiver<Vec<ExecutorInfo>>) -> Result<()> {
        let hosts: Vec<_> = self.spawned.iter().map(|executor| executor.host.clone()).collect();
        if hosts.is_empty() {
            return Err(Error::Settings("local-cluster needs at least 1 executor".into()));
        }
        let missing =
            |live: &[ExecutorInfo]| hosts.iter().find(|host| live.iter().all(|it| it.host != **host)).cloned();
        let all_registered = async { drop(live.wait_for(|live| missing(live).is_none()).await) };
        tokio::select! {
            (error, ..) = select_all(self.spawned.iter_mut().map(|executor| Box::pin(executor.exit()))) => return Err(error),
            _ = tokio::time::timeout(REGISTRATION_TIMEOUT, all_registered) => {}
        }
        let absent = missing(&live.borrow());
        let problem = format!("did not register within {REGISTRATION_TIMEOUT:?}");
        absent.map_or(Ok(()), |host| Err(Error::Spawned { host, problem }))
    }

    /// Returns when the executors have ended their applications and gone.
    pub(super) async fn stop(self) {
        if let Some(executor) = &self.embedded {
            // An executor that had failed has nothing left to stop.
            let _ = executor.stop().await;
        }
        join_all(self.spawned.into_iter().map(SpawnedExecutor::stop)).await;
    }
}
