//! Who may connect, and over what.

mod access;
mod address;
mod authority;
mod client;
#[cfg(feature = "server")]
mod handshake;
mod peers;
mod scheduler;
mod secret;
#[cfg(feature = "server")]
mod server;
mod streams;

pub use access::{Access, Tls};
pub use address::{authority, scheduler_address, url_host};
pub use client::Dialer;
pub use peers::Peers;
pub use scheduler::SchedulerLink;
#[cfg(feature = "server")]
pub use server::Listener;
pub(crate) use streams::concatenate;
pub use streams::{Replies, next, refuse};
