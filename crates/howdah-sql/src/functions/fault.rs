//! Why a function has no result.

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;

use crate::Error;

pub(super) type Outcome<T> = Result<T, Fault>;

#[derive(Debug)]
pub(super) enum Fault {
    /// One row's values are wrong, so a `try_` form gives NULL.
    Value(String),
    /// The call is wrong, or not supported, whatever the values are.
    Call(String),
}

impl Fault {
    pub(super) fn overflow() -> Self {
        Self::Value("the result overflows its type".into())
    }

    pub(super) fn in_function(self, name: &str) -> DataFusionError {
        let (Self::Value(cause) | Self::Call(cause)) = self;
        Error::Query(format!("{name}: {cause}")).into()
    }
}

impl From<DataFusionError> for Fault {
    fn from(error: DataFusionError) -> Self {
        Self::Call(Error::from(error).to_string())
    }
}

impl From<ArrowError> for Fault {
    fn from(error: ArrowError) -> Self {
        Self::Call(error.to_string())
    }
}

/// Turns the `None` of checked arithmetic into a fault.
pub(super) trait OrOverflow<T> {
    fn or_overflow(self) -> Outcome<T>;
}

impl<T> OrOverflow<T> for Option<T> {
    fn or_overflow(self) -> Outcome<T> {
        self.ok_or_else(Fault::overflow)
    }
}

/// Returns a [`Fault::Value`] with this text.
macro_rules! bad_value {
    ($($message:tt)+) => { return Err($crate::functions::fault::Fault::Value(format!($($message)+))) };
}

/// Returns a [`Fault::Call`] with this text.
macro_rules! bad_call {
    ($($message:tt)+) => { return Err($crate::functions::fault::Fault::Call(format!($($message)+))) };
}

pub(super) use {bad_call, bad_value};
