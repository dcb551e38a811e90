//! Hadoop's client settings for one cluster, read and checked once.

use std::str::FromStr;
use std::time::Duration;

use howdah_hadoop::rpc::{Options, ServerPrincipal};
use howdah_hadoop::security::Protection;
use howdah_hadoop::{Configuration, Error, Result};

use crate::namenode::messages::DataNodeId;
use crate::refusals;

const PROTOCOL: &str = "org.apache.hadoop.hdfs.protocol.ClientProtocol";
const DEFAULT_PORT: u16 = 8020;
const TRANSFER_PROTECTION: &str = "dfs.data.transfer.protection";

#[derive(Debug, Clone)]
pub(crate) struct Settings {
    /// The nameservice or host, as paths give it.
    pub(crate) authority: String,
    /// Each NameNode's `host:port`; never empty.
    pub(crate) namenodes: Vec<String>,
    /// Whether each name in `namenodes` stands for all the addresses that DNS gives it.
    pub(crate) resolve_namenodes: bool,
    pub(crate) rpc: Options,
    /// The weakest level that blocks may travel at, if that is more than authentication.
    pub(crate) block_protection: Option<Protection>,
    pub(crate) socket_timeout: Duration,
    pub(crate) use_datanode_hostname: bool,
    pub(crate) block_size: Option<u64>,
    pub(crate) replication: Option<u32>,
    pub(crate) umask: u32,
    pub(crate) block_transfer: Vec<(&'static str, String)>,
}

impl Settings {
    pub(crate) fn new(authority: &str, conf: &Configuration) -> Result<Self> {
        // Hadoop takes zero to mean no limit, which would let a job hang.
        let timeout = |key| Ok::<_, Error>(conf.get_duration(key)?.filter(|limit| !limit.is_zero()));
        let flag = |key: &str| Ok::<_, Error>(conf.get_bool(key)?.unwrap_or(false));
        let authority = without_idle_port(authority, conf)?;
        let mut rpc = Options::new(PROTOCOL, conf)?;
        rpc.failover_attempts = number(conf, "dfs.client.failover.max.attempts")?.unwrap_or(rpc.failover_attempts);
        rpc.first_pause = timeout("dfs.client.failover.sleep.base.millis")?.unwrap_or(rpc.first_pause);
        rpc.longest_pause = timeout("dfs.client.failover.sleep.max.millis")?.unwrap_or(rpc.longest_pause);
        if flag(&format!("dfs.client.failover.random.order.{authority}"))? || flag("dfs.client.failover.random.order")?
        {
            rpc.first_server = uuid::Uuid::new_v4().as_bytes()[0].into();
        }
        let uses_kerberos = rpc.user.uses_kerberos();
        if uses_kerberos {
            rpc.server = ServerPrincipal::from_settings(conf, "dfs.namenode.kerberos.principal")?;
        }
        let weakest = Protection::accepted(conf, TRANSFER_PROTECTION)?.into_iter().min();
        let settings = Self {
            authority: authority.to_owned(),
            namenodes: namenodes(authority, conf)?,
            resolve_namenodes: flag(&format!("dfs.client.failover.resolve-needed.{authority}"))?,
            rpc,
            block_protection: weakest.filter(|level| uses_kerberos && *level != Protection::Authentication),
            socket_timeout: timeout("dfs.client.socket-timeout")?.unwrap_or(Duration::from_secs(60)),
            use_datanode_hostname: flag("dfs.client.use.datanode.hostname")?,
            block_size: block_size(conf)?,
            replication: number::<std::num::NonZeroU16>(conf, "dfs.replication")?.map(|count| count.get().into()),
            umask: howdah_hadoop::umask(conf)?.unwrap_or(0o022),
            block_transfer: block_transfer(conf)?,
        };
        refusals::check(conf, authority, settings.resolve_namenodes, uses_kerberos)?;
        Ok(settings)
    }

