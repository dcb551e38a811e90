//! Encoded records that can be read many times, from memory or from a local file.

use crate::Result;
use crate::encoding::{BlockSink, Blocks};
use bytes::Bytes;
use howdah_shuffle::{Block, SpillFile, SpillWriter};
use std::path::Path;
use std::sync::Arc;

#[derive(Clone)]
pub(crate) enum StoredBlocks {
    Memory(Arc<[Block]>),
    Disk(SpillFile),
}

impl StoredBlocks {
    /// Writes the blocks that `fill` gives to a file in `dir`.
    pub(crate) fn write(dir: &Path, fill: impl FnOnce(BlockSink) -> Result<()>) -> Result<Self> {
        let mut writer = SpillWriter::new(dir);
        fill(&mut |records, bytes| Ok(writer.push(records, bytes)?))?;
        Ok(Self::Disk(writer.finish()?))
    }

    pub(crate) fn to_disk(&self, dir: &Path) -> Result<Self> {
        match self {
            Self::Memory(blocks) => {
                Self::write(dir, |sink| blocks.iter().try_for_each(|block| sink(block.records, &block.bytes)))
            }
            Self::Disk(_) => Ok(self.clone()),
        }
    }

    pub(crate) fn bytes(&self) -> u64 {
        match self {
            Self::Memory(blocks) => blocks.iter().map(|block| block.bytes.len() as u64).sum(),
            Self::Disk(file) => file.bytes(),
        }
    }

    pub(crate) fn read(self) -> Blocks {
        match self {
            Self::Memory(blocks) => Box::new((0..blocks.len()).map(move |index| Ok(blocks[index].clone()))),
            Self::Disk(file) => Box::new(file.reader().map(|block| Ok(block?))),
        }
    }
}

pub(crate) fn copy_block(records: u32, bytes: &[u8]) -> Block {
    Block { records, bytes: Bytes::copy_from_slice(bytes) }
}

/// Reads `parts` one after another, opening each only when its turn comes.
pub(crate) fn read_all(parts: Vec<StoredBlocks>) -> Blocks {
    Box::new(parts.into_iter().flat_map(StoredBlocks::read))
}
