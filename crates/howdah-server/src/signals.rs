//! The signals that stop a server.

use howdah_protocol::{Error, Result};
use tokio::signal::unix::{SignalKind, signal};

/// Completes when the process is asked to stop.
pub(crate) async fn stop_signal() -> Result<()> {
    let listen = |kind| signal(kind).map_err(Error::setup("listen for signals"));
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}
