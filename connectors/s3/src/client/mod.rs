//! Signs and sends the requests for one bucket, and decides from each failure's kind whether to try again.
//!
//! `object_store` supplies signatures, but not the requests. Its S3 client keeps a refusal only as
//! text, retries on words that a key may hold, and cannot name every key.

mod explanation;
mod failure;
mod request;
mod transport;

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use howdah_hadoop::{Error, FilePath, Result};
use http::Method;
use md5::{Digest, Md5};
use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::HttpRequestBody;

use self::failure::Refusal;
pub(crate) use self::failure::{Failure, upload_is_gone};
pub(crate) use self::request::Request;
pub(crate) use self::transport::{Answer, text};
use self::transport::{Fault, Transport};
use crate::root_cause::root_cause;
use crate::settings::Settings;
use crate::signing::Signer;

/// Where a bucket is looked for first, if nothing names its region.
const FIRST_REGION: &str = "us-east-1";

/// The tries at connecting to an endpoint that has never answered, which is probably a wrong one.
const FIRST_CONTACT_RETRIES: usize = 2;

const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Retries stop after this long, or after twice the request's own time limit if that is more.
const RETRY_WINDOW: Duration = Duration::from_secs(180);

pub(crate) struct Client {
    pub root: FilePath,
    pub settings: Settings,
    transport: Transport,
    pub signer: Arc<Signer>,
    region: RwLock<String>,
    has_answered: AtomicBool,
    /// Whether the bucket has shown that it takes no upload without a checksum, as under Object Lock.
    demands_checksums: AtomicBool,
}

impl Client {
    pub(crate) async fn open(root: FilePath, settings: Settings) -> Result<Self> {
        let region = settings.endpoint.region.as_deref().unwrap_or(FIRST_REGION).to_owned();
        let signer = Arc::new(Signer::open(&root, &settings.credentials, &region).await?);
        let transport = Transport::new(&settings).map_err(|error| {
            Error::invalid(format!("the fs.s3a settings for {root} cannot be used: {}", root_cause(&error)))
        })?;
        let (has_answered, demands_checksums) = Default::default();
        Ok(Self { root, settings, transport, signer, region: region.into(), has_answered, demands_checksums })
    }

