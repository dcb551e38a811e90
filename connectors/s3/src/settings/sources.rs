//! The places that one bucket's settings come from, in S3A's order.

use std::time::Duration;

use howdah_hadoop::{Configuration, Error, Result};

use super::key_stores::KeyStores;
use super::profile::{Profile, ProfileChoice};

pub(super) const CLEAR_TEXT: &str = "hadoop.security.credential.clear-text-fallback";

/// Reads an environment variable. It is an argument so that tests need not change the process's own.
pub(super) type Environment<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);

pub(super) struct Sources<'a> {
    pub bucket: &'a str,
    pub conf: &'a Configuration,
    pub key_stores: &'a KeyStores,
    environment: Environment<'a>,
    /// One that cannot be read matters only to those who take their credentials from it.
    pub profile: Result<Profile>,
}

impl<'a> Sources<'a> {
    pub(super) async fn new(
        bucket: &'a str,
        conf: &'a Configuration,
        key_stores: &'a KeyStores,
        environment: Environment<'a>,
    ) -> Self {
        let unread = Self { bucket, conf, key_stores, environment, profile: Err(Error::not_found("the AWS profile")) };
        Self { profile: unread.profile_choice().load().await, ..unread }
    }

    pub(super) fn profile_choice(&self) -> ProfileChoice {
        let in_home = |file| self.variable("HOME").map(|home| format!("{home}/.aws/{file}"));
        ProfileChoice {
            name: self.get("auth.profile.name").or_else(|| self.variable("AWS_PROFILE")),
            config: self.variable("AWS_CONFIG_FILE").or_else(|| in_home("config")),
            credentials: (self.get("auth.profile.file").or_else(|| self.variable("AWS_SHARED_CREDENTIALS_FILE")))
                .or_else(|| in_home("credentials")),
        }
    }

    /// The full key that decides the setting `name`.
    pub(super) fn key(&self, name: &str) -> String {
        self.conf.s3a_key(self.bucket, name)
    }

    /// Like [`key`](Self::key), for a setting that S3A looks for in key stores too.
    pub(super) fn password_key(&self, name: &str) -> Result<String> {
        let first = self.first_password(Configuration::s3a_keys(self.bucket, name))?;
        Ok(if self.key_stores.get(&first).is_some() { first } else { self.key(name) })
    }

    /// The first of `keys` that is stored or set, or else the last.
    pub(super) fn first_password(&self, mut keys: Vec<String>) -> Result<String> {
        for key in &keys {
            if self.key_stores.open(key, self.conf)? {
                return Ok(key.clone());
            }
            if self.value(key).is_some() && self.conf.get_bool(CLEAR_TEXT)? == Some(false) {
                return Err(Error::setting(CLEAR_TEXT, format!("forbids reading {key} from the settings; unset one")));
            }
            if self.conf.get(key).is_some() {
                return Ok(key.clone());
            }
        }
        Ok(keys.pop().unwrap_or_default())
    }

    pub(super) fn value(&self, key: &str) -> Option<String> {
        self.key_stores.get(key).or_else(|| self.conf.get(key)).filter(|value| !value.is_empty())
    }

    pub(super) fn get(&self, name: &str) -> Option<String> {
        self.value(&self.key(name))
    }

    pub(super) fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.conf.get_bool(&self.key(name))
    }

    pub(super) fn duration(&self, name: &str) -> Result<Option<Duration>> {
        self.conf.get_duration(&self.key(name))
    }

    pub(super) fn size(&self, name: &str, default: u64, least: u64, most: u64) -> Result<u64> {
        let key = self.key(name);
        match self.conf.get_size(&key)?.unwrap_or(default) {
            size if size < least => Err(Error::setting(key, format!("must be at least {least}"))),
            size if size > most => Err(Error::setting(key, format!("must be at most {most}"))),
            size => Ok(size),
        }
    }

    pub(super) fn variable(&self, name: &str) -> Option<String> {
        (self.environment)(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }
}

/// The items of one of Hadoop's lists.
pub(super) fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty())
}
