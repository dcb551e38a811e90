//! Reads and writes of one object.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use howdah_hadoop::object_store_0_13::key_of;
use howdah_hadoop::{Error, FilePath, Result};
use http::Method;
use object_store::{GetRange, PutPayload};
use uuid::Uuid;

use super::{Bucket, prefix_of};
use crate::client::{Answer, Failure, Request};

/// Says which write made an object, so that a writer who lost the answer can tell its own object from another's.
const MARK: &str = "x-amz-meta-howdah-write";

/// What the headers of an answer say about an object.
pub(crate) struct Head {
    pub length: u64,
    pub modified: SystemTime,
    /// By the server's clock, to within a second.
    pub age: Duration,
    pub etag: String,
    pub mark: Option<String>,
}

impl Head {
    fn of(answer: &Answer, path: &FilePath) -> Result<Self> {
        let time = |name| Some(SystemTime::from(chrono::DateTime::parse_from_rfc2822(answer.header(name)?).ok()?));
        let length = match answer.header("content-range") {
            Some(range) => range.rsplit('/').next().and_then(|length| length.parse().ok()),
            None if answer.body.is_empty() => answer.header("content-length").and_then(|length| length.parse().ok()),
            None => Some(answer.body.len() as u64),
        };
        let modified = time("last-modified");
        Ok(Self {
            length: length.ok_or_else(|| Error::other(format!("S3 did not give the length of {path}")))?,
            modified: modified.unwrap_or(SystemTime::UNIX_EPOCH),
            age: time("date").zip(modified).and_then(|(now, then)| now.duration_since(then).ok()).unwrap_or_default(),
            etag: answer.header("etag").unwrap_or_default().to_owned(),
            mark: answer.header(MARK).map(String::from),
        })
    }
}

/// What must hold of a key for a write to go ahead.
#[derive(Clone, Copy, Default)]
pub(crate) enum Condition<'a> {
    #[default]
    None,
    Absent,
    HasEtag(&'a str),
}

/// How to write an object.
#[derive(Clone, Copy, Default)]
pub(crate) struct NewObject<'a> {
    pub condition: Condition<'a>,
    /// Comes back in [`Head::mark`].
    pub mark: Option<&'a str>,
    /// Keeps the object out of the configured storage class, from which it might take hours to read.
    pub is_bookkeeping: bool,
}

/// Servers and gateways differ in how they dress an ETag.
pub(super) fn bare(etag: &str) -> &str {
    etag.trim_start_matches("W/").trim_matches('"')
}

pub(crate) fn same_etag(a: &str, b: &str) -> bool {
    bare(a) == bare(b)
}

impl Bucket {
    /// A request that the key of SSE-C must go with.
    pub(super) fn keyed(&self, method: Method, path: &FilePath) -> Request {
        Request::to_file(method, path).headers(&self.settings().headers.customer_key)
    }

    /// A request that makes an object.
    pub(super) fn creating(&self, method: Method, path: &FilePath, new: NewObject) -> Result<Request> {
        key_of(path)?;
        let headers = &self.settings().headers;
        let request = self.keyed(method, path).headers(&headers.protection);
        let request = if new.is_bookkeeping { request } else { request.headers(&headers.data) };
        Ok(new.mark.into_iter().fold(request, |request, mark| request.header(MARK, mark)))
    }

    pub(crate) async fn head(&self, path: &FilePath) -> Result<Option<Head>> {
        key_of(path)?;
        let answer = self.client.send_if_there(path, self.keyed(Method::HEAD, path)).await?;
        answer.map(|answer| Head::of(&answer, path)).transpose()
    }

    /// Whether the object at `path` was written with `mark`.
    pub(crate) async fn has_mark(&self, path: &FilePath, mark: &str) -> Result<bool> {
        Ok(self.head(path).await?.is_some_and(|head| head.mark.as_deref() == Some(mark)))
    }

    /// Reads a small object.
    pub(crate) async fn get(&self, path: &FilePath) -> Result<Option<(Head, Bytes)>> {
        let answer = self.client.send_if_there(path, self.keyed(Method::GET, path)).await?;
        answer.map(|answer| Ok((Head::of(&answer, path)?, answer.body))).transpose()
    }

