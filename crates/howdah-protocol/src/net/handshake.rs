//! A server's half of the TLS handshake, which also shows whether the client has the secret.

use std::io;
use std::sync::Arc;

use rcgen::ExtendedKeyUsagePurpose;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{Acceptor, NoServerSessionStorage, WebPkiClientVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, RootCertStore, ServerConfig, SignatureScheme};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::LazyConfigAcceptor;
use tokio_rustls::server::TlsStream;

use super::access::Access;
use super::authority::Authority;
use crate::error::{Error, Result};

/// The first byte that a TLS client sends.
const HANDSHAKE_RECORD: u8 = 22;
const USE_HTTPS: &[u8] = b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\n\r\nuse https://; \
    `howdah scheduler --print-ca` prints the authority to trust\n";

pub(super) struct Handshakes {
    authority: Arc<Authority>,
    members: Arc<dyn ClientCertVerifier>,
    /// With a site's own certificate, every connection has the same configuration.
    site: Option<Arc<ServerConfig>>,
}

impl Handshakes {
    pub(super) fn new(access: &Access) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add(access.authority.issuer.der().clone()).expect("our own certificate is valid");
        let members = WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build();
        let members = members.expect("there is a root");
        let mut handshakes = Self { authority: access.authority.clone(), members, site: None };
        if let Some(site) = &access.site {
            let (chain, key) = site.identity()?;
            let mismatch = |error| Error::Settings(format!("cannot use HOWDAH_TLS_CERT with HOWDAH_TLS_KEY: {error}"));
            handshakes.site = Some(handshakes.configure(chain, key).map_err(mismatch)?);
        }
        Ok(handshakes)
    }

    /// The encrypted stream, and whether the client has proved that it has the secret.
    pub(super) async fn accept(&self, mut socket: TcpStream) -> io::Result<(TlsStream<TcpStream>, bool)> {
        let mut first = [0];
        socket.peek(&mut first).await?;
        if first != [HANDSHAKE_RECORD] {
            // Closing with a request unread would reset the connection, and lose the answer.
            let _read = socket.read(&mut [0; 4096]).await?;
            socket.write_all(USE_HTTPS).await?;
            return Err(io::ErrorKind::InvalidData.into());
        }
        let address = socket.local_addr()?.ip().to_canonical().to_string();
        let started = LazyConfigAcceptor::new(Acceptor::default(), socket).await?;
        let config = match &self.site {
            Some(config) => config.clone(),
            None => self.configure_as(started.client_hello().server_name().map_or(address, str::to_owned))?,
        };
        let stream = started.into_stream(config).await?;
        let shown = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let is_member = shown.is_some_and(|shown| self.members.verify_client_cert(shown, &[], UnixTime::now()).is_ok());
        Ok((stream, is_member))
    }

    /// It is the authority that identifies a server, so the certificate bears whatever name the client dialled.
    fn configure_as(&self, name: String) -> io::Result<Arc<ServerConfig>> {
        let certificate = self.authority.certify(vec![name], ExtendedKeyUsagePurpose::ServerAuth);
        let chain = vec![certificate.map_err(io::Error::other)?.into()];
        let key = PrivateKeyDer::Pkcs8(self.authority.key.serialize_der().into());
        self.configure(chain, key).map_err(io::Error::other)
    }

    fn configure(
        &self,
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
    ) -> Result<Arc<ServerConfig>, rustls::Error> {
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(Arc::new(JudgedLater(self.members.clone())))
            .with_single_cert(chain, key)?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        (config.session_storage, config.send_tls13_tickets) = (Arc::new(NoServerSessionStorage {}), 0);
        Ok(Arc::new(config))
    }
}

#[allow(deprecated, reason = "tonic dials with this provider, and the other one is a large build in C")]
fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Checks only that a client holds the key of the certificate that it shows, if it shows one.
///
/// Who signed it is checked after the handshake, since a refusal during one tells the client no cause.
#[derive(Debug)]
struct JudgedLater(Arc<dyn ClientCertVerifier>);

impl ClientCertVerifier for JudgedLater {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.0.root_hint_subjects()
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }
}
