//! Many map outputs with a few bytes for each reducer, which local disk reads a window at a time.

use rand::seq::SliceRandom;

use super::*;

const MAPS: u32 = 100;
const REDUCERS: usize = 300;

/// Each map's output, and its block for each reducer. Together they are longer than a window.
async fn written(store: &ShuffleStore) -> Vec<(MapOutput, Vec<Block>)> {
    let (mut random, mut maps) = (seeded(1), Vec::new());
    for map in 0..MAPS {
        let mut block = |_| {
            let length = if random.random_ratio(1, 200) { 30_000 } else { random.random_range(0..300) };
            noise(&mut random, length)
        };
        let blocks = Vec::from_iter((0..REDUCERS).map(&mut block));
        let mut writer = MapWriter::new(store.clone(), file_id(map), REDUCERS, "never-used".into());
        blocks.iter().enumerate().for_each(|(at, block)| writer.push(at, block.records, &block.bytes).unwrap());
        maps.push((writer.finish().await.unwrap(), blocks));
    }
    maps
}

#[tokio::test]
async fn reducers_get_their_own_blocks_in_whatever_order_they_come() {
    let [(_dir, store), _] = both_stores();
    let maps = written(&store).await;
    let mut shuffled = Vec::from_iter(0..REDUCERS);
    shuffled.shuffle(&mut seeded(2));
    for reducer in (0..REDUCERS).chain(shuffled) {
        let ranges = maps.iter().map(|map| map.0.file_range(reducer)).collect();
        let blocks = read(&store, ranges, 48 << 20).await.unwrap();
        assert!(blocks.iter().eq(maps.iter().map(|map| &map.1[reducer])), "reducer {reducer}");
    }
}

#[tokio::test]
async fn a_file_that_is_cut_short_or_removed_is_lost_however_it_was_read_before() {
    let [(dir, store), _] = both_stores();
    let maps = written(&store).await;
    let ranges = |reducer| Vec::from_iter(maps.iter().map(|map| map.0.file_range(reducer)));
    let file = std::fs::File::options().write(true).open(&files_under(dir.path())[0]).unwrap();
    file.set_len(file.metadata().unwrap().len() - 1).unwrap();
    store.read(&ranges(REDUCERS - 2)).await.unwrap();
    assert!(store.read(&ranges(REDUCERS - 1)).await.unwrap_err().is_data_lost());

    store.remove_shuffle("app-1", 7).await.unwrap();
    assert!(store.read(&ranges(REDUCERS - 2)).await.unwrap_err().is_data_lost());
}
