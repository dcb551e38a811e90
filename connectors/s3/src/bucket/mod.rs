//! S3's operations on one bucket.

mod deletion;
mod listing;
mod multipart;
mod objects;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use futures::stream::{FuturesUnordered, StreamExt};
use howdah_hadoop::{FilePath, Result};

pub(crate) use self::listing::{Depth, Listing};
pub(crate) use self::multipart::MAX_PARTS;
pub(crate) use self::objects::{Condition, Head, NewObject, same_etag};
use crate::client::Client;
use crate::settings::Settings;
use crate::signing::Signer;

/// How many small requests one operation keeps in flight.
const CONCURRENT_REQUESTS: usize = 64;

pub(crate) struct Bucket {
    client: Client,
    /// Whether the server has shown that it takes the ETag in `If-Match` only without its quotes.
    wants_bare_etags: AtomicBool,
}

impl Bucket {
    pub(crate) async fn open(root: FilePath, settings: Settings) -> Result<Self> {
        Ok(Self { client: Client::open(root, settings).await?, wants_bare_etags: false.into() })
    }

    pub(crate) fn root(&self) -> &FilePath {
        &self.client.root
    }

    pub(crate) fn signer(&self) -> Arc<Signer> {
        self.client.signer.clone()
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.client.settings
    }
}

/// The exact key of `path`.
pub(crate) fn key(path: &FilePath) -> String {
    path.path()[1..].to_owned()
}

/// What the keys inside the folder `dir` start with.
pub(crate) fn prefix_of(dir: &FilePath) -> String {
    match &dir.path()[1..] {
        "" => String::new(),
        key => format!("{key}/"),
    }
}

/// Runs many requests at once, and gives their results in any order.
///
/// After a failure it starts no more, but waits for those in flight. It prefers a retryable error, so any other kind
/// means that S3 has answered every request.
pub(crate) async fn run_all<T>(requests: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    let mut waiting = requests.into_iter();
    let mut in_flight: FuturesUnordered<_> = waiting.by_ref().take(CONCURRENT_REQUESTS).collect();
    let (mut results, mut errors) = (Vec::new(), Vec::new());
    while let Some(outcome) = in_flight.next().await {
        match outcome {
            Ok(result) => results.push(result),
            Err(error) => errors.push(error),
        }
        if errors.is_empty() {
            in_flight.extend(waiting.next());
        }
    }
    errors.into_iter().min_by_key(|error| !error.is_retryable()).map_or(Ok(results), Err)
}

impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bucket").field("url", &self.client.url()).finish_non_exhaustive()
    }
}
