//! What MinIO cannot stand in for, played by a server on loopback: keys that only AWS stores, and silence.

use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::*;

/// Answers each request with the body that `answer` gives for its head, and returns the server's URL.
async fn serve(answer: impl Fn(&str) -> String + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut client, mut head) = (BufReader::new(client), String::new());
            while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await.unwrap() > 0 {}
            let body = answer(&head);
            let response =
                format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
            client.write_all(response.as_bytes()).await.unwrap();
        }
    });
    url
}

fn listing(objects: &[(&str, u64)]) -> String {
    let entry = |(key, size): &(&str, u64)| {
        format!(
            "<Contents><Key>{key}</Key><Size>{size}</Size><LastModified>2024-01-01T00:00:00.000Z</LastModified></Contents>"
        )
    };
    format!("<ListBucketResult>{}</ListBucketResult>", objects.iter().map(entry).collect::<String>())
}

fn settings(url: &str) -> Settings {
    let mut conf = Configuration::default();
    conf.set("fs.s3a.endpoint", url).unwrap();
    conf.set("fs.s3a.aws.credentials.provider", "AnonymousAWSCredentialsProvider").unwrap();
    futures::executor::block_on(Settings::read("logs", &conf, &KeyStores::default(), &|_| None, None)).unwrap()
}

async fn list_names(settings: Settings) -> Result<Vec<String>> {
    let root = FilePath::new("s3a", "logs", "/");
    let entries = S3FileSystem::new(Bucket::open(root.clone(), settings).await?).list_recursive(&root).await?;
    Ok(entries.iter().map(|entry| format!("{}{}", entry.path.path(), if entry.is_dir { "/" } else { "" })).collect())
}

async fn list_answer(body: String) -> Result<Vec<String>> {
    let url = serve(move |_| body.clone()).await;
    list_names(settings(&url)).await
}

#[tokio::test]
async fn an_empty_object_named_like_a_folder_is_its_marker() {
    let objects = [("day", 0), ("day/a+b%20", 1), ("empty", 0), ("kept", 5), ("kept/x", 1)];
    let names = list_answer(listing(&objects)).await.unwrap();
    assert_eq!(names, ["/day/", "/day/a+b%20", "/empty", "/kept/", "/kept", "/kept/x"]);
}

#[tokio::test]
async fn a_key_that_no_path_can_name_is_reported_not_skipped() {
    for key in ["a//b", "/a", "a/../b", "a/."] {
        let message = list_answer(listing(&[("fine", 1), (key, 1)])).await.unwrap_err().to_string();
        assert!(message.contains(&format!("{key:?}")), "{message}");
    }
}

#[tokio::test]
async fn an_answer_that_is_not_a_whole_listing_is_refused() {
    let no_next_page = "<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>";
    for body in ["", "<html>Sign in</html>", "<ListBucketResult><Contents>", no_next_page] {
        let message = list_answer(body.to_owned()).await.unwrap_err().to_string();
        assert!(message.contains("not an S3 listing"), "{message}");
    }
}

#[tokio::test]
async fn a_server_that_knows_only_version_1_is_listed_to_the_end() {
    let truncated = |key| listing(&[(key, 1)]).replace("<Contents>", "<IsTruncated>true</IsTruncated><Contents>");
    let url = serve(move |head| match head.split_once("marker=").map(|(_, rest)| &rest[..1]) {
        None => truncated("a"),
        Some("a") => truncated("b"),
        _ => listing(&[("c", 1)]),
    });
    let settings = settings(&url.await);
    assert_eq!(list_names(settings).await.unwrap(), ["/a", "/b", "/c"]);
    assert!(list_answer(truncated("a")).await.unwrap_err().to_string().contains("not an S3 listing"));
}

#[tokio::test]
async fn silence_times_out_but_a_slow_answer_that_keeps_moving_does_not() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let with_timeouts = |silence, request| {
        let mut settings = settings(&url);
        (settings.timeouts.silence, settings.timeouts.request) = (silence, request);
        (settings.timeouts.first_answer, settings.retry_limit) = (None, 0);
        settings
    };
    let (short, long) = (Duration::from_secs(2), Duration::from_secs(600));
    let trickle = async {
        let (mut client, _) = listener.accept().await.unwrap();
        let body = listing(&[("a", 1)]);
        client
            .write_all(format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", body.len()).as_bytes())
            .await
            .unwrap();
        for byte in body.bytes() {
            tokio::time::sleep(short / 100).await;
            client.write_all(&[byte]).await.unwrap();
        }
        client
    };
    assert_eq!(tokio::join!(list_names(with_timeouts(short, short)), trickle).0.unwrap(), ["/a"]);

    for settings in [with_timeouts(short / 20, long), with_timeouts(long, short / 20)] {
        let error = list_names(settings).await.unwrap_err();
        assert!(error.is_retryable() && error.to_string().contains("timed out"), "{error}");
    }
}
