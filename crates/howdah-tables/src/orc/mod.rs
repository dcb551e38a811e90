//! ORC files. A stripe belongs to the split that holds its middle byte.
//!
//! `orc-rust` decodes and encodes the streams. The footers are read and written here, since Spark's rows depend on
//! parts of them that it drops: the calendar, the writer's zone and version, and Spark's own types.

mod lengths;
mod messages;
mod read;
mod statistics;
mod stripe;
mod tail;
mod tally;
mod time;
mod types;
mod write;

pub(crate) use self::read::{ReadOptions, columns, read};
pub(crate) use self::write::{OrcWriter, WriteOptions};
