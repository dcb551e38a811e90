//! Gets a partition's records inside a task: from this executor's cache, from a peer's, or by computing them.

use crate::accumulate::{Tally, Update};
use crate::application::Application;
use crate::blocking::block_on;
use crate::blocks::read_all;
use crate::cache::Contents;
use crate::encoding::{self, BlockSink, Data, Decoder};
use crate::network::ask;
use crate::records::{self, Records};
use crate::task::Task;
use crate::wire::{CachePiece, PartitionId, Peer, RddPlan, Request};
use crate::{Error, Result, StorageLevel, classify};
use std::any::Any;
use std::time::{Duration, Instant};

/// How long a peer that failed to answer is not asked again. Each task would wait out its own timeout.
const SHUN_TIME: Duration = Duration::from_secs(60);

/// The executor's side of an RDD, with its record type erased.
pub trait Operator {
    /// The `Records` of the partition with this index and encoded description.
    fn compute(self: Box<Self>, index: usize, description: &[u8], task: &Task) -> Result<Box<dyn Any>>;

    /// Encodes what [`read`] gives for a partition of this RDD.
    fn encode(&self, partition: PartitionId, task: &Task, sink: BlockSink) -> Result<()>;
}

fn plan_of(rdd: u64, task: &Task) -> Result<&RddPlan> {
    task.rdd(rdd).ok_or_else(|| classify::invalid("a custom RDD read a parent that its `dependencies` does not list"))
}

pub(crate) fn encode_root(task: &Task, sink: BlockSink) -> Result<()> {
    let root = PartitionId { rdd: task.stage().root, index: task.plan().partition };
    plan_of(root.rdd, task)?.operator.unpack::<dyn Operator>()?.encode(root, task, sink)
}

/// The records of a partition.
pub fn read<T: Data>(partition: PartitionId, task: &Task) -> Result<Records<T>> {
    let records = match plan_of(partition.rdd, task)?.storage {
        None => compute(partition, task)?,
        Some((kept_as, level)) => {
            let fill = |sink: BlockSink| {
                let outer = task.swap_tally(Tally::default());
                encoding::encode::<T>(compute::<T>(partition, task)?, sink)?;
                records::check_unbroken()?;
                task.swap_tally(outer).close(partition)
            };
            let partition = PartitionId { rdd: kept_as, ..partition };
            let (cache, key) = (task.application().cache.clone(), (task.application().id.clone(), partition));
            // The next attempt must compute what this one could not read.
            let blocks = read_all(cached(partition, level, task, &fill)?.pieces).inspect(move |block| {
                if block.is_err() {
                    cache.remove(|other| *other == key);
                }
            });
            Records::new(Decoder::new(Box::new(blocks)))
        }
    };
    Ok(records::attribute(records, partition.rdd, task.scratch().cancellation().clone()))
}

fn compute<T: 'static>(partition: PartitionId, task: &Task) -> Result<Records<T>> {
    let records = compute_erased(partition, task)?.downcast::<Records<T>>();
    let records = records.map_err(|_| classify::invalid("an RDD was read as records of another type"))?;
    Ok(records::attribute(*records, partition.rdd, task.scratch().cancellation().clone()))
}

fn compute_erased(partition: PartitionId, task: &Task) -> Result<Box<dyn Any>> {
    let operator = plan_of(partition.rdd, task)?.operator.unpack::<dyn Operator>()?;
    let compute = || operator.compute(partition.index, task.description(partition), task);
    // Raised rather than returned, so that it names this RDD.
    Ok(records::blaming(partition.rdd, || records::OrRaise::or_raise(compute())))
}

/// Computes a partition's blocks, and returns what that added to accumulators.
type Fill<'a> = &'a dyn Fn(BlockSink) -> Result<Vec<Update>>;

