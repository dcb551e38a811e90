//! A commit with each of its requests failed in turn, and what a sweep or the next job makes of the rest.

use std::mem;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::TryStreamExt;
use futures::future::join_all;
use howdah_hadoop::object_store_0_13::locate;
use howdah_hadoop::{OutputJob, Recovery, Result};
use object_store::ObjectStoreExt;
use tokio::sync::Semaphore;

use super::minio::{Action, Proxy, is_bulk_delete, is_completion, open_uploads, request};
use crate::place::{Place, fails_with, testbed};

/// One name is in both outputs, and has the same length in both.
const OLD: [(&str, &str); 3] = [("a", "old"), ("b", "old"), ("c/d", "old")];
const NEW: [(&str, &str); 2] = [("a", "new"), ("e", "new")];
const WHOLE_OLD: [&str; 4] = ["_SUCCESS=", "a=old", "b=old", "c/d=old"];
const WHOLE_NEW: [&str; 3] = ["_SUCCESS=", "a=new", "e=new"];

const DENIED: Action = Action::Refuse(403, "AccessDenied");
const DAY: Duration = Duration::from_secs(86_400);

/// Says what becomes of a request of the commit, given its number and its head.
type Script = Box<dyn FnMut(usize, &str) -> Action + Send>;

/// Commits [`NEW`] to `out` through a proxy, and returns the outcome with the commit's requests.
async fn commit_new(place: &Place, retries: &str, script: Script) -> (Result<()>, Vec<String>) {
    let armed: Arc<Mutex<Option<Script>>> = Arc::default();
    let (shared, mut numbers) = (armed.clone(), 0..);
    let proxy = Proxy::start(move |head| match &mut *shared.lock().unwrap() {
        Some(script) => script(numbers.next().unwrap(), head),
        None => Action::Forward,
    })
    .await;
    let driver = testbed(&[
        ("fs.s3a.endpoint", &proxy.endpoint),
        ("fs.s3a.retry.limit", retries),
        ("fs.s3a.retry.interval", "1ms"),
    ]);
    let job = OutputJob::begin(&driver, &place.path("out"), true, &[]).await.unwrap();
    place.attempt(&job, "a", "loser").await;
    let files = join_all(NEW.map(|(name, text)| place.attempt(&job, name, text))).await;
    proxy.take_requests();
    *armed.lock().unwrap() = Some(script);
    (job.commit(files).await, proxy.take_requests())
}

/// Every object in `out` as `name=content`, whatever state it is in. Bookkeeping shows only as `_howdah`.
async fn objects(place: &Place) -> Vec<String> {
    let (store, out) = locate(&place.registry, &place.path("out")).await.unwrap();
    let mut found = Vec::new();
    for object in store.list(Some(&out)).try_collect::<Vec<_>>().await.unwrap() {
        let name = &object.location.as_ref()[out.as_ref().len() + 1..];
        if name.starts_with("_howdah/") {
            found.push("_howdah".to_owned());
        } else {
            let data = store.get(&object.location).await.unwrap().bytes().await.unwrap();
            found.push(format!("{name}={}", String::from_utf8_lossy(&data)));
        }
    }
    found.sort();
    found.dedup();
    found
}

async fn sweep(place: &Place, older_than: Duration) -> Result<Vec<Recovery>> {
    let swept = OutputJob::sweep(&place.registry, &place.dir, older_than).await?;
    Ok(swept.into_iter().map(|(_, recovery)| recovery).collect())
}

/// Another folder on the same connection, with [`OLD`] in `out` if `has_old`.
pub(super) async fn next_to(base: &Place, name: &str, has_old: bool) -> Place {
    let mut place = Place::local().await;
    (place.registry, place.fs, place.dir) = (base.registry.clone(), base.fs.clone(), base.path(name));
    for (name, text) in OLD.into_iter().chain([("_SUCCESS", "")]).filter(|_| has_old) {
        place.put(&format!("out/{name}"), text).await;
    }
    place
}

#[derive(Debug, Clone, Copy)]
enum Fault {
    Once(Action),
    /// That request meets the action, and every later one fails, as if the driver were killed.
    Killed(Action),
}

