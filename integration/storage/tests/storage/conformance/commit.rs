//! The guarantees of job output. `mem::forget` stands for a process that was killed.

use std::io::Write;
use std::mem;

use futures::future::join_all;
use howdah_hadoop::{Error, FilePath, OutputJob, OutputTarget, PendingFile};
use tokio::runtime::Handle;

use super::AWKWARD_NAMES;
use crate::place::{Place, eventually, fails_with, random_bytes};

on_every_store!(
    nothing_shows_before_the_commit_and_only_the_chosen_attempts_after,
    a_task_thread_writes_a_file_of_several_parts,
    many_files_with_awkward_names_and_folders_are_committed,
    a_job_with_no_files_still_succeeds,
    an_existing_output_is_refused_and_untouched,
    an_aborted_or_dropped_job_leaves_nothing_and_blocks_nobody,
    overwrite_keeps_the_old_output_until_the_commit,
    overwrite_refuses_an_output_that_holds_an_input,
    a_late_attempt_cannot_disturb_the_output,
    of_jobs_that_start_together_exactly_one_gets_the_output,
    a_displaced_job_can_neither_commit_nor_harm_its_successor,
    racing_overwrites_never_mix,
    a_killed_driver_is_reported_and_overwrite_gets_past_it,
    a_bad_choice_of_files_fails_the_job,
    an_output_that_appears_during_the_job_is_kept,
);

async fn nothing_shows_before_the_commit_and_only_the_chosen_attempts_after(place: &Place) {
    let job = place.begin(false).await.unwrap();
    place.attempt(&job, "part-00000", "early loser").await;
    let first = place.attempt(&job, "part-00000", "winner").await;
    place.attempt(&job, "part-00000", "late loser").await;
    place.attempt(&job, "part-00002", "unwanted").await;
    mem::forget(job.target().create(&place.registry, "killed", "part-00001").await.unwrap());

    // Both travel between processes.
    let target: OutputTarget = postcard::from_bytes(&postcard::to_stdvec(&job.target()).unwrap()).unwrap();
    let second = place.try_attempt(&target, "part-00001", "").await.unwrap();
    let second: PendingFile = postcard::from_bytes(&postcard::to_stdvec(&second).unwrap()).unwrap();
    assert_eq!((first.length(), second.length()), (6, 0));
    assert_eq!(place.visible_files().await, [""; 0]);
    assert_eq!(place.fs.status(&place.path("out/_SUCCESS")).await.unwrap(), None);

    job.commit(vec![first, second]).await.unwrap();
    assert_eq!(place.contents().await, ["out/_SUCCESS=", "out/part-00000=winner", "out/part-00001="]);
    assert_eq!(place.fs.list(&place.dir).await.unwrap().len(), 1, "no hidden folder is left");
}

async fn a_task_thread_writes_a_file_of_several_parts(place: &Place) {
    let data = random_bytes(7, (10 << 20) + 1);
    let job = place.begin(false).await.unwrap();
    let mut writer = job.target().create_blocking(&place.registry, &Handle::current(), "0", "part-00000").unwrap();
    let written = data.clone();
    let task = tokio::task::spawn_blocking(move || {
        let (small, large) = written.split_at(3 << 20);
        small.chunks(7919).chain([large]).for_each(|chunk| writer.write_all(chunk).unwrap());
        writer.finish().unwrap()
    });
    job.commit(vec![task.await.unwrap()]).await.unwrap();
    assert!(place.fs.read_all(&place.path("out/part-00000")).await.unwrap() == data);
}

async fn many_files_with_awkward_names_and_folders_are_committed(place: &Place) {
    let job = place.begin(false).await.unwrap();
    let mut names: Vec<_> = (0..70).map(|n| format!("day={}/{}/part-{n:05}", n % 3, AWKWARD_NAMES[n % 14])).collect();
    let files = join_all(names.iter().map(|name| place.attempt(&job, name, name.clone()))).await;
    job.commit(files).await.unwrap();
    names.sort();
    let wanted: Vec<_> = names.iter().map(|name| format!("out/{name}={name}")).collect();
    assert_eq!(place.contents().await[1..], wanted);
}

async fn a_job_with_no_files_still_succeeds(place: &Place) {
    place.run_job(false, &[]).await;
    assert_eq!(place.files().await, ["out/_SUCCESS"]);
}

