//! The map task's side: collects blocks for every partition, and stores them as one file.

use std::path::PathBuf;

use crate::frame::Framer;
use crate::runs::{Buffered, Runs};
use crate::{Error, FileId, MapOutput, Result, ShuffleStore, blocking};

/// Writes the output of one map attempt. Dropping it, or the future of [`finish`](Self::finish), discards the output.
pub struct MapWriter {
    store: ShuffleStore,
    file: FileId,
    framer: Framer,
    /// In the order of pushing.
    frames: Vec<Buffered>,
    /// The bytes of each partition so far, spilled ones included.
    lengths: Vec<u64>,
    /// `None` during a spill, and after one that failed or was cancelled.
    runs: Option<Runs>,
}

impl MapWriter {
    /// A writer of `file` for reducers `0..partitions`. It creates `spill_dir` if it has to spill.
    pub fn new(store: ShuffleStore, file: FileId, partitions: usize, spill_dir: PathBuf) -> Self {
        let framer = Framer::new(store.compressor());
        Self { store, file, framer, frames: Vec::new(), lengths: vec![0; partitions], runs: Some(Runs::new(spill_dir)) }
    }

    /// Frames a block on the caller's thread and keeps it in memory. A partition's blocks keep their order.
    pub fn push(&mut self, partition: usize, records: u32, bytes: &[u8]) -> Result<()> {
        let partitions = self.lengths.len();
        let Some(length) = self.lengths.get_mut(partition) else {
            return Err(Error::other(format_args!(
                "the partitioner chose partition {partition}, but must choose one below {partitions}"
            )));
        };
        let frame = self.framer.frame(records, bytes)?;
        *length += frame.len() as u64;
        self.frames.push((partition, frame));
        Ok(())
    }

    /// The memory that [`spill`](Self::spill) would free, unused capacity and bookkeeping included.
    ///
    /// Besides that the writer holds eight bytes for each partition and a few words for each spill.
    pub fn buffered_bytes(&self) -> usize {
        self.framer.allocated() + self.frames.capacity() * size_of::<Buffered>()
    }

    /// Moves the blocks in memory to local disk, and returns their size. All spills share one file.
    pub async fn spill(&mut self) -> Result<u64> {
        if self.frames.is_empty() {
            return Ok(0);
        }
        let (mut runs, frames) = self.take_contents()?;
        let bytes = frames.iter().map(|(_, frame)| frame.len() as u64).sum();
        self.runs = Some(blocking(move || runs.append(&frames).map(|()| runs)).await?);
        Ok(bytes)
    }

    /// Stores the spilled and the buffered blocks, partition by partition. An empty output makes no file.
    ///
    /// Spills pass through at most 4 MiB of memory on their way to local disk, and 32 MiB to shared storage, unless
    /// the output is so large (over 70 GiB) that an upload needs larger parts.
    pub async fn finish(mut self) -> Result<MapOutput> {
        let (runs, frames) = self.take_contents()?;
        let output = MapOutput::new(self.file, &self.lengths);
        if output.total_bytes() > 0 {
            self.store.write(output.file(), runs.merge(frames, self.lengths)).await?;
        }
        Ok(output)
    }

    /// The spills so far, and the frames in memory sorted by partition.
    fn take_contents(&mut self) -> Result<(Runs, Vec<Buffered>)> {
        let runs = self.runs.take().ok_or_else(|| Error::damaged(&self.file, "one of its spills did not finish"))?;
        let mut frames = std::mem::take(&mut self.frames);
        frames.sort_by_key(|(partition, _)| *partition);
        self.framer.release();
        Ok((runs, frames))
    }
}
