//! The HTTP client: patient with an endpoint that has answered before, quick to give up on one that never has.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};

const FIRST_ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_CONTACT_PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];

/// A request larger than this may take long to send even to a healthy endpoint.
const SMALL_REQUEST: usize = 64 << 10;

#[derive(Debug)]
pub(crate) struct Transport;

impl HttpConnector for Transport {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let inner = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(FirstContact { inner, has_answered: AtomicBool::new(false) }))
    }
}

#[derive(Debug)]
struct FirstContact {
    inner: HttpClient,
    has_answered: AtomicBool,
}

#[async_trait]
impl HttpService for FirstContact {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        if self.has_answered.load(Ordering::Relaxed) {
            return self.inner.execute(request).await;
        }
        let patience =
            if request.body().content_length() <= SMALL_REQUEST { FIRST_ANSWER_TIMEOUT } else { Duration::MAX };
        let mut pauses = FIRST_CONTACT_PAUSES.into_iter();
        loop {
            // Nobody retries an error of unknown kind.
            let error = match tokio::time::timeout(patience, self.inner.execute(request.clone())).await {
                Ok(Ok(response)) => {
                    self.has_answered.store(true, Ordering::Relaxed);
                    return Ok(response);
                }
                Ok(Err(error)) => error,
                Err(_) => {
                    let silence = std::io::Error::other(format!("no answer in {} s", patience.as_secs()));
                    return Err(HttpError::new(HttpErrorKind::Unknown, silence));
                }
            };
            match (error.kind(), pauses.next()) {
                (HttpErrorKind::Connect, Some(pause)) => tokio::time::sleep(pause).await,
                (HttpErrorKind::Connect | HttpErrorKind::Timeout, _) => {
                    return Err(HttpError::new(HttpErrorKind::Unknown, error));
                }
                _ => return Err(error),
            }
        }
    }
}
