//! gRPC methods whose messages are serde types, so that building Howdah needs no `protoc`.

use std::marker::PhantomData;

use axum::Router;
use axum::routing::post;
use bytes::{Buf, BufMut};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt, TryFutureExt};
use http::uri::PathAndQuery;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::Channel;
use tonic::{Request, Response, Status, Streaming};

use super::MAX_MESSAGE_BYTES;
use crate::error::root_cause;

pub(crate) trait Message: Serialize + DeserializeOwned + Send + Sync + 'static {}
impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Message for T {}

pub(crate) type Replies<A> = BoxStream<'static, Result<A, Status>>;

/// A method that takes a stream of `Q` and gives a stream of `A`. Either may hold just one message.
pub(crate) struct Method<Q, A> {
    path: &'static str,
    messages: PhantomData<fn(Q) -> A>,
}

impl<Q: Message, A: Message> Method<Q, A> {
    pub(crate) const fn new(path: &'static str) -> Self {
        Self { path, messages: PhantomData }
    }

    /// Routes this method to `handler`. Its replies are dropped when the caller goes away.
    pub(crate) fn route<S, F, R>(self, state: &S, handler: fn(S, Streaming<Q>) -> F) -> Router
    where
        S: Clone + Send + Sync + 'static,
        F: Future<Output = Result<R, Status>> + Send + 'static,
        R: Stream<Item = Result<A, Status>> + Send + 'static,
    {
        let state = state.clone();
        let service = tower::service_fn(move |request: Request<Streaming<Q>>| {
            handler(state.clone(), request.into_inner()).map_ok(Response::new)
        });
        let respond = move |request: axum::extract::Request| {
            let mut grpc =
                tonic::server::Grpc::new(Postcard::<A, Q>(PhantomData)).max_decoding_message_size(MAX_MESSAGE_BYTES);
            async move { grpc.streaming(service, request).await }
        };
        Router::new().route(self.path, post(respond))
    }

    pub(crate) async fn call(
        self,
        channel: Channel,
        requests: impl Stream<Item = Q> + Send + 'static,
    ) -> Result<Streaming<A>, Status> {
        let mut grpc = tonic::client::Grpc::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
        grpc.ready().await.map_err(|error| Status::unavailable(root_cause(&error)))?;
        let path = PathAndQuery::from_static(self.path);
        let call = grpc.streaming(Request::new(requests), path, Postcard::<Q, A>(PhantomData));
        Ok(call.boxed().await?.into_inner())
    }

    pub(crate) async fn call_once(self, channel: Channel, request: Q) -> Result<A, Status> {
        only(self.call(channel, stream::iter([request])).await?).await
    }
}

/// The next message of a stream that must not end yet.
pub(crate) async fn next<T>(messages: &mut Streaming<T>) -> Result<T, Status> {
    messages.message().await?.ok_or_else(|| Status::unavailable("the connection was closed"))
}

/// The message of a stream that holds one.
pub(crate) async fn only<T>(mut messages: Streaming<T>) -> Result<T, Status> {
    let message = next(&mut messages).await?;
    // Leaving before the end would count as a cancellation.
    messages.message().await?;
    Ok(message)
}

pub(crate) fn reply<A: Message>(message: A) -> Replies<A> {
    stream::iter([Ok(message)]).boxed()
}

/// Turns a request down. The caller shows `message` to the user as it is.
pub(crate) fn refuse(message: impl ToString) -> Status {
    Status::failed_precondition(message.to_string())
}

struct Postcard<Out, In>(PhantomData<fn(Out) -> In>);

impl<Out: Message, In: Message> Codec for Postcard<Out, In> {
    type Encode = Out;
    type Decode = In;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self(PhantomData)
    }

    fn decoder(&mut self) -> Self {
        Self(PhantomData)
    }
}

impl<Out: Message, In> Encoder for Postcard<Out, In> {
    type Item = Out;
    type Error = Status;

    fn encode(&mut self, message: Out, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        postcard::to_io(&message, buffer.writer()).map(drop).map_err(refuse)
    }
}

impl<Out, In: Message> Decoder for Postcard<Out, In> {
    type Item = In;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<In>, Status> {
        postcard::from_bytes(&buffer.copy_to_bytes(buffer.remaining())).map(Some).map_err(|error| {
            refuse(format!("cannot read a message ({error}); run the same version of Howdah on every machine"))
        })
    }
}
