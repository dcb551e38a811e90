//! Hadoop's client settings for one cluster, read and checked once.

use std::str::FromStr;
use std::time::Duration;

use howdah_hadoop::{Configuration, Error, Result};

const DEFAULT_PORT: u16 = 8020;

/// A level of `hadoop.rpc.protection`, as its bit in SASL's negotiation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protection {
    Authentication = 1,
    Integrity = 2,
    Privacy = 4,
}

#[derive(Debug, Clone)]
pub(crate) struct Kerberos {
    /// The acceptable levels, best first.
    pub(crate) protection: Vec<Protection>,
    pub(crate) allow_simple: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Settings {
    /// The nameservice or host, as paths give it.
    pub(crate) authority: String,
    /// Each NameNode's `host:port`; never empty.
    pub(crate) namenodes: Vec<String>,
    /// Whether each name in `namenodes` stands for all the addresses that DNS gives it.
    pub(crate) resolve_namenodes: bool,
    pub(crate) random_order: bool,
    pub(crate) kerberos: Option<Kerberos>,
    pub(crate) connect_timeout: Duration,
    /// The limit of the first call, which is where a wrong address shows.
    pub(crate) first_call_timeout: Duration,
    pub(crate) call_timeout: Duration,
    pub(crate) socket_timeout: Duration,
    pub(crate) failover_attempts: u32,
    pub(crate) first_pause: Duration,
    pub(crate) longest_pause: Duration,
    pub(crate) use_datanode_hostname: bool,
    pub(crate) block_size: Option<u64>,
    pub(crate) replication: Option<u32>,
    pub(crate) umask: u32,
}

impl Settings {
    pub(crate) fn new(authority: &str, conf: &Configuration) -> Result<Self> {
        // Hadoop takes zero to mean no limit, which would let a job hang.
        let timeout = |key| Ok::<_, Error>(conf.get_duration(key)?.filter(|limit| !limit.is_zero()));
        let flag = |key: &str| Ok::<_, Error>(conf.get_bool(key)?.unwrap_or(false));
        let call_timeout = timeout("ipc.client.rpc-timeout.ms")?;
        Ok(Self {
            authority: authority.to_owned(),
            namenodes: namenodes(authority, conf)?,
            resolve_namenodes: flag(&format!("dfs.client.failover.resolve-needed.{authority}"))?,
            random_order: flag(&format!("dfs.client.failover.random.order.{authority}"))?
                || flag("dfs.client.failover.random.order")?,
            kerberos: kerberos(conf)?,
            connect_timeout: timeout("ipc.client.connect.timeout")?.unwrap_or(Duration::from_secs(5)),
            first_call_timeout: call_timeout.unwrap_or(Duration::from_secs(15)),
            call_timeout: call_timeout.unwrap_or(Duration::from_secs(60)),
            socket_timeout: timeout("dfs.client.socket-timeout")?.unwrap_or(Duration::from_secs(60)),
            failover_attempts: number(conf, "dfs.client.failover.max.attempts")?.unwrap_or(15),
            first_pause: timeout("dfs.client.failover.sleep.base.millis")?.unwrap_or(Duration::from_millis(500)),
            longest_pause: timeout("dfs.client.failover.sleep.max.millis")?.unwrap_or(Duration::from_secs(15)),
            use_datanode_hostname: flag("dfs.client.use.datanode.hostname")?,
            block_size: block_size(conf)?,
            replication: number::<std::num::NonZeroU16>(conf, "dfs.replication")?.map(|count| count.get().into()),
            umask: umask(conf)?,
        })
    }

    /// How long to wait before trying again, after `earlier` such waits.
    pub(crate) fn pause(&self, earlier: u32) -> Duration {
        self.first_pause.saturating_mul(2u32.saturating_pow(earlier)).min(self.longest_pause)
    }

