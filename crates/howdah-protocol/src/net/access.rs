//! Who may use a cluster: its shared secret and its certificates.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use rustls::pki_types::CertificateDer;
#[cfg(feature = "server")]
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;

use super::authority::Authority;
use super::secret::{Secret, variable};

use crate::error::{Error, Result};

/// How a process proves that it belongs to a cluster, and what it demands of others.
///
/// Every connection is TLS, keyed from the secret. The default has a random secret, which only its clones share.
#[derive(Clone)]
pub struct Access {
    pub(super) secret: Arc<Secret>,
    pub(super) authority: Arc<Authority>,
    pub(super) site: Option<Tls>,
}

/// The PEM files of a site's own certificates, for servers to show in place of those that come from the secret.
#[derive(Clone, Debug)]
pub struct Tls {
    /// This server's certificate chain. A driver needs none.
    pub certificate: Option<PathBuf>,
    /// The private key of `certificate`.
    pub key: Option<PathBuf>,
    /// The authority that signed the certificates of the scheduler and the executors.
    pub ca: PathBuf,
}

impl Access {
    /// For the cluster that has `secret`, which is one word of visible ASCII.
    pub fn new(secret: &str) -> Result<Self> {
        Secret::new(secret, "this program").map(Self::of)
    }

    /// Takes the secret from `HOWDAH_SECRET` or `HOWDAH_SECRET_FILE`, or else from `~/.howdah/secret`, which is made
    /// if it is missing. Also reads `HOWDAH_TLS_CA`, `HOWDAH_TLS_CERT` and `HOWDAH_TLS_KEY`.
    pub fn from_env() -> Result<Self> {
        let site = match (variable("HOWDAH_TLS_CA"), variable("HOWDAH_TLS_CERT"), variable("HOWDAH_TLS_KEY")) {
            (Some(ca), certificate, key) => Some(Tls { certificate, key, ca }),
            (None, None, None) => None,
            (None, ..) => {
                return Err(Error::Settings(
                    "TLS needs HOWDAH_TLS_CA too: the PEM file of the authority that signed the certificates".into(),
                ));
            }
        };
        Ok(Self { site, ..Self::of(Secret::from_env()?) })
    }

    fn of(secret: Secret) -> Self {
        Self { authority: Arc::new(Authority::of(&secret)), secret: Arc::new(secret), site: None }
    }

    /// Uses a site's own certificates for the servers. The secret still decides who is let in.
    #[must_use]
    pub fn with_tls(self, tls: Tls) -> Self {
        Self { site: Some(tls), ..self }
    }

    /// The authority that signs the servers' certificates, in PEM form, for `curl` and Prometheus to trust.
    pub fn trusted_authority(&self) -> Result<String> {
        let Some(site) = &self.site else { return Ok(self.authority.issuer.pem()) };
        let text = read_pem(&site.ca)?;
        certificates(&text, &site.ca)?;
        Ok(text)
    }

    /// The secret itself, for handing to a server that this process starts.
    #[doc(hidden)]
    pub fn reveal_secret(&self) -> &str {
        self.secret.reveal()
    }
}

impl Default for Access {
    fn default() -> Self {
        Self::of(Secret::random())
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Access").field("tls", &self.site).finish_non_exhaustive()
    }
}

#[cfg(feature = "server")]
impl Tls {
    pub(super) fn identity(&self) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
        let (Some(certificate), Some(key)) = (&self.certificate, &self.key) else {
            return Err(Error::Settings(
                "with HOWDAH_TLS_CA, a scheduler or executor needs a certificate: set HOWDAH_TLS_CERT and \
                 HOWDAH_TLS_KEY"
                    .into(),
            ));
        };
        let chain = certificates(&read_pem(certificate)?, certificate)?;
        let no_key = |_| Error::Settings(format!("{} holds no PRIVATE KEY in PEM form, unencrypted", key.display()));
        Ok((chain, PrivateKeyDer::from_pem_slice(read_pem(key)?.as_bytes()).map_err(no_key)?))
    }
}

fn read_pem(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path).map_err(Error::setup(format!("read the PEM file {}", path.display())))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// A file with none would otherwise pass as an empty list, and fail only at the first connection.
fn certificates(pem: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Option<Vec<_>> = CertificateDer::pem_slice_iter(pem.as_bytes()).map(Result::ok).collect();
    let none = || Error::Settings(format!("{} holds no CERTIFICATE in PEM form", path.display()));
    found.filter(|found| !found.is_empty()).ok_or_else(none)
}
