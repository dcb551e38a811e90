//! Commit by deferred multipart upload, seen from the server's side and under faults.

use std::collections::HashSet;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use howdah_hadoop::{FilePath, OutputJob};

use super::minio::{Action, Proxy, is_completion, open_uploads, request};
use crate::place::{Place, eventually, fails_with};

#[tokio::test]
async fn a_job_ends_its_own_uploads_and_nobody_elses() {
    for commits in [false, true] {
        let place = Place::s3().await;
        let part = place.path("out/part-00000");
        place.fs.multipart().unwrap().begin(&part).await.unwrap();
        let strangers = open_uploads(&part).await;

        let job = place.begin(false).await.unwrap();
        let winner = place.attempt(&job, "part-00000", "winner").await;
        place.attempt(&job, "part-00000", "loser").await;
        mem::forget(job.target().create(&place.registry, "killed", "part-00000").await.unwrap());
        assert_eq!(open_uploads(&part).await.len(), 4);

        let target = job.target();
        if commits { job.commit(vec![winner]).await } else { job.abort().await }.unwrap();
        place.try_attempt(&target, "part-00000", "late").await.unwrap_err();
        assert_eq!(open_uploads(&part).await, strangers);
        place.remove().await;
    }
}

#[tokio::test]
async fn a_killed_drivers_uploads_end_when_its_successor_commits() {
    let place = Place::s3().await;
    let killed = place.begin(false).await.unwrap();
    place.attempt(&killed, "part-00007", "orphan").await;
    mem::forget(killed);

    place.begin(true).await.unwrap().abort().await.unwrap();
    assert_eq!(open_uploads(&place.path("out/part-00007")).await.len(), 1);
    place.run_job(false, &[]).await;
    assert_eq!(open_uploads(&place.path("out/part-00007")).await.len(), 0);
    assert_eq!(place.files().await, ["out/_SUCCESS"]);
    place.remove().await;
}

#[tokio::test]
async fn the_driver_completes_with_no_copy_and_writes_success_last() {
    let proxy = Proxy::start(|_| Action::Forward).await;
    let place = Place::s3_with(&[("fs.s3a.endpoint", &proxy.endpoint)]).await;
    let job = place.begin(false).await.unwrap();
    let files = vec![place.attempt(&job, "a", "1").await, place.attempt(&job, "b", "2").await];
    assert!(!proxy.take_requests().iter().any(|head| is_completion(head)));

    job.commit(files).await.unwrap();
    let requests = proxy.take_requests();
    let success = requests.iter().position(|head| head.starts_with("PUT") && head.contains("/_SUCCESS")).unwrap();
    assert_eq!(requests[..success].iter().filter(|head| is_completion(head)).count(), 2);
    assert!(!requests.iter().any(|head| head.contains("x-amz-copy-source") || head.contains("partNumber")));
    place.remove().await;
}

#[tokio::test]
async fn a_commit_survives_the_loss_of_each_answer_once() {
    let mut seen = HashSet::new();
    let proxy = Proxy::start(move |head| {
        // The repeat of a request that begins an upload begins another, which nobody can know of.
        let line = head.lines().next().unwrap();
        let is_new = !line.contains("?uploads") && seen.insert((line.to_owned(), head.contains("if-match")));
        if is_new { Action::LoseAnswer } else { Action::Forward }
    });
    let place = Place::s3_with(&[("fs.s3a.endpoint", &proxy.await.endpoint), ("fs.s3a.retry.interval", "1ms")]).await;
    place.run_job(false, &[("a", "1"), ("b", "2")]).await;
    assert_eq!(place.contents().await, ["out/_SUCCESS=", "out/a=1", "out/b=2"]);
    place.remove().await;
}

#[tokio::test]
async fn a_commit_that_fails_half_way_takes_its_files_back() {
    let refuse_one = |head: &str| match is_completion(head) && head.contains("/out/b?") {
        true => Action::Refuse(403, "AccessDenied"),
        false => Action::Forward,
    };
    let proxy = Proxy::start(refuse_one).await;
    let place = Place::s3_with(&[("fs.s3a.endpoint", &proxy.endpoint)]).await;
    let job = place.begin(false).await.unwrap();
    let files = vec![place.attempt(&job, "a", "1").await, place.attempt(&job, "b", "2").await];
    fails_with(job.commit(files).await, &["out/b", "AccessDenied"]);
    assert_eq!(place.files().await, [""; 0]);
    assert_eq!(open_uploads(&place.path("out/b")).await.len(), 0);
}

