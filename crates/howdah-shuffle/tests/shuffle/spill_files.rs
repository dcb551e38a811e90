use super::*;

fn spill(writer: SpillWriter, blocks: &[Block]) -> SpillFile {
    let mut writer = writer;
    blocks.iter().for_each(|block| writer.push(block.records, &block.bytes).unwrap());
    writer.finish().unwrap()
}

#[cfg(target_os = "linux")]
pub(crate) fn open_files_under(dir: &Path) -> usize {
    let handles = std::fs::read_dir("/proc/self/fd").unwrap().flatten();
    handles.filter(|handle| handle.path().read_link().is_ok_and(|target| target.starts_with(dir))).count()
}

#[test]
fn every_reader_gets_every_block() {
    let dir = TempDir::new().unwrap();
    for seed in 0..30 {
        let random = &mut seeded(seed);
        let blocks: Vec<Block> = (0..seed * 3).map(|_| any_block(random)).collect();
        let compression = [Compression::Always, Compression::Auto][seed as usize % 2];
        let file = spill(SpillWriter::new(dir.path().join("new")).with_compression(compression), &blocks);
        std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| assert!(file.reader().collect::<Result<Vec<_>>>().unwrap() == blocks, "seed {seed}"));
            }
        });
        assert_eq!(
            files_under(dir.path()).iter().map(|file| file.metadata().unwrap().len()).sum::<u64>(),
            file.bytes()
        );
    }
}

#[test]
fn the_file_goes_with_its_last_handle() {
    let dir = TempDir::new().unwrap();
    let mut reader = spill(SpillWriter::new(dir.path()), &vec![repetition(65_536); 2]).reader();
    assert!(reader.next().unwrap().is_ok());
    assert_eq!(files_under(dir.path()).len(), 1);
    #[cfg(target_os = "linux")]
    assert_eq!(open_files_under(dir.path()), 0);
    drop(reader);

    let mut unfinished = SpillWriter::new(dir.path());
    unfinished.push(1, b"record").unwrap();
    drop(unfinished);
    assert!(files_under(dir.path()).is_empty());
}

#[test]
fn damage_ends_a_reader_with_an_error_that_names_the_file() {
    let dir = TempDir::new().unwrap();
    let file = spill(SpillWriter::new(dir.path()), &vec![repetition(100); 3]);
    let path = files_under(dir.path()).remove(0);
    let clean = std::fs::read(&path).unwrap();
    for position in 0..clean.len() {
        let mut flipped = clean.clone();
        flipped[position] ^= 0x80;
        for bytes in [&flipped[..], &clean[..position]] {
            std::fs::write(&path, bytes).unwrap();
            let error = file.reader().last().unwrap().unwrap_err();
            assert!(error.to_string().contains(path.to_str().unwrap()), "{error}");
        }
    }
}
