//! A listening port. Every request to one passes the secret check here.

use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use tokio::net::TcpListener;
use tonic::Status;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;

use super::access::Secret;
use super::{Access, CONNECTION_WINDOW, FRAME_BYTES, STREAM_WINDOW};
use crate::error::root_cause;
use crate::{Error, Result};

/// A client whose machine vanished is dropped after four of these. The kernel answers for a suspended process, so
/// a driver in a debugger keeps its session.
const TCP_PROBE_INTERVAL: Duration = Duration::from_secs(10);
const TLS_HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// HTTP/2 closes a connection after 20 early cancellations by default, and a driver may cancel far more at once.
const MAX_EARLY_CANCELLATIONS: usize = 100_000;

pub(crate) struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    server: Server,
    secret: Option<Secret>,
}

impl Listener {
    /// Opens `bind`, a host and port, unless `access` would leave it open to other machines.
    pub(crate) async fn bind(bind: &str, access: &Access) -> Result<Self> {
        let secret = access.checked_secret()?;
        let failed = || Error::setup(format!("listen on {bind}"));
        let addresses: Vec<_> = tokio::net::lookup_host(bind).await.map_err(failed())?.collect();
        if secret.is_none() && !access.insecure && !addresses.iter().all(|address| address.ip().is_loopback()) {
            return Err(Error::Settings(format!(
                "refusing to listen on {bind} with no secret, since anyone who reaches it could run code here; \
                 set HOWDAH_SECRET or HOWDAH_SECRET_FILE, or pass --insecure"
            )));
        }
        let mut server = Server::builder()
            .accept_http1(true)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(FRAME_BYTES)
            .http2_max_pending_accept_reset_streams(Some(MAX_EARLY_CANCELLATIONS));
        if let Some(tls) = &access.tls {
            server = server.tls_config(tls.server()?.timeout(TLS_HANDSHAKE_TIMEOUT)).map_err(|error| {
                Error::Settings(format!("cannot use HOWDAH_TLS_CERT with HOWDAH_TLS_KEY: {}", root_cause(&error)))
            })?;
        }
        let socket = TcpListener::bind(&*addresses).await.map_err(failed())?;
        let address = socket.local_addr().map_err(failed())?;
        Ok(Self { socket, address, server, secret })
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves gRPC and plain HTTP. Returns only if the port fails.
    pub(crate) async fn serve(mut self, routes: Router) -> Error {
        let mut routes = routes.fallback(StatusCode::NOT_FOUND);
        if let Some(secret) = self.secret {
            routes = routes.layer(from_fn_with_state(secret, demand_secret));
        }
        let connections = TcpIncoming::from(self.socket)
            .with_nodelay(Some(true))
            .with_keepalive(Some(TCP_PROBE_INTERVAL))
            .with_keepalive_interval(Some(TCP_PROBE_INTERVAL))
            .with_keepalive_retries(Some(3));
        let ended = self.server.add_routes(Routes::from(routes)).serve_with_incoming(connections).await;
        let cause = ended.map_or_else(|error| root_cause(&error), |()| "the port closed".to_owned());
        Error::setup(format!("serve on {}", self.address))(std::io::Error::other(cause))
    }
}

async fn demand_secret(State(secret): State<Secret>, request: Request, next: Next) -> Response {
    const REFUSAL: &str = "send the cluster's secret as `Authorization: Bearer SECRET`";
    if secret.is_in(request.headers()) {
        next.run(request).await
    } else if request.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc")) {
        Status::unauthenticated(REFUSAL).into_http()
    } else {
        (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], REFUSAL).into_response()
    }
}
