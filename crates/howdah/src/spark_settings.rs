//! What becomes of a setting that was carried over from Spark.

use crate::Result;
use howdah_core::classify;
use howdah_core::settings::KEYS;

/// Spark hands the rest of such a key to Hadoop.
const HADOOP_PREFIX: &str = "spark.hadoop.";

/// The counterparts that are not the same key after `howdah.`.
const RENAMED: &[(&str, &str)] = &[
    ("spark.master", "--master"),
    ("spark.executor.cores", "howdah.executor.cores on YARN, or else --cores of the executor"),
    ("spark.executor.instances", "howdah.executor.instances on YARN, or else as many executors as you start"),
    ("spark.submit.deployMode", "--deploy-mode"),
    ("spark.authenticate", "HOWDAH_SECRET_FILE, though there always is a secret"),
    ("spark.authenticate.secret", "HOWDAH_SECRET_FILE"),
    ("spark.eventLog.dir", "--report"),
    ("spark.ui.port", "howdah.ui.address"),
    ("spark.sql.files.ignoreCorruptFiles", "howdah.files.ignoreCorruptFiles"),
];

/// SQL takes these as they are.
const HEEDED: &[&str] = &[
    "spark.sql.ansi.enabled",
    "spark.sql.caseSensitive",
    "spark.sql.session.timeZone",
    "spark.sql.shuffle.partitions",
];

/// The key to set for `key`: Hadoop's own for `spark.hadoop.KEY`, since those say where data goes.
pub(crate) fn in_hadoop(key: &str) -> &str {
    key.strip_prefix(HADOOP_PREFIX).unwrap_or(key)
}

/// The warning for a `spark.` key that was given, or an error if going on without it would expose data.
pub(crate) fn advice(key: &str, value: &str) -> Result<Option<String>> {
    let Some(name) = key.strip_prefix("spark.").filter(|_| !HEEDED.contains(&key)) else { return Ok(None) };
    if key.starts_with(HADOOP_PREFIX) {
        return Ok(Some(format!("{key} is taken as {}, which is how Howdah spells it", in_hadoop(key))));
    }
    if name == "io.encryption.enabled" && value.trim().eq_ignore_ascii_case("true") {
        return Err(classify::invalid(format_args!(
            "{key} is true, but Howdah does not encrypt shuffle and spill files; put howdah.local.dir on an encrypted \
             disk, and leave that setting out"
        )));
    }
    let namesake = KEYS.iter().find(|ours| ours.strip_prefix("howdah.") == Some(name));
    Ok(Some(match RENAMED.iter().find(|renamed| renamed.0 == key).map(|renamed| &renamed.1).or(namesake) {
        Some(ours) => format!("{key} is Spark's setting and has no effect; use {ours}"),
        None => {
            format!("{key} is Spark's setting and has no effect; Howdah's start with `howdah.`, and none matches it")
        }
    }))
}
