//! A merge whose driver is cut off at each request of its commit, and what the next reader makes of the rest.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures::future::join_all;
use howdah_hadoop::{Merge, OutputJob};
use tokio::sync::Semaphore;

use super::minio::{Action, Proxy};
use super::recovery::next_to;
use crate::place::{Place, testbed};

const OLD: [(&str, &str); 2] = [("d=1/a", "old"), ("d=2/a", "old")];
const NEW: [(&str, &str); 2] = [("d=1/b", "new"), ("d=3/b", "new")];
/// More than a commit makes.
const REQUESTS: usize = 34;

/// Returns whether the driver got as far as the request `victim`. With `is_killed`, no later one gets through either.
async fn cut_off(base: &Place, turns: &Semaphore, victim: usize, is_killed: bool, replaces: bool) -> bool {
    let turn = turns.acquire().await.unwrap();
    let place = next_to(base, &uuid::Uuid::new_v4().to_string(), false).await;
    for (name, text) in OLD.into_iter().chain([("_SUCCESS", "")]) {
        place.put(&format!("out/{name}"), text).await;
    }
    let (old, sent) = (place.merged().await, Arc::new(AtomicUsize::new(0)));
    let counter = sent.clone();
    // The first two requests begin the job.
    let proxy = Proxy::start(move |_| match counter.fetch_add(1, SeqCst).cmp(&(victim + 2)) {
        std::cmp::Ordering::Equal => Action::LoseAnswer,
        std::cmp::Ordering::Greater if is_killed => Action::Reset,
        _ => Action::Forward,
    })
    .await;
    let driver = testbed(&[("fs.s3a.endpoint", &proxy.endpoint), ("fs.s3a.retry.limit", "0")]);
    let job = OutputJob::begin_merge(&driver, &place.path("out")).await.unwrap();
    let files = join_all(NEW.map(|(name, text)| place.attempt(&job, name, text))).await;
    let outcome = job.merge(files, Merge::replacing(replaces.then(|| "d=1".to_owned()))).await;

    // A reader may have to outwait the driver.
    drop(turn);
    OutputJob::settle(&place.registry, &place.path("out")).await.unwrap();
    let mut seen = place.merged().await;
    seen.retain(|file| !file.starts_with("_howdah/"));
    let mut new = vec!["_SUCCESS=", "d=1/a=old", "d=1/b=new", "d=2/a=old", "d=3/b=new"];
    new.retain(|file| !replaces || *file != "d=1/a=old");
    let story = format!("{seen:?} after {outcome:?} at {victim}, killed: {is_killed}, replaces: {replaces}");
    assert!(seen == new || (seen == old && outcome.is_err()), "{story}");
    assert!(is_killed || replaces || outcome.is_ok() || seen == old, "an append that fails adds nothing: {story}");

    OutputJob::sweep(&place.registry, &place.dir, std::time::Duration::ZERO).await.unwrap();
    assert_eq!(place.merged().await, seen, "{story}");
    let has_landed = sent.load(SeqCst) > victim + 2;
    assert!(has_landed || outcome.is_ok(), "{story}");
    has_landed
}

async fn cut_off_at_each_request(is_killed: bool, replaces: bool) {
    let (base, turns) = (Place::s3().await, Semaphore::new(4));
    let landed = join_all((0..REQUESTS).map(|victim| cut_off(&base, &turns, victim, is_killed, replaces))).await;
    assert!(landed[..15].iter().all(|landed| *landed), "{landed:?}");
    base.remove().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_overwrite_killed_at_any_request_leaves_the_old_partitions_or_the_new() {
    cut_off_at_each_request(true, true).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "slow tier: some 100 jobs"]
async fn any_other_merge_that_is_cut_off_is_whole_or_absent() {
    for (is_killed, replaces) in [(true, false), (false, false), (false, true)] {
        cut_off_at_each_request(is_killed, replaces).await;
    }
}
