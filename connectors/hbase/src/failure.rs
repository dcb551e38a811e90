//! Why a call failed, and whether to make it again.

use std::fmt::Display;
use std::time::Duration;

use howdah_hadoop::Error;

use crate::messages::{ExceptionResponse, NameBytesPair};
use crate::settings::Settings;

/// The longest pause, in units of `hbase.client.pause`, as in HBase's own client.
const LONGEST_PAUSE: u32 = 200;

#[derive(Clone, Debug)]
pub(crate) enum Failure {
    /// The region may be elsewhere by now, or its scanner gone.
    Lost(String),
    /// The region is there, and wants to be left alone for a while.
    Busy(String),
    /// HBase does not let this user do it.
    Denied(String),
    /// The request is wrong.
    Refused(String),
    /// The server lacks a coprocessor.
    Unsupported(String),
    /// The server has a fault that it does not expect to pass.
    Broken(String),
    /// A failure that has its whole message.
    Final(Error),
}

impl Failure {
    /// Sorts an exception by its Java class. Those of single mutations come with no advice on retrying.
    pub(crate) fn exception(class: &str, stack_trace: &str, do_not_retry: bool) -> Self {
        let name = class.rsplit(['.', '$']).next().unwrap_or(class);
        let first_line = stack_trace.lines().next().unwrap_or_default();
        let text = format!("{name}: {}", first_line.trim_start_matches(class).trim_start_matches(": "));
        match name {
            // The advice not to retry these means the scanner, not the scan.
            "UnknownScannerException"
            | "OutOfOrderScannerNextException"
            | "ScannerResetException"
            | "LeaseException" => Self::Lost(text),
            "RegionTooBusyException"
            | "CallQueueTooBigException"
            | "CallDroppedException"
            | "RpcThrottlingException"
            | "ThrottlingException" => Self::Busy(text),
            "AccessDeniedException" | "AccessControlException" | "InvalidToken" | "SaslException" => Self::Denied(text),
            "NoSuchColumnFamilyException"
            | "FailedSanityCheckException"
            | "ConstraintException"
            | "SpaceLimitingException"
            | "QuotaExceededException"
            | "RequestTooBigException"
            | "RowTooBigException" => Self::Refused(text),
            "UnknownProtocolException" => Self::Unsupported(text),
            "DoNotRetryIOException" => Self::Broken(text),
            _ if do_not_retry => Self::Broken(text),
            _ => Self::Lost(text),
        }
    }

    pub(crate) fn malformed(what: &str) -> Self {
        Self::Lost(format!("its {what} is malformed"))
    }

    /// Names the server that failed.
    pub(crate) fn at(mut self, address: &str) -> Self {
        if let Self::Lost(text) | Self::Busy(text) | Self::Broken(text) = &mut self {
            *text = format!("{address}: {text}");
        }
        self
    }

    pub(crate) fn may_pass(&self) -> bool {
        matches!(self, Self::Lost(_) | Self::Busy(_))
    }
}

impl From<ExceptionResponse> for Failure {
    fn from(exception: ExceptionResponse) -> Self {
        Self::exception(&exception.class, &exception.stack_trace, exception.do_not_retry)
    }
}

impl From<NameBytesPair> for Failure {
    fn from(exception: NameBytesPair) -> Self {
        Self::exception(&exception.name, &String::from_utf8_lossy(&exception.value), false)
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::UnexpectedEof => Self::Lost("it closed the connection".into()),
            _ => Self::Lost(error.to_string()),
        }
    }
}

impl From<prost::DecodeError> for Failure {
    fn from(_: prost::DecodeError) -> Self {
        Self::malformed("answer")
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

/// Gives up on `work` after `limit`.
pub(crate) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| Err(Failure::Lost(format!("no answer in {limit:?}"))))
}

/// Counts the failures since work last made progress.
pub(crate) struct Retries {
    subject: String,
    pause: Duration,
    allowed: u32,
    failures: u32,
}

impl Retries {
    /// `subject` is what errors will name.
    pub(crate) fn new(settings: &Settings, subject: impl Display) -> Self {
        Self { subject: subject.to_string(), pause: settings.pause, allowed: settings.retries, failures: 0 }
    }

    pub(crate) fn note_progress(&mut self) {
        self.failures = 0;
    }

    /// Waits until the next try, or gives the error if there should be none.
    pub(crate) async fn after(&mut self, failure: Failure) -> Result<(), Error> {
        tokio::time::sleep(self.next_pause(failure)?).await;
        Ok(())
    }

    /// Tries `attempt` until it succeeds.
    pub(crate) async fn run<T, F>(mut self, mut attempt: impl FnMut() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        loop {
            match attempt().await {
                Ok(value) => return Ok(value),
                Err(failure) => self.after(failure).await?,
            }
        }
    }

    fn next_pause(&mut self, failure: Failure) -> Result<Duration, Error> {
        let subject = &self.subject;
        let advice = format!("gave up after {} retries, which hbase.client.retries.number sets", self.allowed);
        Err(match failure {
            Failure::Lost(text) | Failure::Busy(text) if self.failures < self.allowed => {
                tracing::debug!("trying {subject} again: {text}");
                let units = 2u32.saturating_pow(self.failures).min(LONGEST_PAUSE);
                self.failures += 1;
                // Tasks that failed together must not all return together.
                return Ok(self.pause.saturating_mul(units).mul_f64(rand::random_range(0.9..1.1)));
            }
            Failure::Lost(text) => Error::unreachable(subject, format_args!("{text}; {advice}")),
            Failure::Busy(text) => Error::other(format_args!("{subject} stayed busy: {text}; {advice}")),
            Failure::Denied(text) => Error::denied(subject, text),
            Failure::Refused(text) | Failure::Unsupported(text) => Error::invalid(format_args!("{subject}: {text}")),
            Failure::Broken(text) => Error::other(format_args!("{subject}: {text}")),
            Failure::Final(error) => error,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit_and_progress_starts_them_again() {
        let mut retries = Retries { subject: "t".into(), pause: Duration::from_secs(1), allowed: 10, failures: 0 };
        let busy = || Failure::exception("org.apache.hadoop.hbase.RegionTooBusyException", "Over limit\n\tat x", false);
        for units in [1, 2, 4, 8, 16, 32, 64, 128, 200, 200] {
            assert!((0.89..1.11).contains(&(retries.next_pause(busy()).unwrap().as_secs_f64() / f64::from(units))));
        }
        let error = retries.next_pause(busy()).unwrap_err().to_string();
        assert!(error.starts_with("t stayed busy: RegionTooBusyException: Over limit; gave up after 10"), "{error}");
        retries.note_progress();
        assert!(retries.next_pause(busy()).unwrap() < Duration::from_secs(2));
    }
}