async fn an_existing_output_is_refused_and_untouched(place: &Place) {
    place.fs.create_dir(&place.path("out")).await.unwrap();
    fails_with(place.begin(false).await, &["/out already exists", "--overwrite"]);
    place.put("out/data", "mine").await;
    fails_with(place.begin(false).await, &["/out already exists", "--overwrite"]);

    let file = place.put("file", "mine too").await;
    for overwrite in [false, true] {
        fails_with(OutputJob::begin(&place.registry, &file, overwrite, &[]).await, &["is a file"]);
    }
    fails_with(OutputJob::begin(&place.registry, &place.dir.with_path("/"), false, &[]).await, &["root"]);
    assert_eq!(place.contents().await, ["file=mine too", "out/data=mine"]);
}

async fn an_aborted_or_dropped_job_leaves_nothing_and_blocks_nobody(place: &Place) {
    let job = place.begin(false).await.unwrap();
    place.attempt(&job, "part-00000", "finished").await;
    mem::forget(job.target().create(&place.registry, "killed", "part-00001").await.unwrap());
    job.abort().await.unwrap();
    assert_eq!(place.files().await, [""; 0]);

    let job = place.begin(false).await.unwrap();
    place.attempt(&job, "part-00000", "finished").await;
    drop(job);
    let is_clear =
        async || place.fs.list(&place.dir).await.map_or_else(|error| error.is_not_found(), |left| left.is_empty());
    eventually("the dropped job is cleared away", is_clear).await;

    place.run_job(false, &[("part-00000", "rerun")]).await;
    assert_eq!(place.contents().await, ["out/_SUCCESS=", "out/part-00000=rerun"]);
}

async fn overwrite_keeps_the_old_output_until_the_commit(place: &Place) {
    place.run_job(true, &[("part-00000", "old"), ("part-00001", "old"), ("sub/x", "old")]).await;
    place.fs.create_dir(&place.path("out/empty")).await.unwrap();
    place.put("out2/neighbour", "kept").await;
    let old = place.contents().await;

    let failing = place.begin(true).await.unwrap();
    place.attempt(&failing, "part-00000", "failed").await;
    failing.abort().await.unwrap();
    assert_eq!(place.contents().await, old);

    let job = place.begin(true).await.unwrap();
    let file = place.attempt(&job, "part-00000", "new").await;
    assert_eq!((place.text("out/part-00000").await, place.text("out/_SUCCESS").await), ("old".into(), "".into()));
    job.commit(vec![file]).await.unwrap();
    assert_eq!(place.contents().await, ["out/_SUCCESS=", "out/part-00000=new", "out2/neighbour=kept"]);
    assert_eq!(place.fs.list(&place.path("out")).await.unwrap().len(), 2, "no old folder is left");
}

async fn overwrite_refuses_an_output_that_holds_an_input(place: &Place) {
    let inputs = [place.put("out2/input", "beside").await, place.put("out/deep/input", "inside").await];
    let out = place.path("out");
    fails_with(OutputJob::begin(&place.registry, &out, true, &inputs).await, &["holds the job's input", "deep/input"]);
    OutputJob::begin(&place.registry, &out, true, &inputs[..1]).await.unwrap().abort().await.unwrap();
    assert_eq!(place.contents().await, ["out/deep/input=inside", "out2/input=beside"]);
}

async fn a_late_attempt_cannot_disturb_the_output(place: &Place) {
    let job = place.begin(false).await.unwrap();
    let target = job.target();
    let mut running = target.create(&place.registry, "slow", "part-00000").await.unwrap();
    running.write("slow".into()).await.unwrap();
    let winner = place.attempt(&job, "part-00000", "winner").await;
    job.commit(vec![winner]).await.unwrap();

    // Whether the store tells the running attempt makes no difference.
    let _ = running.write(" and late".into()).await;
    let _ = running.finish().await;
    fails_with(place.try_attempt(&target, "part-00000", "too late").await, &["may no longer write"]);
    assert_eq!(place.contents().await, ["out/_SUCCESS=", "out/part-00000=winner"]);
    assert_eq!(place.fs.list(&place.dir).await.unwrap().len(), 1);
}

async fn of_jobs_that_start_together_exactly_one_gets_the_output(place: &Place) {
    let (mut begun, refused): (Vec<_>, Vec<_>) =
        join_all((0..6).map(|_| place.begin(false))).await.into_iter().partition(Result::is_ok);
    assert_eq!(begun.len(), 1, "{refused:?}");
    for outcome in refused {
        fails_with(outcome, &["another job is writing", "--overwrite"]);
    }
    let job = begun.remove(0).unwrap();
    let file = place.attempt(&job, "part-00000", "only").await;
    job.commit(vec![file]).await.unwrap();
    assert_eq!(place.contents().await, ["out/_SUCCESS=", "out/part-00000=only"]);
}

