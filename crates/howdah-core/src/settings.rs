//! The `howdah.` settings, read and checked in one place.

use crate::{Result, classify};
use howdah_hadoop::{Configuration, FilePath};
use howdah_shuffle::Compression;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

/// Every key that starts with `howdah.`, those that the connectors and formats read included.
pub const KEYS: &[&str] = &[
    "howdah.app.name",
    "howdah.artifacts.dir",
    "howdah.artifacts.maxSize",
    "howdah.checkpoint.dir",
    "howdah.database.maxConnections",
    "howdah.default.parallelism",
    "howdah.driver.host",
    "howdah.driver.maxResultSize",
    "howdah.driver.memory",
    "howdah.dynamicAllocation.executorIdleTimeout",
    "howdah.dynamicAllocation.maxExecutors",
    "howdah.dynamicAllocation.minExecutors",
    "howdah.executor.cores",
    "howdah.executor.instances",
    "howdah.executor.memory",
    "howdah.executor.memoryOverhead",
    "howdah.executor.wait",
    "howdah.files.ignoreCorruptFiles",
    "howdah.input.encoding",
    "howdah.input.maxRecordSize",
    "howdah.input.packSize",
    "howdah.kerberos.access.hadoopFileSystems",
    "howdah.kerberos.keytab",
    "howdah.kerberos.principal",
    "howdah.local.dir",
    "howdah.locality.enabled",
    "howdah.locality.wait",
    "howdah.locality.wait.node",
    "howdah.locality.wait.process",
    "howdah.locality.wait.rack",
    "howdah.network.timeout",
    "howdah.proxy.user",
    "howdah.reducer.maxSizeInFlight",
    "howdah.secrets.share",
    "howdah.shuffle.compress",
    "howdah.shuffle.dir",
    "howdah.shuffle.maxAge",
    "howdah.speculation",
    "howdah.speculation.multiplier",
    "howdah.speculation.quantile",
    "howdah.stage.maxConsecutiveAttempts",
    "howdah.task.maxFailures",
    "howdah.ui.address",
    "howdah.ui.enabled",
    "howdah.ui.showConsoleProgress",
    "howdah.yarn.env",
    "howdah.yarn.maxAppAttempts",
    "howdah.yarn.queue",
    "howdah.yarn.stagingDir",
    "howdah.yarn.submit.waitAppCompletion",
    "howdah.yarn.tags",
    "howdah.yarn.unmanagedAM.enabled",
];

/// The checked values. `docs/settings.md` explains each.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each field is the setting of that name")]
pub struct Settings {
    pub artifact_dir: PathBuf,
    pub checkpoint_dir: Option<FilePath>,
    pub default_parallelism: Option<usize>,
    pub max_result_size: u64,
    pub executor_memory: Option<u64>,
    pub executor_wait: Option<Duration>,
    pub local_dir: PathBuf,
    pub locality: bool,
    pub process_wait: Option<Duration>,
    pub node_wait: Option<Duration>,
    pub rack_wait: Option<Duration>,
    pub network_timeout: Option<Duration>,
    pub max_size_in_flight: u64,
    pub shuffle_compression: Compression,
    pub shuffle_dir: Option<FilePath>,
    pub shuffle_max_age: Duration,
    pub speculation: bool,
    pub speculation_multiplier: f64,
    pub speculation_quantile: f64,
    pub stage_attempts: u32,
    pub task_attempts: u32,
    pub ui_address: Option<String>,
    pub ui_enabled: bool,
    pub ui_progress: bool,
}

