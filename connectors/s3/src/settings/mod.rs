//! Turns `fs.s3a.*` keys, `AWS_*` variables and AWS profiles into the settings of one bucket.

mod credentials;
mod endpoint;
mod headers;
mod key_stores;
mod profile;
#[cfg(test)]
mod tests;
mod timeouts;
mod unsupported;

use std::time::Duration;

use howdah_hadoop::{Configuration, Error, Result};
use url::Url;

pub(crate) use self::credentials::Credentials;
use self::endpoint::Endpoint;
pub(crate) use self::endpoint::is_region;
use self::headers::ObjectHeaders;
pub(crate) use self::key_stores::KeyStores;
use self::timeouts::Timeouts;
use crate::upload::{MAX_PART_SIZE, MIN_PART_SIZE};

const CLEAR_TEXT: &str = "hadoop.security.credential.clear-text-fallback";

/// Everything needed to talk to one bucket. It holds secrets, so it has no `Debug`.
pub(crate) struct Settings {
    pub credentials: Credentials,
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

/// Reads an environment variable. It is an argument so that tests need not change the process's own.
type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The places that one bucket's settings come from.
struct Sources<'a> {
    bucket: &'a str,
    conf: &'a Configuration,
    key_stores: &'a KeyStores,
    environment: Environment<'a>,
}

impl Sources<'_> {
    /// The full key that decides the setting `name`.
    fn key(&self, name: &str) -> String {
        self.conf.s3a_key(self.bucket, name)
    }

    /// Like [`key`](Self::key), for a setting that S3A looks for in key stores too.
    fn password_key(&self, name: &str) -> Result<String> {
        self.first_password(Configuration::s3a_keys(self.bucket, name))?;
        Ok(self.key(name))
    }

    /// The first of `keys` that is set, or else the last. Fails if S3A would find another value first.
    fn first_password(&self, mut keys: Vec<String>) -> Result<String> {
        for key in &keys {
            self.key_stores.refuse_if_held(key)?;
            if self.value(key).is_some() && self.conf.get_bool(CLEAR_TEXT)? == Some(false) {
                return Err(Error::setting(CLEAR_TEXT, format!("forbids reading {key} from the settings; unset one")));
            }
            if self.conf.get(key).is_some() {
                return Ok(key.clone());
            }
        }
        Ok(keys.pop().unwrap_or_default())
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

    fn duration(&self, name: &str) -> Result<Option<Duration>> {
        self.conf.get_duration(&self.key(name))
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
    pub(crate) fn read(
        bucket: &str,
        conf: &Configuration,
        key_stores: &KeyStores,
        environment: Environment,
    ) -> Result<Self> {
        let is_name = bucket.starts_with(|c: char| c.is_ascii_alphanumeric())
            && bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        if !is_name {
            return Err(Error::invalid(format!(
                "{bucket:?} is not a bucket name; write s3a://BUCKET/PATH, and give any host in fs.s3a.endpoint"
            )));
        }
        let sources = Sources { bucket, conf, key_stores, environment };
        unsupported::refuse(&sources)?;
        Ok(Self {
            credentials: Credentials::find(&sources)?,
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

/// The items of one of Hadoop's lists.
fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty())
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