    pub(crate) fn datanode_host<'a>(&self, node: &'a DataNodeId) -> &'a str {
        if self.use_datanode_hostname { &node.host } else { &node.address }
    }

    pub(crate) fn blocks_need_sasl(&self) -> bool {
        self.rpc.user.uses_kerberos() && self.block_transfer.iter().any(|(key, _)| *key == TRANSFER_PROTECTION)
    }

    /// The limit of one step of a read or write, which may ask the NameNode and wait out three DataNodes.
    pub(crate) fn transfer_timeout(&self) -> Duration {
        self.rpc.call_timeout.saturating_add(self.socket_timeout.saturating_mul(3))
    }
}

fn number<T: FromStr>(conf: &Configuration, key: &str) -> Result<Option<T>> {
    let parse =
        |value: String| value.parse().map_err(|_| Error::setting(key, format!("'{value}' is not a usable count")));
    conf.get_text(key).map(parse).transpose()
}

/// Drops the default port from a nameservice, which has none. As in Hadoop, any other port is an error with HA.
fn without_idle_port<'a>(authority: &'a str, conf: &Configuration) -> Result<&'a str> {
    let Some((name, port)) = authority.rsplit_once(':') else { return Ok(authority) };
    let is_default = port.parse() == Ok(DEFAULT_PORT);
    // With IP failover the name is a real host, whose address moves to the active NameNode.
    let provider = conf.get_text(&format!("dfs.client.failover.proxy.provider.{name}")).unwrap_or_default();
    if refusals::simple_name(&provider) == "IPFailoverProxyProvider" {
        return Ok(authority);
    }
    match conf.get_text(&format!("dfs.ha.namenodes.{name}")) {
        Some(_) if is_default => Ok(name),
        Some(_) => {
            Err(Error::invalid(format!("{name} is a nameservice, which has no port {port}; write hdfs://{name}/")))
        }
        None if is_default && conf.get_text(&format!("dfs.namenode.rpc-address.{name}")).is_some() => Ok(name),
        None => Ok(authority),
    }
}

