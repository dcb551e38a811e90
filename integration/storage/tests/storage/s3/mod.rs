//! What only S3 has: credentials, markers, pages, throttling and multipart uploads.

mod commit;
mod credentials;
mod merge;
mod minio;
mod recovery;
mod servers;
mod settings;

use std::collections::HashSet;

use futures::stream::{self, StreamExt};
use howdah_hadoop::{Error, FilePath, FileStatus, OutputJob, Result};
use tokio::net::TcpListener;

use self::minio::{Action, Proxy, open_uploads, request, session_keys};
use crate::place::{Place, eventually, fails_with, random_bytes, testbed, testbed_variable};

const PROVIDER: &str = "fs.s3a.aws.credentials.provider";

async fn status_with(overrides: &[(&str, &str)], path: &FilePath) -> Result<Option<FileStatus>> {
    testbed(overrides).get(path).await?.status(path).await
}

#[tokio::test]
async fn each_way_of_failing_to_connect_names_its_fix() {
    let path = FilePath::new("s3a", "test", "/anything");
    let no_keys = [(PROVIDER, "SimpleAWSCredentialsProvider"), ("fs.s3a.access.key", ""), ("fs.s3a.secret.key", "")];
    fails_with(status_with(&no_keys, &path).await, &["s3a://test", "no credentials"]);

    let wrong = status_with(&[("fs.s3a.secret.key", "hunter2")], &path).await;
    let error = fails_with(wrong, &["s3a://test/anything", "SignatureDoesNotMatch", "fs.s3a.access.key"]);
    assert!(!error.is_retryable() && !format!("{error:?}").contains("hunter2"));

    let missing = FilePath::new("s3a", "no-such-bucket", "/out");
    fails_with(status_with(&[], &missing).await, &["bucket no-such-bucket does not exist"]);
    fails_with(OutputJob::begin(&testbed(&[]), &missing, true, &[]).await, &["bucket no-such-bucket does not exist"]);

    let closed = format!("http://{}", TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap());
    // With this many retries, only giving up on an endpoint that never answered lets the test end.
    let refused = status_with(&[("fs.s3a.endpoint", &closed), ("fs.s3a.retry.limit", "1000")], &path).await;
    assert!(fails_with(refused, &["cannot reach", &closed, "fs.s3a.endpoint"]).is_retryable());

    let not_tls = testbed_variable("AWS_ENDPOINT_URL").replace("http://", "");
    fails_with(status_with(&[("fs.s3a.endpoint", &not_tls)], &path).await, &["http or https"]);
}

#[tokio::test]
async fn a_buckets_own_session_credentials_are_used() {
    let [key, secret, token] = session_keys().await;
    let settings = [
        ("fs.s3a.secret.key", "wrong"),
        ("fs.s3a.bucket.test.access.key", &key),
        ("fs.s3a.bucket.test.secret.key", &secret),
        ("fs.s3a.bucket.test.session.token", &token),
    ];
    let place = Place::s3_with(&settings).await;
    place.run_job(false, &[("part-00000", "signed")]).await;
    assert_eq!(place.text("out/part-00000").await, "signed");
    assert!(!format!("{:?} {:?}", place.fs, place.registry.configuration()).contains(&secret));

    assert!(matches!(status_with(&settings[..3], &place.dir).await, Err(Error::Denied { .. })));
    place.remove().await;
}

#[tokio::test]
async fn anonymous_requests_are_not_signed() {
    let proxy = Proxy::start(|_| Action::Forward).await;
    let settings =
        [(PROVIDER, "org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider"), ("fs.s3a.endpoint", &proxy.endpoint)];
    fails_with(status_with(&settings, &FilePath::new("s3", "test", "/x")).await, &["AccessDenied", "anonymous"]);
    let requests = proxy.take_requests();
    assert!(requests.len() == 2 && requests.iter().all(|head| !head.contains("authorization")), "{requests:?}");
}

#[tokio::test]
async fn every_write_asks_for_the_configured_encryption() {
    let proxy = Proxy::start(|_| Action::Refuse(403, "AccessDenied")).await;
    let settings = [
        ("fs.s3a.endpoint", &*proxy.endpoint),
        ("fs.s3a.encryption.algorithm", "SSE-KMS"),
        ("fs.s3a.encryption.key", "k1"),
    ];
    let place = Place::s3_with(&settings).await;
    for length in [1, 6 << 20] {
        let error = place.fs.write_all(&place.path("x"), random_bytes(1, length), true).await.unwrap_err();
        assert!(!error.to_string().contains("leaked"), "{error}");
        let head = proxy.take_requests().remove(0);
        assert!(head.contains("x-amz-server-side-encryption: aws:kms") && head.contains("kms-key-id: k1"), "{head}");
    }
}

