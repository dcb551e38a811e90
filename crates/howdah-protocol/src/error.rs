//! What can go wrong in a cluster, worded for the user.

use std::io;

/// The result of a cluster operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A cluster failure. `Display` gives the whole message: the thing, the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option, address, secret or certificate cannot be used as given.
    #[error("{0}")]
    Settings(String),
    /// A port, folder, thread or process could not be set up.
    #[error("cannot {action}: {cause}")]
    Setup {
        /// What was being done.
        action: String,
        /// Why it failed.
        cause: io::Error,
    },
    /// No session with the scheduler could be opened.
    #[error("cannot reach the scheduler at {address}: {cause}; check that `howdah scheduler` runs there")]
    SchedulerUnreachable {
        /// The scheduler's host and port.
        address: String,
        /// Why it failed.
        cause: String,
    },
    /// The scheduler ended, froze or was cut off.
    #[error("lost the scheduler at {address}: {cause}; check that it is running, then start the program again")]
    SchedulerLost {
        /// The scheduler's host and port.
        address: String,
        /// How it was noticed.
        cause: String,
    },
    /// An executor is dead, frozen or cut off.
    #[error("cannot reach executor {executor} at {address}: {cause}")]
    ExecutorUnreachable {
        /// The executor's id.
        executor: String,
        /// Its host and port.
        address: String,
        /// Why it failed.
        cause: String,
    },
    /// A server has another secret than this process.
    #[error("{address} does not share {secret}; set HOWDAH_SECRET or HOWDAH_SECRET_FILE to the cluster's secret")]
    Denied {
        /// The server's host and port.
        address: String,
        /// Where this process's secret came from.
        secret: String,
    },
    /// The other side understood the request and turned it down.
    #[error("{0}")]
    Refused(String),
    /// A message is past one of the stated limits.
    #[error("{what} has {size} bytes, and the limit is {limit}")]
    TooLarge {
        /// The kind of message.
        what: &'static str,
        /// Its size.
        size: usize,
        /// The most that is allowed.
        limit: usize,
    },
    /// A server that a driver started for itself did not come up.
    #[error("the {server} {problem}; see its output above, and that {program} is Howdah's own program")]
    Spawned {
        /// Which server.
        server: String,
        /// What it did instead.
        problem: String,
        /// The program that was run.
        program: String,
    },
}

impl Error {
    /// For `map_err`. `action` follows "cannot".
    pub fn setup(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Setup { action: action.into(), cause }
    }

    /// Refuses a `size` above `limit`.
    pub fn check_size(what: &'static str, size: usize, limit: usize) -> Result<()> {
        if size > limit { Err(Self::TooLarge { what, size, limit }) } else { Ok(()) }
    }
}

/// The innermost cause. The layers above it say little more than "transport error".
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    root.downcast_ref::<tonic::Status>().map_or_else(|| root.to_string(), |status| status.message().to_owned())
}
