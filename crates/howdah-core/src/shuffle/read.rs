use super::peer::{PeerSource, Unreachable};
use crate::blocks::StoredBlocks;
use crate::encoding::{Blocks, Data, Decoder};
use crate::memory::Reservation;
use crate::network::Network;
use crate::records::Records;
use crate::task::Task;
use crate::wire::{LostInput, Peer, Returned, ShuffleTable};
use crate::{ErrorKind, Result, blocking, classify};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use howdah_shuffle::{Block, BlockSource, FetchError, FileRange, Frame, ShuffleStore};
use std::sync::Arc;

/// Below this, requests are too small to be worth the memory that they save.
const LEAST_IN_FLIGHT: u64 = 64 << 10;
/// The executor's own disk has no latency that more would hide.
const IN_FLIGHT_FROM_DISK: u64 = 8 << 20;

/// One reducer's blocks, in map order.
struct Fetch {
    task: Task,
    sources: Vec<Arc<dyn BlockSource>>,
    inputs: Vec<(usize, FileRange)>,
    in_flight: u64,
    unreachable: Unreachable,
    /// `None` after the last block, so that the memory is free for the operators that follow.
    frames: Option<(BoxStream<'static, Result<Frame, FetchError>>, Reservation)>,
}

/// The records that every map task of `shuffle` wrote for one reducer.
pub fn read<T: Data>(task: &Task, shuffle: u64, partition: usize) -> Result<Records<T>> {
    Ok(Records::new(Decoder::new(Box::new(Fetch::start(task, shuffle, partition)?))))
}

impl Fetch {
    fn start(task: &Task, shuffle: u64, partition: usize) -> Result<Self> {
        let Some((_, table)) = task.stage().shuffles.iter().find(|entry| entry.0 == shuffle) else {
            task.note(|notes| notes.lost.push(LostInput::Shuffle));
            return Err(classify::transient(
                ErrorKind::Storage,
                "a cached partition is gone, and so is the shuffle it came from",
            ));
        };
        let table = task.load::<ShuffleTable>(table)?;
        let (application, unreachable) = (task.application(), Unreachable::default());
        let own: Arc<dyn BlockSource> = Arc::new(application.store.clone());
        let source = |peer: &Peer| match application.store.is_shared() || peer.id == application.executor.id {
            true => own.clone(),
            false => Arc::new(PeerSource {
                network: application.network.clone(),
                peer: peer.clone(),
                unreachable: unreachable.clone(),
            }),
        };
        let sources = table.peers.iter().map(source).collect();
        let inputs = table.outputs.iter().filter(|(_, output)| output.partition_bytes(partition) > 0);
        let inputs: Vec<_> = inputs.map(|(peer, output)| (*peer, output.file_range(partition))).collect();
        let affordable = (task.scratch().share() as u64 / 4).max(LEAST_IN_FLIGHT);
        let is_local = !application.store.is_shared() && table.peers.iter().all(|it| it.id == application.executor.id);
        let useful = if is_local { IN_FLIGHT_FROM_DISK } else { u64::MAX };
        let in_flight = application.settings.max_size_in_flight.min(affordable).min(useful);
        let mut fetch = Self { task: task.clone(), sources, inputs, in_flight, unreachable, frames: None };
        fetch.start_at(0);
        Ok(fetch)
    }

    fn start_at(&mut self, input: usize) {
        self.inputs.drain(..input);
        let wanted: u64 = self.inputs.iter().map(|input| input.1.range.end - input.1.range.start).sum();
        let mut reservation = self.task.scratch().reserve();
        reservation.set(wanted.min(self.in_flight) as usize);
        let _inside = blocking::runtime().enter();
        self.frames =
            Some((howdah_shuffle::fetch(self.sources.clone(), self.inputs.clone(), self.in_flight), reservation));
    }

    fn next_block(&mut self) -> Result<Result<Option<Block>, FetchError>> {
        let Some((frames, _)) = &mut self.frames else { return Ok(Ok(None)) };
        // Most frames have arrived with the one before, and a wait would cost more than a small one does.
        let arrived = frames.next().now_or_never().map_or_else(|| self.task.wait(frames.next()), Ok)?;
        let Some(frame) = arrived else {
            self.frames = None;
            return Ok(Ok(None));
        };
        Ok(frame.and_then(|frame| {
            self.task.note(|notes| notes.metrics.shuffle_read_bytes += frame.stored_bytes());
            frame.decode().map(Some)
        }))
    }

    /// Tells the driver of every input that is lost, not just the first, so that one rerun mends them all.
    fn report_losses(&mut self, mut failure: FetchError) -> Result<()> {
        loop {
            let unreachable = std::mem::take(&mut *self.unreachable.lock());
            if !unreachable.is_empty() {
                self.task.note(|notes| notes.lost.extend(unreachable.into_iter().map(LostInput::Executor)));
                return Ok(());
            }
            // Shared storage that is merely out of reach still has the data. The task is tried again.
            if self.task.application().store.is_shared() && !failure.error.is_data_lost() {
                return Ok(());
            }
            self.task.note(|notes| notes.lost.push(LostInput::MapOutput(self.inputs[failure.input].1.file.clone())));
            self.start_at(failure.input + 1);
            failure = loop {
                match self.next_block()? {
                    Ok(Some(_)) => {}
                    Ok(None) => return Ok(()),
                    Err(failure) => break failure,
                }
            };
        }
    }
}

impl Iterator for Fetch {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Result<Block>> {
        let block = self.next_block().and_then(|fetched| {
            fetched.or_else(|failure| {
                let error =
                    classify::transient(ErrorKind::Storage, format_args!("cannot fetch a shuffle block: {failure}"));
                self.report_losses(failure).and(Err(error))
            })
        });
        block.transpose()
    }
}

/// The blocks of a task's result. A stored result is put on the driver's `disk` at once, since its executor may not
/// last.
pub async fn fetch_result(
    returned: Returned,
    shared: Option<ShuffleStore>,
    network: Arc<dyn Network>,
    peer: Peer,
    disk: &ShuffleStore,
) -> Result<Blocks> {
    let output = match returned {
        Returned::Inline(blocks) => {
            return Ok(Box::new(blocks.into_iter().map(|(records, bytes)| Ok(Block { records, bytes }))));
        }
        Returned::Stored(output, _) => output,
    };
    if let Some(moved) = disk.take(&output) {
        return Ok(StoredBlocks::Disk(moved).read());
    }
    let source: Arc<dyn BlockSource> = match shared {
        Some(store) => Arc::new(store),
        None => Arc::new(PeerSource { network, peer, unreachable: Unreachable::default() }),
    };
    let mut frames = howdah_shuffle::fetch(vec![source], vec![(0, output.file_range(0))], 16 << 20);
    let dir = disk.spill_dir(&output.file().application)?;
    let copy = move || {
        StoredBlocks::write(&dir, |sink| {
            while let Some(frame) = blocking::block_on(frames.next()) {
                let block = frame.and_then(Frame::decode).map_err(|failure| failure.error)?;
                sink(block.records, &block.bytes)?;
            }
            Ok(())
        })
    };
    Ok(tokio::task::spawn_blocking(copy).await.map_err(crate::Error::new)??.read())
}
