//! Why a request failed, as a type, and the message that names the fix.

use howdah_hadoop::{Error, FilePath};

use super::Client;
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
    words: String,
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

pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}

pub(crate) fn upload_is_gone(path: &FilePath) -> Error {
    Error::invalid(format!(
        "the upload of {path} is gone: its job has ended, another job has taken the output, or a bucket rule expired it"
    ))
}

impl Client {
    pub(crate) fn explain(&self, path: &FilePath, failure: Failure) -> Error {
        let cause = match failure {
            Failure::Unsent(error) => return error,
            Failure::Refused(refusal) => return self.explain_refusal(path, refusal),
            Failure::Network(Fault::Connect(error) | Fault::Broken(error)) => root_cause(&error),
            Failure::Network(Fault::TimedOut(time)) => format!("the request timed out after {time:?}"),
        };
        Error::unreachable(
            format!("S3 at {}", self.url()),
            format!("{cause}; check fs.s3a.endpoint (or AWS_ENDPOINT_URL), and whether it speaks http or https"),
        )
    }

    fn explain_refusal(&self, path: &FilePath, refusal: Refusal) -> Error {
        let (url, bucket, origin) = (self.url(), path.authority(), &self.settings.credentials.origin);
        let answer = &refusal.words;
        match (refusal.status, refusal.code) {
            (_, Code::NoSuchBucket) => Error::invalid(format!(
                "the bucket {bucket} does not exist at {url}; create it, or check its name and fs.s3a.endpoint"
            )),
            (301 | 307, _) | (_, Code::WrongRegion) => Error::setting(
                "fs.s3a.endpoint.region",
                format!(
                    "the bucket {bucket} is not at {url} but in {}: S3 answered {answer}; name that region, and its \
                     endpoint in any fs.s3a.endpoint",
                    refusal.region.as_deref().unwrap_or("another region")
                ),
            ),
            (_, Code::StaleToken) => {
                Error::denied(path, format!("S3 answered {answer}; renew the session credentials from {origin}"))
            }
            (_, Code::WrongClock) => Error::denied(path, format!("S3 answered {answer}; set this machine's clock")),
            (401 | 403, _) => {
                Error::denied(path, format!("S3 answered {answer}; check the credentials ({origin}) and their rights"))
            }
            (_, Code::NoSuchUpload) => upload_is_gone(path),
            (404, _) => Error::not_found(path),
            (412 | 416, _) => Error::changed(path, "it was rewritten"),
            (429 | 503, _) | (_, Code::Throttled) => Error::other(format!(
                "S3 still answers {answer} for {path} after every retry; run fewer tasks at once, or raise fs.s3a.retry.limit"
            )),
            (501, _) => Error::invalid(format!(
                "{url} cannot do what {path} needs: {answer}; if it lacks conditional writes, set \
                 fs.s3a.create.conditional.enabled=false"
            )),
            _ if refusal.may_pass() => Error::other(format!("S3 at {url} answered {answer} for {path}")),
            _ => Error::invalid(format!("S3 at {url} answered {answer} for {path}")),
        }
    }
}