/// Fails each request of a commit in turn. With retries, the commit must then succeed.
async fn fail_each_request(has_old: bool, retries: &'static str, faults: &[Fault]) {
    let base = Place::s3().await;
    let unharmed = next_to(&base, "unharmed", has_old).await;
    let (outcome, requests) = commit_new(&unharmed, retries, Box::new(|_, _| Action::Forward)).await;
    outcome.unwrap();
    let whole_old = if has_old { &WHOLE_OLD[..] } else { &[] };
    let turns = Semaphore::new(4);

    let case = async |fault: Fault, victim: usize| {
        let turn = turns.acquire().await.unwrap();
        let place = next_to(&base, &uuid::Uuid::new_v4().to_string(), has_old).await;
        let script = move |number: usize, _: &str| match fault {
            Fault::Once(action) | Fault::Killed(action) if number == victim => action,
            Fault::Killed(_) if number > victim => Action::Reset,
            _ => Action::Forward,
        };
        let (outcome, sent) = commit_new(&place, retries, Box::new(script)).await;
        let Some(struck) = sent.get(victim) else { return false };
        let story = format!("{fault:?} at {victim}, {}: {outcome:?}", struck.lines().next().unwrap());

        let mut before = objects(&place).await;
        before.retain(|name| name != "_howdah");
        let is_whole = before == WHOLE_NEW || before == whole_old;
        assert!(is_whole || !before.contains(&"_SUCCESS=".into()), "{before:?} after {story}");
        assert!(if outcome.is_ok() { before == WHOLE_NEW } else { retries == "0" }, "{before:?} after {story}");
        if !is_whole {
            fails_with(place.fs.list(&place.path("out")).await, &["is not whole", "howdah sweep"]);
        }

        // The sweep may have to outwait the driver.
        drop(turn);
        sweep(&place, Duration::ZERO).await.expect(&story);
        let after = objects(&place).await;
        assert!(after == WHOLE_NEW || (after == whole_old && outcome.is_err()), "{after:?} after {story}");
        for (name, _) in NEW {
            let left = open_uploads(&place.path("out").join(name)).await;
            // A job goes on without the right to abort.
            assert!(left.is_empty() || matches!(fault, Fault::Once(Action::Refuse(403, _))), "{left:?} after {story}");
        }
        true
    };
    let cases = faults.iter().flat_map(|fault| (0..requests.len()).map(|victim| case(*fault, victim)));
    let landed = join_all(cases).await;
    // A slow commit renews its claim more often, so the last few numbers may not come up again.
    for of_one_fault in landed.chunks(requests.len()) {
        assert!(of_one_fault.iter().take_while(|landed| **landed).count() >= if has_old { 18 } else { 14 });
    }
    base.remove().await;
}

