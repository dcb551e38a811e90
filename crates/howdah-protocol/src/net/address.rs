//! Hosts and ports as text.

use std::fmt::Display;

use crate::error::{Error, Result};

/// A host as URLs spell it: an IPv6 address goes in brackets.
pub fn url_host(host: &str) -> String {
    if host.contains(':') && !host.starts_with('[') { format!("[{host}]") } else { host.to_owned() }
}

/// `HOST:PORT`.
pub fn authority(host: &str, port: impl Display) -> String {
    format!("{}:{port}", url_host(host))
}

/// The `HOST:PORT` in `text`, which may start with `df://`.
pub fn scheduler_address(text: &str) -> Result<String> {
    let address = text.strip_prefix("df://").unwrap_or(text).trim_end_matches('/');
    let valid = address.parse::<http::uri::Authority>().is_ok_and(|parsed| {
        !parsed.host().is_empty() && parsed.port_u16().is_some_and(|port| port > 0) && !address.contains('@')
    });
    if !valid {
        return Err(Error::Settings(format!("`{text}` is not a scheduler's address; write df://HOST:PORT")));
    }
    Ok(address.to_owned())
}
