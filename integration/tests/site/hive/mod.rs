//! Tables by name, in the testbed's metastore.

mod by_path;
mod formats;
mod listing;
mod reading;
mod recipe;
mod writes;

use howdah::{Builder, Context};
use howdah_hive::Metastore;
use howdah_integration::{Run, service_variable, testbed};

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    [
        by_path::trials(),
        formats::trials(),
        listing::trials(),
        reading::trials(),
        recipe::trials(),
        writes::trials(),
        writes::kills::trials(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn builder() -> Builder {
    service_variable("hive", "HIVE_CONF_DIR");
    Context::builder().master("local[2]")
}

fn metastore(context: &Context) -> Metastore {
    Metastore::configured(context.configuration()).unwrap().unwrap()
}

/// A name for a database that nothing else uses.
fn new_name() -> String {
    format!("test_{}", uuid::Uuid::new_v4().simple())
}

/// What Spark prints for some statements.
#[track_caller]
fn spark_sql(statements: &str) -> String {
    testbed("spark-sql").arg(statements).succeeds()
}