    fn region(&self) -> String {
        self.region.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The URL below which the bucket's keys lie.
    pub(crate) fn url(&self) -> String {
        self.settings.endpoint.bucket_url(self.root.authority(), &self.region())
    }

    /// Like [`try_send`](Self::try_send), for a caller to whom every failure is an error about `subject`.
    pub(crate) async fn send(&self, subject: &FilePath, request: Request) -> Result<Answer> {
        self.try_send(request).await.map_err(|failure| self.explain(subject, failure))
    }

    /// Like [`send`](Self::send), with `None` if the key or the upload is missing.
    pub(crate) async fn send_if_there(&self, subject: &FilePath, request: Request) -> Result<Option<Answer>> {
        match self.try_send(request).await {
            Err(Failure::Refused(refusal)) if refusal.is_missing() => Ok(None),
            outcome => outcome.map(Some).map_err(|failure| self.explain(subject, failure)),
        }
    }

    /// Sends `request` until it succeeds, or fails for a reason that will not pass, or has used up its retries.
    pub(crate) async fn try_send(&self, request: Request) -> Result<Answer, Failure> {
        let (timeouts, is_upload) = (&self.settings.timeouts, request.is_large_upload());
        let limit = if is_upload { timeouts.upload } else { timeouts.request };
        let window = RETRY_WINDOW.max(limit.min(timeouts.silence).saturating_mul(2));
        // MD5 is slow, so a large upload goes without it until there is a reason.
        let mut with_checksum = !is_upload || self.demands_checksums.load(Relaxed);
        let (start, mut pause, mut retries, mut has_moved) = (Instant::now(), self.settings.retry_interval, 0, false);
        loop {
            let is_first_contact = !self.has_answered.load(Relaxed);
            let limit = timeouts.first_answer.filter(|_| is_first_contact && !is_upload).unwrap_or(limit);
            let region = self.region();
            let failure = match self.send_once(&request, &region, with_checksum, limit).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            let may_pass = match &failure {
                Failure::Refused(Refusal { status: 301 | 307 | 400, region: Some(home), .. })
                    if *home != region && self.settings.follows_region && !has_moved =>
                {
                    home.clone_into(&mut self.region.write().unwrap_or_else(PoisonError::into_inner));
                    has_moved = true;
                    continue;
                }
                Failure::Refused(Refusal { status: 400, .. }) if !with_checksum => {
                    self.demands_checksums.store(true, Relaxed);
                    with_checksum = true;
                    continue;
                }
                Failure::Refused(refusal) => refusal.may_pass(),
                Failure::Network(Fault::Connect(_)) if is_first_contact => retries < FIRST_CONTACT_RETRIES,
                Failure::Network(Fault::TimedOut(_)) if is_first_contact => timeouts.first_answer.is_none(),
                Failure::Network(_) => true,
                Failure::Unsent(_) => false,
            };
            if !may_pass || !request.may_repeat || retries >= self.settings.retry_limit || start.elapsed() > window {
                return Err(failure);
            }
            // A server that refuses a body for its lack of a checksum may hang up before we can read why.
            with_checksum |= matches!(failure, Failure::Network(_));
            // Jitter keeps the tasks that were throttled together from coming back together.
            let share = 0.5 + (RandomState::new().hash_one(retries) % 512) as f64 / 1024.0;
            tokio::time::sleep(pause.mul_f64(share)).await;
            pause = pause.max(LONGEST_PAUSE.min(pause * 2));
            retries += 1;
        }
    }

    async fn send_once(
        &self,
        request: &Request,
        region: &str,
        with_checksum: bool,
        limit: Duration,
    ) -> Result<Answer, Failure> {
        let head = self.signed(request, region, with_checksum).await.map_err(Failure::Unsent)?;
        let answer = self.transport.exchange(head, request.body.clone(), limit).await.map_err(Failure::Network)?;
        self.has_answered.store(true, Relaxed);
        // A POST can fail after its status has gone out. Only the document's root element tells.
        let failed_late = || answer.xml(|root| Some(root.tag_name().name() == "Error")).unwrap_or(true);
        if answer.status.is_success() && !(request.method == Method::POST && failed_late()) {
            return Ok(answer);
        }
        Err(Failure::Refused(Refusal::of(&answer)))
    }

    async fn signed(&self, request: &Request, region: &str, with_checksum: bool) -> Result<http::request::Parts> {
        // HTTP clients resolve such a URL to another key.
        if request.key.split('/').any(|part| part == "." || part == "..") {
            return Err(Error::invalid(format!(
                "the key {:?} in {} has a . or .. in it; remove it with an S3 tool",
                request.key, self.root
            )));
        }
        let url = request.url(&self.settings.endpoint.bucket_url(self.root.authority(), region));
        let mut head = http::Request::builder().method(&request.method).uri(&url);
        for (name, value) in &request.headers {
            head = head.header(*name, value);
        }
        if matches!(request.method, Method::PUT | Method::POST) {
            head = head.header("content-length", request.body.content_length());
            if with_checksum {
                let md5 = request.body.iter().fold(Md5::new(), |md5, piece| md5.chain_update(piece));
                head = head.header("content-md5", BASE64_STANDARD.encode(md5.finalize()));
            }
        }
        let mut head = head
            .body(HttpRequestBody::empty())
            .map_err(|error| Error::invalid(format!("cannot make a request of {}: {error}", self.root)))?;
        head.headers_mut().extend(request.standing_headers.clone());

        if let Some(keys) = self.signer.keys().await? {
            let credential = AwsCredential {
                key_id: keys.access_key_id().to_owned(),
                secret_key: keys.secret_access_key().to_owned(),
                token: keys.session_token().map(str::to_owned),
            };
            // TLS already guards the bytes, so hashing many of them for the signature would only cost time.
            let sha256 = (url.starts_with("http:") || !request.is_large_upload()).then(|| {
                let mut sha256 = ring::digest::Context::new(&ring::digest::SHA256);
                request.body.iter().for_each(|piece| sha256.update(piece));
                sha256.finish()
            });
            AwsAuthorizer::new(&credential, "s3", region)
                .with_sign_payload(sha256.is_some())
                .with_request_payer(self.settings.requester_pays)
                .authorize(&mut head, sha256.as_ref().map(AsRef::as_ref));
        }
        Ok(head.into_parts().0)
    }
}
