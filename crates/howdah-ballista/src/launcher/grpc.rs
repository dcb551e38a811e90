//! What a launcher serves to drivers and to other executors.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::Router;
use howdah_protocol::Error;
use howdah_protocol::limits::{MAX_ANSWER_BYTES, MAX_MESSAGE_BYTES};
use howdah_protocol::net::refuse;
use howdah_protocol::proto::executor_server::{Executor, ExecutorServer, SERVICE_NAME};
use howdah_protocol::proto::{BlobId, Chunk, Empty, Question, ShuffleRange, ShuffleReply, ShuffleRequest};
use howdah_shuffle::{FileId, FileRange};
use tonic::{Request, Response, Status};

use super::applications::Application;
use super::membership::Launcher;

/// How long a question waits for news of its application.
const NEWS_PATIENCE: Duration = Duration::from_secs(5);

type Reply<T> = Result<Response<T>, Status>;

/// The service, for a port that demands the secret.
pub fn routes(launcher: Arc<Launcher>) -> Router {
    let service = ExecutorServer::new(Service(launcher)).max_decoding_message_size(MAX_MESSAGE_BYTES);
    Router::new().route_service(&format!("/{SERVICE_NAME}/{{*method}}"), service)
}

struct Service(Arc<Launcher>);

impl Service {
    fn application(&self, id: &str) -> Option<Arc<Application>> {
        self.0.session()?.applications.get(id)
    }
}

fn unknown(application: &str) -> String {
    format!("this executor holds nothing of application {application}")
}

#[async_trait]
impl Executor for Service {
    async fn ping(&self, _: Request<Empty>) -> Reply<Empty> {
        Ok(Response::new(Empty {}))
    }

    async fn read_shuffle(&self, request: Request<ShuffleRequest>) -> Reply<ShuffleReply> {
        let ShuffleRequest { application: id, ranges, .. } = request.into_inner();
        let failed = |failure, is_lost| ShuffleReply { data: Vec::new(), failure: Some(failure), is_lost };
        let Some(application) = self.application(&id) else { return Ok(Response::new(failed(unknown(&id), true))) };
        let id: Arc<str> = id.into();
        let range = |ShuffleRange { shuffle, map, attempt, start, end }| FileRange {
            file: FileId { application: id.clone(), shuffle, map, attempt },
            range: start..end,
        };
        let ranges: Vec<_> = ranges.into_iter().map(range).collect();
        Ok(Response::new(match application.shuffle.read(&ranges).await {
            Ok(data) => ShuffleReply { data, ..ShuffleReply::default() },
            Err(error) => failed(error.to_string(), error.is_data_lost()),
        }))
    }

    async fn ask(&self, request: Request<Question>) -> Reply<Chunk> {
        let Question { application: id, request, .. } = request.into_inner();
        tracing::debug!("answering a request of {} bytes", request.len());
        let begun = async { self.0.session()?.applications.wait_for(&id).await };
        let application = tokio::time::timeout(NEWS_PATIENCE, begun).await.ok().flatten();
        let data = application.ok_or_else(|| refuse(unknown(&id)))?.ask(request).await.map_err(refuse)?;
        Error::check_size("an executor's answer", data.len(), MAX_ANSWER_BYTES).map_err(refuse)?;
        Ok(Response::new(Chunk { data }))
    }

    async fn release(&self, request: Request<BlobId>) -> Reply<Empty> {
        let BlobId { application: name, id } = request.into_inner();
        tracing::debug!("answering a request to release {id}");
        if let Some(application) = self.application(&name) {
            application.shuffle.remove_shuffle(&name, id).await.map_err(refuse)?;
            application.release(id).await;
        }
        Ok(Response::new(Empty {}))
    }
}
