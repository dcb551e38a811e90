use super::*;

#[tokio::test]
async fn blocks_come_back_in_order_whenever_the_writer_spills() {
    for seed in 0..40 {
        for (dir, store) in both_stores() {
            let random = &mut seeded(seed);
            let store = store.with_compression([Compression::Always, Compression::Never][seed as usize % 2]);
            let mut expected = vec![Vec::new(); random.random_range(1..12)];
            let mut writer = MapWriter::new(store.clone(), file_id(0), expected.len(), dir.path().join("spills"));
            let spill_chance = [0.0, 0.1, 1.0][seed as usize % 3];
            for _ in 0..random.random_range(1..60) {
                let (partition, block) = (random.random_range(0..expected.len()), any_block(random));
                writer.push(partition, block.records, &block.bytes).unwrap();
                expected[partition].push(block);
                if random.random_bool(spill_chance) {
                    writer.spill().await.unwrap();
                }
            }
            let output = writer.finish().await.unwrap();

            let files = files_under(dir.path());
            assert_eq!(files.len(), 1, "seed {seed}");
            assert_eq!(files[0].metadata().unwrap().len(), output.total_bytes(), "seed {seed}");
            let ranges: Vec<_> = (0..expected.len()).map(|partition| output.file_range(partition)).collect();
            for (range, expected) in ranges.iter().zip(&expected) {
                let blocks = read(&store, vec![range.clone()], random.random_range(5_000..200_000)).await.unwrap();
                assert!(blocks == *expected, "seed {seed}");
            }
            assert!(read(&store, ranges, 1 << 30).await.unwrap() == expected.concat(), "seed {seed}");
        }
    }
}

#[tokio::test]
async fn blocks_larger_than_a_part_or_a_request_survive() {
    let blocks = [noise(&mut seeded(1), 9 * MIB), repetition(3), noise(&mut seeded(2), 9 * MIB)];
    for (dir, store) in both_stores() {
        let store = store.with_compression(Compression::Never);
        let mut writer = MapWriter::new(store.clone(), file_id(0), 1, dir.path().into());
        for (index, block) in blocks.iter().enumerate() {
            writer.push(0, block.records, &block.bytes).unwrap();
            if index == 0 {
                writer.spill().await.unwrap();
            }
        }
        let output = writer.finish().await.unwrap();
        assert!(read(&store, vec![output.file_range(0)], 48 << 20).await.unwrap() == blocks);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn hundreds_of_spills_share_one_file_handle() {
    let [(dir, store), _] = both_stores();
    let mut writer = MapWriter::new(store.clone(), file_id(0), 3, dir.path().into());
    for records in 0..600 {
        writer.push(records as usize % 3, records, b"record").unwrap();
        writer.spill().await.unwrap();
    }
    assert_eq!(spill_files::open_files_under(dir.path()), 1);
    let output = writer.finish().await.unwrap();
    let blocks = read(&store, vec![output.file_range(1)], 1 << 20).await.unwrap();
    assert!(blocks.iter().map(|block| block.records).eq((1..600).step_by(3)));
}

#[tokio::test]
async fn buffered_bytes_cover_the_blocks_and_a_spill_frees_them() {
    let [(dir, store), _] = both_stores();
    for length in [10, 3_000, 65_536] {
        let mut writer = MapWriter::new(store.clone(), file_id(0), 2_000, dir.path().into());
        assert_eq!(writer.buffered_bytes(), 0);
        (0..500).for_each(|partition| writer.push(partition, 1, &repetition(length).bytes).unwrap());
        let buffered = writer.buffered_bytes() as u64;
        let spilled = writer.spill().await.unwrap();
        assert!((spilled..spilled + spilled / 8 + 65_536).contains(&buffered), "{buffered} for {spilled}");
        assert_eq!(writer.buffered_bytes(), 0);
        assert_eq!(writer.spill().await.unwrap(), 0);
    }
}

#[tokio::test]
async fn compression_follows_the_store_the_choice_and_the_data() {
    for (_dir, store) in both_stores() {
        for (choice, shrinks) in [("auto", store.is_shared()), ("Always", true), ("never", false)] {
            let store = store.clone().with_compression(choice.parse().unwrap());
            let output = write(&store, file_id(0), &[repetition(65_536)]).await.unwrap();
            assert_eq!(output.total_bytes() < 1_000, shrinks, "{choice}");
        }
        let store = store.with_compression(Compression::Always);
        let mut blocks = vec![noise(&mut seeded(1), 8_192); 20];
        assert!(write(&store, file_id(0), &blocks).await.unwrap().total_bytes() < 20 * 8_600);
        blocks.extend(vec![repetition(8_192); 100]);
        assert!(write(&store, file_id(0), &blocks).await.unwrap().total_bytes() < 50 * 8_600);
    }
    assert!("lz4".parse::<Compression>().unwrap_err().to_string().contains("auto, always or never"));
}

#[tokio::test]
async fn a_tiny_block_costs_17_bytes_more() {
    let [(_dir, store), _] = both_stores();
    assert_eq!(write(&store, file_id(0), &[repetition(100)]).await.unwrap().total_bytes(), 117);
}

#[tokio::test]
async fn an_empty_output_or_a_dropped_writer_leaves_no_file() {
    for (dir, store) in both_stores() {
        let output = write(&store, file_id(0), &[]).await.unwrap();
        assert_eq!(read(&store, vec![output.file_range(0)], 1).await.unwrap(), []);
        let mut writer = MapWriter::new(store, file_id(1), 1, dir.path().into());
        writer.push(0, 1, b"record").unwrap();
        writer.spill().await.unwrap();
        drop(writer);
        assert_eq!(files_under(dir.path()), [""; 0].map(PathBuf::from));
    }
}

#[tokio::test]
async fn a_failed_spill_cannot_pass_for_a_shorter_output() {
    let [(dir, store), _] = both_stores();
    let obstacle = dir.path().join("file");
    std::fs::write(&obstacle, "").unwrap();
    let mut writer = MapWriter::new(store, file_id(0), 1, obstacle.clone());
    assert!(writer.push(1, 1, b"record").unwrap_err().to_string().contains("partition 1"));
    writer.push(0, 1, b"record").unwrap();
    assert!(writer.spill().await.unwrap_err().to_string().contains(obstacle.to_str().unwrap()));
    assert!(writer.finish().await.is_err());
}

fn index_of(lengths: &[u64]) -> postcard::Result<MapOutput> {
    postcard::from_bytes(&postcard::to_stdvec(&(file_id(0), lengths))?)
}

#[test]
fn an_index_holds_offsets_past_4_gib() {
    let lengths = [0, 7, (1 << 32) - 7, 0, 1, 9 << 32, 3 << 30, 3 << 30, 0];
    let output = index_of(&lengths).unwrap();
    let mut start = 0;
    for (partition, length) in lengths.into_iter().enumerate() {
        assert_eq!(output.range(partition), start..start + length);
        start += length;
    }
    assert_eq!(output.total_bytes(), start);
    assert_eq!(output.partition_bytes(usize::MAX), 0);
    assert!(index_of(&[u64::MAX, 1]).is_err());
}

#[test]
fn a_small_partition_takes_two_bytes_on_the_wire() {
    let output = index_of(&[10_000; 2_000]).unwrap();
    let wire = postcard::to_stdvec(&output).unwrap();
    assert!(wire.len() < 4_020);
    assert_eq!(postcard::from_bytes(&wire), Ok(output));
}
