//! Checks a PostgreSQL server's certificate as far as `sslmode` asks.

use std::sync::Arc;

use howdah_hadoop::{Error, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::refuse;
use crate::server::Server;
use crate::server::tls::{TlsMode, certificates};

#[derive(Debug)]
struct Verifier {
    mode: TlsMode,
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

pub(super) fn connector(server: &Server) -> Result<MakeRustlsConnect> {
    #[expect(deprecated, reason = "ring is the provider that Howdah links")]
    let (provider, mode) = (rustls::crypto::ring::default_provider(), server.tls.mode);
    let trusted = if mode >= TlsMode::VerifyAuthority { server.tls.authorities()? } else { Vec::new() };
    let algorithms = provider.signature_verification_algorithms;
    let config = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    let config = config.map_err(Error::invalid)?.dangerous().with_custom_certificate_verifier(Arc::new(Verifier {
        mode,
        trusted,
        algorithms,
    }));
    let (Some(certificate), Some(key)) = (&server.tls.certificate, &server.secrets.key) else {
        return Ok(MakeRustlsConnect::new(config.with_no_client_auth()));
    };
    // The JDBC driver takes its key in DER.
    let Some(key) = PrivateKeyDer::from_pem_slice(key).ok().or_else(|| key.clone().try_into().ok()) else {
        refuse!("the file that sslkey names holds no unencrypted key in PEM or DER");
    };
    match config.with_client_auth_cert(certificates(certificate, "sslcert")?, key) {
        Ok(config) => Ok(MakeRustlsConnect::new(config)),
        Err(error) => refuse!("sslcert and sslkey cannot be used: {error}"),
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        // A self-signed certificate is commonly named as its own authority.
        if self.mode >= TlsMode::VerifyAuthority && !self.trusted.contains(shown) {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(self.trusted.iter().cloned());
            let shown = ParsedCertificate::try_from(shown)?;
            verify_server_cert_signed_by_trust_anchor(&shown, &roots, intermediates, now, self.algorithms.all)?;
        }
        if self.mode == TlsMode::VerifyHost {
            verify_server_name(&ParsedCertificate::try_from(shown)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, shown, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, shown, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
