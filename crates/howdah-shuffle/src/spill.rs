//! Temporary files of blocks, for operators that outgrow their memory.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempPath;

use crate::disk::read_at;
use crate::frame::{Deframer, Framer, HEADER_BYTES};
use crate::store::local::temporary_file;
use crate::{Block, Compression, Error, Result};

/// Keeps reads of tiny blocks few, and a merge of many files small.
const SMALLEST_READ: usize = 16 << 10;

/// Writes a [`SpillFile`], on the caller's thread. Dropping it removes the file.
pub struct SpillWriter {
    dir: PathBuf,
    framer: Framer,
    file: Option<(BufWriter<File>, TempPath)>,
    bytes: u64,
}

impl SpillWriter {
    /// A writer that creates its file in `dir`, and `dir` itself, at the first block.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), framer: Framer::new(None), file: None, bytes: 0 }
    }

    /// Chooses whether blocks are compressed. The default is [`Compression::Auto`], which here means not.
    #[must_use]
    pub fn with_compression(self, compression: Compression) -> Self {
        Self { framer: Framer::new((compression == Compression::Always).then(Default::default)), ..self }
    }

    /// Appends a block.
    pub fn push(&mut self, records: u32, bytes: &[u8]) -> Result<()> {
        let frame = self.framer.frame(records, bytes)?;
        let (file, path) = match &mut self.file {
            Some(open) => open,
            unopened => {
                let (file, path) = temporary_file(&self.dir)?.into_parts();
                unopened.insert((BufWriter::with_capacity(SMALLEST_READ, file), path))
            }
        };
        self.bytes += frame.len() as u64;
        file.write_all(&frame).map_err(|cause| Error::io("write spill file", path, cause))
    }

    /// Closes the file.
    pub fn finish(self) -> Result<SpillFile> {
        let Some((mut file, path)) = self.file else { return Ok(SpillFile { path: None, bytes: 0 }) };
        file.flush().map_err(|cause| Error::io("write spill file", &path, cause))?;
        Ok(SpillFile::at(path, self.bytes))
    }
}

/// Blocks on local disk. The file goes when its last clone and its last reader are dropped.
#[derive(Clone, Debug)]
pub struct SpillFile {
    /// `None` if there are no blocks.
    path: Option<Arc<TempPath>>,
    bytes: u64,
}

impl SpillFile {
    pub(crate) fn at(path: TempPath, bytes: u64) -> Self {
        Self { path: Some(Arc::new(path)), bytes }
    }

    /// The length of the file.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The blocks, in the order of writing. The first error ends them.
    ///
    /// A reader opens the file anew for each read, so any number can be merged without running out of file handles.
    pub fn reader(&self) -> impl Iterator<Item = Result<Block>> + Send + 'static + use<> {
        let Self { mut path, bytes } = self.clone();
        let mut deframer = Deframer::new(bytes);
        std::iter::from_fn(move || {
            let block = next_block(path.as_deref()?, bytes, &mut deframer).transpose();
            if !matches!(block, Some(Ok(_))) {
                path = None;
            }
            block
        })
    }
}

fn next_block(path: &Path, length: u64, deframer: &mut Deframer) -> Result<Option<Block>> {
    let damaged = |reason| Error::damaged(format_args!("spill file {}", path.display()), reason);
    loop {
        if let Some(frame) = deframer.next().map_err(damaged)? {
            return frame.decode().map(Some).map_err(damaged);
        }
        if deframer.outstanding() == 0 {
            return Ok(None);
        }
        // With its header known in advance, the next block arrives in one piece and needs no copy.
        let wanted = (deframer.wanted() + HEADER_BYTES).max(SMALLEST_READ) as u64;
        let start = length - deframer.outstanding();
        let file = File::open(path).map_err(|cause| Error::io("open spill file", path, cause))?;
        deframer.feed(read_at(&file, path, start..length.min(start + wanted))?);
    }
}
