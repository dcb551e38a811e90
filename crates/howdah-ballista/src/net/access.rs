//! Who may use a cluster: its shared secret and its certificates.

use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderMap, HeaderName};
use subtle::ConstantTimeEq;
use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};

use crate::{Error, Result};

/// Precedes the secret in `user-agent`, the only header that Ballista's own clients let a plugin set.
const AGENT_PREFIX: &str = "howdah-secret/";

/// How a process proves that it belongs to a cluster, and what it demands of others.
#[derive(Clone, Default)]
pub struct Access {
    /// Demanded of every request, and sent with every request. Visible ASCII, with no spaces.
    pub secret: Option<String>,
    /// Encrypts every connection.
    pub tls: Option<Tls>,
    /// Allows listening beyond loopback with no secret.
    pub insecure: bool,
}

/// The PEM files for TLS.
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
    /// Reads `HOWDAH_SECRET` or `HOWDAH_SECRET_FILE`, and `HOWDAH_TLS_CA`, `HOWDAH_TLS_CERT` and `HOWDAH_TLS_KEY`.
    /// An empty variable counts as unset.
    pub fn from_env() -> Result<Self> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let path = |name| variable(name).map(PathBuf::from);
        let secret = match (variable("HOWDAH_SECRET"), path("HOWDAH_SECRET_FILE")) {
            (Some(_), Some(_)) => {
                return Err(Error::Settings("both HOWDAH_SECRET and HOWDAH_SECRET_FILE are set; keep one".into()));
            }
            (Some(secret), None) => Some(secret.to_string_lossy().trim().to_owned()),
            (None, Some(file)) => Some(Self::read_secret(&file)?),
            (None, None) => None,
        };
        let tls = match (path("HOWDAH_TLS_CA"), path("HOWDAH_TLS_CERT"), path("HOWDAH_TLS_KEY")) {
            (Some(ca), certificate, key) => Some(Tls { certificate, key, ca }),
            (None, None, None) => None,
            (None, ..) => {
                return Err(Error::Settings(
                    "TLS needs HOWDAH_TLS_CA too: the PEM file of the authority that signed the certificates".into(),
                ));
            }
        };
        Ok(Self { secret, tls, insecure: false })
    }

    /// Reads a secret from a file, without the line end or byte order mark that an editor may have added.
    pub fn read_secret(file: &Path) -> Result<String> {
        let text = fs::read_to_string(file).map_err(Error::setup(format!("read the secret in {}", file.display())))?;
        Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
    }

    /// For a cluster that only this process and its children may use.
    pub(crate) fn private() -> Self {
        Self { secret: Some(uuid::Uuid::new_v4().simple().to_string()), ..Self::default() }
    }

    pub(super) fn checked_secret(&self) -> Result<Option<Secret>> {
        match &self.secret {
            Some(secret) if secret.is_empty() || !secret.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(Error::Settings(
                    "the secret must be one word of visible ASCII; make one with `openssl rand -hex 32`".into(),
                ))
            }
            secret => Ok(secret.as_deref().map(|secret| Secret(secret.into()))),
        }
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Access")
            .field("secret", &self.secret.as_ref().map(|_| "<hidden>"))
            .field("tls", &self.tls)
            .field("insecure", &self.insecure)
            .finish()
    }
}

impl Tls {
    pub(super) fn client(&self) -> Result<ClientTlsConfig> {
        Ok(ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read_pem(&self.ca, "CERTIFICATE")?)))
    }

    pub(super) fn server(&self) -> Result<ServerTlsConfig> {
        let (Some(certificate), Some(key)) = (&self.certificate, &self.key) else {
            return Err(Error::Settings(
                "a scheduler or executor with TLS needs a certificate: set HOWDAH_TLS_CERT and HOWDAH_TLS_KEY".into(),
            ));
        };
        let identity = Identity::from_pem(read_pem(certificate, "CERTIFICATE")?, read_pem(key, "PRIVATE KEY")?);
        Ok(ServerTlsConfig::new().identity(identity))
    }
}

/// A file with no such section would otherwise pass as an empty list, and fail only at the first connection.
fn read_pem(path: &Path, section: &str) -> Result<String> {
    let text = fs::read_to_string(path).map_err(Error::setup(format!("read the PEM file {}", path.display())))?;
    if !text.contains(&format!("{section}-----")) {
        return Err(Error::Settings(format!("{} holds no {section} in PEM form", path.display())));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// A secret that fits in a header.
#[derive(Clone)]
pub(super) struct Secret(std::sync::Arc<str>);

impl Secret {
    pub(super) fn user_agent(&self) -> String {
        format!("{AGENT_PREFIX}{}", self.0)
    }

    pub(super) fn is_in(&self, headers: &HeaderMap) -> bool {
        let word_after =
            |name: HeaderName, prefix: &str| headers.get(name)?.to_str().ok()?.strip_prefix(prefix)?.split(' ').next();
        [word_after(AUTHORIZATION, "Bearer "), word_after(USER_AGENT, AGENT_PREFIX)]
            .into_iter()
            .flatten()
            .any(|offered| offered.as_bytes().ct_eq(self.0.as_bytes()).into())
    }
}
