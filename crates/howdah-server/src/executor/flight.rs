//! Ballista's Flight service for SQL shuffles and results, kept inside the work folder.

use std::path::Path;

use arrow_flight::flight_service_server::FlightService;
use arrow_flight::{Action, Ticket};
use axum::Router;
use axum::routing::{MethodRouter, post};
use ballista_core::serde::decode_protobuf;
use ballista_core::serde::scheduler::Action as Fetch;
use ballista_executor::flight_service::BallistaFlightService;
use futures::Stream;
use prost::Message;
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;

const SERVICE_NAME: &str = "arrow.flight.protocol.FlightService";

/// Routes the two calls that Ballista's clients make.
pub(super) fn routes(work_dir: &Path) -> Router {
    let files = BallistaFlightService::new(work_dir.to_string_lossy().into_owned());
    let do_get = route(files.clone(), |files, request: Request<Ticket>| async move {
        check_fetch(&request.get_ref().ticket)?;
        files.do_get(request).await
    });
    let do_action = route(files, |files, request: Request<Action>| async move {
        check_fetch(&request.get_ref().body)?;
        files.do_action(request).await
    });
    Router::new()
        .route(&format!("/{SERVICE_NAME}/DoGet"), do_get)
        .route(&format!("/{SERVICE_NAME}/DoAction"), do_action)
}

fn route<Q, A, S, F>(files: BallistaFlightService, handler: fn(BallistaFlightService, Request<Q>) -> F) -> MethodRouter
where
    Q: Message + Default + 'static,
    A: Message + 'static,
    S: Stream<Item = Result<A, Status>> + Send + 'static,
    F: Future<Output = Result<Response<S>, Status>> + Send + 'static,
{
    let service = tower::service_fn(move |request| handler(files.clone(), request));
    post(move |request: axum::extract::Request| async move {
        tonic::server::Grpc::new(ProstCodec::<A, Q>::default()).server_streaming(service, request).await
    })
}

fn check_fetch(request: &[u8]) -> Result<(), Status> {
    let Fetch::FetchPartition { job_id, .. } =
        decode_protobuf(request).map_err(|error| Status::invalid_argument(error.to_string()))?;
    check_job_id(job_id.as_str())
}

/// Ballista joins a job id onto the work folder unchecked. The rest of a file's path is made of numbers.
pub(super) fn check_job_id(id: &str) -> Result<(), Status> {
    if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Err(Status::invalid_argument("a job id holds only letters, digits and hyphens"));
    }
    Ok(())
}
