//! Tables of files, read and written as Spark does: splits in, Arrow out.
//!
//! The driver opens a [`Table`], which lists its files and finds its columns, and makes a [`Scan`] of it. Each task
//! reads one split with that scan. A [`TableWriter`] does the reverse. SQL and RDDs both go through this crate, and it
//! knows neither of them.
//!
//! This is a seam with `howdah` and `howdah-sql`, not an API for programs.

mod adapt;
mod condition;
mod csv;
mod error;
pub mod folders;
mod format;
mod json;
mod lines;
mod listing;
mod managed;
mod names;
mod options;
pub mod parquet;
mod rows;
mod sample;
mod scan;
mod table;
mod text;
mod types;
mod value;
mod wire;
mod write;

pub use adapt::round_decimals;
pub use condition::{Bound, Comparison, Condition};
pub use error::{Error, Result};
pub use format::{Defaults, Kind};
pub use json::write_json_lines;
pub use listing::{Subfolders, list_files};
pub use names::{match_names, respell};
pub use scan::{Batches, Scan};
pub use table::{Definition, Density, Table};
pub use types::map_scalars;
pub use value::default_zone;
pub use write::TableWriter;
