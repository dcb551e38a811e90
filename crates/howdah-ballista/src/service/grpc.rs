//! The calls of the `Scheduler` service.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use axum::Router;
use futures::{StreamExt, TryStreamExt, stream};
use howdah_protocol::Error;
use howdah_protocol::artifacts::read_in_parts;
use howdah_protocol::limits::{MAX_BLOB_BYTES, MAX_MESSAGE_BYTES};
use howdah_protocol::net::{Replies, next, refuse};
use howdah_protocol::proto::scheduler_server::{SERVICE_NAME, Scheduler, SchedulerServer};
use howdah_protocol::proto::{
    ApplicationId, ApplicationState, Artifact, ArtifactPart, AttachRequest, Attachment, BlobId, BlobPart, Chunk, Empty,
    Greeting, Notice, Overview, Report, StageEvent, StagePart, Version,
};
use tokio_stream::wrappers::WatchStream;
use tonic::{Request, Response, Status, Streaming};

use super::hub::Hub;
use super::{executors, stages};

type Reply<T> = Result<Response<T>, Status>;

/// The service, for a port that demands the secret.
pub fn routes(hub: Arc<Hub>) -> Router {
    let service = SchedulerServer::new(Service(hub)).max_decoding_message_size(MAX_MESSAGE_BYTES);
    Router::new().route_service(&format!("/{SERVICE_NAME}/{{*method}}"), service)
}

struct Service(Arc<Hub>);

/// Ends its application when dropped, which happens however the connection ends.
struct Attached {
    hub: Arc<Hub>,
    application: String,
}

impl Drop for Attached {
    fn drop(&mut self) {
        let _ = self.hub.registry.end(&self.application, ApplicationState::Lost);
        self.hub.artifacts.trim();
    }
}

fn done((): ()) -> Response<Empty> {
    Response::new(Empty {})
}

#[async_trait]
impl Scheduler for Service {
    type AttachStream = Replies<Attachment>;
    type GetArtifactStream = Replies<Chunk>;
    type RunStageStream = Replies<StageEvent>;
    type GetBlobStream = Replies<Chunk>;
    type JoinStream = Replies<Notice>;

    async fn hello(&self, _: Request<Version>) -> Reply<Greeting> {
        let timeout_millis = self.0.executor_timeout.as_millis().max(1) as u64;
        Ok(Response::new(Greeting { version: Some(Version::current()), timeout_millis }))
    }

    async fn attach(&self, request: Request<AttachRequest>) -> Reply<Self::AttachStream> {
        let (hub, AttachRequest { version, name, user, launch }) = (&self.0, request.into_inner());
        Version::check(&Version::current(), "program", &version.unwrap_or_default()).map_err(refuse)?;
        let launch = launch.unwrap_or_default();
        launch.check().and_then(|()| hub.artifacts.check_room(&launch.artifacts)).map_err(refuse)?;
        let (mut stored, mut missing) = (HashMap::new(), Vec::new());
        for artifact in &launch.artifacts {
            match hub.artifacts.hold(artifact) {
                Some(held) => drop(stored.insert(artifact.sha256.clone(), held)),
                None => missing.push(artifact.clone()),
            }
        }
        let application = hub.registry.attach(name, user, launch, stored);
        let attached = Attached { hub: hub.clone(), application: application.clone() };
        let updates = WatchStream::new(hub.registry.executors()).map(move |executors| {
            Ok(Attachment { application: application.clone(), missing: std::mem::take(&mut missing), executors })
        });
        Ok(Response::new(stages::holding(attached, updates.boxed())))
    }

    async fn detach(&self, request: Request<ApplicationId>) -> Reply<Empty> {
        self.0.registry.end(&request.get_ref().id, ApplicationState::Finished).map(done)
    }

    async fn kill(&self, request: Request<ApplicationId>) -> Reply<Empty> {
        self.0.registry.end(&request.get_ref().id, ApplicationState::Killed).map(done)
    }

    async fn survey(&self, _: Request<Empty>) -> Reply<Overview> {
        let mut overview = self.0.registry.overview();
        let mut running = HashMap::<String, u64>::new();
        for job in self.0.ballista.state.task_manager.get_running_job_cache().values() {
            for task in job.execution_graph.read().await.running_tasks() {
                *running.entry(task.executor_id).or_default() += 1;
            }
        }
        for status in overview.executors.iter_mut().filter(|status| status.lost.is_none()) {
            status.running_tasks = status.executor.as_ref().and_then(|it| running.remove(&it.id)).unwrap_or(0);
        }
        Ok(Response::new(overview))
    }

    async fn put_artifact(&self, request: Request<Streaming<ArtifactPart>>) -> Reply<Empty> {
        let mut upload = request.into_inner();
        let ArtifactPart { application, artifact, data } = next(&mut upload).await?;
        let artifact = artifact.unwrap_or_default();
        self.0.registry.expects(&application, &artifact)?;
        let rest = upload.map(|part| part.map(|part| part.data).map_err(|cut| Error::Refused(cut.message().into())));
        let parts = stream::iter([Ok(data)]).chain(rest).boxed();
        let held = self.0.artifacts.receive(&artifact, parts).await.map_err(refuse)?;
        self.0.registry.put_artifact(&application, artifact.sha256, held).map(done)
    }

    async fn get_artifact(&self, request: Request<Artifact>) -> Reply<Self::GetArtifactStream> {
        let held = self.0.registry.artifact(request.get_ref())?;
        let parts = read_in_parts(held.file, request.get_ref().length).map_ok(|data| Chunk { data }).map_err(refuse);
        Ok(Response::new(parts.boxed()))
    }

    async fn run_stage(&self, request: Request<Streaming<StagePart>>) -> Reply<Self::RunStageStream> {
        stages::run(self.0.clone(), request.into_inner()).await.map(Response::new)
    }

    async fn put_blob(&self, request: Request<Streaming<BlobPart>>) -> Reply<Empty> {
        let mut upload = request.into_inner();
        let BlobPart { blob, length, data } = next(&mut upload).await?;
        Error::check_size("a value shared with tasks", length as usize, MAX_BLOB_BYTES).map_err(refuse)?;
        let (mut received, mut parts) = (data.len() as u64, vec![data]);
        while received < length {
            let part = next(&mut upload).await?.data;
            received += part.len() as u64;
            parts.push(part);
        }
        upload.message().await?;
        self.0.registry.put_blob(&blob.unwrap_or_default(), parts).map(done)
    }

    async fn get_blob(&self, request: Request<BlobId>) -> Reply<Self::GetBlobStream> {
        let parts = self.0.registry.blob(request.get_ref())?;
        Ok(Response::new(stream::iter(parts).map(|data| Ok(Chunk { data })).boxed()))
    }

    async fn remove_blob(&self, request: Request<BlobId>) -> Reply<Empty> {
        self.0.registry.remove_blob(request.get_ref()).map(done)
    }

    async fn join(&self, request: Request<Streaming<Report>>) -> Reply<Self::JoinStream> {
        executors::join(self.0.clone(), request.into_inner()).await.map(Response::new)
    }
}
