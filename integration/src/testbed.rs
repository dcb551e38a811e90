use crate::Run;
use std::process::Command;

/// The testbed's S3 endpoint, as `HOST:PORT`.
pub fn s3_endpoint() -> String {
    let endpoint = std::env::var("AWS_ENDPOINT_URL").unwrap_or_default();
    let address = endpoint.strip_prefix("http://").filter(|address| address.starts_with("127."));
    address.expect("there is no testbed; run: eval \"$(scripts/testbed up)\"").to_owned()
}

/// Runs one of Hadoop's own tools, such as `["fs", "-cat", url]`, on the testbed, and returns its output.
#[track_caller]
pub fn hadoop(args: &[&str]) -> String {
    s3_endpoint();
    Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/testbed")).arg("hadoop").args(args).succeeds()
}

/// A URL on the testbed that nothing else uses. `base` is `hdfs://` or `s3a://test`.
pub fn unique(base: &str) -> String {
    s3_endpoint();
    format!("{base}/{}", uuid::Uuid::new_v4().simple())
}
