//! An executor's copy of its driver's tokens and secrets.

use crate::Result;
use crate::encoding;
use crate::network::Network;
use crate::wire::{CREDENTIALS_BLOB, Delegated};
use howdah_hadoop::security::{Credentials, Keyring};
use std::sync::Arc;
use tokio::sync::Mutex;

#[derive(Clone)]
pub(crate) struct DriverCredentials {
    keyring: Keyring,
    network: Arc<dyn Network>,
    /// What the keyring holds. It is locked while fetching, so an older version never overtakes a newer one.
    version: Arc<Mutex<Option<u64>>>,
}

impl DriverCredentials {
    pub(crate) fn new(keyring: Keyring, network: Arc<dyn Network>) -> Self {
        Self { keyring, network, version: Arc::default() }
    }

    /// Fetches the newest, unless the keyring has version `least` or a later one.
    pub(crate) async fn catch_up(&self, least: u64) -> Result<()> {
        let mut held = self.version.lock().await;
        if held.is_none_or(|held| held < least) {
            let delegated: Delegated = encoding::from_bytes(&self.network.blob(CREDENTIALS_BLOB).await?)?;
            if let Some((_, file)) = &delegated {
                self.keyring.adopt(Credentials::parse(file)?);
            }
            *held = Some(delegated.map_or(0, |(version, _)| version));
        }
        Ok(())
    }
}
