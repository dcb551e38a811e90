//! The requests made of one bucket.
//!
//! Most go through `object_store`. Listing and deleting cannot: its paths drop the slash that marks a
//! folder, and one odd key fails a whole page. Those few are signed and sent here.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use futures::stream::{self, StreamExt, TryStreamExt};
use howdah_hadoop::object_store_0_13::key_of;
use howdah_hadoop::{Error, FilePath, Result};
use http::Method;
use object_store::aws::{AmazonS3, AmazonS3Builder, AwsAuthorizer, resolve_bucket_region};
use object_store::client::{HttpClient, HttpConnector, HttpErrorKind, HttpRequest, HttpRequestBody};
use object_store::path::Path;
use object_store::{ClientOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutPayload};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::failure::{Explainer, root_cause};
use crate::settings::Settings;
use crate::transport::Transport;

/// How many small requests one operation keeps in flight.
pub(crate) const CONCURRENT_REQUESTS: usize = 64;

const ESCAPED_IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const ESCAPED_IN_KEY: &AsciiSet = &ESCAPED_IN_QUERY.remove(b'/');

pub(crate) struct Bucket {
    pub root: FilePath,
    pub settings: Settings,
    pub client: Arc<AmazonS3>,
    http: HttpClient,
    explainer: Explainer,
}

/// An object as a listing names it. `key` is exact, with any trailing slash.
pub(crate) struct Object {
    pub key: String,
    pub length: u64,
    pub modified: SystemTime,
    pub etag: String,
}

#[derive(Default)]
pub(crate) struct Listing {
    pub objects: Vec<Object>,
    /// Each ends with a slash.
    pub prefixes: Vec<String>,
}

/// How much of what lies below a prefix to list.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// Enough children to tell whether there is more than one.
    Glance,
    Children,
    Everything,
}

/// What the keys inside the folder `dir` start with.
pub(crate) fn prefix_of(dir: &FilePath) -> String {
    match &dir.path()[1..] {
        "" => String::new(),
        key => format!("{key}/"),
    }
}

/// Hands out one HTTP client for the bucket, because each new one loads the system's certificates.
#[derive(Debug)]
struct SharedClient(HttpClient);

impl HttpConnector for SharedClient {
    fn connect(&self, _options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(self.0.clone())
    }
}

impl Bucket {
    pub(crate) async fn open(root: FilePath, settings: Settings) -> Result<Self> {
        let name = root.authority();
        let unusable = |error| Error::invalid(format!("the fs.s3a settings for {root} cannot be used: {error}"));
        let mut options =
            ClientOptions::new().with_connect_timeout(settings.connect_timeout).with_timeout(settings.request_timeout);
        if let Some(proxy) = &settings.proxy {
            options = options.with_proxy_url(proxy.as_str());
        }
        let region = match &settings.endpoint.region {
            Some(region) => region.clone(),
            None => resolve_bucket_region(name, &options).await.map_err(|error| {
                let cause = root_cause(&error);
                Error::invalid(format!(
                    "cannot find {root} on AWS: {cause}; check its name, or set fs.s3a.endpoint or fs.s3a.endpoint.region"
                ))
            })?,
        };
        let url = settings.endpoint.bucket_url(name, &region);
        let is_plain_http = url.starts_with("http:");
        let options = options.with_allow_http(is_plain_http);
        let http = Transport.connect(&options).map_err(unusable)?;

        // The URL already holds the bucket, which is what "virtual hosted" tells the client.
        let mut builder = AmazonS3Builder::new()
            .with_bucket_name(name)
            .with_region(&region)
            .with_endpoint(&url)
            .with_virtual_hosted_style_request(true)
            .with_client_options(options)
            .with_retry(settings.retry.clone())
            .with_request_payer(settings.requester_pays)
            // TLS already guards the bytes, so hashing them for the signature would only cost time.
            .with_unsigned_payload(!is_plain_http);
        for (key, value) in settings.credentials.options.iter().chain(&settings.encryption) {
            builder = builder.with_config(*key, value);
        }
        // A service that issues credentials needs a client with options of its own.
        let is_issued = settings.credentials.is_issued();
        builder = if is_issued {
            builder.with_http_connector(Transport)
        } else {
            builder.with_http_connector(SharedClient(http.clone()))
        };
        let client = Arc::new(builder.build().map_err(unusable)?);

        let explainer = Explainer { url, region, credentials_origin: settings.credentials.origin.clone() };
        let bucket = Self { root, settings, client, http, explainer };
        if is_issued {
            bucket.client.credentials().get_credential().await.map_err(|error| bucket.no_credentials(&error))?;
        }
        Ok(bucket)
    }

    fn no_credentials(&self, error: &object_store::Error) -> Error {
        let origin = &self.settings.credentials.origin;
        Error::denied(
            &self.root,
            format!("{origin} gave no credentials: {}; check fs.s3a.aws.credentials.provider", root_cause(error)),
        )
    }

