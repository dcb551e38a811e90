//! A connection to a scheduler.

use std::sync::Arc;
use std::time::Duration;

use tonic::Status;
use tonic::transport::Channel;

use super::client::Dialer;
use crate::error::{Error, Result, root_cause};
use crate::limits::MAX_MESSAGE_BYTES;
use crate::proto::Version;
use crate::proto::scheduler_client::SchedulerClient;
use crate::proto::yarn_master_client::YarnMasterClient;

/// The kernel accepts connections for a paused scheduler, so one that takes longer has a wrong address.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A connection to a scheduler that speaks this version. Cheap to clone.
#[derive(Clone)]
pub struct SchedulerLink {
    channel: Channel,
    /// Has the scheduler's own timeout, so that the whole cluster bears the same pauses.
    pub dialer: Dialer,
    address: Arc<str>,
}

impl SchedulerLink {
    /// Greets the scheduler at `address`. `role` is what an error about versions calls this process.
    pub async fn connect(dialer: &Dialer, address: &str, role: &str) -> Result<Self> {
        let first = Self::new(dialer.clone(), address)?;
        let greeting = first.client().hello(Version::current()).await;
        let greeting = greeting.map_err(|status| first.unreachable(status))?.into_inner();
        Version::check(&greeting.version.unwrap_or_default(), role, &Version::current())?;
        match Duration::from_millis(greeting.timeout_millis) {
            patience if patience == dialer.patience => Ok(first),
            patience => Self::new(first.dialer.with_patience(patience), address),
        }
    }

    fn new(dialer: Dialer, address: &str) -> Result<Self> {
        let endpoint = dialer.endpoint(address)?.connect_timeout(CONNECT_TIMEOUT.min(dialer.patience));
        Ok(Self { channel: endpoint.connect_lazy(), dialer, address: address.into() })
    }

    /// For making one call.
    pub fn client(&self) -> SchedulerClient<Channel> {
        SchedulerClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    /// For making one call to a scheduler that runs on YARN.
    pub fn yarn_client(&self) -> YarnMasterClient<Channel> {
        YarnMasterClient::new(self.channel.clone())
    }

    /// Explains the failure of the call that opens a session.
    pub fn unreachable(&self, status: Status) -> Error {
        let broken = || Error::SchedulerUnreachable { address: self.address.to_string(), cause: root_cause(&status) };
        self.dialer.refusal(&status, &self.address).unwrap_or_else(broken)
    }

    /// Explains the failure of a call within a session.
    pub fn lost(&self, status: Status) -> Error {
        let broken = || Error::SchedulerLost { address: self.address.to_string(), cause: root_cause(&status) };
        self.dialer.refusal(&status, &self.address).unwrap_or_else(broken)
    }
}
