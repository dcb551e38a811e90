//! What can go wrong with a table, worded for the user.

use arrow::error::ArrowError;
use howdah_hadoop::FilePath;
use parquet::errors::ParquetError;

/// The result of reading or writing a table.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a table cannot be read or written.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// It cannot work as asked, or not on this data.
    #[error("{0}")]
    Invalid(String),
    /// A file could not be read or written, or is damaged.
    #[error("{0}")]
    Storage(#[from] howdah_hadoop::Error),
    /// A CSV file was cut into splits, but may have a line break in a value. Read whole, it may be fine.
    #[error("{0} cannot be read in splits")]
    Unsplittable(FilePath),
}

impl Error {
    pub(crate) fn reading(path: &FilePath, cause: impl std::fmt::Display) -> Self {
        Self::Invalid(format!("cannot read {path}: {cause}"))
    }

    pub(crate) fn unwritable(column: &str, cause: impl std::fmt::Display) -> Self {
        Self::Invalid(format!("cannot write the column {column}: {cause}"))
    }

    pub(crate) fn corrupt(path: &FilePath, offset: u64, cause: impl std::fmt::Display) -> Self {
        howdah_hadoop::Error::corrupt(path, offset, cause).into()
    }

    /// Keeps a store's failure as it was, so that the task is tried again if that may help.
    pub(crate) fn of(error: &(dyn std::error::Error + 'static)) -> Self {
        howdah_hadoop::Error::carried_by(error).cloned().map_or_else(|| Self::Invalid(error.to_string()), Self::Storage)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::of(&error)
    }
}

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        Self::of(&error)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Storage(error.into())
    }
}

impl From<Error> for howdah_hadoop::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Storage(error) => error,
            other => Self::invalid(other),
        }
    }
}

/// Returns an [`Error::Invalid`] with this text.
macro_rules! refuse {
    ($($message:tt)+) => { return Err($crate::Error::Invalid(format!($($message)+))) };
}
pub(crate) use refuse;

/// The start of `text`, in quotes, to show in a message.
pub(crate) fn excerpt(text: &str) -> String {
    const MOST_CHARACTERS: usize = 80;
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
