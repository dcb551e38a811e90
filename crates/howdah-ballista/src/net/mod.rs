//! How Howdah's processes talk: who may connect, over what, and with which messages.

mod access;
mod authority;
mod client;
mod handshake;
pub(crate) mod protocol;
pub(crate) mod rpc;
mod runtime;
mod secret;
mod server;

use std::time::Duration;

pub use access::{Access, Tls};
pub(crate) use client::{Dialer, Peers, SchedulerClient};
pub(crate) use runtime::ServiceRuntime;
pub(crate) use server::Listener;

/// How long a process may stay silent before it is given up, as in Spark. One that ends is noticed at once.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// The longest timeout. Clocks overflow at the longest `Duration`.
pub(crate) const NEVER: Duration = Duration::from_secs(365 * 24 * 3600);

/// The most bytes in one gRPC message. Ballista sends all the tasks that fill an executor in one.
pub(crate) const MAX_MESSAGE_BYTES: usize = 1 << 30;

/// Holds a whole shuffle request, so that a transfer never waits for a round trip.
const STREAM_WINDOW: u32 = 16 << 20;
/// Far above the stream window, so that streams which nobody reads do not stall the others.
const CONNECTION_WINDOW: u32 = 1 << 30;
const FRAME_BYTES: u32 = 1 << 20;

/// A host as URLs spell it: an IPv6 address goes in brackets.
pub(crate) fn url_host(host: &str) -> String {
    if host.contains(':') && !host.starts_with('[') { format!("[{host}]") } else { host.to_owned() }
}

pub(crate) fn authority(host: &str, port: u16) -> String {
    format!("{}:{port}", url_host(host))
}
