//! Delta tables. `delta_kernel` replays the log, and the Parquet reader reads the files that it lists.

mod engine;
mod log;
mod read;

pub(crate) use self::log::{LOG_FOLDER, Snapshot, replay};
pub(crate) use self::read::{ReadOptions, read};
