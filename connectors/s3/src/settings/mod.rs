//! Turns `fs.s3a.*` keys, `AWS_*` variables and AWS profiles into the settings of one bucket.

mod credentials;
mod endpoint;
mod profile;
#[cfg(test)]
mod tests;

use std::time::Duration;

use howdah_hadoop::{Configuration, Error, Result};
use object_store::aws::AmazonS3ConfigKey;
use object_store::{BackoffConfig, RetryConfig};
use url::Url;

pub(crate) use self::credentials::Credentials;
pub(crate) use self::endpoint::Endpoint;
use crate::upload::{MAX_PART_SIZE, MIN_PART_SIZE};

/// Settings that guard data or identity and that this client cannot honour, with what they ask for.
const UNSUPPORTED: [(&str, &str); 11] = [
    ("access.grants.enabled", "S3 Access Grants"),
    ("accesspoint.arn", "access points"),
    ("accesspoint.required", "access points"),
    ("acl.default", "canned ACLs"),
    ("assumed.role.arn", "assuming a role"),
    ("custom.signers", "custom signers"),
    ("delegation.token.binding", "delegation tokens"),
    ("encryption.context", "a KMS encryption context"),
    ("endpoint.fips", "choosing a FIPS endpoint (name one in fs.s3a.endpoint)"),
    ("proxy.domain", "NTLM proxies"),
    ("security.credential.provider.path", "Java key stores"),
];

/// Everything needed to talk to one bucket. It holds secrets, so it has no `Debug`.
pub(crate) struct Settings {
    pub credentials: Credentials,
    pub endpoint: Endpoint,
    pub encryption: Vec<(AmazonS3ConfigKey, String)>,
    pub proxy: Option<Url>,
    pub requester_pays: bool,
    pub conditional_writes: bool,
    pub block_size: u64,
    pub part_size: u64,
    pub connect_timeout: Duration,
    pub request_timeout: Duration,
    pub retry: RetryConfig,
}

/// Reads an environment variable. It is an argument so that tests need not change the process's own.
type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The places that one bucket's settings come from.
struct Sources<'a> {
    bucket: &'a str,
    conf: &'a Configuration,
    environment: Environment<'a>,
}

impl Sources<'_> {
    /// The full key that decides the first of `names` to be set. Any of the bucket's own beats the shared ones.
    fn key_of_any(&self, names: &[&str]) -> String {
        let own = names.iter().map(|name| format!("fs.s3a.bucket.{}.{name}", self.bucket));
        let shared = names.iter().map(|name| format!("fs.s3a.{name}"));
        own.chain(shared).find(|key| self.conf.get(key).is_some()).unwrap_or_else(|| format!("fs.s3a.{}", names[0]))
    }

    fn key(&self, name: &str) -> String {
        self.key_of_any(&[name])
    }

    fn value(&self, key: &str) -> Option<String> {
        self.conf.get(key).filter(|value| !value.is_empty())
    }

    fn get(&self, name: &str) -> Option<String> {
        self.value(&self.key(name))
    }

    fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.conf.get_bool(&self.key(name))
    }

    /// S3A takes a time of zero to mean its default.
    fn duration(&self, names: &[&str], default: Duration) -> Result<Duration> {
        Ok(self.conf.get_duration(&self.key_of_any(names))?.filter(|time| !time.is_zero()).unwrap_or(default))
    }

    fn size(&self, name: &str, default: u64, least: u64, most: u64) -> Result<u64> {
        let key = self.key(name);
        match self.conf.get_size(&key)?.unwrap_or(default) {
            size if size < least => Err(Error::setting(key, format!("must be at least {least}"))),
            size if size > most => Err(Error::setting(key, format!("must be at most {most}"))),
            size => Ok(size),
        }
    }

    fn variable(&self, name: &str) -> Option<String> {
        (self.environment)(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }
}

