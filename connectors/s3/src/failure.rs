//! Turns S3's refusals and the network's faults into messages that name the fix.

use howdah_hadoop::{Error, FilePath};
use object_store::client::HttpError;

/// What the messages about one bucket need to say.
#[derive(Debug)]
pub(crate) struct Explainer {
    pub url: String,
    pub region: String,
    pub credentials_origin: String,
}

/// The text of the first `<name>` element. Error bodies come wrapped in other text, so no XML parser takes them.
fn element<'a>(body: &'a str, name: &str) -> Option<&'a str> {
    Some(body.split_once(&format!("<{name}>"))?.1.split_once('<')?.0)
}

fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| error.source())
}

pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}

impl Explainer {
    pub(crate) fn client_error(&self, path: &FilePath, error: &object_store::Error) -> Error {
        if let Some(fault) = causes(error).find_map(|cause| cause.downcast_ref::<HttpError>()) {
            return self.network_fault(fault);
        }
        // The client keeps the status and the body only as text.
        let text = root_cause(error);
        let status = text.split_once("status code: ").and_then(|(_, rest)| rest.get(..3)?.parse().ok());
        match status {
            Some(status) => self.refusal(path, status, &text),
            None if text.contains("redirect without LOCATION") => self.refusal(path, 301, ""),
            None if text.contains("<Code>") => self.refusal(path, 500, &text),
            None => Error::other(format!("a request for {path} failed: {error}")),
        }
    }

    pub(crate) fn network_fault(&self, fault: &HttpError) -> Error {
        Error::unreachable(
            format!("S3 at {}", self.url),
            format!(
                "{}; check fs.s3a.endpoint (or AWS_ENDPOINT_URL), and whether it speaks http or https",
                root_cause(fault)
            ),
        )
    }

    /// Only the code and message of `body` are repeated: the rest can hold a key id or a session token.
    pub(crate) fn refusal(&self, path: &FilePath, status: u16, body: &str) -> Error {
        let code = element(body, "Code").unwrap_or_default();
        let answer = match element(body, "Message") {
            Some(message) => format!("{code} ({})", message.trim_end_matches('.')),
            None => format!("HTTP status {status}"),
        };
        let origin = &self.credentials_origin;
        match (status, code) {
            (_, "NoSuchBucket") => Error::invalid(format!(
                "the bucket {} does not exist at {}; create it, or check its name and fs.s3a.endpoint",
                path.authority(),
                self.url
            )),
            (301 | 307, _) | (_, "AuthorizationHeaderMalformed" | "IllegalLocationConstraintException") => {
                Error::setting(
                    "fs.s3a.endpoint.region",
                    format!(
                        "the bucket {} is not in {}: S3 answered {answer}; name its region",
                        path.authority(),
                        self.region
                    ),
                )
            }
            (_, "ExpiredToken" | "InvalidToken" | "InvalidTokenId" | "TokenRefreshRequired") => {
                Error::denied(path, format!("S3 answered {answer}; renew the session credentials from {origin}"))
            }
            (_, "RequestTimeTooSkewed") => {
                Error::denied(path, format!("S3 answered {answer}; set this machine's clock"))
            }
            (401 | 403, _) => {
                Error::denied(path, format!("S3 answered {answer}; check the credentials ({origin}) and their rights"))
            }
            (_, "NoSuchUpload") => Error::invalid(format!(
                "the upload of {path} is gone: its job has ended, another job has taken the output, or a bucket rule expired it"
            )),
            (404, _) => Error::not_found(path),
            (412 | 416, _) => Error::changed(path, "it was rewritten"),
            (429 | 503, _) => Error::other(format!(
                "S3 still answers {answer} for {path} after every retry; run fewer tasks at once, or raise fs.s3a.retry.limit"
            )),
            (501, _) => Error::invalid(format!(
                "{} cannot do what {path} needs: {answer}; if it lacks conditional writes, set \
                 fs.s3a.create.conditional.enabled=false",
                self.url
            )),
            (408 | 409 | 500.., _) | (_, "RequestTimeout") => {
                Error::other(format!("S3 at {} answered {answer} for {path}", self.url))
            }
            _ => Error::invalid(format!("S3 at {} answered {answer} for {path}", self.url)),
        }
    }
}