fn cached(partition: PartitionId, level: StorageLevel, task: &Task, fill: Fill) -> Result<Contents> {
    let application = task.application();
    let local = application.cache.get(&(application.id.clone(), partition));
    let (contents, kept) =
        match local.map(|contents| (contents, true)).or_else(|| copy_from_any_peer(partition, level, task)) {
            Some(found) => {
                task.note(|notes| notes.metrics.cache_read_bytes += found.0.bytes());
                found
            }
            None => compute_into_cache(partition, level, task, fill)?,
        };
    task.note(|notes| notes.cached.push((partition, application.executor.clone(), kept)));
    let mut tally = task.swap_tally(Tally::default());
    tally.include(&contents.updates);
    task.swap_tally(tally);
    Ok(contents)
}

fn copy_from_any_peer(partition: PartitionId, level: StorageLevel, task: &Task) -> Option<(Contents, bool)> {
    let holders = task.plan().cached.iter().filter(|holder| holder.0 == partition).map(|holder| &holder.1);
    holders.into_iter().find_map(|peer| {
        let copy =
            (peer != task.executor()).then(|| copy_from(task.application(), peer, partition, level).ok()).flatten();
        if copy.is_none() {
            task.note(|notes| notes.cached.push((partition, peer.clone(), false)));
        }
        copy
    })
}

/// Copies a partition from a peer's cache into this executor's.
pub(crate) fn copy_from(
    application: &Application,
    peer: &Peer,
    partition: PartitionId,
    level: StorageLevel,
) -> Result<(Contents, bool)> {
    if application.unanswered.lock().get(&peer.id).is_some_and(|since| since.elapsed() < SHUN_TIME) {
        return Err(Error::new("the peer has just failed to answer"));
    }
    let mut filling = application.cache.fill((application.id.clone(), partition), level, application.spill_dir.clone());
    let mut index = 0;
    loop {
        let request = Request::ReadCache(partition, index);
        let piece: Option<CachePiece> = block_on(ask(&*application.network, peer, &request)).inspect_err(|_| {
            application.unanswered.lock().insert(peer.id.clone(), Instant::now());
        })?;
        let piece = piece.ok_or_else(|| Error::new("the partition has left the peer's cache"))?;
        piece.blocks.iter().try_for_each(|(records, bytes)| filling.push(*records, bytes))?;
        if let Some(updates) = piece.last {
            return filling.finish(updates);
        }
        index += 1;
    }
}

fn compute_into_cache(
    partition: PartitionId,
    level: StorageLevel,
    task: &Task,
    fill: Fill,
) -> Result<(Contents, bool)> {
    let application = task.application();
    let mut filling = application.cache.fill((application.id.clone(), partition), level, application.spill_dir.clone());
    let updates = fill(&mut |records, bytes| filling.push(records, bytes))?;
    let (contents, kept) = filling.finish(updates)?;
    if kept {
        task.note(|notes| notes.metrics.cache_write_bytes += contents.bytes());
        if level.replication() > 1 {
            replicate(partition, level, task)?;
        }
    }
    Ok((contents, kept))
}

/// Has one more executor keep the partition, on another host if there is one.
fn replicate(partition: PartitionId, level: StorageLevel, task: &Task) -> Result<()> {
    let (application, here) = (task.application(), task.executor());
    let mut peers: Vec<&Peer> = task.stage().peers.iter().filter(|peer| peer.id != here.id).collect();
    let turn = partition.index % peers.len().max(1);
    peers.rotate_left(turn);
    peers.sort_by_key(|peer| peer.host == here.host);
    let request = Request::CopyCache(partition, level, here.clone());
    for peer in peers.into_iter().take(2) {
        if let Ok(true) = task.wait(ask(&*application.network, peer, &request))? {
            task.note(|notes| notes.cached.push((partition, peer.clone(), true)));
            return Ok(());
        }
    }
    let warning = "no second executor could take a copy of a persisted partition, so it has only one";
    task.note(|notes| notes.warnings.push(warning.into()));
    Ok(())
}
