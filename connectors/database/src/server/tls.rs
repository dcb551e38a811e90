//! What a URL asks of TLS. The driver reads the certificates, so executors need no copy.

use std::path::PathBuf;

use howdah_hadoop::{Error, Result};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};

use super::parameters::{Parameters, choose};
use crate::dialect::Dialect;
use crate::error::refuse;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) enum TlsMode {
    Disable,
    Prefer,
    Require,
    VerifyAuthority,
    VerifyHost,
}

const MODES: &[(&str, TlsMode)] = &[
    ("disable", TlsMode::Disable),
    ("allow", TlsMode::Prefer),
    ("prefer", TlsMode::Prefer),
    ("require", TlsMode::Require),
    ("verify-ca", TlsMode::VerifyAuthority),
    ("verify-full", TlsMode::VerifyHost),
    ("DISABLED", TlsMode::Disable),
    ("PREFERRED", TlsMode::Prefer),
    ("REQUIRED", TlsMode::Require),
    ("VERIFY_IDENTITY", TlsMode::VerifyHost),
    ("trust", TlsMode::Require),
];

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tls {
    pub(crate) mode: TlsMode,
    /// With none, those of the machine.
    authorities: Option<Vec<u8>>,
    pub(crate) certificate: Option<Vec<u8>>,
}

impl Tls {
    /// Also gives the key of the client's certificate.
    pub(super) fn take(
        dialect: Dialect,
        is_for_mariadb: bool,
        from: &mut Parameters,
    ) -> Result<(Self, Option<Vec<u8>>)> {
        let named = from.choice("sslmode", MODES)?;
        let (mut mode, mut authorities) = match dialect {
            Dialect::Postgres => postgres(named, from)?,
            Dialect::MySql => mysql(named, is_for_mariadb, from)?,
        };
        let (certificate, key) = (from.take("sslcert"), from.take("sslkey"));
        if certificate.is_some() != key.is_some() {
            refuse!("the database parameters sslcert and sslkey go together");
        }
        // Whoever names an authority wants it used.
        if mode != TlsMode::Disable && mode != TlsMode::VerifyHost && authorities.is_some() {
            mode = TlsMode::VerifyAuthority;
        }
        if authorities.take_if(|file| file.as_os_str() == "system").is_some() && mode != TlsMode::Disable {
            mode = TlsMode::VerifyHost;
        }
        if mode == TlsMode::VerifyAuthority && authorities.is_none() {
            refuse!("anyone can get a certificate from a public authority; name yours with sslrootcert=FILE");
        }
        let (certificate, key) = (certificate.map(PathBuf::from), key.map(PathBuf::from));
        Ok((Self { mode, authorities: read(authorities)?, certificate: read(certificate)? }, read(key)?))
    }

    /// The certificates that a server's must lead to.
    pub(crate) fn authorities(&self) -> Result<Vec<CertificateDer<'static>>> {
        match &self.authorities {
            Some(file) => certificates(file, "sslrootcert"),
            None => Ok(rustls_native_certs::load_native_certs().certs),
        }
    }
}

pub(crate) fn certificates(file: &[u8], parameter: &str) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_slice_iter(file).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => refuse!("the file that {parameter} names holds no certificate in PEM"),
    }
}

fn read(file: Option<PathBuf>) -> Result<Option<Vec<u8>>> {
    file.map(|file| std::fs::read(&file).map_err(|error| Error::io("read", file.display(), error))).transpose()
}

fn postgres(named: Option<TlsMode>, from: &mut Parameters) -> Result<(TlsMode, Option<PathBuf>)> {
    const FACTORIES: &[(&str, bool)] = &[
        ("org.postgresql.ssl.LibPQFactory", true),
        ("org.postgresql.ssl.DefaultJavaSSLFactory", true),
        ("org.postgresql.ssl.NonValidatingFactory", false),
    ];
    from.choice("gssEncMode", &[("disable", ()), ("allow", ()), ("prefer", ())])?;
    let verifies = from.choice("sslfactory", FACTORIES)?.unwrap_or(true);
    let mode = match (named, from.flag("ssl")?, std::env::var("PGSSLMODE")) {
        (Some(mode), ..) => mode,
        (None, Some(true), _) if verifies => TlsMode::VerifyHost,
        (None, Some(true), _) => TlsMode::Require,
        (None, _, Ok(mode)) => choose("PGSSLMODE", &mode, MODES)?,
        (None, ..) => TlsMode::Prefer,
    };
    let usual = || {
        let at_home = std::env::home_dir().map(|home| home.join(".postgresql/root.crt")).filter(|file| file.exists());
        std::env::var_os("PGSSLROOTCERT").map(PathBuf::from).or(at_home).filter(|_| mode >= TlsMode::VerifyAuthority)
    };
    Ok((mode, from.take("sslrootcert").map(PathBuf::from).or_else(usual)))
}

fn mysql(named: Option<TlsMode>, is_for_mariadb: bool, from: &mut Parameters) -> Result<(TlsMode, Option<PathBuf>)> {
    for name in ["enabledTLSProtocols", "tlsVersions", "enabledSslProtocolSuites"] {
        if from.take(name).is_some_and(|versions| !versions.contains("TLSv1.2")) {
            refuse!("the database parameter {name} must allow TLSv1.2, since Howdah offers 1.2 and 1.3");
        }
    }
    let (uses, requires) = (from.flag("useSSL")?, from.flag("requireSSL")? == Some(true));
    let verifies = from.flag("verifyServerCertificate")?.or(from.flag("trustServerCertificate")?.map(|it| !it));
    let checks_host = from.flag("disableSslHostnameVerification")? != Some(true);
    let authorities = from.take("sslrootcert").or(from.take("serverSslCert")).or(from.take("ssl-ca"));
    let mode = match named {
        Some(mode) => mode,
        None if uses == Some(false) && !requires => TlsMode::Disable,
        None if verifies.unwrap_or(is_for_mariadb && uses == Some(true)) => match checks_host {
            true => TlsMode::VerifyHost,
            false => TlsMode::VerifyAuthority,
        },
        None if requires || uses == Some(true) => TlsMode::Require,
        None => TlsMode::Prefer,
    };
    // The client asks for the server's public key whenever it logs in without TLS.
    let mode = match (from.flag("allowPublicKeyRetrieval")?, mode) {
        (Some(false), TlsMode::Disable) => refuse!("allowPublicKeyRetrieval=false is supported only with TLS"),
        (Some(false), TlsMode::Prefer) => TlsMode::Require,
        _ => mode,
    };
    Ok((mode, authorities.map(PathBuf::from)))
}
