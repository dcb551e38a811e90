//! JSON files: an object on each line, or objects and arrays of them over several lines.

mod infer;
mod options;
mod read;
mod records;
mod tape;
mod write;

pub(crate) use self::infer::columns;
pub(crate) use self::options::ReadOptions;
pub(crate) use self::read::read;
pub(crate) use self::write::WriteOptions;
pub use self::write::write_json_lines;
