//! Serves the live job page. A random token in its path keeps out other users, and web sites that rebind a name to
//! this address.

use super::page;
use super::record::Record;
use axum::Router;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use howdah_core::blocking::{block_on, runtime};
use parking_lot::Mutex;
use serde::Deserialize;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// How long the end of a program waits for an open page to take the final report.
const FAREWELL: Duration = Duration::from_secs(2);

pub(super) struct Server {
    pub(super) url: String,
    site: Arc<Site>,
    serving: AbortOnDropHandle<io::Result<()>>,
}

struct Site {
    token: String,
    record: Arc<Record>,
    /// When a page last got the report. It asks again at once.
    answered: Mutex<Option<Instant>>,
    ended: CancellationToken,
    /// No more requests are taken. Those that are open are still answered.
    closed: CancellationToken,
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
        let (token, ended, closed) = (page::random_token(), CancellationToken::new(), CancellationToken::new());
        let url = format!("http://{}/{token}/", listener.local_addr()?);
        let site = Arc::new(Site { token, record, answered: Mutex::default(), ended, closed: closed.clone() });
        let routes = Router::new()
            .route("/{token}/", get(html))
            .route("/{token}/report.json", get(json))
            .with_state(site.clone());
        let serving = axum::serve(tokio::net::TcpListener::from_std(listener)?, routes)
            .with_graceful_shutdown(closed.cancelled_owned());
        Ok(Self { url, site, serving: AbortOnDropHandle::new(runtime().spawn(serving.into_future())) })
    }

    /// Whether a page has ever asked for the report.
    pub(super) fn is_watched(&self) -> bool {
        self.site.answered.lock().is_some()
    }

    pub(super) fn stop(self) {
        self.site.ended.cancel();
        // A page that is between two requests closes the server with its next one.
        if self.site.answered.lock().is_none_or(|when| when.elapsed() > FAREWELL) {
            self.site.closed.cancel();
        }
        let _ = block_on(async { tokio::time::timeout(FAREWELL, self.serving).await });
    }
}

impl Site {
    fn admit(&self, token: &str) -> Result<(), StatusCode> {
        bool::from(token.as_bytes().ct_eq(self.token.as_bytes())).then_some(()).ok_or(StatusCode::NOT_FOUND)
    }

    async fn report(&self) -> Result<String, StatusCode> {
        let record = self.record.clone();
        tokio::task::spawn_blocking(move || record.json()).await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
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
    *site.answered.lock() = Some(Instant::now());
    let (had_ended, mut report) = (site.ended.is_cancelled(), site.report().await?);
    // A page asks no more once it has a finished report, whose status may change until the server is stopped.
    let is_finished = site.record.state.lock().report.finished;
    if is_finished && !had_ended {
        site.ended.cancelled().await;
        report = site.report().await?;
    }
    if is_finished {
        site.closed.cancel();
    }
    Ok(respond("application/json", report))
}

fn respond(content_type: &'static str, body: String) -> Response {
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, body).into_response()
}
