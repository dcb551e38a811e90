//! Finds the active one of a service's servers, and follows it through a failover.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::Semaphore;
use uuid::Uuid;

use super::connection::{Call, Connection};
use super::error::RpcError;
use super::options::Options;

/// Each call in flight has a connection to itself.
const MAX_CONNECTIONS: usize = 16;

/// A server hangs up on a connection that has been idle for twice this long.
const MAX_IDLE: Duration = Duration::from_secs(10);

/// With no other server to wait for, only a brief outage is worth sitting out.
const RETRIES_WITHOUT_HA: u32 = 3;

/// The servers of one service. Its connections belong to the runtime that makes the calls.
pub struct Client {
    options: Options,
    servers: Vec<Server>,
    active: AtomicUsize,
    /// Until a server has answered, silence is more likely a wrong address than an outage.
    has_answered: AtomicBool,
    id: Uuid,
    next_call: AtomicU32,
    connections: Semaphore,
}

struct Server {
    address: String,
    idle: Mutex<Vec<(Instant, Connection)>>,
}

impl Client {
    /// Each address is `host:port`. None is contacted yet.
    pub fn new(addresses: Vec<String>, options: Options) -> Self {
        Self {
            active: AtomicUsize::new(options.first_server % addresses.len().max(1)),
            options,
            servers: addresses.into_iter().map(|address| Server { address, idle: Mutex::default() }).collect(),
            has_answered: AtomicBool::new(false),
            id: Uuid::new_v4(),
            next_call: AtomicU32::new(0),
            connections: Semaphore::new(MAX_CONNECTIONS),
        }
    }

    /// Has the active server carry out `request`.
    ///
    /// It may be sent more than once, so `method` must be idempotent, or one whose outcome the server remembers.
    pub async fn call<R: Message + Default>(&self, method: &str, request: &impl Message) -> Result<R, RpcError> {
        Ok(R::decode_length_delimited(self.call_encoded(method, &request.encode_length_delimited_to_vec()).await?)?)
    }

    /// The same for a request and an answer that are encoded, each after its length.
    pub async fn call_encoded(&self, method: &str, body: &[u8]) -> Result<Bytes, RpcError> {
        let id = (self.next_call.fetch_add(1, Relaxed) % (1 << 31)).cast_signed();
        let mut call = Call { id, sent_before: 0, method, body };
        let (count, attempts) = (self.servers.len(), self.options.failover_attempts);
        let retries = if count == 1 { RETRIES_WITHOUT_HA } else { attempts };
        let mut index = self.active.load(Relaxed);
        let mut reasons: Vec<_> = self.servers.iter().map(|it| (it.address.clone(), "not tried".to_owned())).collect();
        let (mut tries, mut pauses, mut timeouts) = (0, 0, 0);
        while let Some(server) = self.servers.get(index) {
            let failure = match self.send(server, &call).await {
                Ok(answer) => {
                    self.active.store(index, Relaxed);
                    self.has_answered.store(true, Relaxed);
                    return Ok(answer);
                }
                Err(failure) => failure,
            };
            tracing::debug!("{method} failed at {}: {failure}", server.address);
            let out_of_retries = call.sent_before >= retries;
            call.sent_before += 1;
            if failure.is_exception("RetriableException") || failure.is_exception("NotReplicatedYetException") {
                if call.sent_before > attempts {
                    return Err(failure);
                }
            } else {
                reasons[index].1 = failure.to_string();
                match failure {
                    RpcError::TimedOut(_) => timeouts += 1,
                    RpcError::Transfer(_) => {}
                    _ if failure.is_exception("StandbyException")
                        || failure.is_exception("ObserverRetryOnActiveException") =>
                    {
                        self.has_answered.store(true, Relaxed);
                        reasons[index].1 = "it is on standby".to_owned();
                    }
                    _ => return Err(failure),
                }
                index = (index + 1) % count;
                tries += 1;
                if tries % count != 0 {
                    continue;
                }
                if out_of_retries || timeouts >= count || !self.has_answered.load(Relaxed) {
                    break;
                }
            }
            tokio::time::sleep(self.options.pause(pauses)).await;
            pauses += 1;
        }
        Err(RpcError::Unreachable { reasons, timed_out: timeouts > 0 })
    }

    async fn send(&self, server: &Server, call: &Call<'_>) -> Result<Bytes, RpcError> {
        let options = &self.options;
        let limit = if self.has_answered.load(Relaxed) { options.call_timeout } else { options.first_call_timeout };
        let exchange = async {
            let _permit = self.connections.acquire().await;
            let pooled = server.idle.lock().pop().filter(|(since, _)| since.elapsed() < MAX_IDLE);
            let mut connection = match pooled {
                Some((_, connection)) => connection,
                None => Connection::open(&server.address, self.id, options).await?,
            };
            let outcome = connection.call(call).await;
            match &outcome {
                Ok(_) => server.idle.lock().push((Instant::now(), connection)),
                // What broke this connection has most likely broken the others.
                Err(_) => server.idle.lock().clear(),
            }
            outcome?
        };
        tokio::time::timeout(limit, exchange).await.unwrap_or(Err(RpcError::TimedOut(limit)))
    }
}
