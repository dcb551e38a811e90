//! What an executor serves to one child. It acts for that child's application, whichever the child names.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use howdah_protocol::limits::{
    CONNECTION_WINDOW, FRAME_BYTES, MAX_EARLY_CANCELLATIONS, MAX_MESSAGE_BYTES, STREAM_WINDOW,
};
use howdah_protocol::net::{Replies, refuse};
use howdah_protocol::proto::parent_server::{Parent, ParentServer};
use howdah_protocol::proto::{BlobId, ChildReport, Chunk, Order, Question, ShuffleReply, ShuffleRequest};
use parking_lot::Mutex;
use tokio::net::UnixStream;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::task::AbortOnDropHandle;
use tonic::transport::Server;
use tonic::{Request, Response, Status, Streaming};

use super::site::Site;

type Reply<T> = Result<Response<T>, Status>;
/// What a child says, and the way to give it orders.
pub(super) type Conversation = (Streaming<ChildReport>, UnboundedSender<Order>);

/// Serves `socket`. The receiver gets the conversation once the child has begun it.
pub(super) fn serve(
    site: Arc<Site>,
    application: String,
    socket: UnixStream,
) -> (AbortOnDropHandle<()>, oneshot::Receiver<Conversation>) {
    let (begin, begun) = oneshot::channel();
    let service = ParentServer::new(Service { site, application, begin: Mutex::new(Some(begin)) });
    let server = Server::builder()
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(FRAME_BYTES)
        .http2_max_pending_accept_reset_streams(Some(MAX_EARLY_CANCELLATIONS))
        .add_service(service.max_decoding_message_size(MAX_MESSAGE_BYTES));
    let only = stream::iter([std::io::Result::Ok(socket)]).chain(stream::pending());
    (AbortOnDropHandle::new(tokio::spawn(async move { drop(server.serve_with_incoming(only).await) })), begun)
}

struct Service {
    site: Arc<Site>,
    application: String,
    begin: Mutex<Option<oneshot::Sender<Conversation>>>,
}

#[async_trait]
impl Parent for Service {
    type ServeStream = Replies<Order>;
    type GetBlobStream = Replies<Chunk>;

    async fn serve(&self, request: Request<Streaming<ChildReport>>) -> Reply<Self::ServeStream> {
        let begin = self.begin.lock().take().ok_or_else(|| refuse("a child serves only once"))?;
        let (orders, outbox) = unbounded_channel();
        let _ = begin.send((request.into_inner(), orders));
        Ok(Response::new(UnboundedReceiverStream::new(outbox).map(Ok).boxed()))
    }

    async fn get_blob(&self, request: Request<BlobId>) -> Reply<Self::GetBlobStream> {
        let blob = BlobId { application: self.application.clone(), id: request.get_ref().id };
        let parts = self.site.scheduler.client().get_blob(blob).await;
        Ok(Response::new(parts.map_err(|status| refuse(self.site.scheduler.lost(status)))?.into_inner().boxed()))
    }

    async fn read_shuffle(&self, request: Request<ShuffleRequest>) -> Reply<ShuffleReply> {
        let request = ShuffleRequest { application: self.application.clone(), ..request.into_inner() };
        self.site.peers.read_shuffle(request).await.map(Response::new).map_err(refuse)
    }

    async fn ask(&self, request: Request<Question>) -> Reply<Chunk> {
        let question = Question { application: self.application.clone(), ..request.into_inner() };
        self.site.peers.ask(question).await.map(|data| Response::new(Chunk { data })).map_err(refuse)
    }
}
