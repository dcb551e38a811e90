//! Why a call failed.

use std::io;
use std::time::Duration;

use crate::Error;

/// A failure that does not know what the call was about. Its caller words it for the user.
#[derive(Debug, Clone, thiserror::Error)]
pub enum RpcError {
    /// The server threw a Java exception.
    #[error("{}", if message.is_empty() { class } else { message })]
    Exception {
        /// Without its package.
        class: String,
        /// Without its stack trace.
        message: String,
    },
    /// A connection could not be made, broke, or carried nonsense.
    #[error("{0}")]
    Transfer(String),
    /// The server was silent for this long.
    #[error("no answer in {0:?}")]
    TimedOut(Duration),
    /// Authentication failed on our side.
    #[error("{0}")]
    Login(String),
    /// No server was both reachable and active.
    #[error("{}", Vec::from_iter(reasons.iter().map(|(address, why)| format!("{address}: {why}"))).join(", "))]
    Unreachable {
        /// Each address, and what was wrong with it.
        reasons: Vec<(String, String)>,
        /// Whether any was silent.
        timed_out: bool,
    },
}

impl RpcError {
    /// The exception that a server reported in full.
    pub fn exception(class: &str, message: &str) -> Self {
        let message = message.split("\n\tat ").next().unwrap_or_default().trim().replace('\n', " ");
        Self::Exception { class: class.rsplit('.').next().unwrap_or_default().to_owned(), message }
    }

    /// Whether the server threw `name`, which has no package.
    pub fn is_exception(&self, name: &str) -> bool {
        matches!(self, Self::Exception { class, .. } if class == name)
    }
}

impl From<Error> for RpcError {
    fn from(error: Error) -> Self {
        match error {
            Error::Denied { reason, .. } => Self::Login(reason),
            other => Self::Transfer(other.to_string()),
        }
    }
}

impl From<io::Error> for RpcError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Transfer("it closed the connection".to_owned()),
            _ => Self::Transfer(error.to_string()),
        }
    }
}

impl From<prost::DecodeError> for RpcError {
    fn from(error: prost::DecodeError) -> Self {
        Self::Transfer(format!("its answer is not Hadoop RPC: {error}"))
    }
}
