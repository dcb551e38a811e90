use super::*;

/// Three map outputs, of which the middle one has a bare, a compressed and an uncompressed block.
async fn three_outputs(dir: &Path, store: &ShuffleStore) -> (Vec<FileRange>, PathBuf) {
    let store = store.clone().with_compression(Compression::Always);
    let blocks = [repetition(5), repetition(5_000), noise(&mut seeded(1), 4_096), repetition(0)];
    let victim = write(&store, file_id(1), &blocks).await.unwrap().file_range(0);
    let path = files_under(dir).remove(0);
    let before = write(&store, file_id(0), &blocks[..1]).await.unwrap().file_range(0);
    let after = write(&store, file_id(2), &blocks[..1]).await.unwrap().file_range(0);
    (vec![before, victim, after], path)
}

async fn assert_blames_the_middle(store: &ShuffleStore, ranges: &[FileRange], max_in_flight: u64, case: &str) {
    let Err(failure) = read(store, ranges.to_vec(), max_in_flight).await else { panic!("{case} went unnoticed") };
    assert_eq!(failure.input, 1, "{case}: {failure}");
    assert!(failure.error.is_data_lost(), "{case}: {failure}");
}

#[tokio::test]
async fn a_flipped_bit_anywhere_blames_its_input() {
    let [(dir, store), _] = both_stores();
    let (ranges, path) = three_outputs(dir.path(), &store).await;
    let clean = std::fs::read(&path).unwrap();
    let random = &mut seeded(2);
    // The bytes passed over are all records of the uncompressed block.
    for position in (0..800).chain(clean.len() - 40..clean.len()) {
        let mut bytes = clean.clone();
        bytes[position] ^= 1 << random.random_range(0..8);
        std::fs::write(&path, bytes).unwrap();
        assert_blames_the_middle(&store, &ranges, random.random_range(5_000..50_000), &format!("byte {position}"))
            .await;
    }
}

#[tokio::test]
async fn a_truncated_overwritten_or_missing_file_blames_its_input() {
    for (dir, store) in both_stores() {
        let (ranges, path) = three_outputs(dir.path(), &store).await;
        let clean = std::fs::read(&path).unwrap();
        let mut cases =
            vec![vec![0; clean.len()], vec![0xff; clean.len()], noise(&mut seeded(3), clean.len()).bytes.into()];
        cases.extend([0, 1, 22, 1_000, clean.len() - 17, clean.len() - 1].map(|length| clean[..length].to_vec()));
        for (case, bytes) in cases.iter().enumerate() {
            std::fs::write(&path, bytes).unwrap();
            for max_in_flight in [5_000, 1 << 20] {
                assert_blames_the_middle(&store, &ranges, max_in_flight, &format!("case {case}")).await;
            }
        }
        std::fs::remove_file(&path).unwrap();
        assert_blames_the_middle(&store, &ranges, 1 << 20, "a missing file").await;
    }
}

#[tokio::test]
async fn a_range_that_cuts_a_block_blames_its_input() {
    let [(dir, store), _] = both_stores();
    let (mut ranges, _) = three_outputs(dir.path(), &store).await;
    let end = ranges[1].range.end;
    for range in [1..end, 0..5, 0..12, 0..21, 0..23, 0..34, 0..end - 1] {
        ranges[1].range = range.clone();
        for max_in_flight in [60, 1 << 20] {
            assert_blames_the_middle(&store, &ranges, max_in_flight, &format!("{range:?}")).await;
        }
    }
}

#[tokio::test]
async fn a_request_cannot_leave_the_folder_or_ask_for_too_much() {
    for (dir, store) in both_stores() {
        for application in ["", ".", "..", "../app-1", "/app-1", "a/b", "a\\b", "a\0", &"a".repeat(129)] {
            let file = FileId { application: application.into(), ..file_id(0) };
            let errors = [
                store.read(&[FileRange { file: file.clone(), range: 0..1 }]).await.unwrap_err(),
                write(&store, file, &[repetition(1)]).await.unwrap_err(),
                store.keep_alive(application).await.unwrap_err(),
                store.remove_shuffle(application, 7).await.unwrap_err(),
                store.remove_application(application).await.unwrap_err(),
            ];
            assert!(errors.iter().all(|error| error.to_string().contains("is not an application id")), "{errors:?}");
        }
        assert!(files_under(dir.path()).is_empty());
        let everything = FileRange { file: file_id(0), range: 0..u64::MAX };
        assert!(store.read(&[everything.clone(), everything]).await.unwrap_err().to_string().contains("64 MiB"));
    }
}