/// The NameNodes of a nameservice, or else the one that `authority` names.
fn namenodes(authority: &str, conf: &Configuration) -> Result<Vec<String>> {
    let address_key = format!("dfs.namenode.rpc-address.{authority}");
    let members = conf.get_list(&format!("dfs.ha.namenodes.{authority}"));
    if !members.is_empty() {
        let address = |member: &String| {
            let key = format!("{address_key}.{member}");
            let missing =
                || Error::setting(&key, format!("not set, though dfs.ha.namenodes.{authority} lists {member}"));
            with_port(&conf.get_text(&key).ok_or_else(missing)?)
        };
        return members.iter().map(address).collect();
    }
    Ok(vec![with_port(conf.get_text(&address_key).as_deref().unwrap_or(authority))?])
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

fn block_size(conf: &Configuration) -> Result<Option<u64>> {
    let key = if conf.get_text("dfs.blocksize").is_some() { "dfs.blocksize" } else { "dfs.block.size" };
    match conf.get_size(key)? {
        Some(size) if size == 0 || size % 512 != 0 => {
            Err(Error::setting(key, format!("{size} is not a multiple of 512, the bytes that one checksum covers")))
        }
        size => Ok(size),
    }
}

/// The settings of the block pipeline, in the terms of `hdfs-native`.
fn block_transfer(conf: &Configuration) -> Result<Vec<(&'static str, String)>> {
    const ENABLE: &str = "dfs.client.block.write.replace-datanode-on-failure.enable";
    const POLICY: &str = "dfs.client.block.write.replace-datanode-on-failure.policy";
    const BEST_EFFORT: &str = "dfs.client.block.write.replace-datanode-on-failure.best-effort";
    const MIN_REPLICAS: &str = "dfs.client.block.write.replace-datanode-on-failure.min-replication";

    // It wants a replacement for every lost DataNode, where Hadoop goes on with two of three. It has no minimum, so a
    // site that sets one gets all of its replicas or an error.
    let best_effort = conf.get_bool(BEST_EFFORT)?.unwrap_or(number(conf, MIN_REPLICAS)?.unwrap_or(0u16) <= 1);
    let mut settings = vec![(BEST_EFFORT, best_effort.to_string())];
    settings.extend([ENABLE, POLICY].into_iter().filter_map(|key| Some((key, conf.get_text(key)?))));
    // Any value turns SASL on, at the strongest level that a DataNode offers.
    if [TRANSFER_PROTECTION, refusals::DATA_TRANSFER_RESOLVER].iter().any(|key| conf.get_text(key).is_some()) {
        settings.push((TRANSFER_PROTECTION, "privacy".to_owned()));
    }
    Ok(settings)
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

        assert_eq!(settings("ha:8020", &site).unwrap().namenodes, ["one:1", "two:8020"]);
        assert_eq!(settings("plain:8020", &site).unwrap().namenodes, ["three:3"]);
        assert!(settings("ha:9000", &site).unwrap_err().to_string().contains("write hdfs://ha/"));
    }

    #[test]
    fn a_setting_that_cannot_be_followed_is_refused_only_where_it_would_apply() {
        let kerberos = ("hadoop.security.authentication", "kerberos");
        for (key, value, applies_with) in [
            ("hadoop.rpc.socket.factory.class.default", "org.apache.hadoop.net.SocksSocketFactory", None),
            ("hadoop.rpc.socket.factory.class.ClientProtocol", "com.example.StandardSocketFactory", None),
            ("dfs.client.local.interfaces", "eth1", None),
            ("dfs.client.failover.proxy.provider.ns", "com.example.ZooKeeperProvider", None),
            ("dfs.client.failover.resolver.impl.ns", "a.B", Some(("dfs.client.failover.resolve-needed.ns", "true"))),
            ("hadoop.security.saslproperties.resolver.class", "a.B", Some(kerberos)),
            ("dfs.data.transfer.saslproperties.resolver.class", "a.B", Some(kerberos)),
            ("dfs.namenode.kerberos.principal", "nn@REALM", Some(kerberos)),
        ] {
            let entries = Vec::from_iter([(key, value)].into_iter().chain(applies_with));
            assert!(settings("ns", &entries).unwrap_err().to_string().starts_with(key), "{key}");
            assert_eq!(settings("ns", &[(key, value)]).is_ok(), applies_with.is_some(), "{key}");
        }
        let harmless = [
            kerberos,
            ("hadoop.rpc.socket.factory.class.default", "org.apache.hadoop.net.StandardSocketFactory"),
            ("hadoop.rpc.socket.factory.class.ClientProtocol", ""),
            ("hadoop.socks.server", "unused:1080"),
            ("dfs.client.failover.proxy.provider.other", "com.example.ZooKeeperProvider"),
            (
                "dfs.client.failover.proxy.provider.ns",
                "org.apache.hadoop.hdfs.server.namenode.ha.ObserverReadProxyProvider",
            ),
        ];
        settings("ns", &harmless).unwrap();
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
            ("dfs.block.size", "1000"),
            ("dfs.data.transfer.protection", "secrecy"),
            ("dfs.replication", "0"),
            ("fs.permissions.umask-mode", "999"),
            ("hadoop.security.authentication", "ldap"),
            ("dfs.ha.namenodes.host", "nn1"),
            ("hadoop.token.files", "/no/such/tokens"),
            ("hadoop.tokens", "damaged"),
            ("howdah.kerberos.keytab", "/no/such/keytab"),
        ] {
            let message = settings("host", &[(key, value)]).unwrap_err().to_string();
            assert!(message.contains(key), "{message}");
        }
        assert!(settings("host:port", &[]).unwrap_err().to_string().contains("hdfs://HOST:PORT"));
    }
}
