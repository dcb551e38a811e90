//! Outgoing connections. Each proves that this process has the secret, and notices a frozen server.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use ballista_core::extension::EndpointOverrideFn;
use bytes::Bytes;
use parking_lot::Mutex;
use rcgen::ExtendedKeyUsagePurpose;
use rustls::CertificateError;
use tokio::sync::watch;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, Status};

use super::{Access, CONNECTION_WINDOW, FRAME_BYTES, NEVER, STREAM_WINDOW, authority, protocol};
use crate::error::root_cause;
use crate::{Error, ExecutorInfo, MAX_ANSWER_BYTES, Result};

const LONGEST_PING_INTERVAL: Duration = Duration::from_secs(2);
/// The kernel accepts connections for a paused scheduler, so one that takes longer has a wrong address.
const SCHEDULER_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// What is asked of a server whose certificate comes from the secret. Its host's name need not be fit for one.
const MEMBER_NAME: &str = "howdah.invalid";

#[derive(Clone)]
pub(crate) struct Dialer {
    access: Access,
    tls: Arc<ClientTlsConfig>,
    /// How long a server may stay silent.
    patience: Duration,
}

impl Dialer {
    pub(crate) fn new(access: &Access, patience: Duration) -> Result<Self> {
        let own = access.authority.certify(vec![MEMBER_NAME.into()], ExtendedKeyUsagePurpose::ClientAuth);
        let own = Identity::from_pem(own.expect("that name is valid").pem(), access.authority.key.serialize_pem());
        let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(access.trusted_authority()?));
        Ok(Self { access: access.clone(), tls: Arc::new(tls.identity(own)), patience: patience.min(NEVER) })
    }

    fn endpoint(&self, address: &str) -> Result<Endpoint> {
        let configure = || {
            let endpoint = Endpoint::from_shared(format!("https://{address}"))?
                .tcp_nodelay(true)
                .connect_timeout(self.patience)
                .http2_keep_alive_interval(LONGEST_PING_INTERVAL.min(self.patience / 5))
                .keep_alive_timeout(self.patience)
                .initial_stream_window_size(STREAM_WINDOW)
                .initial_connection_window_size(CONNECTION_WINDOW)
                .max_frame_size(FRAME_BYTES);
            let tls = ClientTlsConfig::clone(&self.tls).timeout(self.patience);
            endpoint.tls_config(if self.access.site.is_some() { tls } else { tls.domain_name(MEMBER_NAME) })
        };
        configure().map_err(|error| Error::Settings(format!("cannot connect to {address}: {}", root_cause(&error))))
    }

    pub(crate) async fn ping_executor(&self, address: &str) -> Result<(), String> {
        let channel = self.endpoint(address).map_err(|error| error.to_string())?.connect_lazy();
        protocol::PING.call_once(channel, ()).await.map_err(|status| root_cause(&status))
    }

    /// Makes the connections that Ballista opens by itself the same as ours.
    pub(crate) fn for_ballista(&self) -> EndpointOverrideFn {
        let dialer = self.clone();
        Arc::new(move |stock| Ok(dialer.endpoint(stock.uri().authority().map_or("", |address| address.as_str()))?))
    }

    /// The error for a server that would answer a second call no better, as opposed to a broken connection.
    fn refusal(&self, status: &Status, address: &str) -> Option<Error> {
        let denied = || Error::Denied { address: address.to_owned(), secret: self.access.secret.to_string() };
        let failed = |fix| Error::Settings(format!("TLS with {address} failed: {}; {fix}", root_cause(status)));
        match (tls_error(status), status.code()) {
            (Some(rustls::Error::InvalidCertificate(problem)), _) => Some(match (problem, &self.access.site) {
                // The authorities of all secrets have one name, and differ in their keys.
                (CertificateError::BadSignature, None) => denied(),
                (_, None) => failed("if that server has a certificate of its own, set HOWDAH_TLS_CA here too"),
                (_, Some(_)) => failed("check that its certificate names that host and is signed by HOWDAH_TLS_CA"),
            }),
            (Some(rustls::Error::InvalidMessage(_)), _) => {
                Some(failed("check the address, and run the same version of Howdah on every machine"))
            }
            (_, Code::Unauthenticated) => Some(denied()),
            (_, Code::FailedPrecondition) => Some(Error::Refused(status.message().to_owned())),
            (_, Code::Unimplemented) => Some(Error::Refused(format!(
                "the server at {address} does not speak this version of Howdah's protocol; check the address, and \
                 run the same version on every machine"
            ))),
            _ => None,
        }
    }
}

