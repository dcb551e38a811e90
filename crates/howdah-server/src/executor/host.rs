//! The address that an executor listens on.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::Duration;

use howdah_protocol::{Error, Result};

const LOOKUP_INTERVAL: Duration = Duration::from_millis(500);

/// The given host, or else the local address that leads to `scheduler`.
pub(super) async fn choose(given: Option<String>, scheduler: &str) -> Result<String> {
    let Some(host) = given else {
        return route_to(resolve(scheduler).await).map_err(Error::setup(format!("find a route to {scheduler}")));
    };
    if host.parse().is_ok_and(|address: IpAddr| address.is_unspecified()) {
        return Err(Error::Settings(format!(
            "other machines cannot dial an executor at {host}; give --host this machine's own name or address"
        )));
    }
    Ok(host)
}

/// Waits for the name to exist, as a container's does only once it runs.
async fn resolve(scheduler: &str) -> SocketAddr {
    let mut warned = false;
    loop {
        // Of `localhost`'s two addresses, IPv4 is the one that a scheduler listens on by default.
        let found = tokio::net::lookup_host(scheduler).await.map(|found| found.min_by_key(SocketAddr::is_ipv6));
        if let Ok(Some(address)) = found {
            return address;
        }
        if !std::mem::replace(&mut warned, true) {
            tracing::warn!("waiting for the scheduler: the name in {scheduler} does not resolve");
        }
        tokio::time::sleep(LOOKUP_INTERVAL).await;
    }
}

/// Connecting a UDP socket picks the route and sends nothing.
pub(crate) fn route_to(target: SocketAddr) -> std::io::Result<String> {
    let any: IpAddr = if target.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0))?;
    socket.connect(target)?;
    Ok(socket.local_addr()?.ip().to_string())
}
