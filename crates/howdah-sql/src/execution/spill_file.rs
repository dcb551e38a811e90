//! The files that operators spill to. DataFusion's own have names that a sweep would leave behind after a kill.

use std::fs::{DirBuilder, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::common::Result;
use datafusion::execution::{SpillFile, SpillWriter, TempFileFactory};
use futures::Stream;
use tempfile::{NamedTempFile, TempPath};

/// Howdah removes only the files of an application's folder whose names end so.
const SUFFIX: &str = ".howdah";
const READ_BYTES: usize = 128 << 10;

pub(super) struct SpillFolder(pub(super) PathBuf);

impl SpillFolder {
    pub(super) fn create(path: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        Ok(Self(path.to_owned()))
    }

    /// A file that only this user can read, removed on drop.
    pub(super) fn new_file(&self) -> io::Result<NamedTempFile> {
        tempfile::Builder::new().prefix("sql-").suffix(SUFFIX).tempfile_in(&self.0)
    }
}

impl TempFileFactory for SpillFolder {
    fn create_temp_file(&self, _: &str) -> Result<Arc<dyn SpillFile>> {
        Ok(Arc::new(Run(self.new_file()?.into_temp_path())))
    }
}

/// It is open only while it is written or read, so a sort may have more runs than a process may have open files.
struct Run(TempPath);

impl SpillFile for Run {
    fn size(&self) -> Option<u64> {
        self.0.metadata().ok().map(|file| file.len())
    }

    fn read_stream(&self) -> Result<Pin<Box<dyn Stream<Item = Result<Bytes>> + Send>>> {
        Ok(Box::pin(futures::stream::try_unfold(File::open(&self.0)?, |file| async move {
            let mut bytes = Vec::with_capacity(READ_BYTES);
            (&file).take(READ_BYTES as u64).read_to_end(&mut bytes)?;
            Ok((!bytes.is_empty()).then(|| (bytes.into(), file)))
        })))
    }

    fn open_writer(&self) -> Result<Box<dyn SpillWriter>> {
        Ok(Box::new(RunWriter(BufWriter::new(File::options().append(true).open(&self.0)?))))
    }
}

struct RunWriter(BufWriter<File>);

impl Write for RunWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl SpillWriter for RunWriter {
    fn finish(&mut self) -> Result<()> {
        Ok(self.flush()?)
    }
}
