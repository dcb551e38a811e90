//! The message for a failed request, which names the fix.

use howdah_hadoop::{Error, FilePath};

use super::Client;
use super::failure::{Code, Failure, Refusal, upload_is_gone};
use super::transport::Fault;
use crate::root_cause::root_cause;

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
        let (url, bucket, origin) = (self.url(), path.authority(), &self.signer.credentials.origin);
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
