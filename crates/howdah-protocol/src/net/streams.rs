//! Small helpers for gRPC streams.

use bytes::Bytes;
use futures::stream::BoxStream;
use tonic::{Response, Status, Streaming};

use crate::proto::Chunk;

/// A server's stream of replies. It is dropped when the caller goes away.
pub type Replies<A> = BoxStream<'static, Result<A, Status>>;

/// The next message of a stream that must not end yet.
pub async fn next<T>(messages: &mut Streaming<T>) -> Result<T, Status> {
    messages.message().await?.ok_or_else(|| Status::unavailable("the connection was closed"))
}

/// Turns a request down. The caller shows `message` to the user as it is.
pub fn refuse(message: impl ToString) -> Status {
    Status::failed_precondition(message.to_string())
}

pub(crate) async fn concatenate(chunks: Result<Response<Streaming<Chunk>>, Status>) -> Result<Bytes, Status> {
    let (mut chunks, mut data) = (chunks?.into_inner(), Vec::new());
    while let Some(chunk) = chunks.message().await? {
        data.extend_from_slice(&chunk.data);
    }
    Ok(data.into())
}
