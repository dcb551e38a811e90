//! How Howdah's processes talk: who may connect, over what, and with which messages.

mod access;
mod client;
pub(crate) mod protocol;
pub(crate) mod rpc;
mod runtime;
mod server;

pub use access::{Access, Tls};
pub(crate) use client::{Dialer, Peers, SchedulerClient};
pub(crate) use runtime::ServiceRuntime;
pub(crate) use server::Listener;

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
