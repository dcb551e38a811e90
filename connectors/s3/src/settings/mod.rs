//! Turns `fs.s3a.*` keys, `AWS_*` variables and AWS profiles into the settings of one bucket.

mod credentials;
mod endpoint;
mod headers;
mod key_stores;
mod profile;
mod role;
mod sources;
#[cfg(test)]
mod tests;
mod timeouts;
mod unsupported;

use std::time::Duration;

use howdah_hadoop::{Configuration, Error, Result};
use url::Url;

pub(crate) use self::credentials::{Credentials, Source};
pub(crate) use self::endpoint::{Endpoint, is_region};
use self::headers::ObjectHeaders;
pub(crate) use self::key_stores::KeyStores;
pub(crate) use self::profile::ProfileChoice;
pub(crate) use self::role::Role;
use self::sources::{Environment, Sources};
use self::timeouts::Timeouts;

const MIN_PART_SIZE: u64 = 5 << 20;
pub(crate) const MAX_PART_SIZE: u64 = 5 << 30;

/// Everything needed to talk to one bucket. It holds secrets, so it has no `Debug`.
pub(crate) struct Settings {
    /// Never empty. The first that gives keys is used.
    pub credentials: Vec<Credentials>,
    pub endpoint: Endpoint,
    pub headers: ObjectHeaders,
    pub proxy: Option<Url>,
    pub requester_pays: bool,
    pub follows_region: bool,
    pub conditional_writes: bool,
    pub deletes_in_bulk: bool,
    pub lists_by_version_1: bool,
    pub block_size: u64,
    pub part_size: u64,
    pub timeouts: Timeouts,
    pub retry_limit: usize,
    pub retry_interval: Duration,
}

impl Settings {
    /// `given` takes the place of the list of providers.
    pub(crate) async fn read(
        bucket: &str,
        conf: &Configuration,
        key_stores: &KeyStores,
        environment: Environment<'_>,
        given: Option<Credentials>,
    ) -> Result<Self> {
        let is_name = bucket.starts_with(|c: char| c.is_ascii_alphanumeric())
            && bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        if !is_name {
            return Err(Error::invalid(format!(
                "{bucket:?} is not a bucket name; write s3a://BUCKET/PATH, and give any host in fs.s3a.endpoint"
            )));
        }
        let sources = Sources::new(bucket, conf, key_stores, environment).await;
        unsupported::refuse(&sources)?;
        Ok(Self {
            credentials: given.map_or_else(|| credentials::find(&sources), |given| Ok(vec![given]))?,
            endpoint: Endpoint::find(&sources)?,
            headers: ObjectHeaders::read(&sources)?,
            proxy: proxy(&sources)?,
            requester_pays: sources.flag("requester.pays.enabled")?.unwrap_or(false),
            follows_region: sources.flag("cross.region.access.enabled")?.unwrap_or(true),
            conditional_writes: sources.flag("create.conditional.enabled")?.unwrap_or(true),
            deletes_in_bulk: sources.flag("multiobjectdelete.enable")?.unwrap_or(true),
            lists_by_version_1: sources.get("list.version").as_deref() == Some("1"),
            block_size: sources.size("block.size", 32 << 20, 1, u64::MAX)?,
            part_size: sources.size("multipart.size", 8 << 20, 1, MAX_PART_SIZE)?.max(MIN_PART_SIZE),
            timeouts: Timeouts::read(&sources)?,
            retry_limit: sources.size("retry.limit", 10, 0, 1000)? as usize,
            retry_interval: sources.duration("retry.interval")?.unwrap_or(Duration::from_millis(200)),
        })
    }
}

fn proxy(sources: &Sources) -> Result<Option<Url>> {
    let Some(host) = sources.get("proxy.host") else { return Ok(None) };
    let scheme = if sources.flag("proxy.ssl.enabled")?.unwrap_or(false) { "https" } else { "http" };
    let port = sources.get("proxy.port").map(|port| format!(":{port}")).unwrap_or_default();
    let malformed = || Error::setting(sources.key("proxy.host"), "with fs.s3a.proxy.port, must make a host and a port");
    let mut url =
        Url::parse(&format!("{scheme}://{host}{port}")).ok().filter(|url| url.path() == "/").ok_or_else(malformed)?;
    if let Some(user) = sources.value(&sources.password_key("proxy.username")?) {
        // `Url` escapes every special character but the escape character.
        let password =
            sources.value(&sources.password_key("proxy.password")?).map(|password| password.replace('%', "%25"));
        url.set_username(&user.replace('%', "%25"))
            .and_then(|()| url.set_password(password.as_deref()))
            .map_err(|()| malformed())?;
    }
    Ok(Some(url))
}
