//! What can go wrong with shuffle data.

use std::fmt::Display;
use std::io;
use std::path::Path;

/// The result of a shuffle operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to write, read or remove shuffle data. Its `Display` is the whole message for the user.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Kind>);

#[derive(Debug, thiserror::Error)]
enum Kind {
    #[error("cannot {action} {path}: {cause}")]
    Io { action: &'static str, path: String, cause: io::Error },
    #[error("cannot {action} {path}: {cause}")]
    Store { action: &'static str, path: String, cause: object_store::Error },
    #[error("cannot {action} {path}: {cause}; free some space there, or use a larger disk")]
    DiskFull { action: &'static str, path: String, cause: String },
    #[error("shuffle file {path} is missing")]
    Missing { path: String },
    #[error("{file} is damaged: {reason}")]
    Damaged { file: String, reason: String },
    #[error("{0}")]
    Other(String),
}

impl Error {
    /// A failure that another process reported, or a failure to reach it.
    pub fn remote(message: impl Into<String>) -> Self {
        Self::other(message.into())
    }

    /// Whether a disk or a quota is full, so that trying again in the same place is pointless.
    pub fn is_disk_full(&self) -> bool {
        matches!(*self.0, Kind::DiskFull { .. })
    }

    /// Whether the data is known to be missing or damaged, rather than out of reach.
    pub fn is_data_lost(&self) -> bool {
        matches!(*self.0, Kind::Missing { .. } | Kind::Damaged { .. })
    }

    pub(crate) fn other(message: impl Display) -> Self {
        Kind::Other(message.to_string()).into_error()
    }

    pub(crate) fn missing(path: impl Display) -> Self {
        Kind::Missing { path: path.to_string() }.into_error()
    }

    pub(crate) fn damaged(file: impl Display, reason: impl Display) -> Self {
        Kind::Damaged { file: file.to_string(), reason: reason.to_string() }.into_error()
    }

    pub(crate) fn truncated(file: impl Display, end: u64) -> Self {
        Self::damaged(file, format_args!("it ends before byte {end}"))
    }

    pub(crate) fn io(action: &'static str, path: &Path, cause: io::Error) -> Self {
        let path = path.display().to_string();
        if is_full(&cause) {
            return Kind::DiskFull { action, path, cause: cause.to_string() }.into_error();
        }
        Kind::Io { action, path, cause }.into_error()
    }

    pub(crate) fn store(action: &'static str, path: String, cause: object_store::Error) -> Self {
        if is_full(&cause) {
            return Kind::DiskFull { action, path, cause: cause.to_string() }.into_error();
        }
        Kind::Store { action, path, cause }.into_error()
    }
}

impl Kind {
    fn into_error(self) -> Error {
        Error(Box::new(self))
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(cause: tokio::task::JoinError) -> Self {
        Self::other(format_args!("shuffle IO did not finish: {cause}"))
    }
}

fn is_full(error: &(dyn std::error::Error + 'static)) -> bool {
    std::iter::successors(Some(error), |error| error.source())
        .filter_map(|error| error.downcast_ref::<io::Error>())
        .any(|error| matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded))
}

/// A failure to read one input of [`fetch`](crate::fetch).
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct FetchError {
    /// An index into the inputs.
    pub input: usize,
    /// What went wrong.
    pub error: Error,
}