    pub(crate) fn explain(&self, path: &FilePath, error: &object_store::Error) -> Error {
        self.explainer.client_error(path, error)
    }

    pub(crate) async fn head(&self, path: &FilePath) -> Result<Option<ObjectMeta>> {
        match self.client.head(&key_of(path)?).await {
            Ok(meta) => Ok(Some(meta)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.explain(path, &error)),
        }
    }

    /// Reads a small object and its ETag.
    pub(crate) async fn get(&self, path: &FilePath) -> Result<Option<(bytes::Bytes, Option<String>)>> {
        let key = key_of(path)?;
        let fetched = async {
            let object = self.client.get(&key).await?;
            let etag = object.meta.e_tag.clone();
            Ok((object.bytes().await?, etag))
        };
        match fetched.await.map_err(|error| self.explain(path, &error)) {
            Err(error) if error.is_not_found() => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Writes an object in one request. An unmet condition is [`Error::AlreadyExists`].
    pub(crate) async fn put(&self, path: &FilePath, data: PutPayload, mode: PutMode) -> Result<()> {
        use object_store::Error::{AlreadyExists, Precondition};
        let mode = if self.settings.conditional_writes { mode } else { PutMode::Overwrite };
        match self.client.put_opts(&key_of(path)?, data, mode.into()).await {
            Ok(_) => Ok(()),
            Err(AlreadyExists { .. } | Precondition { .. }) => Err(Error::already_exists(path)),
            Err(error) => Err(self.explain(path, &error)),
        }
    }

    pub(crate) async fn put_folder_marker(&self, dir: &FilePath) -> Result<()> {
        self.send(Method::PUT, &prefix_of(dir), &[], dir).await.map(drop)
    }

    pub(crate) async fn list(&self, dir: &FilePath, depth: Depth) -> Result<Listing> {
        let prefix = prefix_of(dir);
        let mut listing = Listing::default();
        let mut next_page: Option<String> = None;
        loop {
            let mut query = vec![("list-type", "2"), ("encoding-type", "url"), ("prefix", &prefix)];
            query.extend((depth != Depth::Everything).then_some(("delimiter", "/")));
            query.extend((depth == Depth::Glance).then_some(("max-keys", "2")));
            query.extend(next_page.as_deref().map(|token| ("continuation-token", token)));
            let body = self.send(Method::GET, "", &query, dir).await?;
            next_page = read_page(&body, &mut listing).ok_or_else(|| {
                Error::invalid(format!(
                    "the answer of {} is not an S3 listing; check fs.s3a.endpoint",
                    self.explainer.url
                ))
            })?;
            let has_seen_enough = depth == Depth::Glance && listing.objects.len() + listing.prefixes.len() >= 2;
            if next_page.is_none() || has_seen_enough {
                return Ok(listing);
            }
        }
    }

    /// Deletes the objects with exactly these keys.
    pub(crate) async fn delete(&self, keys: Vec<String>) -> Result<()> {
        let (mut in_bulk, mut singly) = (Vec::new(), Vec::new());
        let is_many = keys.len() > 1;
        for key in keys {
            match Path::parse(&key) {
                Ok(path) if is_many && path.as_ref() == key => in_bulk.push(path),
                _ => singly.push(key),
            }
        }
        if let Some(first) = in_bulk.first().map(|key| self.root.join(key.as_ref())) {
            let deletions = self.client.delete_stream(stream::iter(in_bulk).map(Ok).boxed());
            deletions.try_for_each(|_| async { Ok(()) }).await.map_err(|error| self.explain(&first, &error))?;
        }
        stream::iter(singly)
            .map(|key| async move {
                match self.send(Method::DELETE, &key, &[], &self.root.join(&key)).await {
                    Err(error) if !error.is_not_found() => Err(error),
                    _ => Ok(()),
                }
            })
            .buffer_unordered(CONCURRENT_REQUESTS)
            .try_collect()
            .await
    }

    /// Ends an upload. One that has already ended is no error.
    pub(crate) async fn abort_upload(&self, path: &FilePath, upload: &str) -> Result<()> {
        match self.exchange(Method::DELETE, &path.path()[1..], &[("uploadId", upload)]).await? {
            (200..300 | 404, _) => Ok(()),
            (status, body) => Err(self.explainer.refusal(path, status, &body)),
        }
    }

    /// The first thousand open uploads to `path`. Its own key sorts before any that it is a prefix of.
    pub(crate) async fn open_uploads(&self, path: &FilePath) -> Result<Vec<String>> {
        let key = &path.path()[1..];
        let body = self.send(Method::GET, "", &[("prefix", key), ("uploads", "")], path).await?;
        let document = roxmltree::Document::parse(&body)
            .map_err(|error| Error::invalid(format!("cannot read the list of uploads to {path}: {error}")))?;
        let uploads = document.root_element().children().filter(|upload| text(*upload, "Key") == Some(key));
        Ok(uploads.filter_map(|upload| Some(text(upload, "UploadId")?.to_owned())).collect())
    }

    /// Fails if S3 no longer has the upload. Lacking the right to ask is no error.
    pub(crate) async fn check_upload(&self, path: &FilePath, upload: &str) -> Result<()> {
        match self.exchange(Method::GET, &path.path()[1..], &[("uploadId", upload), ("max-parts", "1")]).await? {
            (200..300 | 403, _) => Ok(()),
            (status, body) => Err(self.explainer.refusal(path, status, &body)),
        }
    }

    async fn send(&self, method: Method, key: &str, query: &[(&str, &str)], subject: &FilePath) -> Result<String> {
        match self.exchange(method, key, query).await? {
            (200..300, body) => Ok(body),
            (status, body) => Err(self.explainer.refusal(subject, status, &body)),
        }
    }

    /// Sends a request that has no body and is safe to repeat, backing off while S3 is busy or away.
    async fn exchange(&self, method: Method, key: &str, query: &[(&str, &str)]) -> Result<(u16, String)> {
        // HTTP clients resolve such a URL to another key.
        if key.split('/').any(|part| part == "." || part == "..") {
            return Err(Error::invalid(format!(
                "the key {key:?} in {} has a . or .. in it; remove it with an S3 tool",
                self.root
            )));
        }
        let mut url = format!("{}/{}", self.explainer.url, utf8_percent_encode(key, ESCAPED_IN_KEY));
        for (index, (name, value)) in query.iter().enumerate() {
            url += &format!(
                "{}{name}={}",
                if index == 0 { '?' } else { '&' },
                utf8_percent_encode(value, ESCAPED_IN_QUERY)
            );
        }
        let retry = &self.settings.retry;
        let (start, mut pause, mut retries) = (Instant::now(), retry.backoff.init_backoff, 0);
        loop {
            let request = self.signed(method.clone(), &url).await?;
            let answer = async {
                let response = self.http.execute(request).await?;
                let status = response.status().as_u16();
                Ok((status, String::from_utf8_lossy(&response.into_body().bytes().await?).into_owned()))
            };
            let answer: Result<_, object_store::client::HttpError> = answer.await;
            let may_pass = match &answer {
                Ok((status, _)) => matches!(status, 408 | 429 | 500 | 502..),
                Err(fault) => fault.kind() != HttpErrorKind::Unknown,
            };
            if !may_pass || retries >= retry.max_retries || start.elapsed() > retry.retry_timeout {
                return answer.map_err(|fault| self.explainer.network_fault(&fault));
            }
            // Jitter keeps the tasks that were throttled together from coming back together.
            let share = 0.5 + (RandomState::new().hash_one(retries) % 512) as f64 / 1024.0;
            tokio::time::sleep(pause.mul_f64(share)).await;
            pause = retry.backoff.max_backoff.min(pause * 2);
            retries += 1;
        }
    }

    async fn signed(&self, method: Method, url: &str) -> Result<HttpRequest> {
        let mut request = http::Request::builder().uri(url);
        if method == Method::PUT {
            request = request.header(http::header::CONTENT_LENGTH, 0);
        }
        let mut request = request
            .method(method)
            .body(HttpRequestBody::empty())
            .map_err(|error| Error::invalid(format!("cannot make a request of {}: {error}", self.root)))?;
        if !self.settings.credentials.is_anonymous() {
            let credential =
                self.client.credentials().get_credential().await.map_err(|error| self.no_credentials(&error))?;
            AwsAuthorizer::new(&credential, "s3", &self.explainer.region)
                .with_request_payer(self.settings.requester_pays)
                .authorize(&mut request, None);
        }
        Ok(request)
    }
}

fn text<'a>(node: roxmltree::Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.children().find(|child| child.tag_name().name() == name)?.text()
}

/// Adds a ListObjectsV2 page to `listing` and returns the next page's token; `None` if it is malformed.
fn read_page(body: &str, listing: &mut Listing) -> Option<Option<String>> {
    let document = roxmltree::Document::parse(body).ok()?;
    let page = Some(document.root_element()).filter(|root| root.tag_name().name().starts_with("ListBucket"))?;
    let is_escaped = text(page, "EncodingType") == Some("url");
    let decode = |key: &str| match is_escaped {
        true => percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy().into_owned(),
        false => key.to_owned(),
    };
    for entry in page.children() {
        match entry.tag_name().name() {
            "CommonPrefixes" => listing.prefixes.push(decode(text(entry, "Prefix")?)),
            "Contents" => listing.objects.push(Object {
                key: decode(text(entry, "Key")?),
                length: text(entry, "Size")?.parse().ok()?,
                modified: chrono::DateTime::parse_from_rfc3339(text(entry, "LastModified")?).ok()?.into(),
                etag: text(entry, "ETag").unwrap_or_default().to_owned(),
            }),
            _ => {}
        }
    }
    match text(page, "IsTruncated") {
        Some("true") => Some(Some(text(page, "NextContinuationToken")?.to_owned())),
        _ => Some(None),
    }
}

impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bucket").field("url", &self.explainer.url).finish_non_exhaustive()
    }
}
