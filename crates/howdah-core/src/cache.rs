//! An executor's cached partitions. They are kept encoded, which is compact and makes their size exact.

use crate::Result;
use crate::accumulate::Update;
use crate::blocks::{StoredBlocks, copy_block};
use crate::memory::{CacheLease, Pool};
use crate::partition::PartitionId;
use crate::storage_level::StorageLevel;
use howdah_shuffle::Block;
use parking_lot::Mutex;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A partition is kept in pieces of about this size, each of which a peer can fetch with one request.
const PIECE_BYTES: usize = 4 << 20;

/// An application and one of its partitions.
pub(crate) type Key = (Arc<str>, PartitionId);

#[derive(Clone, Default)]
pub(crate) struct Contents {
    pub(crate) pieces: Vec<StoredBlocks>,
    pub(crate) updates: Vec<Update>,
}

impl Contents {
    pub(crate) fn bytes(&self) -> u64 {
        self.pieces.iter().map(StoredBlocks::bytes).sum()
    }

    fn move_to_disk(&mut self, dir: &Path) -> Result<()> {
        self.pieces.iter_mut().try_for_each(|piece| piece.to_disk(dir).map(|moved| *piece = moved))
    }
}

struct Entry {
    contents: Contents,
    /// The memory that it holds, and when it was last read.
    resident: Option<(CacheLease, u64)>,
    /// Where it goes when it is evicted.
    overflow_dir: Option<PathBuf>,
}

#[derive(Default)]
struct Entries {
    by_key: HashMap<Key, Entry>,
    /// The entries in memory, least recently read first.
    by_age: BTreeMap<u64, Key>,
    clock: u64,
}

pub(crate) struct Cache {
    pub(crate) pool: Arc<Pool>,
    entries: Mutex<Entries>,
}

impl Cache {
    pub(crate) fn new(pool: Arc<Pool>) -> Arc<Self> {
        Arc::new(Self { pool, entries: Mutex::default() })
    }

    pub(crate) fn get(&self, key: &Key) -> Option<Contents> {
        let Entries { by_key, by_age, clock } = &mut *self.entries.lock();
        let entry = by_key.get_mut(key)?;
        if let Some((_, last_read)) = &mut entry.resident {
            *clock += 1;
            by_age.remove(&std::mem::replace(last_read, *clock));
            by_age.insert(*clock, key.clone());
        }
        Some(entry.contents.clone())
    }

    pub(crate) fn remove(&self, unwanted: impl Fn(&Key) -> bool) {
        let mut entries = self.entries.lock();
        entries.by_key.retain(|key, _| !unwanted(key));
        entries.by_age.retain(|_, key| !unwanted(key));
    }

    /// Starts a partition. Blocks that do not fit in memory go to `dir`.
    pub(crate) fn fill(&self, key: Key, level: StorageLevel, dir: PathBuf) -> Filling<'_> {
        let lease = level.memory.then(|| CacheLease::new(&self.pool));
        Filling {
            cache: self,
            key,
            level,
            dir,
            lease,
            contents: Contents::default(),
            piece: Vec::new(),
            piece_bytes: 0,
        }
    }

    /// Frees the memory of the partition read longest ago, and says whether there was one.
    ///
    /// It spares the RDD of `newcomer`: a scan of an RDD that is too large would evict each partition just before
    /// its next use.
    fn evict_for(&self, newcomer: &Key) -> Result<bool> {
        let (key, mut entry) = {
            let mut entries = self.entries.lock();
            let mut others =
                entries.by_age.iter().filter(|(_, key)| (&key.0, key.1.rdd) != (&newcomer.0, newcomer.1.rdd));
            let Some(oldest) = others.next().map(|(age, _)| *age) else { return Ok(false) };
            let victim = entries.by_age.remove(&oldest).and_then(|key| entries.by_key.remove_entry(&key));
            victim.expect("each entry in memory is listed under its key")
        };
        if let Some(dir) = &entry.overflow_dir {
            entry.contents.move_to_disk(dir)?;
            self.entries.lock().by_key.entry(key).or_insert(Entry { resident: None, ..entry });
        }
        Ok(true)
    }
}

