//! A listening port. Every request to one passes the secret check here.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use http::StatusCode;
use http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_rustls::server::TlsStream;
use tonic::Status;
use tonic::transport::server::TcpIncoming;

use super::access::Access;
use super::handshake::Handshakes;
use super::secret::Secret;
use crate::error::{Error, Result};
use crate::limits::{CONNECTION_WINDOW, DEFAULT_TIMEOUT, FRAME_BYTES, MAX_EARLY_CANCELLATIONS, STREAM_WINDOW};

/// A client whose machine has vanished is dropped after this many probes. The kernel answers them for a suspended
/// process, so a driver in a debugger keeps its session.
const TCP_PROBES: u32 = 3;
/// After a failed accept, which mostly means that the process has no more files.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How long a client has to prove itself even when files are short.
const STRANGERS_GRACE: Duration = Duration::from_secs(2);

/// An open port that is not served yet.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    handshakes: Handshakes,
    secret: Arc<Secret>,
}

/// What the connections to one port share.
struct Port {
    handshakes: Handshakes,
    for_members: Router,
    for_strangers: Router,
    out_of_files: Notify,
}

impl Listener {
    /// Opens `bind`, a host and port.
    pub async fn bind(bind: &str, access: &Access) -> Result<Self> {
        let handshakes = Handshakes::new(access)?;
        let failed = || Error::setup(format!("listen on {bind}"));
        let socket = TcpListener::bind(bind).await.map_err(failed())?;
        let address = socket.local_addr().map_err(failed())?;
        Ok(Self { socket, address, handshakes, secret: access.secret.clone() })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves gRPC and HTTP, and drops a client whose machine has not answered for `patience`.
    pub async fn serve(self, routes: Router, patience: Duration) -> Infallible {
        // This builds the routes once, where each request would otherwise do it again.
        let for_members: Router = routes.fallback(StatusCode::NOT_FOUND).with_state(());
        let for_strangers = for_members.clone().layer(from_fn_with_state(self.secret, demand_secret));
        let port =
            Arc::new(Port { handshakes: self.handshakes, for_members, for_strangers, out_of_files: Notify::new() });
        // The kernel takes whole seconds, and not many hours of them.
        let probes = (patience / (TCP_PROBES + 1)).clamp(Duration::from_secs(1), Duration::from_secs(3600));
        let mut connections = TcpIncoming::from(self.socket)
            .with_nodelay(Some(true))
            .with_keepalive(Some(probes))
            .with_keepalive_interval(Some(probes))
            .with_keepalive_retries(Some(TCP_PROBES));
        let mut warned = false;
        loop {
            match connections.next().await.expect("a port never runs out of connections") {
                Ok(socket) => drop(tokio::spawn(port.clone().attend(socket))),
                Err(error) => {
                    if !std::mem::replace(&mut warned, true) {
                        tracing::warn!("connections to {} have to wait: {error}; see `ulimit -n`", self.address);
                    }
                    port.out_of_files.notify_waiters();
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }
}

impl Port {
    async fn attend(self: Arc<Self>, socket: TcpStream) {
        let handshake = timeout(DEFAULT_TIMEOUT, self.handshakes.accept(socket));
        match self.unless_crowded(handshake).await {
            Some(Ok(Ok((stream, true)))) => converse(stream, &self.for_members).await,
            Some(Ok(Ok((stream, false)))) => {
                self.unless_crowded(converse(stream, &self.for_strangers)).await;
            }
            _ => {}
        }
    }

    /// Keeps idle strangers from using up the files that members and tasks need.
    async fn unless_crowded<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let crowded = async {
            sleep(STRANGERS_GRACE).await;
            self.out_of_files.notified().await;
        };
        tokio::select! {
            done = work => Some(done),
            () = crowded => None,
        }
    }
}

async fn converse(stream: TlsStream<TcpStream>, routes: &Router) {
    let mut http = auto::Builder::new(TokioExecutor::new());
    // Each running stage holds a stream, so with a limit on them a driver could wait for itself.
    http.http2()
        .max_concurrent_streams(None)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(FRAME_BYTES)
        .max_pending_accept_reset_streams(MAX_EARLY_CANCELLATIONS)
        .max_local_error_reset_streams(None);
    if let Err(error) = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes.clone())).await {
        tracing::debug!("a connection ended: {error}");
    }
}

async fn demand_secret(State(secret): State<Arc<Secret>>, request: Request, next: Next) -> Response {
    const REFUSAL: &str = "send the cluster's secret as `Authorization: Bearer SECRET`";
    let offered = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    if offered.is_some_and(|offered| secret.is(offered)) {
        next.run(request).await
    } else if request.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc")) {
        Status::unauthenticated(REFUSAL).into_http()
    } else {
        (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], REFUSAL).into_response()
    }
}
