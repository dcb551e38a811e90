//! DataFusion's settings: those that a plan needs in order to be cut into tasks, and those that users may change.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;
use serde::{Deserialize, Serialize};

use super::Result;
use super::dialect::Zone;
use super::error::refuse;

pub(super) const PARTITIONS: &str = "datafusion.execution.target_partitions";
pub(super) const TIME_ZONE: &str = "datafusion.execution.time_zone";

/// Any other key would be ignored by our scans and writers, or would give a plan that only one process can run.
const CHANGEABLE: &[&str] = &[
    "datafusion.execution.batch_size",
    "datafusion.execution.parquet.pruning",
    "datafusion.execution.spill_compression",
    PARTITIONS,
    TIME_ZONE,
    "datafusion.explain.format",
    "datafusion.optimizer.hash_join_single_partition_threshold",
    "datafusion.optimizer.hash_join_single_partition_threshold_rows",
    "datafusion.optimizer.prefer_hash_join",
    OVERWRITE_MODE,
];

/// Spark's keys for the same settings.
const SPARK_KEYS: &[(&str, &str)] =
    &[("spark.sql.session.timeZone", TIME_ZONE), ("spark.sql.shuffle.partitions", PARTITIONS)];

/// Spark's keys that choose a dialect, with the only value that they have here.
const DIALECT: &[(&str, &str)] = &[
    ("spark.sql.ansi.enabled", "true"),
    ("spark.sql.caseSensitive", "false"),
    ("spark.sql.storeAssignmentPolicy", "ANSI"),
];

/// What scripts set so that Hive allows dynamic partitions, which Howdah always does. A site's own values are not read.
const HIVES: &[(&str, &str)] =
    &[("hive.exec.dynamic.partition", "true"), ("hive.exec.dynamic.partition.mode", "nonstrict")];

const OVERWRITE_MODE: &str = "spark.sql.sources.partitionOverwriteMode";

/// Where we differ from DataFusion's defaults.
const DEFAULTS: &[(&str, &str)] = &[
    // Spark's limit on a side that goes to every task.
    ("datafusion.optimizer.hash_join_single_partition_threshold", "10485760"),
    // These pass rows or state between partitions inside one process.
    ("datafusion.optimizer.enable_round_robin_repartition", "false"),
    ("datafusion.optimizer.enable_dynamic_filter_pushdown", "false"),
    ("datafusion.optimizer.enable_physical_uncorrelated_scalar_subquery", "false"),
    // A lazy AND or OR may be NULL by its type, where the one that it replaces may not.
    ("datafusion.execution.skip_physical_aggregate_schema_check", "true"),
    // Spark's timestamps reach the year 9999, and nanoseconds only 2262.
    ("datafusion.execution.parquet.coerce_int96", "us"),
];

const MOST_PARTITIONS: usize = 100_000;

/// DataFusion's functions, built for the first SQL task so that RDD programs do not pay for them.
pub(super) static FUNCTIONS: LazyLock<SessionState> = LazyLock::new(|| state(SessionConfig::new()));

/// The functions and rules that the driver and the tasks must agree on.
pub(super) fn state(config: SessionConfig) -> SessionState {
    let builder = SessionStateBuilder::new().with_default_features().with_config(config);
    crate::dialect::install(crate::execution::install(crate::functions::install(builder)))
}

/// What the user has changed. It travels with tasks, and no key in it can hold a secret.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Settings(BTreeMap<String, String>);

impl Settings {
    pub(super) fn set(&mut self, given: &str, value: &str) -> Result<()> {
        if let Some((_, only)) = DIALECT.iter().chain(HIVES).find(|(key, _)| *key == given) {
            return if value.eq_ignore_ascii_case(only) { Ok(()) } else { refuse!("{given} can only be {only}") };
        }
        let key = changeable(given)?;
        if key == OVERWRITE_MODE {
            if !["static", "dynamic"].contains(&&*value.to_lowercase()) {
                refuse!("{given} is {value:?}, but must be static or dynamic");
            }
            self.0.insert(key.to_owned(), value.to_uppercase());
            return Ok(());
        }
        let value = &if key == TIME_ZONE { Zone::parse(value)?.to_string() } else { value.to_owned() };
        if key == PARTITIONS && !value.parse().is_ok_and(|count: usize| (1..=MOST_PARTITIONS).contains(&count)) {
            refuse!("{given} is {value:?}, but must be from 1 to {MOST_PARTITIONS}");
        }
        if let Err(error) = SessionConfig::new().options_mut().set(key, value) {
            refuse!("{given} cannot be {value:?}: {}", error.find_root());
        }
        self.0.insert(key.to_owned(), value.to_owned());
        Ok(())
    }

    pub(super) fn get(&self, given: &str) -> Result<&str> {
        match DIALECT.iter().chain(HIVES).find(|(key, _)| *key == given) {
            Some((_, only)) => Ok(only),
            None => Ok(self.0.get(changeable(given)?).map_or("<undefined>", String::as_str)),
        }
    }

    pub(super) fn is_set(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub(super) fn overwrites_dynamically(&self) -> bool {
        self.0.get(OVERWRITE_MODE).is_some_and(|mode| mode == "DYNAMIC")
    }

    pub(super) fn config(&self) -> Result<SessionConfig> {
        let mut config = SessionConfig::new();
        for (key, value) in DEFAULTS
            .iter()
            .copied()
            .chain(self.0.iter().map(|(key, value)| (&**key, &**value)))
            .filter(|it| it.0 != OVERWRITE_MODE)
        {
            config.options_mut().set(key, value)?;
        }
        Ok(config)
    }
}

/// DataFusion's key for a setting that users may change.
fn changeable(given: &str) -> Result<&str> {
    let key = SPARK_KEYS.iter().find(|(sparks, _)| *sparks == given).map_or(given, |(_, key)| key);
    if !CHANGEABLE.contains(&key) {
        let keys: Vec<_> = SPARK_KEYS.iter().map(|(sparks, _)| sparks).chain(CHANGEABLE).copied().collect();
        refuse!(
            "{given} cannot be set for SQL; give Hadoop's and Howdah's settings with -D, or choose from {}",
            keys.join(", ")
        );
    }
    Ok(key)
}

/// Whether a key of the job's configuration is taken as `SET` takes it.
pub(super) fn is_for_sql(key: &str) -> bool {
    key.starts_with("datafusion.")
        || key.starts_with("ballista.")
        || key == OVERWRITE_MODE
        || SPARK_KEYS.iter().chain(DIALECT).any(|(own, _)| *own == key)
}
