//! One exchange over HTTP, under S3A's timeouts.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, StreamExt};
use http::{HeaderMap, StatusCode};
use object_store::PutPayload;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::settings::Settings;

/// A body is handed to the connection in slices of this size, each of which shows that it still moves.
const SLICE: usize = 256 << 10;

/// Bounds what an answer's own claim about its length can make us allocate.
const MOST_RESERVED: u64 = 64 << 20;

pub(crate) struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Gives the body's root element to `read`; `None` if the body is not XML.
    pub(crate) fn xml<T>(&self, read: impl FnOnce(roxmltree::Node) -> Option<T>) -> Option<T> {
        // S3 sends white space to keep a slow answer alive.
        read(roxmltree::Document::parse(String::from_utf8_lossy(&self.body).trim_start()).ok()?.root_element())
    }
}

/// The text of the child of `node` that is called `name`.
pub(crate) fn text<'a>(node: roxmltree::Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.children().find(|child| child.tag_name().name() == name)?.text()
}

/// Why there is no whole answer.
pub(crate) enum Fault {
    /// No connection was made.
    Connect(reqwest::Error),
    Broken(reqwest::Error),
    TimedOut(Duration),
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        if error.is_connect() { Self::Connect(error.without_url()) } else { Self::Broken(error.without_url()) }
    }
}

pub(super) struct Transport {
    http: reqwest::Client,
    silence: Duration,
}

impl Transport {
    pub(super) fn new(settings: &Settings) -> reqwest::Result<Self> {
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("howdah/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(settings.timeouts.connect)
            .http1_only()
            // A redirect would carry the session token and any SSE-C key to whichever host it names.
            .redirect(reqwest::redirect::Policy::none())
            // Another crate's features must not make an object with a Content-Encoding read differently.
            .no_gzip()
            .no_brotli()
            .no_zstd()
            .no_deflate();
        if let Some(proxy) = &settings.proxy {
            builder = builder.proxy(reqwest::Proxy::all(proxy.as_str())?);
        }
        Ok(Self { http: builder.build()?, silence: settings.timeouts.silence })
    }

    /// `limit` bounds the time until the answer begins. After that, only silence ends it.
    pub(super) async fn exchange(
        &self,
        head: http::request::Parts,
        body: PutPayload,
        limit: Duration,
    ) -> Result<Answer, Fault> {
        let progress = Arc::new(Notify::new());
        let mut request = self.http.request(head.method, head.uri.to_string()).headers(head.headers);
        if body.content_length() > 0 {
            let progress = progress.clone();
            let slices = body.into_iter().flat_map(|piece| {
                (0..piece.len()).step_by(SLICE).map(move |start| piece.slice(start..piece.len().min(start + SLICE)))
            });
            let slices = stream::iter(slices).inspect(move |_| progress.notify_one());
            request = request.body(reqwest::Body::wrap_stream(slices.map(Ok::<_, std::io::Error>)));
        }
        let mut sending = std::pin::pin!(request.send());
        let answered = async {
            loop {
                tokio::select! {
                    biased;
                    response = &mut sending => return response.map_err(Fault::from),
                    () = progress.notified() => {}
                    () = sleep(self.silence) => return Err(Fault::TimedOut(self.silence)),
                }
            }
        };
        let mut response = timeout(limit, answered).await.map_err(|_| Fault::TimedOut(limit))??;

        let mut body = Vec::with_capacity(response.content_length().unwrap_or(0).min(MOST_RESERVED) as usize);
        let silent = |_| Fault::TimedOut(self.silence);
        while let Some(chunk) = timeout(self.silence, response.chunk()).await.map_err(silent)?? {
            body.extend_from_slice(&chunk);
        }
        Ok(Answer { status: response.status(), headers: std::mem::take(response.headers_mut()), body: body.into() })
    }
}
