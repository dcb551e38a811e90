//! From paths to records: choosing files, cutting them into splits, and reading a split.
//!
//! The driver calls [`plan_splits`], and each task reads one [`InputSplit`]. Parsers are synchronous and run on the
//! task's own thread, while the bytes are fetched ahead of them on a tokio runtime.
//!
//! ```
//! use howdah_hadoop::input::{ReadContext, plan_splits};
//! use howdah_hadoop::text::TextFormat;
//! use howdah_hadoop::{Configuration, FileSystems};
//!
//! # let dir = tempfile::tempdir()?;
//! # std::fs::write(dir.path().join("a.log"), "one\r\ntwo\nthree")?;
//! # let logs = format!("{}/*.log", dir.path().display());
//! let runtime = tokio::runtime::Runtime::new()?;
//! let fs = FileSystems::new(Configuration::default());
//! let splits = runtime.block_on(plan_splits(&fs, &logs, &TextFormat, 2))?;
//!
//! let context = ReadContext::new(fs, runtime.handle().clone());
//! let lines = splits.iter().flat_map(|split| split.records(&TextFormat, &context));
//! assert_eq!(lines.collect::<Result<Vec<_>, _>>()?, ["one", "two", "three"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod context;
mod glob;
mod hosts;
mod listing;
mod packing;
mod planning;
mod reader;
mod records;
mod split;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::context::ReadContext;
pub(crate) use self::context::SizeLimit;
pub use self::glob::{NamePattern, split_list};
pub use self::listing::{glob_bases, match_globs};
pub use self::packing::pack_by_host;
pub use self::planning::{plan_literal_splits, plan_splits, split_files};
pub use self::reader::SplitReader;
pub use self::split::{FileSplit, InputSplit};
use crate::{Configuration, FilePath, Result};

/// The setting that names the encoding of text files.
pub const ENCODING: &str = "howdah.input.encoding";
/// The setting that skips what is left of a damaged file.
pub const IGNORE_CORRUPT_FILES: &str = "howdah.files.ignoreCorruptFiles";
/// The setting that limits the size of one record.
pub const MAX_RECORD_SIZE: &str = "howdah.input.maxRecordSize";
/// The setting that packs small files into splits of up to its size.
pub const PACK_SIZE: &str = "howdah.input.packSize";

/// How a kind of file is cut into splits, and a split into records. A value of it travels to every task.
///
/// This one reads records of eight bytes. A record belongs to the split that holds its first byte.
///
/// ```
/// use std::io::Read;
/// use howdah_hadoop::input::{FileSplit, InputFormat, ReadContext};
/// use howdah_hadoop::{Configuration, FilePath, Result};
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Words;
///
/// impl InputFormat for Words {
///     type Record = u64;
///     type Reader = Box<dyn Iterator<Item = Result<u64>>>;
///
///     fn is_splittable(&self, _: &FilePath, _: &Configuration) -> Result<bool> {
///         Ok(true)
///     }
///
///     fn open(&self, split: &FileSplit, context: &ReadContext) -> Result<Self::Reader> {
///         let (start, end) = (split.start().next_multiple_of(8), split.end());
///         let mut input = context.open(&FileSplit::new(split.file().clone(), start, end.saturating_sub(start)));
///         Ok(Box::new((start..end).step_by(8).map(move |offset| {
///             let mut word = [0; 8];
///             input.read_exact(&mut word).map_err(|error| input.explain(offset, error))?;
///             Ok(u64::from_be_bytes(word))
///         })))
///     }
/// }
/// ```
pub trait InputFormat: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// What the format reads.
    type Record;
    /// The records of one split. It is not used again after an error.
    type Reader: Iterator<Item = Result<Self::Record>> + 'static;

    /// Starts reading `split`.
    ///
    /// Leave the first read to the reader: small files are opened ahead of their turn, so that their round trips
    /// overlap.
    fn open(&self, split: &FileSplit, context: &ReadContext) -> Result<Self::Reader>;

    /// Whether [`open`](Self::open) can take any part of the file at `path`. An error stops the job before it starts.
    fn is_splittable(&self, _path: &FilePath, _conf: &Configuration) -> Result<bool> {
        Ok(false)
    }

    /// The least size at which a file is cut.
    fn min_split_size(&self) -> u64 {
        1
    }

    /// Whether each file is one record. Empty files are then read too, and small files are packed by default.
    fn reads_whole_files(&self) -> bool {
        false
    }

    /// The file to read in place of a subfolder of the input, if such a folder is part of the format.
    fn file_in_folder(&self) -> Option<&str> {
        None
    }

    /// Whether the files in a subfolder of this name are part of the input, as those of `day=1` are of a table.
    fn enters_folder(&self, _name: &str) -> bool {
        false
    }
}
