//! Keeps a bucket's keys fresh.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials as Keys;
use howdah_hadoop::{Error, FilePath, Result};
use tokio::sync::Mutex;

use super::fetch::{fetch, first_of};
use crate::root_cause::root_cause;
use crate::settings::{Credentials, Source};

/// How long keys with no expiry are used before their source is read again.
pub(super) const UNDATED_LIFE: Duration = Duration::from_secs(300);
/// The longest wait before a source that failed is asked again.
const LONGEST_RETRY: Duration = Duration::from_secs(10);

pub(crate) struct Signer {
    pub credentials: Credentials,
    region: String,
    held: Mutex<Held>,
}

struct Held {
    /// `None` for anonymous access.
    keys: Option<Keys>,
    refresh_at: SystemTime,
}

impl Held {
    /// Keys are replaced when they are half spent, so that no request outlasts those that signed it.
    fn new(keys: Option<Keys>) -> Self {
        let life = time_left(keys.as_ref()).map_or(UNDATED_LIFE, |left| left / 2);
        Self { keys, refresh_at: SystemTime::now() + life }
    }
}

fn time_left(keys: Option<&Keys>) -> Option<Duration> {
    Some(keys?.expiry()?.duration_since(SystemTime::now()).unwrap_or_default())
}

impl Signer {
    /// Fetches the first keys, so that a source that has none shows at once.
    pub(crate) async fn open(root: &FilePath, candidates: &[Credentials], region: &str) -> Result<Self> {
        let (credentials, keys) = first_of(candidates, region).await;
        let keys = keys.map_err(|error| {
            let (origin, cause) = (&credentials.origin, root_cause(&error));
            Error::denied(root, format!("{origin} gave no credentials: {cause}; check fs.s3a.aws.credentials.provider"))
        })?;
        Ok(Self { credentials: credentials.clone(), region: region.to_owned(), held: Held::new(keys).into() })
    }

    /// `None` for anonymous access.
    pub(crate) async fn keys(&self) -> Result<Option<Keys>> {
        let mut held = self.held.lock().await;
        if SystemTime::now() >= held.refresh_at || matches!(self.credentials.source, Source::Driver(_)) {
            match (fetch(&self.credentials.source, &self.region).await, time_left(held.keys.as_ref())) {
                (Ok(keys), _) => *held = Held::new(keys),
                (Err(error), Some(Duration::ZERO)) => {
                    let issuer = format!("the issuer of {}", self.credentials.origin);
                    return Err(Error::unreachable(issuer, root_cause(&error)));
                }
                (Err(error), left) => {
                    tracing::info!("{} gave no new credentials: {}", self.credentials.origin, root_cause(&error));
                    held.refresh_at = SystemTime::now() + LONGEST_RETRY.min(left.unwrap_or(UNDATED_LIFE) / 2);
                }
            }
        }
        Ok(held.keys.clone())
    }
}