    /// The limit of one step of a read or write, which may ask the NameNode and wait out three DataNodes.
    pub(crate) fn transfer_timeout(&self) -> Duration {
        self.call_timeout.saturating_add(self.socket_timeout.saturating_mul(3))
    }
}

pub(crate) fn text(conf: &Configuration, key: &str) -> Option<String> {
    conf.get(key).filter(|value| !value.is_empty())
}

fn list(conf: &Configuration, key: &str) -> Vec<String> {
    let value = conf.get(key).unwrap_or_default();
    value.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

fn number<T: FromStr>(conf: &Configuration, key: &str) -> Result<Option<T>> {
    let parse =
        |value: String| value.parse().map_err(|_| Error::setting(key, format!("'{value}' is not a usable count")));
    text(conf, key).map(parse).transpose()
}

/// The NameNodes of a nameservice, or else the one that `authority` names.
fn namenodes(authority: &str, conf: &Configuration) -> Result<Vec<String>> {
    let address_key = format!("dfs.namenode.rpc-address.{authority}");
    let members = list(conf, &format!("dfs.ha.namenodes.{authority}"));
    if !members.is_empty() {
        let address = |member: &String| {
            let key = format!("{address_key}.{member}");
            let missing =
                || Error::setting(&key, format!("not set, though dfs.ha.namenodes.{authority} lists {member}"));
            with_port(&text(conf, &key).ok_or_else(missing)?)
        };
        return members.iter().map(address).collect();
    }
    Ok(vec![with_port(text(conf, &address_key).as_deref().unwrap_or(authority))?])
}

fn with_port(address: &str) -> Result<String> {
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => (host, port.parse().ok()),
        _ => (address, Some(DEFAULT_PORT)),
    };
    match port {
        Some(port) if !host.is_empty() => Ok(format!("{}:{port}", host.to_ascii_lowercase())),
        _ => Err(Error::invalid(format!("'{address}' does not name a NameNode; write hdfs://HOST:PORT/path"))),
    }
}

fn kerberos(conf: &Configuration) -> Result<Option<Kerberos>> {
    const METHOD: &str = "hadoop.security.authentication";
    const PROTECTION: &str = "hadoop.rpc.protection";
    match text(conf, METHOD).map(|method| method.to_ascii_lowercase()).as_deref() {
        None | Some("simple") => return Ok(None),
        Some("kerberos") => {}
        Some(other) => return Err(Error::setting(METHOD, format!("'{other}' is neither simple nor kerberos"))),
    }
    let level = |name: &String| match name.to_ascii_lowercase().as_str() {
        "authentication" => Ok(Protection::Authentication),
        "integrity" => Ok(Protection::Integrity),
        "privacy" => Ok(Protection::Privacy),
        _ => Err(Error::setting(PROTECTION, format!("'{name}' is not authentication, integrity or privacy"))),
    };
    let mut protection = list(conf, PROTECTION).iter().map(level).collect::<Result<Vec<_>>>()?;
    if protection.is_empty() {
        protection = vec![Protection::Privacy, Protection::Integrity, Protection::Authentication];
    }
    let allow_simple = conf.get_bool("ipc.client.fallback-to-simple-auth-allowed")?.unwrap_or(false);
    Ok(Some(Kerberos { protection, allow_simple }))
}

fn block_size(conf: &Configuration) -> Result<Option<u64>> {
    const KEY: &str = "dfs.blocksize";
    match conf.get_size(KEY)? {
        Some(size) if size == 0 || size % 512 != 0 => {
            Err(Error::setting(KEY, format!("{size} is not a multiple of 512, the bytes that one checksum covers")))
        }
        size => Ok(size),
    }
}

/// Reads an octal mask such as `027`, or what it permits, such as `u=rwx,g=rx,o=`.
fn umask(conf: &Configuration) -> Result<u32> {
    const KEY: &str = "fs.permissions.umask-mode";
    let Some(value) = text(conf, KEY) else { return Ok(0o022) };
    let bits = |letters: &str, meaning: &[(char, u32)]| {
        letters.chars().try_fold(0, |all, letter| Some(all | meaning.iter().find(|(name, _)| *name == letter)?.1))
    };
    let symbolic = || {
        value.split(',').try_fold(0o777, |mask, clause| {
            let (who, may) = clause.trim().split_once('=')?;
            let who = bits(who, &[('u', 0o700), ('g', 0o070), ('o', 0o007), ('a', 0o777)])?;
            Some(mask & !(who & bits(may, &[('r', 0o444), ('w', 0o222), ('x', 0o111)])?))
        })
    };
    let mask = u32::from_str_radix(&value, 8).ok().filter(|mask| *mask <= 0o777).or_else(symbolic);
    mask.ok_or_else(|| Error::setting(KEY, format!("'{value}' is not a mask such as 022 or u=rwx,g=rx,o=")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(authority: &str, entries: &[(&str, &str)]) -> Result<Settings> {
        let mut conf = Configuration::default();
        entries.iter().for_each(|(key, value)| conf.set(key, value).unwrap());
        Settings::new(authority, &conf)
    }

    #[test]
    fn a_host_without_a_port_gets_the_default_one() {
        for (authority, address) in [("Master", "master:8020"), ("master:9000", "master:9000"), ("[::1]", "[::1]:8020")]
        {
            assert_eq!(settings(authority, &[]).unwrap().namenodes, [address]);
        }
    }

    #[test]
    fn a_nameservice_names_its_namenodes() {
        let site = [
            ("dfs.ha.namenodes.ha", "a, b"),
            ("dfs.namenode.rpc-address.ha.a", "one:1"),
            ("dfs.namenode.rpc-address.ha.b", "two"),
            ("dfs.namenode.rpc-address.plain", "three:3"),
        ];
        assert_eq!(settings("ha", &site).unwrap().namenodes, ["one:1", "two:8020"]);
        assert_eq!(settings("plain", &site).unwrap().namenodes, ["three:3"]);
    }

    #[test]
    fn a_umask_is_octal_or_symbolic() {
        for mask in ["027", "u=rwx,g=rx,o="] {
            assert_eq!(settings("host", &[("fs.permissions.umask-mode", mask)]).unwrap().umask, 0o027);
        }
    }

    #[test]
    fn a_bad_setting_is_named() {
        for (key, value) in [
            ("dfs.blocksize", "1000"),
            ("dfs.replication", "0"),
            ("fs.permissions.umask-mode", "999"),
            ("hadoop.security.authentication", "ldap"),
            ("dfs.ha.namenodes.host", "nn1"),
        ] {
            let message = settings("host", &[(key, value)]).unwrap_err().to_string();
            assert!(message.contains(key), "{message}");
        }
        assert!(settings("host:port", &[]).unwrap_err().to_string().contains("hdfs://HOST:PORT"));
    }
}
