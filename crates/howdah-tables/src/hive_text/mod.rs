//! Rows as Hive's `LazySimpleSerDe` and `OpenCSVSerde` keep them, in text files or in SequenceFiles.
//!
//! Hive has no bad rows: a value that is missing or does not parse is NULL, and extra values are dropped.

mod cells;
mod open_csv;
mod options;
mod parse;
mod read;
mod scalar;
mod syntax;
mod write;

pub use self::cells::HiveCells;
pub(crate) use self::options::{ReadOptions, SKIPPED_LINES, properties};
pub(crate) use self::read::{columns, read};
pub(crate) use self::write::WriteOptions;