/// A partition on its way into the cache.
pub(crate) struct Filling<'a> {
    cache: &'a Cache,
    key: Key,
    level: StorageLevel,
    dir: PathBuf,
    /// `None` once the partition is on disk.
    lease: Option<CacheLease>,
    contents: Contents,
    piece: Vec<Block>,
    piece_bytes: usize,
}

impl Filling<'_> {
    pub(crate) fn push(&mut self, records: u32, bytes: &[u8]) -> Result<()> {
        while let Some(lease) = &mut self.lease
            && !lease.try_grow(bytes.len())
        {
            if !(lease.could_grow(bytes.len()) && self.cache.evict_for(&self.key)?) {
                self.contents.move_to_disk(&self.dir)?;
                self.lease = None;
            }
        }
        self.piece.push(copy_block(records, bytes));
        self.piece_bytes += bytes.len();
        if self.piece_bytes >= PIECE_BYTES { self.end_piece() } else { Ok(()) }
    }

    fn end_piece(&mut self) -> Result<()> {
        let piece = StoredBlocks::Memory(std::mem::take(&mut self.piece).into());
        self.contents.pieces.push(if self.lease.is_some() { piece } else { piece.to_disk(&self.dir)? });
        self.piece_bytes = 0;
        Ok(())
    }

    /// The whole partition, and whether the cache keeps it.
    pub(crate) fn finish(mut self, updates: Vec<Update>) -> Result<(Contents, bool)> {
        self.end_piece()?;
        self.contents.updates = updates;
        let kept = self.lease.is_some() || self.level.disk;
        let Entries { by_key, by_age, clock } = &mut *self.cache.entries.lock();
        if kept && !by_key.contains_key(&self.key) {
            *clock += 1;
            if self.lease.is_some() {
                by_age.insert(*clock, self.key.clone());
            }
            let resident = self.lease.map(|lease| (lease, *clock));
            let overflow_dir = self.level.disk.then_some(self.dir);
            by_key.insert(self.key, Entry { contents: self.contents.clone(), resident, overflow_dir });
        }
        Ok((self.contents, kept))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(rdd: u64, index: usize) -> Key {
        ("app".into(), PartitionId { rdd, index })
    }

    /// Stores 400 bytes in a cache that has room for 1,000.
    fn store(cache: &Cache, dir: &Path, key: Key, level: StorageLevel) -> bool {
        let mut filling = cache.fill(key, level, dir.into());
        (0..4).for_each(|block| filling.push(1, &[block; 100]).unwrap());
        let (contents, kept) = filling.finish(vec![]).unwrap();
        let firsts: Vec<u8> = crate::blocks::read_all(contents.pieces).map(|block| block.unwrap().bytes[0]).collect();
        assert_eq!(firsts, [0, 1, 2, 3]);
        kept
    }

    fn place(cache: &Cache, key: Key) -> &'static str {
        match cache.get(&key).map(|contents| contents.pieces[0].clone()) {
            Some(StoredBlocks::Memory(_)) => "memory",
            Some(StoredBlocks::Disk(_)) => "disk",
            None => "gone",
        }
    }

    #[test]
    fn the_partition_read_longest_ago_is_evicted_to_its_level() {
        for (level, evicted_to) in [(StorageLevel::MEMORY_ONLY, "gone"), (StorageLevel::MEMORY_AND_DISK, "disk")] {
            let (cache, dir) = (Cache::new(Pool::new(2000, 1)), tempfile::tempdir().unwrap());
            assert!(store(&cache, dir.path(), key(1, 0), level) && store(&cache, dir.path(), key(1, 1), level));
            cache.get(&key(1, 0));
            assert!(store(&cache, dir.path(), key(2, 0), level));
            assert_eq!(
                [key(1, 0), key(1, 1), key(2, 0)].map(|key| place(&cache, key)),
                ["memory", evicted_to, "memory"]
            );

            cache.remove(|_| true);
            assert_eq!(dir.path().read_dir().unwrap().count(), 0);
        }
    }

    #[test]
    fn an_rdd_never_evicts_itself() {
        let (cache, dir) = (Cache::new(Pool::new(2000, 1)), tempfile::tempdir().unwrap());
        let kept = [0, 1, 2].map(|index| store(&cache, dir.path(), key(1, index), StorageLevel::MEMORY_ONLY));
        assert_eq!(kept, [true, true, false]);
    }
}
