//! What `hbase-site.xml` says to a client.

use std::path::PathBuf;
use std::time::Duration;

use howdah_hadoop::security::Protection;
use howdah_hadoop::{Configuration, Error, Result};
use serde::{Deserialize, Serialize};

const SITE_FILE: &str = "hbase-site.xml";
const QUORUM: &str = "hbase.zookeeper.quorum";
const CLIENT_QUORUM: &str = "hbase.client.zookeeper.quorum";
const MASTERS: &str = "hbase.masters";
const BOOTSTRAP_SERVERS: &str = "hbase.client.bootstrap.servers";
const REGISTRY: &str = "hbase.client.registry.impl";
pub(crate) const AUTHENTICATION: &str = "hbase.security.authentication";
const SERVER_PRINCIPAL: &str = "hbase.regionserver.kerberos.principal";
const MASTER_PRINCIPAL: &str = "hbase.master.kerberos.principal";
/// No request or answer may be larger.
pub(crate) const LARGEST_MESSAGE: usize = 1 << 30;

/// How to reach one HBase. It holds no secret, and travels to tasks, so executors need no `hbase-site.xml`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub(crate) registry: Registry,
    pub(crate) kerberos: Option<Kerberos>,
    pub(crate) connect_timeout: Duration,
    pub(crate) call_timeout: Duration,
    pub(crate) scan_timeout: Duration,
    pub(crate) pause: Duration,
    pub(crate) retries: u32,
    pub(crate) answer_size: usize,
    pub(crate) write_buffer: usize,
    pub(crate) largest_cell: usize,
    pub(crate) largest_request: usize,
}

/// Who knows where `hbase:meta` is. Addresses are `host:port`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Registry {
    ZooKeeper { addresses: Vec<String>, parent: String, meta_node: String },
    Servers { addresses: Vec<String>, are_masters: bool },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Kerberos {
    pub(crate) server_principal: String,
    pub(crate) master_principal: String,
    pub(crate) protection: Vec<Protection>,
}

impl Settings {
    /// As [`Self::find`], for a caller that needs HBase.
    pub fn load(conf: &Configuration) -> Result<Self> {
        Self::find(conf)?.ok_or_else(|| {
            let reason = format!("nothing says where HBase is; name the folder of its {SITE_FILE}, or set {QUORUM}");
            Error::setting("HBASE_CONF_DIR", reason)
        })
    }

    /// Reads `hbase-site.xml`, over Hadoop's site files and under what `conf` has from `-D`. It is `None` if there is
    /// no such file, and `conf` names no HBase either.
    pub fn find(conf: &Configuration) -> Result<Option<Self>> {
        let Some(file) = site_file()? else {
            let is_named = [QUORUM, CLIENT_QUORUM, REGISTRY, MASTERS].iter().any(|key| conf.get_text(key).is_some());
            return is_named.then(|| Self::read(conf)).transpose();
        };
        let hadoop = Configuration::load()?;
        let mut layered = hadoop.clone();
        layered.add_site_file(&file)?;
        for (key, value) in conf.entries() {
            if hadoop.get_raw(&key).as_ref() != Some(&value) {
                layered.set(&key, &value)?;
            }
        }
        Self::read(&layered).map(Some)
    }

    /// Takes the settings from `conf` alone.
    pub fn read(conf: &Configuration) -> Result<Self> {
        refuse_if_set(conf, "hbase.client.netty.tls.enabled", "Howdah cannot speak TLS to HBase")?;
        let time = |key, default| Ok::<_, Error>(conf.get_duration(key)?.unwrap_or(default));
        // To HBase, a timeout of 0 is none.
        let timeout = |key, default| match time(key, default)? {
            Duration::ZERO => Ok::<_, Error>(Duration::from_millis(i32::MAX as u64)),
            timeout => Ok(timeout),
        };
        let size = |key, default| match conf.get_text(key) {
            Some(value) if value == "0" || value.starts_with('-') => Ok::<_, Error>(LARGEST_MESSAGE),
            _ => Ok(conf.get_size(key)?.map_or(default, |size| size.min(LARGEST_MESSAGE as u64) as usize)),
        };
        let minute = Duration::from_secs(60);
        Ok(Self {
            registry: Registry::read(conf)?,
            kerberos: Kerberos::read(conf)?,
            connect_timeout: timeout("hbase.ipc.client.socket.timeout.connect", Duration::from_secs(10))?,
            call_timeout: timeout("hbase.rpc.timeout", minute)?,
            scan_timeout: timeout("hbase.client.scanner.timeout.period", minute)?,
            pause: time("hbase.client.pause", Duration::from_millis(100))?,
            retries: number(conf, "hbase.client.retries.number")?.unwrap_or(15),
            answer_size: size("hbase.client.scanner.max.result.size", 2 << 20)?,
            write_buffer: size("hbase.client.write.buffer", 2 << 20)?,
            largest_cell: size("hbase.client.keyvalue.maxsize", 10 << 20)?,
            largest_request: size("hbase.ipc.max.request.size", 256 << 20)?,
        })
    }

