//! The one error type of storage, formats and connectors.

use std::fmt::Display;
use std::io;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong with a file, a setting or a storage service.
///
/// `Display` is the whole message for the user: the thing, the cause and, where there is one, the
/// fix. An `Error` turned into an [`io::Error`] and back is the same error, so it passes through
/// `Read` and `Write` adapters.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message shows what its fields mean")]
pub enum Error {
    /// A file or folder is missing.
    #[error("{path} does not exist")]
    #[non_exhaustive]
    NotFound { path: String },

    /// A file or folder is in the way.
    #[error("{path} already exists")]
    #[non_exhaustive]
    AlreadyExists { path: String },

    /// The store refused the caller, or there are no credentials to show it.
    #[error("no access to {path}: {reason}")]
    #[non_exhaustive]
    Denied { path: String, reason: String },

    /// A file's bytes break the rules of its format.
    #[error("{path} is corrupt or cut short at byte {offset}: {reason}")]
    #[non_exhaustive]
    Corrupt { path: String, offset: u64, reason: String },

    /// Input or output is past a stated limit.
    #[error("{path}: {reason}")]
    #[non_exhaustive]
    Limit { path: String, reason: String },

    /// A file is no longer the one that was listed.
    #[error("{path} changed while it was being read ({reason}); run the job again once nothing is writing to it")]
    #[non_exhaustive]
    Changed { path: String, reason: String },

    /// A setting or a settings file cannot be used.
    #[error("{key}: {reason}")]
    #[non_exhaustive]
    Setting { key: String, reason: String },

    /// A request cannot be met as it stands, such as a malformed path or an unsupported feature.
    #[error("{message}")]
    #[non_exhaustive]
    Invalid { message: String },

    /// A job's output exists and the job may not replace it.
    #[error(
        "the output {path} already exists; choose another path, or replace it with --overwrite (in a program, \
         Output::overwrite)"
    )]
    #[non_exhaustive]
    OutputExists { path: String },

    /// Another job has claimed the output, and may or may not be alive.
    #[error(
        "another job is writing {path}, or its driver was killed; wait for it, choose another path, \
         or take the output over with --overwrite (in a program, Output::overwrite); \
         `howdah sweep {path}` clears a dead job and restores what it set aside; the claim is {claim}"
    )]
    #[non_exhaustive]
    OutputBusy { path: String, claim: String },

    /// The job no longer holds its output.
    #[error("this job may no longer write {path}: it has ended, or a job run with --overwrite has taken the output")]
    #[non_exhaustive]
    OutputLost { path: String },

    /// A service did not answer.
    #[error("cannot reach {service}: {reason}")]
    #[non_exhaustive]
    Unreachable { service: String, reason: String },

    /// Any other failure of a disk, network or service.
    #[error("{message}")]
    #[non_exhaustive]
    Io { kind: io::ErrorKind, message: String },
}

impl Error {
    /// `path` is missing.
    pub fn not_found(path: impl Display) -> Self {
        Self::NotFound { path: path.to_string() }
    }

    /// `path` is in the way.
    pub fn already_exists(path: impl Display) -> Self {
        Self::AlreadyExists { path: path.to_string() }
    }

    /// Access to `path` was refused.
    pub fn denied(path: impl Display, reason: impl Display) -> Self {
        Self::Denied { path: path.to_string(), reason: reason.to_string() }
    }

    /// `path` is damaged at byte `offset`.
    pub fn corrupt(path: impl Display, offset: u64, reason: impl Display) -> Self {
        Self::Corrupt { path: path.to_string(), offset, reason: reason.to_string() }
    }

    /// `path` is past a limit. `reason` names the limit and the setting that raises it.
    pub fn limit(path: impl Display, reason: impl Display) -> Self {
        Self::Limit { path: path.to_string(), reason: reason.to_string() }
    }

    /// `path` changed after it was listed. `reason` says how, in a few words.
    pub fn changed(path: impl Display, reason: impl Display) -> Self {
        Self::Changed { path: path.to_string(), reason: reason.to_string() }
    }

    /// The setting, or settings file, `key` cannot be used.
    pub fn setting(key: impl Display, reason: impl Display) -> Self {
        Self::Setting { key: key.to_string(), reason: reason.to_string() }
    }

    /// A failure that trying again cannot cure. `message` is the whole message.
    pub fn invalid(message: impl Display) -> Self {
        Self::Invalid { message: message.to_string() }
    }

