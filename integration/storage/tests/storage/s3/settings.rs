//! The settings that decide who signs a request and who may read what it wrote.

use howdah_hadoop::FilePath;

use super::minio::{Action, Proxy};
use super::status_with;
use crate::place::{Place, fails_with, random_bytes};

#[tokio::test]
async fn every_new_object_gets_the_acl_and_the_encryption_context() {
    let proxy = Proxy::start(|_| Action::Refuse(403, "AccessDenied")).await;
    let place = Place::s3_with(&[
        ("fs.s3a.endpoint", &proxy.endpoint),
        ("fs.s3a.bucket.test.acl.default", "BucketOwnerFullControl"),
        ("fs.s3a.encryption.algorithm", "SSE-KMS"),
        ("fs.s3a.encryption.context", "a = b"),
    ])
    .await;
    for length in [1, 6 << 20] {
        place.fs.write_all(&place.path("x"), random_bytes(1, length), true).await.unwrap_err();
    }
    place.fs.create_dir(&place.path("folder")).await.unwrap_err();
    let requests = proxy.take_requests();
    let wanted = ["x-amz-acl: bucket-owner-full-control\r", "encryption-context: eyJhIjoiYiJ9\r"];
    let has_both = |head: &String| wanted.iter().all(|header| head.contains(header));
    assert!(requests.len() == 3 && requests.iter().all(has_both), "{requests:?}");
}

#[tokio::test]
async fn data_gets_the_storage_class_and_bookkeeping_does_not() {
    let proxy = Proxy::start(|_| Action::Forward).await;
    let settings = [("fs.s3a.endpoint", &*proxy.endpoint), ("fs.s3a.create.storage.class", "reduced_redundancy")];
    let place = Place::s3_with(&settings).await;
    place.run_job(false, &[("part", "data")]).await;
    let mut requests = proxy.take_requests();
    requests.retain(|head| head.contains("x-amz-storage-class: REDUCED_REDUNDANCY"));
    assert!(requests.len() == 1 && requests[0].contains("/out/part?uploads"), "{requests:?}");
    place.remove().await;
}

#[tokio::test]
async fn another_class_for_a_scheme_is_refused_before_any_request() {
    let overload = [
        ("fs.hdfs.impl", "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme"),
        ("fs.viewfs.mounttable.127.0.0.1.link./data", "hdfs://elsewhere/data"),
        ("fs.s3.impl", "com.amazon.ws.emr.hadoop.fs.EmrFileSystem"),
    ];
    fails_with(status_with(&overload, &Place::hdfs().await.dir).await, &["fs.hdfs.impl", "mount table"]);
    fails_with(
        status_with(&overload, &FilePath::new("s3", "test", "/nothing")).await,
        &["fs.s3.impl", "EmrFileSystem"],
    );
    assert_eq!(status_with(&overload, &FilePath::new("s3a", "test", "/nothing")).await.unwrap(), None);
}