impl Settings {
    pub(crate) fn read(bucket: &str, conf: &Configuration, environment: Environment) -> Result<Self> {
        let is_name = bucket.starts_with(|c: char| c.is_ascii_alphanumeric())
            && bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        if !is_name {
            return Err(Error::invalid(format!(
                "{bucket:?} is not a bucket name; write s3a://BUCKET/PATH, and give any host in fs.s3a.endpoint"
            )));
        }
        let sources = Sources { bucket, conf, environment };
        refuse_unsupported(&sources)?;

        let request_timeout =
            sources.duration(&["connection.request.timeout", "connection.timeout"], Duration::from_secs(200))?;
        let init_backoff = sources.duration(&["retry.interval"], Duration::from_millis(200))?;
        Ok(Self {
            credentials: Credentials::find(&sources)?,
            endpoint: Endpoint::find(&sources)?,
            encryption: encryption(&sources)?,
            proxy: proxy(&sources)?,
            requester_pays: sources.flag("requester.pays.enabled")?.unwrap_or(false),
            conditional_writes: sources.flag("create.conditional.enabled")?.unwrap_or(true),
            block_size: sources.size("block.size", 32 << 20, 1, u64::MAX)?,
            part_size: sources.size("multipart.size", 8 << 20, 1, MAX_PART_SIZE)?.max(MIN_PART_SIZE),
            connect_timeout: sources.duration(&["connection.establish.timeout"], Duration::from_secs(5))?,
            request_timeout,
            retry: RetryConfig {
                max_retries: sources.size("retry.limit", 10, 0, 1000)? as usize,
                retry_timeout: (request_timeout * 2).max(Duration::from_secs(180)),
                backoff: BackoffConfig {
                    init_backoff,
                    max_backoff: init_backoff.max(Duration::from_secs(10)),
                    base: 2.0,
                },
            },
        })
    }
}

fn refuse_unsupported(sources: &Sources) -> Result<()> {
    let refuse = |name: &str, feature: &str| {
        let key = sources.key(name);
        let reason =
            format!("Howdah does not support {feature}, and will not ignore it; to go on without, pass -D {key}=");
        Err(Error::setting(key, reason))
    };
    for (name, feature) in UNSUPPORTED {
        if sources.get(name).is_some_and(|value| !value.eq_ignore_ascii_case("false")) {
            return refuse(name, feature);
        }
    }
    for name in ["signing-algorithm", "s3.signing-algorithm"] {
        if sources.get(name).is_some_and(|signer| !["AWSS3V4SignerType", "AWS4SignerType"].contains(&signer.as_str())) {
            return refuse(name, "any signature but version 4");
        }
    }
    Ok(())
}

fn encryption(sources: &Sources) -> Result<Vec<(AmazonS3ConfigKey, String)>> {
    let algorithm_key = sources.key_of_any(&["encryption.algorithm", "server-side-encryption-algorithm"]);
    let key_key = sources.key_of_any(&["encryption.key", "server-side-encryption.key"]);
    let key = sources.value(&key_key);
    let algorithm = sources.value(&algorithm_key).map(|name| name.to_ascii_uppercase());
    let (kind, key_option) = match (algorithm.as_deref(), &key) {
        (None, None) => return Ok(Vec::new()),
        (None, Some(_)) => return Err(Error::setting(key_key, format!("is set, but {algorithm_key} is not"))),
        (Some("AES256" | "SSE-S3"), None) => ("AES256", ""),
        (Some("AES256" | "SSE-S3"), Some(_)) => return Err(Error::setting(key_key, "must be unset for AES256")),
        (Some("SSE-KMS"), _) => ("aws:kms", "aws_sse_kms_key_id"),
        (Some("DSSE-KMS"), _) => ("aws:kms:dsse", "aws_sse_kms_key_id"),
        (Some("SSE-C"), Some(_)) => ("sse-c", "aws_sse_customer_key_base64"),
        (Some("SSE-C"), None) => return Err(Error::setting(key_key, "must hold a Base64 key for SSE-C")),
        (Some(_), _) => {
            let reason = "Howdah supports only encryption by the server: AES256, SSE-KMS, DSSE-KMS or SSE-C";
            return Err(Error::setting(algorithm_key, reason));
        }
    };
    [("aws_server_side_encryption", kind.to_owned())]
        .into_iter()
        .chain(key.map(|key| (key_option, key)))
        .map(|(option, value)| Ok((option.parse().map_err(|error| Error::setting(&algorithm_key, error))?, value)))
        .collect()
}

fn proxy(sources: &Sources) -> Result<Option<Url>> {
    let Some(host) = sources.get("proxy.host") else { return Ok(None) };
    let scheme = if sources.flag("proxy.ssl.enabled")?.unwrap_or(false) { "https" } else { "http" };
    let port = sources.get("proxy.port").map(|port| format!(":{port}")).unwrap_or_default();
    let malformed = || Error::setting(sources.key("proxy.host"), "with fs.s3a.proxy.port, must make a host and a port");
    let mut url =
        Url::parse(&format!("{scheme}://{host}{port}")).ok().filter(|url| url.path() == "/").ok_or_else(malformed)?;
    if let Some(user) = sources.get("proxy.username") {
        // `Url` escapes every special character but the escape character.
        let password = sources.get("proxy.password").map(|password| password.replace('%', "%25"));
        url.set_username(&user.replace('%', "%25"))
            .and_then(|()| url.set_password(password.as_deref()))
            .map_err(|()| malformed())?;
    }
    Ok(Some(url))
}