async fn a_displaced_job_can_neither_commit_nor_harm_its_successor(place: &Place) {
    for successor_commits_first in [false, true] {
        let displaced = place.begin(true).await.unwrap();
        let lost =
            vec![place.attempt(&displaced, "part-00000", "lost").await, place.attempt(&displaced, "a/b", "lost").await];
        let successor = place.begin(true).await.unwrap();
        let kept = vec![place.attempt(&successor, "part-00000", "kept").await];

        let outcome = if successor_commits_first {
            successor.commit(kept).await.unwrap();
            displaced.commit(lost).await
        } else {
            let outcome = displaced.commit(lost).await;
            successor.commit(kept).await.unwrap();
            outcome
        };
        assert!(matches!(outcome, Err(Error::OutputLost { .. })), "{outcome:?}");
        assert_eq!(place.contents().await, ["out/_SUCCESS=", "out/part-00000=kept"]);
    }
}

async fn racing_overwrites_never_mix(place: &Place) {
    let run = async |id: u64| {
        for _ in 0..id * 3 {
            place.fs.status(&place.dir).await?;
        }
        let job = place.begin(true).await?;
        let mut files = Vec::new();
        for name in ["shared".to_owned(), format!("only-{id}")] {
            match place.try_attempt(&job.target(), &name, id.to_string()).await {
                Ok(file) => files.push(file),
                Err(error) => return job.abort().await.and(Err(error)),
            }
        }
        job.commit(files).await.map(|()| id)
    };
    for _ in 0..3 {
        let outcomes = join_all([0, 1, 3, 5].map(run)).await;
        let contents = place.contents().await;
        let is_whole =
            |id| contents == ["out/_SUCCESS=".to_owned(), format!("out/only-{id}={id}"), format!("out/shared={id}")];
        assert!(outcomes.iter().flatten().any(is_whole), "{contents:?} after {outcomes:?}");
    }
}

async fn a_killed_driver_is_reported_and_overwrite_gets_past_it(place: &Place) {
    let killed = place.begin(false).await.unwrap();
    let orphan = killed.target();
    place.attempt(&killed, "part-00007", "orphan").await;
    mem::forget(killed);
    fails_with(place.begin(false).await, &["driver was killed", "--overwrite", "Output::overwrite"]);

    let job = place.begin(true).await.unwrap();
    fails_with(place.try_attempt(&orphan, "part-00008", "orphan").await, &["may no longer write"]);
    let file = place.attempt(&job, "part-00000", "rerun").await;
    job.commit(vec![file]).await.unwrap();
    assert_eq!(place.contents().await, ["out/_SUCCESS=", "out/part-00000=rerun"]);
}

async fn a_bad_choice_of_files_fails_the_job(place: &Place) {
    let other = OutputJob::begin(&place.registry, &place.path("other"), false, &[]).await.unwrap();
    let foreign = place.attempt(&other, "part-00000", "foreign").await;
    for name in ["", "/absolute", "../outside", "a//b", "_SUCCESS"] {
        fails_with(place.try_attempt(&other.target(), name, "").await, &["cannot name a file"]);
    }
    other.abort().await.unwrap();
    fails_with(place.begin(false).await.unwrap().commit(vec![foreign]).await, &["another job wrote it"]);

    for (second, reason) in [("a", "two attempts"), ("a/b", "both a file and a folder")] {
        let job = place.begin(false).await.unwrap();
        let files = vec![place.attempt(&job, "a", "1").await, place.attempt(&job, second, "2").await];
        fails_with(job.commit(files).await, &[reason]);
    }
    assert_eq!(place.files().await, [""; 0]);
}

async fn an_output_that_appears_during_the_job_is_kept(place: &Place) {
    let job = place.begin(false).await.unwrap();
    let file = place.attempt(&job, "part-00000", "ours").await;
    place.put("out/part-00000", "Spark's").await;
    fails_with(job.commit(vec![file]).await, &["already exists"]);
    assert_eq!(place.contents().await, ["out/part-00000=Spark's"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn another_name_for_the_cluster_does_not_hide_an_input_from_overwrite() {
    let place = Place::hdfs().await;
    let input = place.put("out/input", "data").await;
    let by_name = FilePath::new("hdfs", &input.authority().replace("127.0.0.1", "localhost"), input.path());
    assert_ne!(by_name, input);
    fails_with(
        OutputJob::begin(&place.registry, &place.path("out"), true, &[by_name]).await,
        &["holds the job's input"],
    );
    place.remove().await;
}