    /// Whether a login needs Kerberos or a token.
    pub fn is_secured(&self) -> bool {
        self.kerberos.is_some()
    }

    /// Tells this HBase from others, in messages and among tokens.
    pub fn name(&self) -> String {
        match &self.registry {
            Registry::ZooKeeper { addresses, parent, .. } => format!("HBase at {}{parent}", addresses.join(",")),
            Registry::Servers { addresses, .. } => format!("HBase at {}", addresses.join(",")),
        }
    }
}

impl Registry {
    fn read(conf: &Configuration) -> Result<Self> {
        let class = conf.get_text(REGISTRY);
        let has_only_masters =
            conf.get_text(MASTERS).is_some() && [QUORUM, CLIENT_QUORUM].iter().all(|key| conf.get_text(key).is_none());
        match class.as_deref().map(|class| class.trim_start_matches("org.apache.hadoop.hbase.client.")) {
            None if has_only_masters => Self::masters(conf),
            None | Some("ZKConnectionRegistry" | "ZKAsyncRegistry") => Self::zookeeper(conf),
            Some("RpcConnectionRegistry") if let Some(servers) = conf.get_text(BOOTSTRAP_SERVERS) => {
                Ok(Self::Servers { addresses: addresses(&servers, 16020), are_masters: false })
            }
            Some("RpcConnectionRegistry" | "MasterRegistry") => Self::masters(conf),
            Some(other) => Err(Error::setting(
                REGISTRY,
                format!("Howdah cannot run the Java class {other}; use ZKConnectionRegistry or RpcConnectionRegistry"),
            )),
        }
    }

    fn masters(conf: &Configuration) -> Result<Self> {
        let masters = conf.get_text(MASTERS).or_else(|| conf.get_text("hbase.master.hostname"));
        let masters =
            masters.ok_or_else(|| Error::setting(MASTERS, format!("{REGISTRY} needs it; list the masters")))?;
        let port = number(conf, "hbase.master.port")?.filter(|&port| port != 0).unwrap_or(16000);
        Ok(Self::Servers { addresses: addresses(&masters, port), are_masters: true })
    }

    fn zookeeper(conf: &Configuration) -> Result<Self> {
        let no_tls =
            format!("Howdah cannot speak TLS to ZooKeeper; set {REGISTRY}=RpcConnectionRegistry and {MASTERS}");
        refuse_if_set(conf, "hbase.zookeeper.property.client.secure", &no_tls)?;
        let port = number(conf, "hbase.zookeeper.property.clientPort")?.unwrap_or(2181);
        let (quorum, port) = match conf.get_text(CLIENT_QUORUM) {
            Some(quorum) => (quorum, number(conf, "hbase.client.zookeeper.property.clientPort")?.unwrap_or(port)),
            None => (conf.get_text(QUORUM).unwrap_or_else(|| "127.0.0.1".into()), port),
        };
        // A quorum may end in a path, under which all its nodes are.
        let (hosts, root) = quorum.split_at(quorum.find('/').unwrap_or(quorum.len()));
        let parent = conf.get_text("zookeeper.znode.parent").unwrap_or_else(|| "/hbase".into());
        let parts = root.split('/').chain(parent.split('/')).filter(|part| !part.is_empty());
        Ok(Self::ZooKeeper {
            addresses: addresses(hosts, port),
            parent: parts.flat_map(|part| ["/", part]).collect(),
            meta_node: conf.get_text("zookeeper.znode.metaserver").unwrap_or_else(|| "meta-region-server".into()),
        })
    }
}

