//! A client of the Hive metastore, versions 2.3 to 4.0, with no JVM.
//!
//! It keeps what the metastore says as it is. `howdah-tables` gives that a meaning as columns and files.
//!
//! This is a seam with Howdah's other crates, not an API for programs.

mod client;
mod connection;
mod metastore;
mod objects;
mod settings;
mod tokens;
mod transport;
mod value;

pub use metastore::{Files, Metastore};
pub use objects::{Column, Database, Parameters, Partition, Storage, Table};
pub use value::Record;

/// What stands for NULL among a partition's values.
pub const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";
