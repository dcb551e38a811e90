//! What a master and its drivers tell each other.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use axum::Router;
use futures::StreamExt;
use howdah_hadoop::security::Token;
use howdah_protocol::net::{Replies, refuse};
use howdah_protocol::proto::yarn_master_server::{SERVICE_NAME, YarnMaster, YarnMasterServer};
use howdah_protocol::proto::{DriverState, Empty, Loan, Verdict, YarnNews};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_stream::wrappers::WatchStream;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

const MOST_WARNINGS: usize = 20;

#[derive(Default)]
pub(super) struct Link {
    pub(super) news: watch::Sender<YarnNews>,
    /// A program has one for each of its contexts.
    drivers: Mutex<HashMap<u64, DriverState>>,
    last_driver: AtomicU64,
    verdict: watch::Sender<Option<Verdict>>,
    /// What the latest courier has lent.
    pub(super) loan: watch::Sender<Token>,
    /// Cancelled when the first driver has come.
    pub(super) attended: CancellationToken,
    /// Cancel it once YARN has been given the verdict.
    pub(super) concluded: CancellationToken,
}

impl Link {
    pub(super) fn routes(self: &Arc<Self>) -> Router {
        Router::new()
            .route_service(&format!("/{SERVICE_NAME}/{{*method}}"), YarnMasterServer::new(Service(self.clone())))
    }

    pub(super) fn warn(&self, warning: String) {
        tracing::info!("{warning}");
        self.news.send_if_modified(|news| {
            let is_new = news.warnings.len() < MOST_WARNINGS && !news.warnings.contains(&warning);
            news.warnings.extend(is_new.then_some(warning));
            is_new
        });
    }

    pub(super) fn holders(&self) -> HashSet<String> {
        self.drivers.lock().values().flat_map(|driver| driver.holders.clone()).collect()
    }

    /// That of the latest driver.
    pub(super) fn page(&self) -> String {
        self.drivers.lock().iter().max_by_key(|(id, _)| **id).map(|(_, driver)| driver.page.clone()).unwrap_or_default()
    }

    /// Completes when a driver says how the application has ended.
    pub(super) async fn verdict(&self) -> Verdict {
        let mut verdict = self.verdict.subscribe();
        verdict.wait_for(Option::is_some).await.ok().and_then(|verdict| verdict.clone()).unwrap_or_default()
    }
}

struct Service(Arc<Link>);

#[async_trait]
impl YarnMaster for Service {
    type AttendStream = Replies<YarnNews>;

    async fn attend(&self, request: Request<Streaming<DriverState>>) -> Result<Response<Self::AttendStream>, Status> {
        let (link, mut states) = (self.0.clone(), request.into_inner());
        let driver = link.last_driver.fetch_add(1, Ordering::Relaxed);
        link.attended.cancel();
        tokio::spawn(async move {
            while let Some(Ok(state)) = states.next().await {
                link.drivers.lock().insert(driver, state);
            }
            link.drivers.lock().remove(&driver);
        });
        Ok(Response::new(WatchStream::new(self.0.news.subscribe()).map(Ok).boxed()))
    }

    async fn conclude(&self, request: Request<Verdict>) -> Result<Response<Empty>, Status> {
        self.0.verdict.send_replace(Some(request.into_inner()));
        self.0.concluded.cancelled().await;
        Ok(Response::new(Empty {}))
    }

    async fn lend(&self, request: Request<Loan>) -> Result<Response<Empty>, Status> {
        self.0.loan.send_replace(Token::from_url_string(&request.get_ref().token).map_err(refuse)?);
        self.0.concluded.cancelled().await;
        Ok(Response::new(Empty {}))
    }
}