impl Kerberos {
    fn read(conf: &Configuration) -> Result<Option<Self>> {
        match conf.get_text(AUTHENTICATION).map(|method| method.to_ascii_lowercase()).as_deref() {
            None | Some("simple") => return Ok(None),
            Some("kerberos") => {}
            Some(other) => return Err(Error::setting(AUTHENTICATION, format!("{other:?} is not simple or kerberos"))),
        }
        let missing = || Error::setting(SERVER_PRINCIPAL, "Kerberos needs it; write it as hbase/_HOST@REALM");
        let server_principal = conf.get_text(SERVER_PRINCIPAL).ok_or_else(missing)?;
        Ok(Some(Self {
            master_principal: conf.get_text(MASTER_PRINCIPAL).unwrap_or_else(|| server_principal.clone()),
            server_principal,
            protection: Protection::accepted(conf, "hbase.rpc.protection")?,
        }))
    }
}

/// The `hbase-site.xml` that the environment leads to.
pub fn site_file() -> Result<Option<PathBuf>> {
    let folder = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(folder) = folder("HBASE_CONF_DIR") {
        let file = folder.join(SITE_FILE);
        let reason = || format!("{} has no {SITE_FILE}; name the folder that has, or unset it", folder.display());
        return if file.exists() { Ok(Some(file)) } else { Err(Error::setting("HBASE_CONF_DIR", reason())) };
    }
    let folders = [folder("HBASE_HOME").map(|home| home.join("conf")), folder("HADOOP_CONF_DIR")];
    Ok(folders.into_iter().flatten().map(|folder| folder.join(SITE_FILE)).find(|file| file.exists()))
}

fn number<T: std::str::FromStr>(conf: &Configuration, key: &str) -> Result<Option<T>> {
    let parse = |text: String| text.parse().map_err(|_| Error::setting(key, format!("{text:?} is not a fit number")));
    conf.get_text(key).map(parse).transpose()
}

fn refuse_if_set(conf: &Configuration, key: &str, reason: &str) -> Result<()> {
    if conf.get_bool(key)? == Some(true) { Err(Error::setting(key, reason)) } else { Ok(()) }
}

fn addresses(list: &str, default_port: u16) -> Vec<String> {
    let with_port = |host: &str| match host.contains(':') && !host.ends_with(']') {
        true => host.to_owned(),
        false => format!("{host}:{default_port}"),
    };
    list.split(',').map(str::trim).filter(|host| !host.is_empty()).map(with_port).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(settings: &[(&str, &str)]) -> Result<Settings> {
        let mut conf = Configuration::default();
        settings.iter().try_for_each(|(key, value)| conf.set(key, value))?;
        Settings::read(&conf)
    }

    #[test]
    fn each_way_to_name_a_cluster_gives_its_addresses() {
        let port = ("hbase.zookeeper.property.clientPort", "5181");
        let by_rpc = (REGISTRY, "org.apache.hadoop.hbase.client.RpcConnectionRegistry");
        for (settings, name) in [
            (&[(QUORUM, "a,\n b:1,[::1],"), port][..], "a:5181,b:1,[::1]:5181/hbase"),
            (&[(QUORUM, "a:1/root"), ("zookeeper.znode.parent", "/hbase-secure/")], "a:1/root/hbase-secure"),
            (&[(QUORUM, "a"), (CLIENT_QUORUM, "c"), (MASTERS, "m"), port], "c:5181/hbase"),
            (&[(MASTERS, "m,n:1")], "m:16000,n:1"),
            (&[(QUORUM, "a"), (MASTERS, "m"), by_rpc], "m:16000"),
            (&[(MASTERS, "m"), (BOOTSTRAP_SERVERS, "r:2"), by_rpc], "r:2"),
        ] {
            assert_eq!(read(settings).unwrap().name(), format!("HBase at {name}"));
        }
    }

    #[test]
    fn a_setting_that_cannot_be_obeyed_is_refused_by_name() {
        for (key, value, named) in [
            ("hbase.client.netty.tls.enabled", "true", "TLS"),
            ("hbase.zookeeper.property.client.secure", "true", MASTERS),
            ("hbase.zookeeper.property.clientPort", "70000", "clientPort"),
            (REGISTRY, "com.example.Registry", REGISTRY),
            (AUTHENTICATION, "digest", AUTHENTICATION),
            (AUTHENTICATION, "Kerberos", SERVER_PRINCIPAL),
        ] {
            assert!(read(&[(key, value)]).unwrap_err().to_string().contains(named), "{key}");
        }
    }
}