fn tls_error<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a rustls::Error> {
    std::iter::successors(Some(error), |error| error.source())
        .find_map(|error| error.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref())
}

/// A connection to a scheduler.
#[derive(Clone)]
pub(crate) struct SchedulerClient {
    pub(crate) channel: Channel,
    /// Has the scheduler's own timeout, so that the whole cluster bears the same pauses.
    pub(crate) dialer: Dialer,
    address: Arc<str>,
}

impl SchedulerClient {
    pub(crate) async fn connect(dialer: &Dialer, address: &str) -> Result<Self> {
        let first = Self::new(dialer.clone(), address)?;
        let patience = protocol::TIMEOUT.call_once(first.channel.clone(), ()).await;
        match patience.map_err(|status| first.unreachable(status))? {
            patience if patience == dialer.patience => Ok(first),
            patience => Self::new(Dialer { patience, ..first.dialer }, address),
        }
    }

    fn new(dialer: Dialer, address: &str) -> Result<Self> {
        let endpoint = dialer.endpoint(address)?.connect_timeout(SCHEDULER_CONNECT_TIMEOUT.min(dialer.patience));
        Ok(Self { channel: endpoint.connect_lazy(), dialer, address: address.into() })
    }

    /// Explains the failure of the call that opens a session.
    pub(crate) fn unreachable(&self, status: Status) -> Error {
        let broken = || Error::SchedulerUnreachable { address: self.address.to_string(), cause: root_cause(&status) };
        self.dialer.refusal(&status, &self.address).unwrap_or_else(broken)
    }

    /// Explains the failure of a call within a session.
    pub(crate) fn lost(&self, status: Status) -> Error {
        let broken = || Error::SchedulerLost { address: self.address.to_string(), cause: root_cause(&status) };
        self.dialer.refusal(&status, &self.address).unwrap_or_else(broken)
    }
}

/// Connections to executors, one for each.
pub(crate) struct Peers {
    dialer: Dialer,
    channels: Mutex<HashMap<String, Channel>>,
    given_up: watch::Sender<HashSet<String>>,
}

impl Peers {
    pub(crate) fn new(dialer: Dialer) -> Self {
        Self { dialer, channels: Mutex::default(), given_up: watch::Sender::default() }
    }

    /// Fails all requests to an executor that has left the cluster, since each would wait for it in turn.
    pub(crate) fn give_up(&self, executor: &ExecutorInfo) {
        self.channels.lock().remove(&authority(&executor.host, executor.port));
        self.given_up.send_if_modified(|given_up| given_up.insert(executor.id.clone()));
    }

    pub(crate) async fn ask(&self, executor: &ExecutorInfo, request: Bytes) -> Result<Bytes> {
        Error::check_size("a request to an executor", request.len(), MAX_ANSWER_BYTES)?;
        let address = authority(&executor.host, executor.port);
        let unreachable =
            |cause| Error::ExecutorUnreachable { executor: executor.id.clone(), address: address.clone(), cause };
        let mut given_up = self.given_up.subscribe();
        let left = async { drop(given_up.wait_for(|given_up| given_up.contains(&executor.id)).await) };
        let call = async { Ok::<_, Error>(protocol::ASK.call_once(self.channel(&address)?, request).await) };
        let answered = tokio::select! {
            biased;
            () = left => return Err(unreachable("it has left the cluster".into())),
            answered = call => answered?,
        };
        let answer = answered.map_err(|status| {
            self.channels.lock().remove(&address);
            self.dialer.refusal(&status, &address).unwrap_or_else(|| unreachable(root_cause(&status)))
        })?;
        answer.map_err(Error::Refused)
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
