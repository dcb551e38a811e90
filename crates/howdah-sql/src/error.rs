//! What can go wrong in a statement, worded for the user.

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use datafusion::parquet::errors::ParquetError;

/// The result of planning or running SQL.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a statement failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The statement cannot work as written, or not on this data.
    #[error("{0}")]
    Query(String),
    /// A file could not be read or written.
    #[error("{0}")]
    Storage(#[from] howdah_hadoop::Error),
    /// A CSV file was cut into splits, but may have a line break in a value. Read whole, it may be fine.
    #[error("{0}")]
    Unsplittable(String),
}

impl Error {
    fn of(error: &(dyn std::error::Error + 'static)) -> Self {
        let mut chain = std::iter::successors(Some(error), |error| error.source());
        let ours = chain.find_map(|error| error.downcast_ref::<Self>().cloned());
        let stored = || howdah_hadoop::Error::carried_by(error).cloned().map(Self::Storage);
        ours.or_else(stored).unwrap_or_else(|| Self::Query(error.to_string()))
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        if let DataFusionError::ResourcesExhausted(cause) = error.find_root() {
            return Self::Query(format!(
                "a task needs more than its share of howdah.executor.memory; raise that ({cause})"
            ));
        }
        // The optimizer's and the operators' names around a cause mean nothing to a user.
        match error.find_root() {
            DataFusionError::Plan(cause) | DataFusionError::Execution(cause) => Self::Query(cause.clone()),
            _ => Self::of(&error),
        }
    }
}

impl From<howdah_tables::Error> for Error {
    fn from(error: howdah_tables::Error) -> Self {
        match error {
            howdah_tables::Error::Invalid(message) => Self::Query(message),
            howdah_tables::Error::Storage(error) => Self::Storage(error),
            howdah_tables::Error::Unsplittable(_) => Self::Unsplittable(error.to_string()),
        }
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
        Self::of(&error)
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

/// Returns an [`Error::Query`] with this text.
macro_rules! refuse {
    ($($message:tt)+) => { return Err($crate::Error::Query(format!($($message)+)).into()) };
}
pub(super) use refuse;