    /// A job's output `path` exists.
    pub fn output_exists(path: impl Display) -> Self {
        Self::OutputExists { path: path.to_string() }
    }

    /// Another job holds the output `path` through the file or folder `claim`.
    pub fn output_busy(path: impl Display, claim: impl Display) -> Self {
        Self::OutputBusy { path: path.to_string(), claim: claim.to_string() }
    }

    /// This job no longer holds the output `path`.
    pub fn output_lost(path: impl Display) -> Self {
        Self::OutputLost { path: path.to_string() }
    }

    /// `service`, such as "the NameNode at host:8020", did not answer. `reason` ends with the fix.
    pub fn unreachable(service: impl Display, reason: impl Display) -> Self {
        Self::Unreachable { service: service.to_string(), reason: reason.to_string() }
    }

    /// A failure that trying again may cure. `message` is the whole message.
    pub fn other(message: impl Display) -> Self {
        Self::Io { kind: io::ErrorKind::Other, message: message.to_string() }
    }

    /// Describes a failure to `action` ("read", "write", ...) `path`.
    ///
    /// If `error` carries an [`Error`], that one is returned as it is.
    pub fn io(action: &str, path: impl Display, error: io::Error) -> Self {
        if let Some(carried) = Self::carried_by(&error) {
            return carried.clone();
        }
        match error.kind() {
            io::ErrorKind::NotFound => Self::not_found(path),
            io::ErrorKind::AlreadyExists => Self::already_exists(path),
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                Self::denied(path, format!("cannot {action} it: {error}"))
            }
            kind => Self::Io { kind, message: format!("cannot {action} {path}: {error}") },
        }
    }

    /// The [`Error`] that `error` is, or was made from, if any.
    pub fn carried_by<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a Self> {
        if let Some(ours) = error.downcast_ref::<Self>() {
            return Some(ours);
        }
        // `io::Error::source` skips the error that it wraps.
        match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
            Some(wrapped) => Self::carried_by(wrapped),
            None => Self::carried_by(error.source()?),
        }
    }

    /// Whether the same work could succeed later or on another machine.
    pub fn is_retryable(&self) -> bool {
        use io::ErrorKind::{InvalidData, InvalidFilename, InvalidInput, IsADirectory, NotADirectory, Unsupported};
        match self {
            Self::Unreachable { .. } => true,
            Self::Io { kind, .. } => !matches!(
                kind,
                InvalidData | InvalidFilename | InvalidInput | IsADirectory | NotADirectory | Unsupported
            ),
            _ => false,
        }
    }

    /// Whether this is [`Error::NotFound`].
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::NotFound { .. })
    }

    /// Whether this is [`Error::AlreadyExists`].
    pub fn is_already_exists(&self) -> bool {
        matches!(self, Self::AlreadyExists { .. })
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match Self::carried_by(&error) {
            Some(carried) => carried.clone(),
            None => Self::Io { kind: error.kind(), message: error.to_string() },
        }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match &error {
            Error::NotFound { .. } => io::ErrorKind::NotFound,
            Error::AlreadyExists { .. } | Error::OutputExists { .. } => io::ErrorKind::AlreadyExists,
            Error::Denied { .. } => io::ErrorKind::PermissionDenied,
            Error::Corrupt { .. } => io::ErrorKind::InvalidData,
            // The standard library's loops retry `Interrupted` for ever.
            Error::Io { kind, .. } if *kind != io::ErrorKind::Interrupted => *kind,
            _ => io::ErrorKind::Other,
        };
        io::Error::new(kind, error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_survives_nested_io_errors() {
        let wrapped = io::Error::other(io::Error::from(Error::corrupt("file:///a", 7, "bad sync mark")));
        let error = Error::io("read", "file:///other", wrapped);
        assert_eq!(error.to_string(), "file:///a is corrupt or cut short at byte 7: bad sync mark");
        assert!(!error.is_retryable());
    }

    #[test]
    fn only_passing_failures_are_retryable() {
        assert!(Error::unreachable("the NameNode", "refused").is_retryable());
        assert!(Error::io("write", "f", io::ErrorKind::StorageFull.into()).is_retryable());
        assert!(!Error::io("read", "f", io::ErrorKind::PermissionDenied.into()).is_retryable());
        assert!(!Error::io("read", "f", io::ErrorKind::NotFound.into()).is_retryable());
    }
}
