//! Listing, reading and writing single files.

use howdah_hadoop::Error;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::AWKWARD_NAMES;
use crate::place::{Place, eventually, fails_with, random_bytes};

on_every_store!(
    listings_are_sorted_and_tell_files_from_folders,
    awkward_names_are_taken_literally,
    any_range_reads_exactly_its_bytes,
    a_changed_file_is_refused,
    a_file_appears_whole_or_not_at_all,
    a_file_is_replaced_only_on_request,
    delete_takes_a_folder_but_not_its_namesakes,
);

async fn listings_are_sorted_and_tell_files_from_folders(place: &Place) {
    for (name, text) in [("b", "22"), ("a/deep/x", "1"), ("_hidden", ""), ("a-1", "333")] {
        place.put(name, text).await;
    }
    place.fs.create_dir(&place.path("empty")).await.unwrap();

    let listed = place.fs.list(&place.dir).await.unwrap();
    let summary: Vec<_> = listed.iter().map(|entry| (entry.path.name(), entry.is_dir, entry.length)).collect();
    assert_eq!(
        summary,
        [("_hidden", false, 0), ("a", true, 0), ("a-1", false, 3), ("b", false, 2), ("empty", true, 0)]
    );
    for entry in &listed {
        let status = place.fs.status(&entry.path).await.unwrap().unwrap();
        assert_eq!(status.is_dir, entry.is_dir);
        assert!(entry.is_dir || (status.file_version() == entry.file_version() && entry.block_size > 0));
    }

    let all = place.fs.list_recursive(&place.dir).await.unwrap();
    let names: Vec<_> = all.iter().map(|entry| entry.path.relative_to(&place.dir).unwrap()).collect();
    assert_eq!(names, ["_hidden", "a", "a-1", "a/deep", "a/deep/x", "b", "empty"]);

    assert_eq!(place.fs.list(&place.path("empty")).await.unwrap(), []);
    assert_eq!(place.fs.list(&place.path("b")).await.unwrap()[0].path, place.path("b"));
    assert!(place.fs.list(&place.path("missing")).await.unwrap_err().is_not_found());
    assert_eq!(place.fs.status(&place.path("a/dee")).await.unwrap(), None);
    assert_eq!(place.fs.status(&place.path("b/below-a-file")).await.unwrap(), None);
    assert!(place.fs.status(&place.dir.with_path("/")).await.unwrap().unwrap().is_dir);
}

async fn awkward_names_are_taken_literally(place: &Place) {
    let mut wanted = Vec::new();
    for name in AWKWARD_NAMES {
        place.put(&format!("{name}/{name}"), name).await;
        assert_eq!(place.fs.list(&place.path(name)).await.unwrap()[0].path.name(), name);
        wanted.push(format!("{name}/{name}={name}"));
    }
    wanted.sort();
    assert_eq!(place.contents().await, wanted);
}

async fn any_range_reads_exactly_its_bytes(place: &Place) {
    let data = random_bytes(1, (11 << 20) + 17);
    let length = data.len() as u64;
    place.put("data", data.clone()).await;
    let file = place.version("data").await;

    let mut random = SmallRng::seed_from_u64(2);
    let mut ranges = vec![0..length, 0..0, 0..1, length - 1..length, length..length + 9, length - 3..u64::MAX];
    ranges.extend(
        (0..8)
            .map(|_| random.random_range(0..length))
            .collect::<Vec<_>>()
            .into_iter()
            .map(|at| at..at + at % 1_500_000),
    );
    for range in ranges {
        let wanted = &data[range.start as usize..range.end.min(length) as usize];
        assert!(place.read(&file, range.clone()).await.unwrap() == wanted, "{range:?}");
    }
    place.put("empty", "").await;
    assert_eq!(place.read(&place.version("empty").await, 0..10).await.unwrap(), b"");
}

async fn a_changed_file_is_refused(place: &Place) {
    for later in [Some("other"), Some("longer than before"), Some("x"), None] {
        let path = place.put("data", "first").await;
        let file = place.version("data").await;
        match later {
            Some(text) => drop(place.put("data", text).await),
            None => place.fs.delete(&path).await.unwrap(),
        }
        let error = fails_with(place.read(&file, 2..5).await, &[&path.to_string()]);
        assert!(matches!(error, Error::Changed { .. }), "{later:?}: {error}");
    }
}

async fn a_file_appears_whole_or_not_at_all(place: &Place) {
    let data = random_bytes(3, 6 << 20);
    let start = async |name| {
        let mut writer = place.fs.create(&place.path(name), false).await.unwrap();
        writer.write(data.clone()).await.unwrap();
        writer
    };
    let (finished, aborted, dropped) = (start("new/finished").await, start("aborted").await, start("dropped").await);
    assert_eq!(place.visible_files().await, [""; 0]);

    finished.finish().await.unwrap();
    aborted.abort().await.unwrap();
    drop(dropped);
    eventually("only the finished file is left", async || place.files().await == ["new/finished"]).await;
    assert!(place.fs.read_all(&place.path("new/finished")).await.unwrap() == data);
}

async fn a_file_is_replaced_only_on_request(place: &Place) {
    let path = place.put("data", "old").await;
    for length in [3, 6 << 20] {
        let refused = place.fs.write_all(&path, random_bytes(4, length), false).await;
        assert!(fails_with(refused, &[&path.to_string()]).is_already_exists());
    }
    assert_eq!(place.contents().await, ["data=old"]);
    place.put("data", "new").await;
    assert_eq!(place.contents().await, ["data=new"]);
}

async fn delete_takes_a_folder_but_not_its_namesakes(place: &Place) {
    for name in ["out/a", "out/sub/b", "out2/c", "out.txt"] {
        place.put(name, "").await;
    }
    place.fs.create_dir(&place.path("out/empty")).await.unwrap();
    place.fs.delete(&place.path("out")).await.unwrap();
    place.fs.delete(&place.path("never-there")).await.unwrap();
    assert_eq!(place.files().await, ["out.txt", "out2/c"]);
    assert_eq!(place.fs.status(&place.path("out")).await.unwrap(), None);
}
