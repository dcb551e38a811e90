//! Each store as the shared home of shuffle files.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::{StreamExt, TryStreamExt};
use howdah_hadoop::object_store_0_13::locate;
use howdah_shuffle::{Block, Compression, FetchError, FileId, FileRange, MapOutput, MapWriter, ShuffleStore, fetch};

use crate::place::{Place, random_bytes};

on_every_store!(small_and_large_outputs_come_back, a_lost_output_is_named, a_sweep_leaves_only_the_users_files);

async fn shuffle_store(place: &Place) -> ShuffleStore {
    let (store, prefix) = locate(&place.registry, &place.dir).await.unwrap();
    ShuffleStore::shared(store, prefix).with_compression(Compression::Never)
}

/// Stores one block in each partition, and spills after the first.
async fn write(store: &ShuffleStore, map: u32, blocks: &[Block]) -> MapOutput {
    let spills = tempfile::tempdir().unwrap();
    let file = FileId { application: "app".into(), shuffle: 0, map, attempt: 0 };
    let mut writer = MapWriter::new(store.clone(), file, blocks.len(), spills.path().into());
    for (partition, block) in blocks.iter().enumerate() {
        writer.push(partition, block.records, &block.bytes).unwrap();
        if partition == 0 {
            writer.spill().await.unwrap();
        }
    }
    writer.finish().await.unwrap()
}

async fn read(store: &ShuffleStore, ranges: impl IntoIterator<Item = FileRange>) -> Result<Vec<Block>, FetchError> {
    let inputs = ranges.into_iter().map(|range| (0, range)).collect();
    fetch(vec![Arc::new(store.clone())], inputs, 16 << 20).map(|frame| frame?.decode()).try_collect().await
}

fn block(length: usize) -> Block {
    Block { records: 1, bytes: random_bytes(length as u64, length) }
}

async fn small_and_large_outputs_come_back(place: &Place) {
    let store = shuffle_store(place).await;
    for (map, lengths) in (0..).zip([[10, 70_000, 0], [9 << 20, 10, 8 << 20]]) {
        let blocks = lengths.map(block);
        let output = write(&store, map, &blocks).await;
        assert!(read(&store, (0..3).map(|partition| output.file_range(partition))).await.unwrap() == blocks);
    }
    assert_eq!(place.files().await.len(), 2);
    store.remove_shuffle("app", 0).await.unwrap();
    assert!(place.files().await.is_empty());
}

async fn a_lost_output_is_named(place: &Place) {
    let store = shuffle_store(place).await;
    let blocks = [block(100), block(100)];
    let victim = write(&store, 1, &blocks).await;
    let name = place.files().await.remove(0);
    let ranges = [write(&store, 0, &blocks).await.file_range(1), victim.file_range(1)];
    for length in [Some(victim.total_bytes() as usize), Some(150), Some(10), Some(0), None] {
        match length {
            Some(length) => drop(place.put(&name, vec![0; length]).await),
            None => place.fs.delete(&place.path(&name)).await.unwrap(),
        }
        let failure = read(&store, ranges.clone()).await.unwrap_err();
        assert!(failure.input == 1 && failure.error.is_data_lost(), "{length:?}: {failure}");
    }
}

async fn a_sweep_leaves_only_the_users_files(place: &Place) {
    let (store, hour) = (shuffle_store(place).await, Duration::from_secs(3_600));
    place.put("notes", "keep").await;
    store.keep_alive("app").await.unwrap();
    write(&store, 0, &[block(100)]).await;
    store.keep_alive("app").await.unwrap();
    assert_eq!(store.sweep(hour, SystemTime::now()).await.unwrap().files, 0);
    assert_eq!(store.sweep(hour, SystemTime::now() + 2 * hour).await.unwrap().files, 2);
    assert_eq!(place.files().await, ["notes"]);
    assert!(place.fs.status(&place.path("howdah-shuffle/app")).await.unwrap().is_none());
}
