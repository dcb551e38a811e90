//! Calls to executors.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::watch;
use tonic::transport::Channel;
use tonic::{Response, Status};

use super::address::authority;
use super::client::Dialer;
use crate::error::{Error, Result, root_cause};
use crate::limits::{MAX_ANSWER_BYTES, MAX_MESSAGE_BYTES};
use crate::proto::executor_client::ExecutorClient;
use crate::proto::{BlobId, Empty, ExecutorInfo, Question, ShuffleReply, ShuffleRequest};

/// Connections to executors, one for each. A frozen executor is waited for until it is given up.
pub struct Peers {
    dialer: Dialer,
    channels: Mutex<HashMap<String, Channel>>,
    given_up: watch::Sender<HashSet<String>>,
}

impl Peers {
    /// With no connection yet.
    pub fn new(dialer: Dialer) -> Self {
        Self { dialer, channels: Mutex::default(), given_up: watch::Sender::default() }
    }

    /// Fails all requests to an executor that has left the cluster, since each would wait for it in turn.
    pub fn give_up(&self, executor: &ExecutorInfo) {
        self.channels.lock().remove(&authority(&executor.host, executor.port));
        self.given_up.send_if_modified(|given_up| given_up.insert(executor.id.clone()));
    }

    /// Shows that `executor` can be reached.
    pub async fn ping(&self, executor: &ExecutorInfo) -> Result<()> {
        self.call(executor, |mut client| async move { client.ping(Empty {}).await }).await.map(drop)
    }

    /// Reads map outputs from the executor that the request names.
    pub async fn read_shuffle(&self, request: ShuffleRequest) -> Result<ShuffleReply> {
        let executor = request.executor.clone().unwrap_or_default();
        self.call(&executor, |mut client| async move { client.read_shuffle(request).await }).await
    }

    /// Has a child of the executor that the question names answer it.
    pub async fn ask(&self, question: Question) -> Result<Bytes> {
        Error::check_size("a request to an executor", question.request.len(), MAX_ANSWER_BYTES)?;
        let executor = question.executor.clone().unwrap_or_default();
        Ok(self.call(&executor, |mut client| async move { client.ask(question).await }).await?.data)
    }

    pub(crate) async fn release(&self, executor: &ExecutorInfo, what: BlobId) -> Result<()> {
        self.call(executor, |mut client| async move { client.release(what).await }).await.map(drop)
    }

    async fn call<T, F>(&self, executor: &ExecutorInfo, call: impl FnOnce(ExecutorClient<Channel>) -> F) -> Result<T>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let address = authority(&executor.host, executor.port);
        let unreachable =
            |cause| Error::ExecutorUnreachable { executor: executor.id.clone(), address: address.clone(), cause };
        let mut given_up = self.given_up.subscribe();
        let left = async { drop(given_up.wait_for(|given_up| given_up.contains(&executor.id)).await) };
        let client = ExecutorClient::new(self.channel(&address)?).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let answered = tokio::select! {
            biased;
            () = left => return Err(unreachable("it has left the cluster".into())),
            answered = call(client) => answered,
        };
        answered.map(Response::into_inner).map_err(|status| {
            self.dialer.refusal(&status, &address).unwrap_or_else(|| {
                self.channels.lock().remove(&address);
                unreachable(root_cause(&status))
            })
        })
    }

    fn channel(&self, address: &str) -> Result<Channel> {
        let mut channels = self.channels.lock();
        if let Some(channel) = channels.get(address) {
            return Ok(channel.clone());
        }
        let channel = self.dialer.endpoint(address)?.connect_lazy();
        channels.insert(address.to_owned(), channel.clone());
        Ok(channel)
    }
}
