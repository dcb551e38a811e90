//! Hadoop's SequenceFiles: plain, record-compressed and block-compressed, split at their sync marks.
//!
//! Keys and values are [`Writable`]s. A folder among the input's files is taken as a MapFile, and its `data` is read.

mod as_text;
mod formats;
mod header;
mod reader;
mod writable;
mod writer;

pub use self::formats::{SequenceFileAsTextFormat, SequenceFileFormat, SequenceRecords};
pub use self::header::SequenceCompression;
pub use self::writable::{RawWritable, VInt, VLong, Writable};
pub use self::writer::SequenceFileOutput;

/// A writer puts a sync mark before the first record that starts this far after the last mark.
const SYNC_INTERVAL: u64 = 102_400;

/// What a sync mark has in place of a record's length.
const SYNC_ESCAPE: [u8; 4] = [0xff; 4];
