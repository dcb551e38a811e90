//! Outgoing connections. Each carries the secret and notices a frozen server.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use ballista_core::extension::EndpointOverrideFn;
use bytes::Bytes;
use parking_lot::Mutex;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Status};

use super::access::Secret;
use super::{Access, CONNECTION_WINDOW, FRAME_BYTES, STREAM_WINDOW, Tls, authority, protocol};
use crate::error::root_cause;
use crate::{Error, ExecutorInfo, MAX_ANSWER_BYTES, Result};

/// A call to a frozen server fails after the sum of these two: 12 seconds.
const PING_INTERVAL: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Dialer {
    secret: Option<Secret>,
    tls: Option<ClientTlsConfig>,
}

impl Dialer {
    pub(crate) fn new(access: &Access) -> Result<Self> {
        Ok(Self { secret: access.checked_secret()?, tls: access.tls.as_ref().map(Tls::client).transpose()? })
    }

    fn endpoint(&self, address: &str) -> Result<Endpoint> {
        let configure = || {
            let scheme = if self.tls.is_some() { "https" } else { "http" };
            let mut endpoint = Endpoint::from_shared(format!("{scheme}://{address}"))?
                .tcp_nodelay(true)
                .connect_timeout(PATIENCE)
                .http2_keep_alive_interval(PING_INTERVAL)
                .keep_alive_timeout(PATIENCE)
                .initial_stream_window_size(STREAM_WINDOW)
                .initial_connection_window_size(CONNECTION_WINDOW)
                .max_frame_size(FRAME_BYTES);
            if let Some(secret) = &self.secret {
                endpoint = endpoint.user_agent(secret.user_agent())?;
            }
            match &self.tls {
                Some(tls) => {
                    let name = endpoint.uri().host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
                    endpoint.tls_config(tls.clone().domain_name(name).timeout(PATIENCE))
                }
                None => Ok(endpoint),
            }
        };
        configure().map_err(|error| Error::Settings(format!("cannot connect to {address}: {}", root_cause(&error))))
    }

    pub(crate) async fn ping_executor(&self, address: &str) -> Result<(), String> {
        let channel = self.endpoint(address).map_err(|error| error.to_string())?.connect_lazy();
        protocol::PING.call_once(channel, ()).await.map_err(|status| match status.code() {
            Code::Unauthenticated => "it demands a secret that the scheduler does not have".into(),
            _ => root_cause(&status),
        })
    }

    /// Makes the connections that Ballista opens by itself the same as ours.
    pub(crate) fn for_ballista(&self) -> EndpointOverrideFn {
        let dialer = self.clone();
        Arc::new(move |stock| Ok(dialer.endpoint(stock.uri().authority().map_or("", |address| address.as_str()))?))
    }
}

/// A connection to a scheduler, opened by its first call.
#[derive(Clone)]
pub(crate) struct SchedulerClient {
    pub(crate) channel: Channel,
    address: Arc<str>,
}

impl SchedulerClient {
    pub(crate) fn new(dialer: &Dialer, address: &str) -> Result<Self> {
        Ok(Self { channel: dialer.endpoint(address)?.connect_lazy(), address: address.into() })
    }

    /// Explains the failure of the call that opens a session.
    pub(crate) fn unreachable(&self, status: Status) -> Error {
        let address = self.address.to_string();
        match refusal(&status, &address) {
            Some(refusal) => refusal,
            None if is_bad_certificate(&status) => Error::Settings(format!(
                "TLS with the scheduler at {address} failed: {}; check that it uses TLS, and that its certificate \
                 names that host and is signed by HOWDAH_TLS_CA",
                root_cause(&status)
            )),
            None => Error::SchedulerUnreachable { address, cause: root_cause(&status) },
        }
    }

    /// Explains the failure of a call within a session.
    pub(crate) fn lost(&self, status: Status) -> Error {
        refusal(&status, &self.address)
            .unwrap_or_else(|| Error::SchedulerLost { address: self.address.to_string(), cause: root_cause(&status) })
    }
}

/// The error for an answer that the server meant, as opposed to a broken connection.
fn refusal(status: &Status, address: &str) -> Option<Error> {
    match status.code() {
        Code::Unauthenticated => Some(Error::Denied { address: address.to_owned() }),
        Code::FailedPrecondition => Some(Error::Refused(status.message().to_owned())),
        Code::Unimplemented => Some(Error::Refused(format!(
            "the server at {address} does not speak this version of Howdah's protocol; check the address, and run \
             the same version on every machine"
        ))),
        _ => None,
    }
}

/// rustls reports a failed handshake as invalid data.
fn is_bad_certificate(error: &(dyn std::error::Error + 'static)) -> bool {
    std::iter::successors(Some(error), |error| error.source())
        .filter_map(|error| error.downcast_ref::<std::io::Error>())
        .any(|error| error.kind() == std::io::ErrorKind::InvalidData)
}

/// Connections to executors, one for each.
pub(crate) struct Peers {
    dialer: Dialer,
    channels: Mutex<HashMap<String, Channel>>,
}

impl Peers {
    pub(crate) fn new(dialer: Dialer) -> Self {
        Self { dialer, channels: Mutex::default() }
    }

    pub(crate) async fn ask(&self, executor: &ExecutorInfo, request: Bytes) -> Result<Bytes> {
        Error::check_size("a request to an executor", request.len(), MAX_ANSWER_BYTES)?;
        let address = authority(&executor.host, executor.port);
        match protocol::ASK.call_once(self.channel(&address)?, request).await {
            Ok(answer) => answer.map_err(Error::Refused),
            Err(status) => {
                self.channels.lock().remove(&address);
                Err(refusal(&status, &address).unwrap_or_else(|| Error::ExecutorUnreachable {
                    executor: executor.id.clone(),
                    address,
                    cause: root_cause(&status),
                }))
            }
        }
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
