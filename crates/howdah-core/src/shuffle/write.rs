use super::checksum::Checksum;
use crate::encoding::{BlockBuffer, BlockSink, Data};
use crate::memory::Reservation;
use crate::task::Task;
use crate::wire::{MapResult, Returned};
use crate::{Result, classify};
use bytes::Bytes;
use howdah_shuffle::{FileId, MapOutput, MapWriter};

/// Results up to this size pass through the scheduler.
const INLINE_RESULT_BYTES: u64 = 256 << 10;

/// A map output that stays within the task's memory.
struct Output<'a> {
    task: &'a Task,
    writer: MapWriter,
    checksum: Checksum,
    reservation: Reservation,
}

impl<'a> Output<'a> {
    fn new(task: &'a Task, shuffle: u64, partitions: usize) -> Self {
        let application = task.application();
        let (map, attempt) = (task.plan().partition as u32, task.plan().id);
        let file = FileId { application: application.id.clone(), shuffle, map, attempt };
        let writer = MapWriter::new(application.store.clone(), file, partitions, application.spill_dir.clone());
        Self { task, writer, checksum: Checksum::new(partitions), reservation: task.scratch().reserve() }
    }

    #[inline]
    fn fits_with(&mut self, other_bytes: usize) -> bool {
        self.reservation.covers(self.writer.buffered_bytes() + other_bytes)
    }

    fn push(&mut self, partition: usize, buffer: &mut BlockBuffer) -> Result<()> {
        buffer.flush(|records, bytes| {
            self.checksum.add(partition, records, bytes);
            self.writer.push(partition, records, bytes)
        })
    }

    fn flush(&mut self, buffers: &mut [BlockBuffer]) -> Result<()> {
        (buffers.iter_mut().enumerate())
            .try_for_each(|(partition, buffer)| self.push(partition, &mut std::mem::take(buffer)))
    }

    fn spill(&mut self) -> Result<()> {
        self.task.scratch().count_spill(self.task.wait(self.writer.spill())??);
        Ok(())
    }

    fn finish(self) -> Result<MapOutput> {
        Ok(self.task.wait(self.writer.finish())??)
    }
}

/// Writes this task's output for a shuffle. Each record comes after the index of its reducer.
pub fn write<T: Data>(
    task: &Task,
    shuffle: u64,
    partitions: usize,
    routed: impl Iterator<Item = (usize, T)>,
) -> Result<MapResult> {
    let mut output = Output::new(task, shuffle, partitions);
    let mut buffers: Vec<_> = std::iter::repeat_with(BlockBuffer::default).take(partitions).collect();
    let mut buffer_bytes = 0;
    for (partition, record) in routed {
        let buffer = buffers.get_mut(partition).ok_or_else(|| {
            classify::invalid(format_args!("the partitioner chose partition {partition}, but has only {partitions}"))
        })?;
        let before = buffer.capacity();
        buffer.push(&record)?;
        let full = buffer.is_full();
        if full {
            output.push(partition, buffer)?;
        }
        if full || buffer.capacity() != before {
            buffer_bytes = buffer_bytes + buffer.capacity() - before;
            if !output.fits_with(buffer_bytes) {
                output.flush(&mut buffers)?;
                output.spill()?;
                buffer_bytes = 0;
            }
        }
    }
    output.flush(&mut buffers)?;
    let (checksum, written) = (output.checksum.value(), output.finish()?);
    task.note(|notes| notes.metrics.shuffle_write_bytes += written.total_bytes());
    Ok(MapResult { output: written, checksum })
}

/// Takes the blocks that `produce` gives as the task's result.
pub(crate) fn return_records(task: &Task, produce: impl FnOnce(BlockSink) -> Result<()>) -> Result<Returned> {
    let stage = task.stage();
    let (mut inline, mut stored, mut total) = (Vec::new(), None, 0);
    produce(&mut |records, bytes| {
        total += bytes.len() as u64;
        if total > stage.result_limit {
            return Err(crate::wire::result_too_large(stage.result_limit));
        }
        inline.push((records, Bytes::copy_from_slice(bytes)));
        if total > INLINE_RESULT_BYTES {
            let output = stored.get_or_insert_with(|| Output::new(task, stage.results, 1));
            inline.drain(..).try_for_each(|(records, bytes)| output.writer.push(0, records, &bytes))?;
            if !output.fits_with(0) {
                output.spill()?;
            }
        }
        Ok(())
    })?;
    stored.map_or(Ok(Returned::Inline(inline)), |output| Ok(Returned::Stored(output.finish()?, total)))
}
