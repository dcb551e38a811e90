//! Tables of files, read and written as Spark does: splits in, Arrow out.
//!
//! The driver opens a [`Table`], which lists its files and finds its columns, and makes a [`Scan`] of it. Each task
//! reads one split with that scan. A [`TableWriter`] does the reverse. SQL and RDDs both go through this crate, and it
//! knows neither of them.
//!
//! This is a seam with `howdah` and `howdah-sql`, not an API for programs.

mod adapt;
#[cfg(feature = "avro")]
mod avro;
mod batches;
mod calendar;
mod choices;
mod condition;
mod csv;
#[cfg(feature = "delta")]
mod delta;
#[cfg(feature = "delta")]
mod delta_table;
pub mod destination;
mod encoding;
mod error;
mod fetch;
pub mod folders;
mod format;
mod hive_text;
mod json;
mod kind;
mod layout;
#[cfg(any(feature = "avro", feature = "orc"))]
mod legacy;
mod lines;
mod listing;
mod managed;
mod names;
mod open;
mod options;
#[cfg(feature = "orc")]
mod orc;
mod padding;
pub mod parquet;
mod partitions;
mod rows;
mod sample;
mod scan;
mod serdes;
mod sources;
mod stored;
mod table;
mod text;
mod types;
mod value;
#[cfg(feature = "hive")]
pub mod warehouse;
mod wide;
mod wire;
mod write;

pub use adapt::{relabel, round_decimals};
pub use batches::Batches;
pub use condition::{Bound, Comparison, Condition};
pub use error::{Error, Result};
pub use hive_text::HiveCells;
pub use json::write_json_lines;
pub use kind::{Defaults, Kind};
pub use layout::Density;
pub use listing::{Subfolders, list_files};
pub use names::{match_names, suggestion};
pub use open::Definition;
pub use partitions::Partition;
pub use scan::Scan;
pub use serdes::SerDe;
pub use sources::parse_partition_values;
pub use table::Table;
pub use types::{map_scalars, respell, spark_type, type_name};
pub use value::{default_zone, double_text, float_text};
pub use wide::{Opening, WideTable};
pub use wire::Columns;
pub use write::TableWriter;
