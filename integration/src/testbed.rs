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
    testbed("hadoop").args(args).succeeds()
}

/// A command of `scripts/testbed`.
pub fn testbed(command: &str) -> Command {
    s3_endpoint();
    let mut testbed = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/testbed"));
    testbed.arg(command);
    testbed
}

/// What the testbed exports as `variable` once it runs `service`.
#[track_caller]
pub fn service_variable(service: &str, variable: &str) -> String {
    let missing = format!("the testbed has no {service}; run: eval \"$(scripts/testbed up --with {service})\"");
    std::env::var(variable).expect(&missing)
}

/// A URL on the testbed that nothing else uses. `base` is `hdfs://` or `s3a://test`.
pub fn unique(base: &str) -> String {
    s3_endpoint();
    format!("{base}/{}", uuid::Uuid::new_v4().simple())
}
