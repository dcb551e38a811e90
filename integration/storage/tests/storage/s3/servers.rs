//! Servers that differ from MinIO, played by a proxy in front of it.

use howdah_hadoop::FilePath;
use howdah_hadoop::object_store_0_13::locate;
use object_store::ObjectStoreExt;

use super::minio::{Action, Proxy, is_bulk_delete, is_completion, request};
use crate::place::{Place, fails_with, random_bytes, testbed};

/// Writes a large file, commits a job, overwrites its output and reads everything back.
async fn everything_works(
    settings: &[(&str, &str)],
    decide: impl FnMut(&str) -> Action + Send + 'static,
) -> Vec<String> {
    let proxy = Proxy::start(decide).await;
    let place = Place::s3_with(&[&[("fs.s3a.endpoint", &*proxy.endpoint)], settings].concat()).await;
    let data = random_bytes(1, (5 << 20) + 1);
    assert!(place.fs.read_all(&place.put("large", data.clone()).await).await.unwrap() == data);
    place.fs.delete(&place.path("large")).await.unwrap();
    place.run_job(false, &[("a", "old"), ("b", "old"), ("c", "old")]).await;
    place.run_job(true, &[("a", "new")]).await;
    assert_eq!(place.contents().await, ["out/_SUCCESS=", "out/a=new"]);
    place.remove().await;
    proxy.take_requests()
}

fn refuse_if(is_refused: fn(&str) -> bool, status: u16, code: &'static str) -> impl FnMut(&str) -> Action {
    move |head| if is_refused(head) { Action::Refuse(status, code) } else { Action::Forward }
}

#[tokio::test]
async fn either_spelling_of_if_match_may_be_the_only_one() {
    let is_quoted = |head: &str| head.contains("if-match: \"");
    everything_works(&[], refuse_if(is_quoted, 412, "PreconditionFailed")).await;
    everything_works(&[], refuse_if(is_quoted, 400, "InvalidArgument")).await;
    let is_bare = |head: &str| head.contains("if-match: ") && !head.contains("if-match: \"");
    everything_works(&[], refuse_if(is_bare, 412, "PreconditionFailed")).await;
}

#[tokio::test]
async fn object_lock_gets_the_checksums_that_it_demands() {
    let lacks_checksum = |head: &str| head.starts_with("PUT") && !head.contains("content-md5: ");
    everything_works(&[], refuse_if(lacks_checksum, 400, "InvalidRequest")).await;
}

#[tokio::test]
async fn bulk_deletes_and_version_2_listings_can_be_turned_off() {
    let settings = [("fs.s3a.multiobjectdelete.enable", "false"), ("fs.s3a.bucket.test.list.version", "1")];
    let requests = everything_works(&settings, |_| Action::Forward).await;
    assert!(!requests.iter().any(|head| is_bulk_delete(head) || head.contains("list-type")));
}

#[tokio::test]
async fn a_redirect_to_the_buckets_region_is_followed_once() {
    for status in [301, 400] {
        let redirect = move |head: &str| match head.contains("/us-east-1/s3/") {
            true => Action::Forward,
            false => Action::Redirect(status, "us-east-1"),
        };
        let wrong = ("fs.s3a.endpoint.region", "eu-west-1");
        let requests = everything_works(&[wrong], redirect).await;
        assert_eq!(requests.iter().filter(|head| head.contains("/eu-west-1/")).count(), 1);
    }
    let proxy = Proxy::start(|_| Action::Redirect(301, "eu-west-1")).await;
    for (follows, requests) in [("true", 2), ("false", 1)] {
        let settings = [("fs.s3a.endpoint", &*proxy.endpoint), ("fs.s3a.cross.region.access.enabled", follows)];
        let place = Place::s3_with(&settings).await;
        fails_with(place.fs.list(&place.dir).await, &["fs.s3a.endpoint.region", "eu-west-1"]);
        assert_eq!(proxy.take_requests().len(), requests);
    }
}

#[tokio::test]
async fn a_bucket_with_dots_takes_its_own_settings() {
    let bucket = format!("logs.{}.example", uuid::Uuid::new_v4().simple());
    request("PUT", "s3", &format!("/{bucket}"), "").await;
    let own_secret =
        (format!("fs.s3a.bucket.{bucket}.secret.key"), crate::place::testbed_variable("AWS_SECRET_ACCESS_KEY"));
    let registry = testbed(&[
        ("fs.s3a.secret.key", "wrong"),
        (&own_secret.0, &own_secret.1),
        ("fs.s3a.path.style.access", "false"),
    ]);
    let path = FilePath::parse(&format!("s3a://{bucket}/file"), registry.configuration()).unwrap();
    let fs = registry.get(&path).await.unwrap();
    fs.write_all(&path, "dots".into(), false).await.unwrap();
    assert_eq!(fs.read_all(&path).await.unwrap(), "dots");
    fs.delete(&path).await.unwrap();
    request("DELETE", "s3", &format!("/{bucket}"), "").await;
}

#[tokio::test]
async fn a_key_that_holds_an_errors_words_is_no_error() {
    let proxy = Proxy::start(|_| Action::Forward).await;
    let place = Place::s3_with(&[("fs.s3a.endpoint", &proxy.endpoint)]).await;
    for name in ["SlowDown.log", "InternalError", "<Error><Code>NoSuchBucket<"] {
        place.put(name, random_bytes(1, (5 << 20) + 1)).await;
        let (store, key) = locate(&place.registry, &place.path(name)).await.unwrap();
        let mut upload = store.put_multipart(&key).await.unwrap();
        upload.put_part("x".into()).await.unwrap();
        upload.complete().await.unwrap();
        assert_eq!(proxy.take_requests().iter().filter(|head| is_completion(head)).count(), 2);
    }
    place.remove().await;
}

#[tokio::test]
async fn a_write_outlasts_a_lost_answer_and_an_error_that_follows_a_good_status() {
    for action in [Action::LoseAnswer, Action::Refuse(200, "InternalError")] {
        let mut seen = std::collections::HashSet::new();
        let proxy = Proxy::start(move |head| {
            let publishes =
                is_completion(head) || (matches!(action, Action::LoseAnswer) && head.contains("if-none-match"));
            if publishes && seen.insert(head.lines().next().unwrap().to_owned()) { action } else { Action::Forward }
        });
        let place = Place::s3_with(&[("fs.s3a.endpoint", &proxy.await.endpoint)]).await;
        for (name, length) in [("small", 1), ("large", (5 << 20) + 1)] {
            place.fs.write_all(&place.path(name), random_bytes(1, length), false).await.unwrap();
            assert_eq!(place.version(name).await.length, length as u64);
        }
        place.remove().await;
    }
}