impl Settings {
    /// Reads the settings, and refuses unknown keys and values that cannot work.
    pub fn read(conf: &Configuration) -> Result<Self> {
        conf.entries().iter().try_for_each(|(key, _)| check_key(key))?;
        conf.get_bool(howdah_hadoop::input::IGNORE_CORRUPT_FILES)?;
        let path =
            |key| conf.get(key).filter(|text| !text.is_empty()).map(|text| FilePath::parse(&text, conf)).transpose();
        let size = |key| checked(conf, key, conf.get_size(key)?, |size| *size > 0, "a size above zero, such as 512m");
        let attempts = |key| number(conf, key, |count: &u32| *count > 0, "a whole number above zero");
        let wait = conf.get_duration("howdah.locality.wait")?;
        let (max_age, timeout) = ("howdah.shuffle.maxAge", "howdah.network.timeout");
        let outlasts_keep_alive = |age: &Duration| *age >= Duration::from_secs(600);
        // The servers read these.
        size("howdah.artifacts.maxSize")?;
        size("howdah.executor.memoryOverhead")?;
        Ok(Self {
            artifact_dir: conf
                .get("howdah.artifacts.dir")
                .filter(|dir| !dir.is_empty())
                .map_or_else(std::env::temp_dir, PathBuf::from),
            checkpoint_dir: path("howdah.checkpoint.dir")?,
            default_parallelism: attempts("howdah.default.parallelism")?.map(|count| count as usize),
            max_result_size: size("howdah.driver.maxResultSize")?.unwrap_or(1 << 30),
            executor_memory: size("howdah.executor.memory")?,
            executor_wait: conf.get_duration("howdah.executor.wait")?,
            local_dir: conf.get("howdah.local.dir").map_or_else(std::env::temp_dir, PathBuf::from),
            locality: conf.get_bool("howdah.locality.enabled")?.unwrap_or(true),
            process_wait: conf.get_duration("howdah.locality.wait.process")?.or(wait),
            node_wait: conf.get_duration("howdah.locality.wait.node")?.or(wait),
            rack_wait: conf.get_duration("howdah.locality.wait.rack")?.or(wait),
            network_timeout: checked(conf, timeout, conf.get_duration(timeout)?, |it| !it.is_zero(), "above zero")?,
            max_size_in_flight: size("howdah.reducer.maxSizeInFlight")?.unwrap_or(48 << 20),
            shuffle_compression: match conf.get_bool("howdah.shuffle.compress")? {
                None => Compression::Auto,
                Some(true) => Compression::Always,
                Some(false) => Compression::Never,
            },
            shuffle_dir: path("howdah.shuffle.dir")?,
            shuffle_max_age: checked(conf, max_age, conf.get_duration(max_age)?, outlasts_keep_alive, "10m or more")?
                .unwrap_or(Duration::from_secs(24 * 3600)),
            speculation: conf.get_bool("howdah.speculation")?.unwrap_or(false),
            speculation_multiplier: number(
                conf,
                "howdah.speculation.multiplier",
                |x| (1.0..=1e6).contains(x),
                "1 or more",
            )?
            .unwrap_or(3.0),
            speculation_quantile: number(
                conf,
                "howdah.speculation.quantile",
                |x| (0.0..=1.0).contains(x),
                "from 0 to 1",
            )?
            .unwrap_or(0.75),
            stage_attempts: attempts("howdah.stage.maxConsecutiveAttempts")?.unwrap_or(4),
            task_attempts: attempts("howdah.task.maxFailures")?.unwrap_or(4),
            ui_address: conf.get("howdah.ui.address").filter(|address| !address.is_empty()),
            ui_enabled: conf.get_bool("howdah.ui.enabled")?.unwrap_or(true),
            ui_progress: conf.get_bool("howdah.ui.showConsoleProgress")?.unwrap_or(true),
        })
    }
}

fn check_key(key: &str) -> Result<()> {
    if !key.to_ascii_lowercase().starts_with("howdah.") || KEYS.contains(&key) {
        return Ok(());
    }
    let nearest = KEYS.iter().min_by_key(|known| strsim::levenshtein(known, key)).unwrap_or(&"");
    Err(classify::invalid(format_args!("{key} is not a setting; did you mean {nearest}?")))
}

fn refusal(conf: &Configuration, key: &str, wanted: &str) -> crate::Error {
    classify::invalid(format_args!("{key} is {:?}, but must be {wanted}", conf.get(key).unwrap_or_default()))
}

fn checked<T>(
    conf: &Configuration,
    key: &str,
    value: Option<T>,
    valid: fn(&T) -> bool,
    wanted: &str,
) -> Result<Option<T>> {
    if value.as_ref().is_none_or(valid) { Ok(value) } else { Err(refusal(conf, key, wanted)) }
}

fn number<T: FromStr>(conf: &Configuration, key: &str, valid: fn(&T) -> bool, wanted: &str) -> Result<Option<T>> {
    let value = conf.get(key).map(|text| text.parse().map_err(|_| refusal(conf, key, wanted))).transpose()?;
    checked(conf, key, value, valid, wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(key: &str, value: &str) -> Result<Settings> {
        let mut conf = Configuration::default();
        conf.set(key, value).unwrap();
        Settings::read(&conf)
    }

    #[test]
    fn a_misspelt_key_suggests_the_nearest() {
        let error = read("howdah.shufle.dir", "/tmp").unwrap_err().to_string();
        assert!(error.contains("did you mean howdah.shuffle.dir"), "{error}");
    }

    #[test]
    fn a_value_that_cannot_work_names_its_key() {
        for (key, value) in [
            ("howdah.task.maxFailures", "0"),
            ("howdah.default.parallelism", "many"),
            ("howdah.executor.memory", "0"),
            ("howdah.speculation.multiplier", "NaN"),
            ("howdah.locality.wait", "soon"),
            ("howdah.shuffle.maxAge", "1s"),
        ] {
            assert!(read(key, value).unwrap_err().to_string().contains(key), "{key}");
        }
    }
}