#[tokio::test]
async fn folder_markers_are_not_files() {
    let place = Place::s3().await;
    for marker in ["/", "/empty/", "/full/", "/full_%24folder%24"] {
        request("PUT", "s3", &format!("/test{}{marker}", place.dir.path()), "").await;
    }
    place.put("full/a:b", "data").await;
    let listed = place.fs.list(&place.dir).await.unwrap();
    assert_eq!(
        listed.iter().map(|entry| (entry.path.name(), entry.is_dir)).collect::<Vec<_>>(),
        [("empty", true), ("full", true)]
    );
    assert_eq!(place.contents().await, ["full/a:b=data"]);
    place.remove().await;
    assert_eq!(place.fs.status(&place.dir).await.unwrap(), None);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_long_listing_takes_a_request_a_page() {
    let place = Place::s3().await;
    let names: Vec<_> = (0..1010).map(|n| format!("a+b {n:04}")).collect();
    stream::iter(&names).for_each_concurrent(16, async |name| drop(place.put(name, "").await)).await;

    let proxy = Proxy::start(|_| Action::Forward).await;
    let fs = testbed(&[("fs.s3a.endpoint", &proxy.endpoint)]).get(&place.dir).await.unwrap();
    let listed = fs.list(&place.dir).await.unwrap();
    assert_eq!(listed.iter().map(|entry| entry.path.name()).collect::<Vec<_>>(), names);
    assert_eq!(proxy.take_requests().len(), 2);
    place.remove().await;
}

#[tokio::test]
async fn throttled_requests_are_retried_and_lasting_throttling_is_named() {
    let mut seen = HashSet::new();
    let first_of_its_kind = move |head: &str| match seen.insert(head.lines().next().unwrap().to_owned()) {
        true => Action::Refuse(503, "SlowDown"),
        false => Action::Forward,
    };
    let proxy = Proxy::start(first_of_its_kind).await;
    let place = Place::s3_with(&[("fs.s3a.endpoint", &proxy.endpoint), ("fs.s3a.retry.interval", "1ms")]).await;
    place.run_job(false, &[("part-00000", "patient")]).await;
    assert_eq!(place.contents().await, ["out/_SUCCESS=", "out/part-00000=patient"]);
    place.remove().await;

    let proxy = Proxy::start(|_| Action::Refuse(503, "SlowDown")).await;
    let settings =
        [("fs.s3a.endpoint", &*proxy.endpoint), ("fs.s3a.retry.interval", "1ms"), ("fs.s3a.retry.limit", "2")];
    let place = Place::s3_with(&settings).await;
    assert!(fails_with(place.fs.list(&place.dir).await, &["SlowDown", "fs.s3a.retry.limit"]).is_retryable());
    assert_eq!(proxy.take_requests().len(), 3);
    assert!(fails_with(place.fs.write_all(&place.path("x"), "x".into(), true).await, &["SlowDown"]).is_retryable());
}

#[tokio::test]
async fn a_small_file_takes_one_request_and_reads_are_bounded() {
    let proxy = Proxy::start(|_| Action::Forward).await;
    let place = Place::s3_with(&[("fs.s3a.endpoint", &proxy.endpoint)]).await;
    place.fs.write_all(&place.path("file"), random_bytes(1, 5 << 20), false).await.unwrap();
    assert_eq!(proxy.take_requests().len(), 1);

    let file = place.version("file").await;
    proxy.take_requests();
    place.read(&file, 0..file.length).await.unwrap();
    let reads = proxy.take_requests();
    assert!(reads.len() == 2 && reads.iter().all(|head| head.contains("range: ")), "{reads:?}");
    place.remove().await;
}

#[tokio::test]
async fn parts_from_different_processes_make_one_file() {
    let (driver, executor) = (Place::s3().await, Place::s3().await);
    let (path, data) = (driver.path("big"), random_bytes(2, 6 << 20));
    let (here, there) = (driver.fs.multipart().unwrap(), executor.fs.multipart().unwrap());
    assert!(here.part_size(5 << 40) * 10_000 >= 5 << 40);
    let cut = here.part_size(data.len() as u64) as usize;

    let upload = here.begin(&path).await.unwrap();
    let second = there.put_part(&path, &upload, 1, vec![data.slice(cut..)]).await.unwrap();
    let first = here.put_part(&path, &upload, 0, vec![data.slice(..9), data.slice(9..cut)]).await.unwrap();
    assert_eq!(driver.files().await, [""; 0]);
    here.complete(&path, &upload, vec![first, second]).await.unwrap();
    here.abort(&path, &upload).await.unwrap();
    assert!(driver.fs.read_all(&path).await.unwrap() == data);

    let mut dropped = driver.fs.create(&path, true).await.unwrap();
    dropped.write(data).await.unwrap();
    assert_eq!(open_uploads(&path).await.len(), 1);
    drop(dropped);
    eventually("the dropped upload is aborted", async || open_uploads(&path).await.is_empty()).await;
    driver.remove().await;
}