const PASSING: [Fault; 4] = [
    Fault::Once(Action::Reset),
    Fault::Once(Action::LoseAnswer),
    Fault::Once(Action::Refuse(500, "InternalError")),
    Fault::Once(Action::SpareOneKey),
];

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_overwrite_survives_the_loss_of_any_one_answer() {
    fail_each_request(true, "2", &PASSING[1..2]).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_overwrite_that_is_killed_or_refused_at_any_request_leaves_one_whole_output() {
    fail_each_request(true, "0", &[Fault::Killed(Action::LoseAnswer), Fault::Once(DENIED)]).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "slow tier: some hundreds of commits"]
async fn every_fault_at_every_request_leaves_one_whole_output() {
    let lasting = [Fault::Killed(Action::Reset), Fault::Killed(Action::LoseAnswer), Fault::Once(DENIED)];
    for has_old in [true, false] {
        fail_each_request(has_old, "2", &PASSING).await;
        fail_each_request(has_old, "0", &[&PASSING[..], &lasting].concat()).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_hang_up_while_the_server_completes_an_upload_loses_no_file() {
    let base = Place::s3().await;
    for step in 0..12 {
        let place = next_to(&base, &step.to_string(), true).await;
        let mut delays = [0, 125].map(|extra| Duration::from_micros(step * 250 + extra)).into_iter();
        let script = move |_, head: &str| match is_completion(head) {
            true => delays.next().map_or(Action::Forward, Action::HangUp),
            false => Action::Forward,
        };
        commit_new(&place, "2", Box::new(script)).await.0.unwrap();
        assert_eq!(objects(&place).await, WHOLE_NEW, "step {step}");
    }
    base.remove().await;
}

/// Leaves a commit decided, with `a` replaced and `e` not yet there.
async fn stop_half_way(place: &Place) {
    let script = |_, head: &str| match is_completion(head) && head.contains("/out/e?") {
        true => Action::Reset,
        false => Action::Forward,
    };
    fails_with(commit_new(place, "0", Box::new(script)).await.0, &["howdah sweep"]);
    assert_eq!(objects(place).await, ["_howdah", "a=new", "b=old", "c/d=old"]);
}

async fn expire_uploads(place: &Place, name: &str) {
    for upload in open_uploads(&place.path(name)).await {
        request("DELETE", "s3", &format!("/test{}?uploadId={upload}", place.path(name).path()), "").await;
    }
}

#[tokio::test]
async fn a_decided_commit_is_finished_by_a_sweep_of_any_age_and_by_the_next_job() {
    let base = Place::s3().await;
    for finisher in ["sweep", "job", "overwriting job"] {
        let place = next_to(&base, &finisher.replace(' ', "-"), true).await;
        stop_half_way(&place).await;
        match finisher {
            "sweep" => assert_eq!(sweep(&place, DAY).await.unwrap(), [Recovery::Completed]),
            "job" => drop(fails_with(place.begin(false).await, &["already exists"])),
            _ => place.begin(true).await.unwrap().abort().await.unwrap(),
        }
        assert_eq!(objects(&place).await, WHOLE_NEW, "{finisher}");
    }
    base.remove().await;
}

#[tokio::test]
async fn a_commit_that_can_never_succeed_gives_the_old_output_back() {
    let base = Place::s3().await;
    let place = next_to(&base, "refused", true).await;
    let refuse = |_, head: &str| if is_completion(head) { DENIED } else { Action::Forward };
    fails_with(commit_new(&place, "0", Box::new(refuse)).await.0, &["AccessDenied"]);
    assert_eq!(objects(&place).await, WHOLE_OLD);

    let place = next_to(&base, "expired", true).await;
    let reset = |_, head: &str| if is_completion(head) { Action::Reset } else { Action::Forward };
    commit_new(&place, "0", Box::new(reset)).await.0.unwrap_err();
    expire_uploads(&place, "out/e").await;
    assert_eq!(sweep(&place, DAY).await.unwrap(), [Recovery::Restored]);
    assert_eq!(objects(&place).await, WHOLE_OLD);
    base.remove().await;
}

#[tokio::test]
async fn a_commit_that_can_go_neither_way_is_named_and_can_be_overwritten() {
    let base = Place::s3().await;
    let place = next_to(&base, "broken", true).await;
    stop_half_way(&place).await;
    expire_uploads(&place, "out/e").await;
    fails_with(sweep(&place, DAY).await, &["out/e is gone", "--overwrite"]);
    fails_with(place.fs.list_recursive(&place.dir).await, &["is not whole"]);
    place.run_job(true, &NEW).await;
    assert_eq!(objects(&place).await, WHOLE_NEW);
    base.remove().await;
}

#[tokio::test]
async fn a_key_that_fails_in_every_bulk_delete_is_deleted_alone() {
    let base = Place::s3().await;
    for (name, action) in [("one-key", Action::SpareOneKey), ("no-call", Action::Refuse(501, "NotImplemented"))] {
        let place = next_to(&base, name, true).await;
        let script = move |_, head: &str| if is_bulk_delete(head) { action } else { Action::Forward };
        let (outcome, requests) = commit_new(&place, "0", Box::new(script)).await;
        outcome.unwrap();
        assert_eq!(objects(&place).await, WHOLE_NEW);
        let is_of_data = |head: &&String| !head.starts_with("GET") && !head.lines().next().unwrap().contains("_howdah");
        let changes: Vec<_> = requests.iter().filter(is_of_data).collect();
        let success = changes.iter().position(|head| head.starts_with("PUT") && head.contains("/_SUCCESS")).unwrap();
        assert!(changes[0].starts_with("DELETE") && changes[0].contains("/_SUCCESS"), "{changes:?}");
        assert!(!changes[success..].iter().any(|head| is_completion(head) || head.contains("/out/b ")), "{changes:?}");
    }
    base.remove().await;
}

#[tokio::test]
async fn a_file_and_a_folder_can_trade_names_and_a_file_can_stay_the_same() {
    let place = Place::s3().await;
    place.run_job(false, &[("a", "file"), ("b/c", "inside"), ("same", "same")]).await;
    place.run_job(true, &[("a/c", "inside"), ("b", "file"), ("same", "same")]).await;
    assert_eq!(objects(&place).await, ["_SUCCESS=", "a/c=inside", "b=file", "same=same"]);
    place.remove().await;
}

#[tokio::test]
async fn what_release_0_1_left_behind_is_swept_once_it_is_old_enough() {
    let base = Place::s3().await;
    let place = next_to(&base, "released", true).await;
    let upload = place.fs.multipart().unwrap().begin(&place.path("out/a")).await.unwrap();
    place.put("out/_howdah/claim.json", r#"{"version":1,"job":"0123abcd","renewals":0}"#).await;
    place.put("out/_howdah/0123abcd/4567", format!(r#"{{"version":1,"name":"a","upload":"{upload}"}}"#)).await;

    assert_eq!(sweep(&place, DAY).await.unwrap(), [Recovery::Busy]);
    assert_eq!(open_uploads(&place.path("out/a")).await.len(), 1);
    assert_eq!(sweep(&place, Duration::ZERO).await.unwrap(), [Recovery::Cleared]);
    assert_eq!(objects(&place).await, WHOLE_OLD);
    assert_eq!(open_uploads(&place.path("out/a")).await.len(), 0);
    assert_eq!(sweep(&place, Duration::ZERO).await.unwrap(), []);
    base.remove().await;
}

#[tokio::test]
async fn a_job_that_was_swept_while_it_ran_cannot_commit() {
    let base = Place::s3().await;
    let place = next_to(&base, "running", true).await;
    let job = place.begin(true).await.unwrap();
    let file = place.attempt(&job, "a", "new").await;
    mem::forget(job.target().create(&place.registry, "slow", "e").await.unwrap());
    assert_eq!(sweep(&place, Duration::ZERO).await.unwrap(), [Recovery::Cleared]);
    fails_with(job.commit(vec![file]).await, &["may no longer write"]);
    assert_eq!(objects(&place).await, WHOLE_OLD);
    base.remove().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_second_job_that_arrives_at_any_request_of_a_commit_never_mixes_with_it() {
    let base = Place::s3().await;
    for overwrite in [true, false] {
        let race = async |arrival: usize| {
            let place = next_to(&base, &format!("{overwrite}-{arrival}"), overwrite).await;
            let (arrive, mut arrived) = tokio::sync::mpsc::unbounded_channel();
            // The retry of the refused request gives the second job time to act.
            let script = move |number, _: &str| match number == arrival && arrive.send(()).is_ok() {
                true => Action::Refuse(503, "SlowDown"),
                false => Action::Forward,
            };
            let second = async {
                arrived.recv().await;
                let job = place.begin(overwrite).await?;
                let files = vec![place.attempt(&job, "a", "2nd").await, place.attempt(&job, "f", "2nd").await];
                job.commit(files).await
            };
            let ((first, _), second) = tokio::join!(commit_new(&place, "2", Box::new(script)), second);
            let mut found = objects(&place).await;
            found.retain(|name| name != "_howdah");
            if overwrite {
                assert_eq!(found, ["_SUCCESS=", "a=2nd", "f=2nd"], "at {arrival}: {first:?} {second:?}");
            } else {
                assert!(first.is_ok() && second.is_err() && found == WHOLE_NEW, "at {arrival}: {first:?} {found:?}");
            }
        };
        join_all((0..14).map(race)).await;
    }
    base.remove().await;
}
