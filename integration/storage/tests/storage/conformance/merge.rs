//! The guarantees of jobs that add to a folder, or replace parts of it.

use std::mem;
use std::time::Duration;

use futures::future::join_all;
use howdah_hadoop::{Error, Merge, OutputJob, Recovery};

use super::AWKWARD_NAMES;
use crate::place::{Place, fails_with};

on_every_store!(
    an_append_keeps_what_is_there_and_shows_nothing_early,
    only_the_named_folders_are_replaced,
    jobs_that_merge_at_once_all_succeed,
    a_merge_whose_registration_fails_is_undone,
    a_killed_merge_blocks_nobody_and_is_swept,
    replacing_the_whole_folder_stops_a_merge,
);

const OLD: [(&str, &str); 4] = [("d=1/h=1/a", "old"), ("d=1/h=2/a", "old"), ("d=10/h=1/a", "old"), ("top", "old")];

async fn an_append_keeps_what_is_there_and_shows_nothing_early(place: &Place) {
    place.run_merge(&[("part.txt.gz", "first")], Merge::default()).await.unwrap();
    let job = place.begin_merge().await;
    place.attempt(&job, "part.txt.gz", "loser").await;
    let files = vec![place.attempt(&job, "part.txt.gz", "second").await, place.attempt(&job, "d=1.5/x", "new").await];
    assert_eq!(place.visible_files().await.len(), 1);
    let target = job.target();
    job.commit(files).await.unwrap();
    fails_with(place.try_attempt(&target, "late", "").await, &["may no longer write"]);
    assert_eq!(place.merged().await, ["_SUCCESS=", "d=1.5/x=new", "part.txt.gz=first", "part.txt.gz=second"]);
    for harmless in ["out", "out/_SUCCESS", "missing/too"] {
        OutputJob::settle(&place.registry, &place.path(harmless)).await.unwrap();
    }
}

async fn only_the_named_folders_are_replaced(place: &Place) {
    place.run_job(false, &OLD).await;
    let replacing = |folders: &[&str]| Merge::replacing(folders.iter().map(|folder| folder.to_string()));
    place.run_merge(&[("d=1/h=1/b", "new"), ("d=2/h=1/b", "new")], replacing(&["d=1/h=1", "d=2/h=1"])).await.unwrap();
    let kept = ["d=10/h=1/a=old", "d=2/h=1/b=new", "top=old"];
    assert_eq!(place.merged().await, [&["_SUCCESS=", "d=1/h=1/b=new", "d=1/h=2/a=old"][..], &kept].concat());
    place.run_merge(&[("d=1/h=3/c", "new")], replacing(&["d=1", "d=1/h=3"])).await.unwrap();
    assert_eq!(place.merged().await, [&["_SUCCESS=", "d=1/h=3/c=new"][..], &kept].concat());

    for outside in ["..", "d=1/../..", "/d=1", "_howdah"] {
        fails_with(place.run_merge(&[], replacing(&[outside])).await, &["cannot name a folder"]);
    }
    let (running, awkward) = (place.begin_merge().await, AWKWARD_NAMES.map(|name| format!("d={name}/x")));
    let appended = place.attempt(&running, "later", "kept").await;
    place.run_merge(&awkward.each_ref().map(|name| (&**name, "")), replacing(&[""])).await.unwrap();
    assert_eq!(place.visible_files().await.len(), awkward.len());
    place.run_merge(&[("d=1/x", "only")], replacing(&[""])).await.unwrap();
    running.commit(vec![appended]).await.unwrap();
    assert_eq!(place.merged().await, ["_SUCCESS=", "d=1/x=only", "later=kept"]);
}

async fn jobs_that_merge_at_once_all_succeed(place: &Place) {
    let run = async |id: usize| {
        let (own, text) = (format!("own={id}/x"), id.to_string());
        let files = [(&*own, &*text), ("same=1/a", &*text), ("same=1/b", &*text)];
        place.run_merge(&files, Merge::replacing(["same=1".to_owned()])).await.unwrap();
    };
    join_all((0..4).map(run)).await;
    let merged = place.merged().await;
    assert_eq!(merged[..5], ["_SUCCESS=", "own=0/x=0", "own=1/x=1", "own=2/x=2", "own=3/x=3"]);
    assert!((0..4).any(|id| merged[5..] == [format!("same=1/a={id}"), format!("same=1/b={id}")]), "{merged:?}");
}

async fn a_merge_whose_registration_fails_is_undone(place: &Place) {
    place.run_job(false, &OLD).await;
    let old = place.merged().await;
    for replaced in [&[][..], &["d=1/h=1".to_owned()], &[String::new()]] {
        let (store, folder) = (place.fs.clone(), place.path("out/d=3/h=1"));
        let register = async move {
            assert_eq!(store.list(&folder).await?.len(), 1, "the files come first");
            Err(Error::unreachable("the metastore", "it is down"))
        };
        let merge = Merge::replacing(replaced.to_vec()).registering(register);
        fails_with(place.run_merge(&[("d=1/h=1/b", "new"), ("d=3/h=1/b", "new")], merge).await, &["it is down"]);
        assert_eq!(place.merged().await, old);
    }
}

async fn a_killed_merge_blocks_nobody_and_is_swept(place: &Place) {
    let killed = place.begin_merge().await;
    let orphan = killed.target();
    place.attempt(&killed, "orphan", "lost").await;
    mem::forget(killed);
    place.run_merge(&[("rerun", "kept")], Merge::default()).await.unwrap();
    for (older_than, recovery) in [(Duration::from_secs(3600), Recovery::Busy), (Duration::ZERO, Recovery::Cleared)] {
        let swept = OutputJob::sweep(&place.registry, &place.dir, older_than).await.unwrap();
        assert_eq!(swept, [(place.path("out"), recovery)]);
    }
    fails_with(place.try_attempt(&orphan, "late", "").await, &["may no longer write"]);
    assert_eq!(place.merged().await, ["_SUCCESS=", "rerun=kept"]);
}

async fn replacing_the_whole_folder_stops_a_merge(place: &Place) {
    let job = place.begin_merge().await;
    let file = place.attempt(&job, "late", "lost").await;
    place.run_job(true, &[("whole", "kept")]).await;
    fails_with(job.commit(vec![file]).await, &["may no longer write"]);
    assert_eq!(place.merged().await, ["_SUCCESS=", "whole=kept"]);
}
