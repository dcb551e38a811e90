//! The version that both ends of every connection check.

use crate::error::{Error, Result};
use crate::proto::Version;

const PROTOCOL: u32 = 1;

impl Version {
    /// That of this build.
    pub fn current() -> Self {
        Self { protocol: PROTOCOL, release: env!("CARGO_PKG_VERSION").into() }
    }

    /// Refuses a program, or an executor, that the `cluster` cannot talk with.
    pub fn check(cluster: &Self, what: &str, joiner: &Self) -> Result<()> {
        if cluster.protocol == joiner.protocol {
            return Ok(());
        }
        Err(Error::Refused(format!(
            "the cluster runs Howdah {} (protocol {}) and this {what} has Howdah {} (protocol {}); rebuild the {what} \
             with Howdah {0}",
            cluster.release, cluster.protocol, joiner.release, joiner.protocol
        )))
    }
}
