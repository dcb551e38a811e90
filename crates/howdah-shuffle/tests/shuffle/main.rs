//! The shuffle through its public API, on local disk and in an object store.

mod damage;
mod fetching;
mod object_storage;
mod removal;
mod spill_files;
mod wide;
mod writing;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use howdah_shuffle::*;
use object_store::local::LocalFileSystem;
use rand::rngs::SmallRng;
use rand::{Rng, RngExt, SeedableRng};
use tempfile::TempDir;

const MIB: usize = 1 << 20;

/// A local and a shared store, each with the folder in which its files can be seen.
fn both_stores() -> [(TempDir, ShuffleStore); 2] {
    let (local, shared) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let local_store = ShuffleStore::local(local.path().into());
    let files = LocalFileSystem::new_with_prefix(shared.path()).unwrap();
    [(local, local_store), (shared, ShuffleStore::shared(Arc::new(files), Default::default()))]
}

fn file_id(map: u32) -> FileId {
    FileId { application: "app-1".into(), shuffle: 7, map, attempt: 0 }
}

fn seeded(seed: u64) -> SmallRng {
    SmallRng::seed_from_u64(seed)
}

fn noise(random: &mut SmallRng, length: usize) -> Block {
    let mut bytes = vec![0; length];
    random.fill_bytes(&mut bytes);
    Block { records: random.random(), bytes: bytes.into() }
}

fn repetition(length: usize) -> Block {
    Block { records: 1, bytes: vec![b'x'; length].into() }
}

/// Empty, tiny, on either side of the size at which framing changes, or large; compressible or not.
fn any_block(random: &mut SmallRng) -> Block {
    let length = match random.random_range(0..8) {
        0 => 0,
        1 => random.random_range(4_090..4_100),
        2 => random.random_range(5_000..70_000),
        _ => random.random_range(1..300),
    };
    if random.random() { noise(random, length) } else { repetition(length) }
}

/// Stores `blocks` as the only partition of `file`.
async fn write(store: &ShuffleStore, file: FileId, blocks: &[Block]) -> Result<MapOutput> {
    let mut writer = MapWriter::new(store.clone(), file, 1, "never-used".into());
    blocks.iter().try_for_each(|block| writer.push(0, block.records, &block.bytes))?;
    writer.finish().await
}

async fn read(store: &ShuffleStore, ranges: Vec<FileRange>, max_in_flight: u64) -> Result<Vec<Block>, FetchError> {
    let inputs = ranges.into_iter().map(|range| (0, range)).collect();
    fetch(vec![Arc::new(store.clone())], inputs, max_in_flight).map(|frame| frame?.decode()).try_collect().await
}

fn files_under(dir: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect();
    files.sort();
    files
}
