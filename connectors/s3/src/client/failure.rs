//! Why a request failed, as a type.

use howdah_hadoop::{Error, FilePath};

use super::transport::{Answer, Fault, text};
use crate::settings::is_region;

pub(crate) enum Failure {
    Network(Fault),
    Refused(Refusal),
    /// The request was never sent.
    Unsent(Error),
}

/// The error codes of S3 that say more than their status does.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Code {
    NoSuchBucket,
    /// The upload is gone, or its parts are.
    NoSuchUpload,
    WrongRegion,
    StaleToken,
    WrongClock,
    Throttled,
    /// The server failed, or the request reached it spoilt.
    Passing,
    Other,
}

impl Code {
    fn named(code: &str) -> Self {
        match code {
            "NoSuchBucket" => Self::NoSuchBucket,
            "NoSuchUpload" | "InvalidPart" => Self::NoSuchUpload,
            "AuthorizationHeaderMalformed" | "IllegalLocationConstraintException" => Self::WrongRegion,
            "ExpiredToken" | "InvalidToken" | "InvalidTokenId" | "TokenRefreshRequired" => Self::StaleToken,
            "RequestTimeTooSkewed" => Self::WrongClock,
            "SlowDown" => Self::Throttled,
            "InternalError" | "ServiceUnavailable" | "RequestTimeout" | "BadDigest" => Self::Passing,
            _ => Self::Other,
        }
    }
}

pub(crate) struct Refusal {
    pub status: u16,
    pub code: Code,
    /// Where S3 says that the bucket is.
    pub(super) region: Option<String>,
    /// Only the answer's code and message: the rest can hold a key id or a session token.
    pub(super) words: String,
}

impl Refusal {
    pub(super) fn of(answer: &Answer) -> Self {
        let field = |name| answer.xml(|error| text(error, name).map(String::from));
        let (status, code) = (answer.status.as_u16(), field("Code"));
        let words = match (&code, field("Message")) {
            (Some(code), Some(message)) => format!("{code} ({})", message.trim_end_matches('.')),
            (Some(code), None) => code.clone(),
            (None, _) => format!("HTTP status {status}"),
        };
        let region = answer.header("x-amz-bucket-region").map(String::from).or_else(|| field("Region"));
        let code = code.map_or(Code::Other, |code| Code::named(&code));
        Self { status, code, region: region.filter(|name| is_region(name)), words }
    }

    /// Whether the same request may succeed later. A status of 200 is that of a POST that failed after it began to answer.
    pub(crate) fn may_pass(&self) -> bool {
        match self.code {
            Code::Throttled | Code::Passing => true,
            Code::Other => matches!(self.status, 200 | 408 | 409 | 429 | 500 | 502..),
            _ => false,
        }
    }

    /// Whether the key or the upload is missing from a bucket that exists.
    pub(crate) fn is_missing(&self) -> bool {
        self.code == Code::NoSuchUpload || (self.status == 404 && self.code != Code::NoSuchBucket)
    }
}

pub(crate) fn upload_is_gone(path: &FilePath) -> Error {
    Error::invalid(format!(
        "the upload of {path} is gone: its job has ended, another job has taken the output, or a bucket rule expired it"
    ))
}
