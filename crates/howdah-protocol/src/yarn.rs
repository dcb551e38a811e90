//! What a driver and the master of its YARN application agree on.

use std::path::PathBuf;

use crate::proto::{FinalStatus, Verdict};

/// Set for a driver that runs in a container, to the address of the scheduler beside it.
pub const SCHEDULER_VARIABLE: &str = "HOWDAH_YARN_SCHEDULER";
/// Where such a driver writes its report, for the master to send back.
pub const REPORT_VARIABLE: &str = "HOWDAH_YARN_REPORT";
/// How many tasks an executor runs at once, unless the settings or the cluster's maximum say otherwise.
pub const EXECUTOR_CORES: u32 = 4;
/// The exit code of a submitter that a signal ended, by the shell's convention for SIGINT.
pub const INTERRUPTED: i32 = 130;
/// Settings that name a file or an address of the gateway, and so do not hold for a driver in a container.
pub const GATEWAY_KEYS: [&str; 7] = [
    "hadoop.security.kerberos.ticket.cache.path",
    "hadoop.token.files",
    "howdah.artifacts.dir",
    "howdah.driver.host",
    "howdah.kerberos.keytab",
    "howdah.local.dir",
    "howdah.ui.address",
];

/// The scheduler's address, if this process is a driver that `--deploy-mode cluster` started in a container.
pub fn scheduler_beside_driver() -> Option<String> {
    std::env::var(SCHEDULER_VARIABLE).ok()
}

/// Where such a driver's report belongs.
pub fn report_beside_driver() -> Option<PathBuf> {
    std::env::var_os(REPORT_VARIABLE).map(PathBuf::from)
}

/// Asks a process that this one started, and has not waited for, to stop.
pub fn interrupt(child: &tokio::process::Child) {
    if let Some(id) = child.id() {
        // SAFETY: `kill` takes no pointers, and the id is that of our own child, which has not been reaped.
        unsafe { libc::kill(id as i32, libc::SIGINT) };
    }
}

impl Verdict {
    /// An application's end, with what YARN shows as its diagnostics.
    pub fn new(status: FinalStatus, reason: impl std::fmt::Display) -> Self {
        Self { status: status.into(), reason: reason.to_string() }
    }
}
