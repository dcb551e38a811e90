//! Outgoing connections. Each proves that this process has the secret, and notices a frozen server.

use std::sync::Arc;
use std::time::Duration;

use rcgen::ExtendedKeyUsagePurpose;
use rustls::CertificateError;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, Status};

use super::access::Access;
use crate::error::{Error, Result, root_cause};
use crate::limits::{CONNECTION_WINDOW, FRAME_BYTES, NEVER, STREAM_WINDOW};

const LONGEST_PING_INTERVAL: Duration = Duration::from_secs(2);
/// What is asked of a server whose certificate comes from the secret. Its host's name need not be fit for one.
const MEMBER_NAME: &str = "howdah.invalid";

/// Opens connections to the servers of one cluster.
#[derive(Clone)]
pub struct Dialer {
    access: Access,
    tls: Arc<ClientTlsConfig>,
    /// How long a server may stay silent.
    pub(super) patience: Duration,
}

impl Dialer {
    /// A server may stay silent for `patience`.
    pub fn new(access: &Access, patience: Duration) -> Result<Self> {
        let own = access.authority.certify(vec![MEMBER_NAME.into()], ExtendedKeyUsagePurpose::ClientAuth);
        let own = Identity::from_pem(own.expect("that name is valid").pem(), access.authority.key.serialize_pem());
        let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(access.trusted_authority()?));
        Ok(Self { access: access.clone(), tls: Arc::new(tls.identity(own)), patience: patience.min(NEVER) })
    }

    /// How long a process of the cluster may stay silent.
    pub fn patience(&self) -> Duration {
        self.patience
    }

    pub(super) fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// How to reach the server at `address`, a host and port.
    pub fn endpoint(&self, address: &str) -> Result<Endpoint> {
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

    /// The error for a server that would answer a second call no better, as opposed to a broken connection.
    pub(super) fn refusal(&self, status: &Status, address: &str) -> Option<Error> {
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
