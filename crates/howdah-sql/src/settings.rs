//! DataFusion's settings: those that a plan needs in order to be cut into tasks, and those that users may change.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;
use serde::{Deserialize, Serialize};

use super::Result;
use super::error::refuse;

pub(super) const PARTITIONS: &str = "datafusion.execution.target_partitions";

/// Any other key would be ignored by our scans and writers, or would give a plan that only one process can run.
const CHANGEABLE: &[&str] = &[
    "datafusion.execution.batch_size",
    "datafusion.execution.parquet.pruning",
    "datafusion.execution.spill_compression",
    PARTITIONS,
    "datafusion.execution.time_zone",
    "datafusion.explain.format",
    "datafusion.optimizer.hash_join_single_partition_threshold",
    "datafusion.optimizer.hash_join_single_partition_threshold_rows",
    "datafusion.optimizer.prefer_hash_join",
    "datafusion.sql_parser.default_null_ordering",
    "datafusion.sql_parser.enable_ident_normalization",
    "datafusion.sql_parser.parse_float_as_decimal",
];

const FIXED: &[(&str, &str)] = &[
    // These pass rows or state between partitions inside one process.
    ("datafusion.optimizer.enable_round_robin_repartition", "false"),
    ("datafusion.optimizer.enable_dynamic_filter_pushdown", "false"),
    ("datafusion.optimizer.enable_physical_uncorrelated_scalar_subquery", "false"),
    ("datafusion.execution.enable_recursive_ctes", "false"),
    // A slice of string views takes all of their buffers into a shuffle.
    ("datafusion.sql_parser.map_string_types_to_utf8view", "false"),
    // Spark's timestamps reach the year 9999, and nanoseconds only 2262.
    ("datafusion.execution.parquet.coerce_int96", "us"),
    ("datafusion.sql_parser.collect_spans", "true"),
    ("datafusion.catalog.information_schema", "true"),
];

const MOST_PARTITIONS: usize = 100_000;

/// DataFusion's functions, built for the first SQL task so that RDD programs do not pay for them.
pub(super) static FUNCTIONS: LazyLock<SessionState> = LazyLock::new(|| state(SessionConfig::new()));

/// The functions and rules that the driver and the tasks must agree on.
pub(super) fn state(config: SessionConfig) -> SessionState {
    let builder = SessionStateBuilder::new().with_default_features().with_config(config);
    crate::execution::install(crate::functions::install(builder)).build()
}

/// What the user has changed. It travels with tasks, and no key in it can hold a secret.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Settings(BTreeMap<String, String>);

impl Settings {
    pub(super) fn set(&mut self, key: &str, value: &str) -> Result<()> {
        if !CHANGEABLE.contains(&key) {
            refuse!(
                "{key} cannot be set for SQL; give Hadoop's and Howdah's settings with -D, and choose DataFusion's \
                 from {}",
                CHANGEABLE.join(", ")
            );
        }
        if key == PARTITIONS && !value.parse().is_ok_and(|count: usize| (1..=MOST_PARTITIONS).contains(&count)) {
            refuse!("{key} is {value:?}, but must be from 1 to {MOST_PARTITIONS}");
        }
        if let Err(error) = SessionConfig::new().options_mut().set(key, value) {
            refuse!("{key} cannot be {value:?}: {}", error.find_root());
        }
        self.0.insert(key.to_owned(), value.to_owned());
        Ok(())
    }

    pub(super) fn is_set(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub(super) fn config(&self) -> Result<SessionConfig> {
        let mut config = SessionConfig::new();
        for (key, value) in FIXED.iter().copied().chain(self.0.iter().map(|(key, value)| (&**key, &**value))) {
            config.options_mut().set(key, value)?;
        }
        Ok(config)
    }
}
