//! What the readers of one task share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{IGNORE_CORRUPT_FILES, MAX_RECORD_SIZE};
use crate::{Configuration, Error, FilePath, FileSystems, Result};

const DEFAULT_MAX_RECORD_SIZE: u64 = 256 << 20;

/// The file systems, settings, byte count and warnings of one task's readers. Clones share them.
#[derive(Clone, Debug)]
pub struct ReadContext(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    fs: FileSystems,
    runtime: Handle,
    bytes_read: AtomicU64,
    warnings: Mutex<Vec<String>>,
    skipped_files: Mutex<Vec<(String, String)>>,
}

impl ReadContext {
    /// Readers will fetch their bytes on `runtime` and wait for them, so they must not run on its worker threads.
    pub fn new(fs: FileSystems, runtime: Handle) -> Self {
        let (warnings, skipped_files) = Default::default();
        Self(Arc::new(Shared { fs, runtime, bytes_read: AtomicU64::new(0), warnings, skipped_files }))
    }

    /// Fetches exactly `range` of `file`, for formats that seek rather than stream.
    pub async fn read_range(&self, file: &crate::FileVersion, range: std::ops::Range<u64>) -> Result<bytes::Bytes> {
        let length = range.end.saturating_sub(range.start);
        let chunks = self.0.fs.get(&file.path).await?.read(file, range).await?;
        let bytes = object_store::collect_bytes(chunks, Some(length)).await?;
        self.count_bytes(length);
        Ok(bytes)
    }

    /// The job's settings.
    pub fn configuration(&self) -> &Configuration {
        self.0.fs.configuration()
    }

    /// The stored bytes read so far. Bytes read beyond a split to finish a record count for the next split only.
    pub fn bytes_read(&self) -> u64 {
        self.0.bytes_read.load(Ordering::Relaxed)
    }

    /// Refuses to hold `bytes` of one record of `path`, if that is over [`MAX_RECORD_SIZE`]. `what` names the record.
    pub fn check_record_size(&self, path: &FilePath, what: &str, bytes: usize) -> Result<()> {
        match SizeLimit::from_settings(self.configuration())? {
            limit if bytes > limit.0 => Err(limit.exceeded(path, what)),
            _ => Ok(()),
        }
    }

    /// Tells the user something that does not fail the task. The same text is kept only once.
    pub fn warn(&self, warning: String) {
        let mut warnings = self.0.warnings.lock();
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// The warnings since the last call.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.0.warnings.lock())
    }

    /// Returns `error`, unless it says that `path` is damaged and [`IGNORE_CORRUPT_FILES`] is set. The reader should
    /// then leave out the rest of its split, and the job names the file.
    pub fn skip_if_corrupt(&self, path: &FilePath, error: Error) -> Result<()> {
        if !matches!(error, Error::Corrupt { .. }) || self.configuration().get_bool(IGNORE_CORRUPT_FILES)? != Some(true)
        {
            return Err(error);
        }
        self.0.skipped_files.lock().push((path.to_string(), error.to_string()));
        Ok(())
    }

    /// Each file that was skipped since the last call, and its error.
    pub fn take_skipped_files(&self) -> Vec<(String, String)> {
        std::mem::take(&mut self.0.skipped_files.lock())
    }

    /// The stores that it reads from.
    pub fn file_systems(&self) -> &FileSystems {
        &self.0.fs
    }

    /// Where its fetches run.
    pub fn runtime(&self) -> &Handle {
        &self.0.runtime
    }

    /// Adds bytes that were read by other means than this context's readers.
    pub fn count_bytes(&self, bytes: u64) {
        self.0.bytes_read.fetch_add(bytes, Ordering::Relaxed);
    }
}

/// The largest record that may be held in memory, in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SizeLimit(pub(crate) usize);

impl SizeLimit {
    pub(crate) fn from_settings(conf: &Configuration) -> Result<Self> {
        match conf.get_size(MAX_RECORD_SIZE)?.unwrap_or(DEFAULT_MAX_RECORD_SIZE) {
            0 => Err(Error::setting(MAX_RECORD_SIZE, "it must be above 0, such as 256m")),
            // No allocation is larger, and margins can be added without overflow.
            bytes => Ok(Self(bytes.min(isize::MAX as u64) as usize)),
        }
    }

    /// `what` is the thing in `path` that is too large.
    pub(crate) fn exceeded(self, path: &FilePath, what: impl std::fmt::Display) -> Error {
        Error::limit(path, format!("{what} is over the limit of {} bytes; to read it, raise {MAX_RECORD_SIZE}", self.0))
    }
}
