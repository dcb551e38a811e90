//! What a driver and the master of its application tell each other.

use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;
use std::time::Duration;

use howdah_core::settings::Settings;
use howdah_protocol::driver::Cluster;
use howdah_protocol::net::next;
use howdah_protocol::proto::{DriverState, FinalStatus, Verdict, YarnNews};
use howdah_protocol::{Error, ExecutorInfo, Result};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_stream::wrappers::WatchStream;
use tokio_util::task::AbortOnDropHandle;

use crate::backend::cluster_error;
use crate::backend::servers::Server;
use crate::report::History;

pub(crate) struct Link {
    /// The master's process, unless that has started this one.
    master: Mutex<Option<Server>>,
    /// The executors that hold each shuffle, cached RDD and set of results, by its id.
    holders: Mutex<HashMap<u64, BTreeSet<String>>>,
    state: watch::Sender<DriverState>,
    news: watch::Receiver<YarnNews>,
    executors: watch::Receiver<Vec<ExecutorInfo>>,
    verdict: Mutex<Option<Verdict>>,
    _listening: AbortOnDropHandle<()>,
}

impl Link {
    /// Returns once YARN has accepted the application, whose scheduler is at `address`.
    pub(in crate::backend) async fn open(
        cluster: &Cluster,
        master: Option<Server>,
        address: &str,
        settings: &Settings,
        history: &History,
    ) -> Result<Self> {
        // YARN shows the page through a proxy, so it goes where the nodes reach the scheduler.
        let host = address.parse().ok().map(|address: SocketAddr| address.ip()).filter(|_| settings.ui_enabled);
        let page = host.and_then(|host| history.page_url(host)).unwrap_or_default();
        let (state, states) = watch::channel(DriverState { holders: Vec::new(), page });
        let attended = cluster.scheduler().yarn_client().attend(WatchStream::new(states)).await;
        let mut heard = attended.map_err(|status| cluster.scheduler().lost(status))?.into_inner();
        let ((publish, news), history) = (watch::channel(YarnNews::default()), history.share());
        let listening = AbortOnDropHandle::new(tokio::spawn(async move {
            while let Ok(news) = next(&mut heard).await {
                news.warnings.iter().for_each(|warning| history.warn(warning.clone()));
                publish.send_replace(news);
            }
        }));
        let (master, holders, verdict) = (Mutex::new(master), Mutex::default(), Mutex::default());
        let link = Self {
            master,
            holders,
            state,
            news: news.clone(),
            executors: cluster.executors(),
            verdict,
            _listening: listening,
        };
        let is_running = async { news.clone().wait_for(|news| news.is_running).await.is_ok() };
        tokio::select! {
            biased;
            failure = link.failure() => {
                link.close(cluster).await;
                Err(failure)
            }
            true = is_running => Ok(link),
        }
    }

    /// Returns when there are `count` executors, or `patience` has run out.
    pub(crate) async fn wait_for_executors(&self, count: usize, patience: Duration) -> howdah_core::Result<()> {
        let mut executors = self.executors.clone();
        tokio::select! {
            failure = self.failure() => Err(cluster_error(failure)),
            _ = tokio::time::timeout(patience, executors.wait_for(|live| live.len() >= count)) => Ok(()),
        }
    }

    /// Completes when the application cannot go on.
    async fn failure(&self) -> Error {
        let failure =
            self.news.clone().wait_for(|news| news.failure.is_some()).await.ok().and_then(|it| it.failure.clone());
        Error::Refused(failure.unwrap_or_else(|| "the application's master has ended; see its output".into()))
    }

    /// Keeps `executor` from being given back until what it holds under `id` is released.
    pub(crate) fn note_holder(&self, id: u64, executor: &str) {
        let mut holders = self.holders.lock();
        if holders.entry(id).or_default().insert(executor.into()) {
            self.publish(&holders);
        }
    }

    pub(in crate::backend) fn forget(&self, id: u64) {
        let mut holders = self.holders.lock();
        if holders.remove(&id).is_some() {
            self.publish(&holders);
        }
    }

    fn publish(&self, holders: &HashMap<u64, BTreeSet<String>>) {
        let all = Vec::from_iter(BTreeSet::from_iter(holders.values().flatten()).into_iter().cloned());
        self.state.send_if_modified(|state| std::mem::replace(&mut state.holders, all) != state.holders);
    }

    /// Whether the final status is this process's to give. A master that started it goes by its exit code instead.
    pub(crate) fn takes_verdict(&self) -> bool {
        self.master.lock().is_some()
    }

    /// Says how the application has ended.
    pub(crate) fn judge(&self, status: FinalStatus, reason: &str) {
        *self.verdict.lock() = Some(Verdict::new(status, reason));
    }

    /// Returns when YARN has the verdict.
    pub(in crate::backend) async fn close(&self, cluster: &Cluster) {
        let (master, verdict) = (self.master.lock().take(), self.verdict.lock().clone().unwrap_or_default());
        if let Some(master) = master {
            // A master that cannot be reached has ended, and its executors with it.
            let _ = cluster.scheduler().yarn_client().conclude(verdict).await;
            master.stop().await;
        }
    }
}
