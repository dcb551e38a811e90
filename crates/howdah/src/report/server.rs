//! Serves the live job page. A random token in its path keeps out other users, and web sites that rebind a name to
//! this address.

use super::{Record, page};
use axum::Router;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use howdah_core::blocking::{block_on, runtime};
use serde::Deserialize;
use std::io;
use std::sync::Arc;
use std::time::Duration;
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// How long the end of a program waits for open pages to take the final report.
const FAREWELL: Duration = Duration::from_secs(1);

pub(super) struct Server {
    pub(super) url: String,
    ended: CancellationToken,
    serving: AbortOnDropHandle<io::Result<()>>,
}

struct Site {
    token: String,
    record: Arc<Record>,
    ended: CancellationToken,
}

#[derive(Deserialize)]
struct Poll {
    /// Milliseconds to hold the request, unless the program ends. So a page always has one open to hear of the end.
    #[serde(default)]
    wait: u16,
}

impl Server {
    pub(super) fn start(address: &str, record: Arc<Record>) -> io::Result<Self> {
        let _inside = runtime().enter();
        let listener = std::net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let (token, ended) = (page::random_token(), CancellationToken::new());
        let url = format!("http://{}/{token}/", listener.local_addr()?);
        let routes = Router::new()
            .route("/{token}/", get(html))
            .route("/{token}/report.json", get(json))
            .with_state(Arc::new(Site { token, record, ended: ended.clone() }));
        let serving = axum::serve(tokio::net::TcpListener::from_std(listener)?, routes)
            .with_graceful_shutdown(ended.clone().cancelled_owned());
        Ok(Self { url, ended, serving: AbortOnDropHandle::new(runtime().spawn(serving.into_future())) })
    }

    pub(super) fn stop(self) {
        self.ended.cancel();
        let _ = block_on(async { tokio::time::timeout(FAREWELL, self.serving).await });
    }
}

impl Site {
    fn admit(&self, token: &str) -> Result<(), StatusCode> {
        bool::from(token.as_bytes().ct_eq(self.token.as_bytes())).then_some(()).ok_or(StatusCode::NOT_FOUND)
    }
}

async fn html(State(site): State<Arc<Site>>, Path(token): Path<String>) -> Result<Response, StatusCode> {
    site.admit(&token)?;
    Ok(respond("text/html; charset=utf-8", page::live()))
}

async fn json(
    State(site): State<Arc<Site>>,
    Path(token): Path<String>,
    Query(poll): Query<Poll>,
) -> Result<Response, StatusCode> {
    site.admit(&token)?;
    site.ended.run_until_cancelled(tokio::time::sleep(Duration::from_millis(poll.wait.into()))).await;
    let report = tokio::task::spawn_blocking(move || site.record.json()).await;
    Ok(respond("application/json", report.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?))
}

fn respond(content_type: &'static str, body: String) -> Response {
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, body).into_response()
}
