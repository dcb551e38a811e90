//! A request, before it is given an address and signed.

use std::fmt::Display;

use howdah_hadoop::FilePath;
use http::{HeaderMap, Method};
use object_store::PutPayload;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED_IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const ESCAPED_IN_KEY: &AsciiSet = &ESCAPED_IN_QUERY.remove(b'/');

/// A body of up to this size is quick to hash and to send.
const SMALL_BODY: usize = 64 << 10;

#[derive(Clone)]
pub(crate) struct Request {
    pub(super) method: Method,
    pub(super) key: String,
    query: Vec<String>,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) standing_headers: HeaderMap,
    pub(super) body: PutPayload,
    pub(super) may_repeat: bool,
}

impl Request {
    pub(crate) fn to_key(method: Method, key: &str) -> Self {
        Self {
            method,
            key: key.to_owned(),
            query: Vec::new(),
            headers: Vec::new(),
            standing_headers: HeaderMap::new(),
            body: PutPayload::new(),
            may_repeat: true,
        }
    }

    pub(crate) fn to_file(method: Method, path: &FilePath) -> Self {
        Self::to_key(method, &path.path()[1..])
    }

    pub(crate) fn to_bucket(method: Method) -> Self {
        Self::to_key(method, "")
    }

    /// Adds a parameter without a value, such as `uploads`.
    pub(crate) fn action(mut self, name: &str) -> Self {
        self.query.push(name.to_owned());
        self
    }

    pub(crate) fn query(self, name: &str, value: &str) -> Self {
        self.action(&format!("{name}={}", utf8_percent_encode(value, ESCAPED_IN_QUERY)))
    }

    pub(crate) fn header(mut self, name: &'static str, value: impl Display) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    /// Adds headers that the settings ask for.
    pub(crate) fn headers(mut self, headers: &HeaderMap) -> Self {
        self.standing_headers.extend(headers.clone());
        self
    }

    pub(crate) fn body(self, body: impl Into<PutPayload>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// For a request that would do harm if it were sent again after S3 had acted on it.
    pub(crate) fn only_once(self) -> Self {
        Self { may_repeat: false, ..self }
    }

    pub(super) fn is_large_upload(&self) -> bool {
        self.method == Method::PUT && self.body.content_length() > SMALL_BODY
    }

    pub(super) fn url(&self, bucket_url: &str) -> String {
        let separator = if self.query.is_empty() { "" } else { "?" };
        format!("{bucket_url}/{}{separator}{}", utf8_percent_encode(&self.key, ESCAPED_IN_KEY), self.query.join("&"))
    }
}
