//! Finds `hive-site.xml`, and reads a client's settings from it and from those of the job.

use std::path::PathBuf;
use std::time::Duration;

use howdah_hadoop::security::Protection;
use howdah_hadoop::{Configuration, Error, Result};
use url::Url;

pub(crate) const URIS: &str = "hive.metastore.uris";
pub(crate) const SASL: &str = "hive.metastore.sasl.enabled";
pub(crate) const CALL_TIMEOUT: &str = "hive.metastore.client.socket.timeout";
const PRINCIPAL: &str = "hive.metastore.kerberos.principal";
const DEFAULT_PORT: u16 = 9083;

/// Variables that name a folder, and where the file is below each. The first that has one counts.
const PLACES: [(&str, &str); 6] = [
    ("HIVE_CONF_DIR", ""),
    ("SPARK_CONF_DIR", ""),
    ("SPARK_HOME", "conf"),
    ("HADOOP_CONF_DIR", ""),
    ("YARN_CONF_DIR", ""),
    ("HIVE_HOME", "conf"),
];

/// Settings that only work with one value.
const FIXED: [(&str, &str); 5] = [
    ("hive.metastore.use.SSL", "false"),
    ("hive.metastore.thrift.compact.protocol.enabled", "false"),
    ("hive.metastore.client.thrift.transport.mode", "binary"),
    ("hive.metastore.service.discovery.mode", ""),
    ("hive.metastore.catalog.default", "hive"),
];

pub(crate) struct Settings {
    /// Hosts and ports, of which there is at least one.
    pub(crate) addresses: Vec<(String, u16)>,
    /// The server's Kerberos principal, if it is secured.
    pub(crate) principal: Option<String>,
    pub(crate) protections: Vec<Protection>,
    pub(crate) token_service: String,
    pub(crate) names_user: bool,
    pub(crate) is_framed: bool,
    /// For each of connecting and logging in.
    pub(crate) connect_timeout: Duration,
    pub(crate) call_timeout: Duration,
    /// How often every address is tried once some server has answered, and the pause between those rounds.
    pub(crate) rounds: u32,
    pub(crate) pause: Duration,
    pub(crate) site_file: Option<PathBuf>,
}

/// The job's settings, and then those with `hive-site.xml` laid over them.
struct Layers([Configuration; 2]);

impl Settings {
    pub(crate) fn read(job: &Configuration) -> Result<Option<Self>> {
        // An empty value turns the metastore off, so not even a broken site file matters.
        if job.get(URIS).is_some_and(|uris| uris.is_empty()) {
            return Ok(None);
        }
        let (mut site, site_file) = (job.clone(), find_site_file()?);
        site_file.iter().try_for_each(|file| site.add_site_file(file))?;
        let layers = Layers([job.clone(), site]);
        let Some(uris) = layers.text(URIS) else { return Ok(None) };
        for (key, only) in FIXED {
            if let Some(value) = layers.text(key).filter(|value| !value.eq_ignore_ascii_case(only)) {
                return Err(Error::setting(key, format!("it is {value:?}, and only {only:?} is supported")));
            }
        }
        let principal = || {
            let missing = || Error::setting(PRINCIPAL, format!("it is not set, though {SASL} is true"));
            layers.text("hive.metastore.client.kerberos.principal").or(layers.text(PRINCIPAL)).ok_or_else(missing)
        };
        const PROTECTION: &str = "hadoop.rpc.protection";
        const ROUNDS: &str = "hive.metastore.connect.retries";
        let rounds = layers.text(ROUNDS).map_or(Ok(3), |text| text.parse::<u32>());
        Ok(Some(Self {
            addresses: uris.split(',').map(address).collect::<Result<_>>()?,
            principal: layers.flag(SASL, false)?.then(principal).transpose()?,
            protections: Protection::accepted(layers.find(PROTECTION).map_or(job, |(conf, _)| conf), PROTECTION)?,
            token_service: layers.text("hive.metastore.token.signature").unwrap_or_default(),
            names_user: layers.flag("hive.metastore.execute.setugi", true)?,
            is_framed: layers.flag("hive.metastore.thrift.framed.transport.enabled", false)?,
            connect_timeout: layers.time("hive.metastore.client.connection.timeout", 10)?,
            call_timeout: layers.time(CALL_TIMEOUT, 600)?,
            rounds: rounds.map_err(|error| Error::setting(ROUNDS, error))?.max(1),
            pause: layers.time("hive.metastore.client.connect.retry.delay", 1)?,
            site_file,
        }))
    }
}

impl Layers {
    /// The layer that sets `key`, and its name there. Since Hive 3 it may be written without `hive.`.
    fn find<'a>(&self, key: &'a str) -> Option<(&Configuration, &'a str)> {
        let short = if key == URIS { "metastore.thrift.uris" } else { key.trim_start_matches("hive.") };
        let mut places = self.0.iter().flat_map(|conf| [(conf, short), (conf, key)]);
        places.find(|(conf, key)| conf.get(key).is_some())
    }

    fn text(&self, key: &str) -> Option<String> {
        self.find(key).and_then(|(conf, key)| conf.get_text(key))
    }

    fn flag(&self, key: &str, default: bool) -> Result<bool> {
        Ok(self.find(key).map_or(Ok(None), |(conf, key)| conf.get_bool(key))?.unwrap_or(default))
    }

    /// As in Hive, a bare number counts seconds.
    fn time(&self, key: &str, default_seconds: u64) -> Result<Duration> {
        let time = match (self.find(key), self.text(key).and_then(|text| text.parse().ok())) {
            (_, Some(seconds)) => Some(Duration::from_secs(seconds)),
            (Some((conf, key)), None) => conf.get_duration(key)?,
            (None, None) => None,
        };
        Ok(time.unwrap_or(Duration::from_secs(default_seconds)))
    }
}

fn find_site_file() -> Result<Option<PathBuf>> {
    for (variable, below) in PLACES {
        let Some(folder) = std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from) else {
            continue;
        };
        if variable == PLACES[0].0 && !folder.is_dir() {
            let fix = "name the one that holds hive-site.xml, or unset it";
            return Err(Error::setting(variable, format!("{} is not a folder; {fix}", folder.display())));
        }
        let file = folder.join(below).join("hive-site.xml");
        if file.exists() {
            return Ok(Some(file));
        }
    }
    Ok(None)
}

fn address(uri: &str) -> Result<(String, u16)> {
    let url = Url::parse(uri.trim()).ok().filter(|url| url.scheme() == "thrift");
    let address = url.and_then(|url| {
        Some((url.host_str()?.trim_matches(['[', ']']).to_owned(), url.port().unwrap_or(DEFAULT_PORT)))
    });
    address.ok_or_else(|| Error::setting(URIS, format!("{:?} is not of the form thrift://HOST:PORT", uri.trim())))
}