    /// Reads as much of a range, which is not empty, as the object has. The head is that of the version that was read.
    pub(crate) async fn get_range(&self, path: &FilePath, range: std::ops::Range<u64>) -> Result<(Head, Bytes)> {
        key_of(path)?;
        let request = self.keyed(Method::GET, path).header("range", GetRange::from(range.clone()));
        let answer = self.client.send(path, request).await?;
        let (head, sent) = (Head::of(&answer, path)?, answer.body.len() as u64);
        let is_at_start = match answer.header("content-range") {
            Some(given) => given.starts_with(&format!("bytes {}-", range.start)),
            None => range.start == 0,
        };
        if !is_at_start || range.start + sent != range.end.min(head.length) {
            return Err(Error::other(format!("S3 sent other bytes than the range {range:?} of {path}")));
        }
        Ok((head, answer.body))
    }

    /// Writes an object in one request, and returns its ETag. An unmet condition is [`Error::AlreadyExists`].
    pub(crate) async fn put(&self, path: &FilePath, data: PutPayload, new: NewObject<'_>) -> Result<String> {
        let etag = match new.condition {
            Condition::Absent if self.settings().conditional_writes => {
                return self.put_if_absent(path, data, new).await;
            }
            Condition::HasEtag(etag) if self.settings().conditional_writes => Some(etag),
            _ => None,
        };
        let request = self.creating(Method::PUT, path, new)?.body(data);
        let answer = match etag {
            Some(etag) => self.put_if_match(path, request, etag).await?,
            None => self.client.send(path, request).await?,
        };
        Ok(answer.header("etag").unwrap_or_default().to_owned())
    }

    async fn put_if_absent(&self, path: &FilePath, data: PutPayload, new: NewObject<'_>) -> Result<String> {
        let mark = new.mark.map_or_else(|| Uuid::new_v4().simple().to_string(), String::from);
        let request = self.creating(Method::PUT, path, NewObject { mark: Some(&mark), ..new })?;
        match self.client.try_send(request.header("if-none-match", "*").body(data)).await {
            Ok(answer) => Ok(answer.header("etag").unwrap_or_default().to_owned()),
            // A retry may have collided with its own first try.
            Err(Failure::Refused(refusal)) if refusal.status == 412 => match self.head(path).await? {
                Some(head) if head.mark == Some(mark) => Ok(head.etag),
                _ => Err(Error::already_exists(path)),
            },
            Err(failure) => Err(self.client.explain(path, failure)),
        }
    }

    /// HTTP puts an ETag in quotes, but some servers then refuse it or find that it differs.
    async fn put_if_match(&self, path: &FilePath, request: Request, etag: &str) -> Result<Answer> {
        let usual = self.wants_bare_etags.load(Relaxed);
        for is_bare in [usual, !usual] {
            let spelt = if is_bare { bare(etag).to_owned() } else { format!("\"{}\"", bare(etag)) };
            match self.client.try_send(request.clone().header("if-match", spelt)).await {
                Ok(answer) => {
                    self.wants_bare_etags.store(is_bare, Relaxed);
                    return Ok(answer);
                }
                Err(Failure::Refused(refusal)) if refusal.is_missing() => return Err(Error::already_exists(path)),
                Err(Failure::Refused(refusal)) if matches!(refusal.status, 400 | 412 | 501) => {
                    if !self.head(path).await?.is_some_and(|head| same_etag(&head.etag, etag)) {
                        return Err(Error::already_exists(path));
                    }
                    if is_bare != usual && refusal.status != 412 {
                        return Err(self.client.explain(path, Failure::Refused(refusal)));
                    }
                }
                Err(failure) => return Err(self.client.explain(path, failure)),
            }
        }
        Err(Error::setting(
            "fs.s3a.create.conditional.enabled",
            format!("{} refuses to replace {path} although its ETag matches; set this to false", self.client.url()),
        ))
    }

    pub(crate) async fn put_folder_marker(&self, dir: &FilePath) -> Result<()> {
        let headers = &self.settings().headers;
        let request = Request::to_key(Method::PUT, &prefix_of(dir));
        self.client.send(dir, request.headers(&headers.protection).headers(&headers.customer_key)).await.map(drop)
    }
}
