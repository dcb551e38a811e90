use std::time::{Duration, SystemTime};

use super::*;

const HOUR: Duration = Duration::from_secs(3_600);

async fn write_for(store: &ShuffleStore, application: &str, shuffle: u64) -> FileRange {
    let file = FileId { application: application.into(), shuffle, ..file_id(0) };
    write(store, file, &[repetition(100)]).await.unwrap().file_range(0)
}

async fn exist<const N: usize>(store: &ShuffleStore, ranges: &[FileRange; N]) -> [bool; N] {
    let mut exist = [false; N];
    for (exists, range) in exist.iter_mut().zip(ranges) {
        *exists = store.read(std::slice::from_ref(range)).await.is_ok();
    }
    exist
}

fn age(dir: &Path, by: Duration) {
    for file in files_under(dir) {
        std::fs::File::open(file).unwrap().set_modified(SystemTime::now() - by).unwrap();
    }
}

#[tokio::test]
async fn removal_takes_only_what_it_names() {
    for (_dir, store) in both_stores() {
        store.remove_application("app-1").await.unwrap();
        let ranges = [
            write_for(&store, "app-1", 1).await,
            write_for(&store, "app-1", 10).await,
            write_for(&store, "app-10", 1).await,
        ];
        for _ in 0..2 {
            store.remove_shuffle("app-1", 1).await.unwrap();
            assert_eq!(exist(&store, &ranges).await, [false, true, true]);
        }
        store.remove_application("app-1").await.unwrap();
        assert_eq!(exist(&store, &ranges).await, [false, false, true]);
    }
}

#[tokio::test]
async fn a_sweep_spares_live_applications_and_other_files() {
    for (dir, store) in both_stores() {
        assert_eq!(store.sweep(HOUR, SystemTime::now()).await.unwrap(), Swept::default());
        let ranges = [
            write_for(&store, "dead", 0).await,
            write_for(&store, "idle", 0).await,
            write_for(&store, "busy", 0).await,
        ];
        store.keep_alive("dead").await.unwrap();
        store.keep_alive("idle").await.unwrap();
        let others = ["data/0/0-0.howdah", "howdah-shuffle/a", "howdah-shuffle/dead/0/notes", "howdah-shuffle/mine/b"];
        let others = others.map(|name| dir.path().join(name));
        for path in &others {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "keep").unwrap();
        }
        age(dir.path(), 2 * HOUR);
        store.keep_alive("idle").await.unwrap();
        write_for(&store, "busy", 1).await;

        assert_eq!(store.sweep(HOUR, SystemTime::now() - 5 * HOUR).await.unwrap(), Swept::default());
        let swept = store.sweep(HOUR, SystemTime::now()).await.unwrap();
        assert_eq!((swept.applications, swept.files, swept.bytes), (vec!["dead".to_owned()], 2, 118));
        assert_eq!(exist(&store, &ranges).await, [false, true, true]);

        store.sweep(HOUR, SystemTime::now() + 2 * HOUR).await.unwrap();
        assert_eq!(files_under(dir.path()), others);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_local_sweep_takes_spills_and_folders_but_follows_no_link() {
    let [(dir, store), (elsewhere, _)] = both_stores();
    write_for(&store, "dead", 0).await;
    let mut spill = SpillWriter::new(store.spill_dir("dead").unwrap());
    spill.push(1, b"record").unwrap();
    let root = dir.path().join("howdah-shuffle");
    std::fs::write(elsewhere.path().join("0-0.howdah"), "keep").unwrap();
    std::os::unix::fs::symlink(elsewhere.path(), root.join("link")).unwrap();

    assert_eq!(store.sweep(HOUR, SystemTime::now() + 2 * HOUR).await.unwrap().files, 2);
    assert!(!root.join("dead").exists());
    assert_eq!(files_under(elsewhere.path()).len(), 1);
}