#[tokio::test]
async fn the_old_output_stays_if_a_new_upload_has_expired() {
    let place = Place::s3().await;
    place.run_job(false, &[("a", "old")]).await;
    let job = place.begin(true).await.unwrap();
    let file = place.attempt(&job, "a", "new").await;
    let upload = open_uploads(&place.path("out/a")).await.remove(0);
    request("DELETE", "s3", &format!("/test{}?uploadId={upload}", place.path("out/a").path()), "").await;

    fails_with(job.commit(vec![file]).await, &["out/a", "is gone"]);
    assert_eq!(place.contents().await, ["out/_SUCCESS=", "out/a=old"]);
    place.remove().await;
}

#[tokio::test]
async fn overwrite_waits_for_a_commit_that_is_under_way() {
    let is_stalled = Arc::new(AtomicBool::new(true));
    let stall = is_stalled.clone();
    let proxy = Proxy::start(move |head| match is_completion(head) && stall.load(Ordering::SeqCst) {
        true => Action::Refuse(503, "SlowDown"),
        false => Action::Forward,
    });
    let proxy = proxy.await;
    let place = Place::s3_with(&[("fs.s3a.endpoint", &proxy.endpoint)]).await;
    let first = place.begin(false).await.unwrap();
    let file = place.attempt(&first, "a", "first").await;
    let committing = tokio::spawn(first.commit(vec![file]));
    eventually("the commit is under way", async || proxy.take_requests().iter().any(|head| is_completion(head))).await;

    let unstall = async {
        let is_polling = |head: &String| head.starts_with("GET") && head.contains("claim.json");
        eventually("the second job waits", async || proxy.take_requests().iter().any(is_polling)).await;
        is_stalled.store(false, Ordering::SeqCst);
    };
    let (second, ()) = tokio::join!(place.begin(true), unstall);
    assert_eq!(place.text("out/a").await, "first");
    committing.await.unwrap().unwrap();
    second.unwrap().abort().await.unwrap();
    place.remove().await;
}

#[tokio::test]
async fn a_driver_killed_in_mid_commit_is_outwaited_but_a_newer_manifest_is_respected() {
    let place = Place::s3().await;
    place.put("out/part-00003", "half").await;
    place.put("out/_howdah/claim.json", r#"{"version":3,"job":"newer","renewals":0}"#).await;
    fails_with(place.begin(true).await, &["claim.json", "version 1"]);

    place.put("out/_howdah/claim.json", r#"{"version":1,"job":"killed","renewals":1}"#).await;
    fails_with(place.begin(false).await, &["--overwrite"]);
    place.run_job(true, &[("part-00000", "rerun")]).await;
    assert_eq!(place.contents().await, ["out/_SUCCESS=", "out/part-00000=rerun"]);
    place.remove().await;
}

#[tokio::test]
async fn a_server_without_conditional_writes_works_once_the_setting_says_so() {
    let proxy = Proxy::start(|head| match head.starts_with("PUT") && head.contains("-match: ") {
        true => Action::Refuse(501, "NotImplemented"),
        false => Action::Forward,
    });
    let proxy = proxy.await;
    let settings = [
        ("fs.s3a.endpoint", &*proxy.endpoint),
        ("fs.s3a.retry.limit", "0"),
        ("fs.s3a.create.conditional.enabled", "false"),
    ];
    fails_with(Place::s3_with(&settings[..2]).await.begin(false).await, &["fs.s3a.create.conditional.enabled=false"]);

    let place = Place::s3_with(&settings).await;
    place.run_job(false, &[("a", "1")]).await;
    assert!(place.fs.write_all(&place.path("out/a"), "2".into(), false).await.unwrap_err().is_already_exists());
    assert_eq!(place.contents().await, ["out/_SUCCESS=", "out/a=1"]);
    place.remove().await;
}

#[tokio::test]
async fn the_other_scheme_does_not_hide_an_input_from_overwrite() {
    let place = Place::s3().await;
    let input = FilePath::new("s3", "test", place.path("out/input").path());
    fails_with(OutputJob::begin(&place.registry, &place.path("out"), true, &[input]).await, &["holds the job's input"]);
}
