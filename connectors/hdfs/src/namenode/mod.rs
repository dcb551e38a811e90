//! A client of a cluster's NameNodes: it finds the active one, and follows it through a failover.

mod amendments;
mod connection;
pub(crate) mod datanode;
pub(crate) mod folder_messages;
mod gateway;
mod gssapi;
pub(crate) mod messages;
mod principal;
mod sasl;
mod transfer_protection;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};

use bytes::Bytes;
use howdah_hadoop::Error;
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::Semaphore;
use uuid::Uuid;

use self::connection::{Call, Connection};
pub(crate) use self::gateway::Gateway;
use self::messages::Request;
pub(crate) use self::principal::Principal;
use crate::failure::Failure;
use crate::runtime;
use crate::settings::Settings;

const PROTOCOL: &str = "org.apache.hadoop.hdfs.protocol.ClientProtocol";

/// Each call in flight has a connection to itself.
const MAX_CONNECTIONS: usize = 16;

/// The NameNode hangs up on a connection that has been idle for twice this long.
const MAX_IDLE: Duration = Duration::from_secs(10);

/// With no other NameNode to wait for, only a brief outage is worth sitting out.
const RETRIES_WITHOUT_HA: u32 = 3;

pub(crate) struct NameNodes {
    pub(crate) settings: Settings,
    nodes: Vec<Node>,
    active: AtomicUsize,
    /// Until a NameNode has answered, silence is more likely a wrong address than an outage.
    has_answered: AtomicBool,
    client_id: Uuid,
    next_call: AtomicU32,
    connections: Semaphore,
}

struct Node {
    address: String,
    idle: Mutex<Vec<(Instant, Connection)>>,
}

impl NameNodes {
    pub(crate) async fn new(settings: Settings) -> Result<Arc<Self>, Error> {
        let mut addresses = Vec::new();
        for name in &settings.namenodes {
            if settings.resolve_namenodes {
                let found = tokio::net::lookup_host(name).await;
                let found = found.map_err(|error| Error::unreachable(format!("the NameNodes at {name}"), error))?;
                addresses.extend(found.map(|address| address.to_string()));
            } else {
                addresses.push(name.clone());
            }
        }
        let client_id = Uuid::new_v4();
        let first = if settings.random_order { usize::from(client_id.as_bytes()[0]) % addresses.len() } else { 0 };
        Ok(Arc::new(Self {
            settings,
            nodes: addresses.into_iter().map(|address| Node { address, idle: Mutex::default() }).collect(),
            active: AtomicUsize::new(first),
            has_answered: AtomicBool::new(false),
            client_id,
            next_call: AtomicU32::new(0),
            connections: Semaphore::new(MAX_CONNECTIONS),
        }))
    }

    /// Has the active NameNode carry out `request` once, however often it has to be sent.
    pub(crate) async fn call<R: Request>(self: &Arc<Self>, request: R) -> Result<R::Response, Failure> {
        let answer = self.call_encoded(R::METHOD.to_owned(), request.encode_length_delimited_to_vec()).await?;
        Ok(R::Response::decode_length_delimited(answer)?)
    }

    async fn call_encoded(self: &Arc<Self>, method: String, body: Vec<u8>) -> Result<Bytes, Failure> {
        let call = Call {
            client_id: self.client_id,
            id: (self.next_call.fetch_add(1, Relaxed) % (1 << 31)).cast_signed(),
            sent_before: 0,
            method,
            body,
        };
        let this = self.clone();
        runtime::run(async move { this.call_with_failover(call).await }).await
    }

    async fn call_with_failover(&self, mut call: Call) -> Result<Bytes, Failure> {
        let count = self.nodes.len();
        let retries = if count == 1 { RETRIES_WITHOUT_HA } else { self.settings.failover_attempts };
        let mut index = self.active.load(Relaxed);
        let mut reasons = vec!["not tried".to_owned(); count];
        let (mut tries, mut pauses, mut timeouts) = (0, 0, 0);
        loop {
            let failure = match self.send(&self.nodes[index], &call).await {
                Ok(answer) => {
                    self.active.store(index, Relaxed);
                    self.has_answered.store(true, Relaxed);
                    return Ok(answer);
                }
                Err(failure) => failure,
            };
            tracing::debug!("{} failed on the NameNode at {}: {failure}", call.method, self.nodes[index].address);
            let out_of_retries = call.sent_before >= retries;
            call.sent_before += 1;
            if failure.is_exception("RetriableException") || failure.is_exception("NotReplicatedYetException") {
                if call.sent_before > self.settings.failover_attempts {
                    return Err(failure);
                }
            } else {
                reasons[index] = failure.to_string();
                match failure {
                    Failure::TimedOut(_) => timeouts += 1,
                    Failure::Transfer(_) => {}
                    _ if failure.is_exception("StandbyException")
                        || failure.is_exception("ObserverRetryOnActiveException") =>
                    {
                        self.has_answered.store(true, Relaxed);
                        reasons[index] = "it is on standby".to_owned();
                    }
                    _ => return Err(failure),
                }
                index = (index + 1) % count;
                tries += 1;
                if tries % count != 0 {
                    continue;
                }
                if out_of_retries || timeouts >= count || !self.has_answered.load(Relaxed) {
                    return Err(self.unreachable(&reasons, timeouts > 0));
                }
            }
            tokio::time::sleep(self.settings.pause(pauses)).await;
            pauses += 1;
        }
    }

    async fn send(&self, node: &Node, call: &Call) -> Result<Bytes, Failure> {
        let settings = &self.settings;
        let limit = if self.has_answered.load(Relaxed) { settings.call_timeout } else { settings.first_call_timeout };
        let exchange = async {
            let _permit = self.connections.acquire().await;
            let pooled = node.idle.lock().pop().filter(|(since, _)| since.elapsed() < MAX_IDLE);
            let mut connection = match pooled {
                Some((_, connection)) => connection,
                None => Connection::open(&node.address, PROTOCOL, self.client_id, settings).await?,
            };
            let outcome = connection.call(call).await;
            match &outcome {
                Ok(_) => node.idle.lock().push((Instant::now(), connection)),
                // What broke this connection has most likely broken the others.
                Err(_) => node.idle.lock().clear(),
            }
            outcome?
        };
        tokio::time::timeout(limit, exchange).await.unwrap_or(Err(Failure::TimedOut(limit)))
    }

    fn unreachable(&self, reasons: &[String], timed_out: bool) -> Failure {
        let patience = if timed_out { "; if it is only slow, raise ipc.client.rpc-timeout.ms" } else { "" };
        Failure::Worded(match &self.nodes[..] {
            [node] => Error::unreachable(
                format!("the NameNode at {}", node.address),
                format!(
                    "{}; check that it is running and active, and that the path or fs.defaultFS gives its RPC \
                     address (a nameservice needs its site files in HADOOP_CONF_DIR){patience}",
                    reasons[0]
                ),
            ),
            nodes => {
                let name = &self.settings.authority;
                let each: Vec<_> =
                    nodes.iter().zip(reasons).map(|(node, why)| format!("{}: {why}", node.address)).collect();
                Error::unreachable(
                    format!("an active NameNode of {name}"),
                    format!(
                        "{}; check that one is running and active, and the addresses in \
                         dfs.namenode.rpc-address.{name}.*{patience}",
                        each.join(", ")
                    ),
                )
            }
        })
    }
}
