use serde::{Deserialize, Serialize};
use std::fmt;

/// The result of anything that can fail in Howdah.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job, or a call that prepares one, failed.
///
/// The text is the whole explanation. `Debug` prints it too, so `main` can return this error.
///
/// `?` makes one of the standard library's errors, of `serde_json`'s, of a `Box<dyn Error>` and of a string. For any
/// other, write `.map_err(howdah::Error::new)?`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Error {
    kind: ErrorKind,
    retryable: bool,
    cause: Option<classify::Cause>,
    /// Whether the message already says where in the program it arose.
    located: bool,
    message: String,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument, a setting or a record type that cannot work.
    Invalid,
    /// Reading or writing a file or object failed.
    Storage,
    /// The program's own code panicked or returned an error.
    Program,
    /// The scheduler or the executors could not run the job.
    Cluster,
    /// The job was interrupted or cancelled.
    Cancelled,
}

impl Error {
    /// An error of the program's own, as from a custom RDD. The task that returns it is tried again.
    pub fn new(message: impl fmt::Display) -> Self {
        classify::transient(ErrorKind::Program, message)
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// Builds and inspects errors. These are not methods, because `Error` is part of the stable API.
pub mod classify {
    use super::{Error, ErrorKind};
    use std::fmt::Display;

    /// A cause that the driver acts on.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
    pub enum Cause {
        /// A file was cut into splits, and turned out to need reading from its start.
        UnsplittableInput,
    }

    /// Marks `error` with its cause, which travels with it.
    pub fn with_cause(cause: Cause, error: Error) -> Error {
        Error { cause: Some(cause), ..error }
    }

    /// The cause that `error` was marked with.
    pub fn cause(error: &Error) -> Option<Cause> {
        error.cause
    }

    /// A failure that another attempt may not meet.
    pub fn transient(kind: ErrorKind, message: impl Display) -> Error {
        Error { kind, retryable: true, cause: None, located: false, message: format!("{message:#}") }
    }

    /// A failure that every attempt would meet.
    pub fn permanent(kind: ErrorKind, message: impl Display) -> Error {
        Error { retryable: false, ..transient(kind, message) }
    }

    /// A wrong argument or setting.
    pub fn invalid(message: impl Display) -> Error {
        permanent(ErrorKind::Invalid, message)
    }

    /// Whether another attempt may succeed.
    pub fn is_retryable(error: &Error) -> bool {
        error.retryable
    }

    /// Says where `error` happened.
    pub fn within(place: impl Display, error: Error) -> Error {
        Error { message: format!("{place}: {}", error.message), located: true, ..error }
    }

    /// Gives `error` another text. All else about it stays.
    pub fn reword(error: Error, message: impl Display) -> Error {
        Error { message: message.to_string(), ..error }
    }

    /// Names the call that was given a wrong argument, unless an inner call has been named.
    pub fn locate(call: impl Display, error: Error) -> Error {
        if error.located || error.kind != ErrorKind::Invalid { error } else { within(call, error) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<&howdah_hadoop::Error> for Error {
    fn from(error: &howdah_hadoop::Error) -> Self {
        Self { retryable: error.is_retryable(), ..classify::transient(ErrorKind::Storage, error) }
    }
}

impl From<howdah_hadoop::Error> for Error {
    fn from(error: howdah_hadoop::Error) -> Self {
        Self::from(&error)
    }
}

impl From<howdah_shuffle::Error> for Error {
    fn from(error: howdah_shuffle::Error) -> Self {
        if error.is_disk_full() {
            let fix = "free some space, or set howdah.local.dir to a larger disk";
            return classify::transient(ErrorKind::Storage, format_args!("{error}; {fix}"));
        }
        classify::transient(ErrorKind::Storage, error)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        match howdah_hadoop::Error::carried_by(&error) {
            Some(carried) => carried.into(),
            None => classify::transient(ErrorKind::Storage, error),
        }
    }
}

impl From<Box<dyn std::error::Error>> for Error {
    fn from(error: Box<dyn std::error::Error>) -> Self {
        error.downcast().map_or_else(|other| with_causes(&*other), |ours| *ours)
    }
}

impl From<Box<dyn std::error::Error + Send + Sync>> for Error {
    fn from(error: Box<dyn std::error::Error + Send + Sync>) -> Self {
        Self::from(error as Box<dyn std::error::Error>)
    }
}

/// Only text is kept, so it must hold the causes that `error` leaves out of its own.
fn with_causes(error: &dyn std::error::Error) -> Error {
    let mut message = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(|cause| cause.to_string()) {
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    Error::new(message)
}

/// One `From` for every error would overlap `From<Error>`, unless `Error` gave up being a `std::error::Error`.
macro_rules! errors_of_programs {
    ($($error:ty),* $(,)?) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::new(error)
            }
        }
    )*};
}

errors_of_programs!(
    &str,
    String,
    serde_json::Error,
    std::array::TryFromSliceError,
    std::char::CharTryFromError,
    std::char::ParseCharError,
    std::char::TryFromCharError,
    std::convert::Infallible,
    std::env::JoinPathsError,
    std::env::VarError,
    std::ffi::NulError,
    std::fmt::Error,
    std::net::AddrParseError,
    std::num::ParseFloatError,
    std::num::ParseIntError,
    std::num::TryFromIntError,
    std::path::StripPrefixError,
    std::str::ParseBoolError,
    std::str::Utf8Error,
    std::string::FromUtf16Error,
    std::string::FromUtf8Error,
    std::sync::mpsc::RecvError,
    std::sync::mpsc::RecvTimeoutError,
    std::time::SystemTimeError,
    std::time::TryFromFloatSecsError,
);
