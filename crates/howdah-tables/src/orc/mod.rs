//! ORC files. A stripe belongs to the split that holds its middle byte.
//!
//! `orc-rust` decodes the streams, apart from plain columns of numbers. The footers are read and written here,
//! since Spark's rows depend on parts that it drops: the calendar, the writer's zone and version, and Spark's own types.

mod encode;
mod messages;
mod numbers;
mod read;
mod run_writer;
mod runs;
mod statistics;
mod stripe;
mod tail;
mod tally;
mod time;
mod types;
mod write;

pub(crate) use self::read::{ReadOptions, columns, read};
pub(crate) use self::write::{OrcWriter, WriteOptions};
