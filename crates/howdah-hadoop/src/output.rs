//! From records to the bytes of a part file.

use std::io::Write;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
pub use crate::sequence::{SequenceCompression, SequenceFileOutput};

/// How one partition's records become one file. A value of it travels to every task.
///
/// Naming, uploading and committing the file are not the format's concern.
///
/// ```
/// use std::io::Write;
/// use howdah_hadoop::Result;
/// use howdah_hadoop::codec::{Codec, Encoder};
/// use howdah_hadoop::output::OutputFormat;
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct GzippedWords;
///
/// impl OutputFormat<u64> for GzippedWords {
///     fn extension(&self) -> String {
///         ".words.gz".to_owned()
///     }
///
///     fn write(&self, records: &mut dyn Iterator<Item = u64>, out: &mut (dyn Write + Send)) -> Result<()> {
///         let mut out = Encoder::new(Some(Codec::Gzip), out)?;
///         for word in records {
///             out.write_all(&word.to_be_bytes())?;
///         }
///         out.finish().map(drop)
///     }
/// }
/// ```
pub trait OutputFormat<T>: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// What follows `part-00000` in the file's name: nothing, or a suffix with its dot.
    fn extension(&self) -> String;

    /// Writes a complete file of all `records`, which may be none. `out` is buffered.
    fn write(&self, records: &mut dyn Iterator<Item = T>, out: &mut (dyn Write + Send)) -> Result<()>;
}
