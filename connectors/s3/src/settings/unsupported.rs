//! The settings that change where data goes, or who may read it, in a way that this client cannot follow.

use howdah_hadoop::{Error, Result};

use super::credentials::PROVIDERS;
use super::sources::Sources;

const VERSION_4_SIGNERS: &[&str] = &["AWSS3V4SignerType", "AWS4SignerType", "AWS4UnsignedPayloadSignerType"];
const OWN_AUDITORS: &[&str] =
    &["org.apache.hadoop.fs.s3a.audit.impl.LoggingAuditor", "org.apache.hadoop.fs.s3a.audit.impl.NoopAuditor"];

/// Each setting, what it asks for, and the values that ask for nothing.
pub(super) const UNSUPPORTED: [(&str, &str, &[&str]); 16] = [
    ("access.grants.enabled", "S3 Access Grants", &["false"]),
    ("accesspoint.arn", "access points", &[]),
    ("accesspoint.required", "access points", &["false"]),
    ("assumed.role.arn", "a role without AssumedRoleCredentialProvider in fs.s3a.aws.credentials.provider", &[]),
    ("audit.execution.interceptors", "Java classes that see each request", &[]),
    ("audit.service.classname", "a custom auditor", OWN_AUDITORS),
    ("client.s3.custom.headers", "custom headers", &[]),
    ("custom.signers", "custom signers", &[]),
    ("delegation.token.binding", "delegation tokens", &[]),
    ("endpoint.fips", "choosing a FIPS endpoint (name one in fs.s3a.endpoint)", &["false"]),
    ("http.signer.enabled", "custom signers", &["false"]),
    ("input.stream.type", "a custom input stream", &["classic", "prefetch", "analytics", "default"]),
    ("proxy.domain", "NTLM proxies", &[]),
    ("s3.client.factory.impl", "a custom client", &["org.apache.hadoop.fs.s3a.DefaultS3ClientFactory"]),
    ("s3.signing-algorithm", "any signature but version 4", VERSION_4_SIGNERS),
    ("signing-algorithm", "any signature but version 4", VERSION_4_SIGNERS),
];

pub(super) fn refuse(sources: &Sources) -> Result<()> {
    for (name, feature, harmless) in UNSUPPORTED {
        let Some(value) = sources.get(name) else { continue };
        if !harmless.iter().any(|known| known.eq_ignore_ascii_case(&value)) && takes_effect(name, sources)? {
            let key = sources.key(name);
            let reason =
                format!("Howdah does not support {feature}, and will not ignore it; to go on without, pass -D {key}=");
            return Err(Error::setting(key, reason));
        }
    }
    Ok(())
}

/// Some settings count only together with another.
fn takes_effect(name: &str, sources: &Sources) -> Result<bool> {
    // Where the site chooses, each bucket's choice is checked. Where it does not, it evidently meant this one.
    let site_chooses = |choice: &str| {
        let is_choice = |key: &str| key.starts_with("fs.s3a.") && key.ends_with(choice);
        sources.conf.entries().iter().any(|(key, value)| is_choice(key) && !value.is_empty())
    };
    Ok(match name {
        "assumed.role.arn" => !site_chooses(PROVIDERS),
        "custom.signers" => !site_chooses("signing-algorithm"),
        "audit.execution.interceptors" | "audit.service.classname" => sources.flag("audit.enabled")? != Some(false),
        "proxy.domain" => sources.get("proxy.host").is_some(),
        "signing-algorithm" => sources.get("s3.signing-algorithm").is_none(),
        _ => true,
    })
}
