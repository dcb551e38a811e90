//! Gives a driver's access to a bucket to its tasks, as a token, since their machines have none of its files.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use aws_credential_types::Credentials as Keys;
use howdah_hadoop::security::{Keyring, Token, TokenIssuer};
use howdah_hadoop::{Error, Result};
use serde::{Deserialize, Serialize};

use super::signer::{Signer, UNDATED_LIFE};
use crate::settings::{Credentials, Endpoint, Source};

const TOKEN_KIND: &str = "HOWDAH_S3_1";

/// What a token holds.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Shared {
    /// An access key, its secret, and any session token. `None` where tasks use their own machine's role.
    keys: Option<(String, String, Option<String>)>,
    expires: SystemTime,
    origin: String,
    /// The variables that would lead a task to the driver's endpoint.
    pub variables: BTreeMap<String, String>,
    /// What the driver found in key stores.
    pub stored: BTreeMap<String, String>,
}

fn token_name(bucket: &str) -> String {
    format!("s3a://{bucket}")
}

impl Shared {
    /// What this process was given for `bucket`.
    pub(crate) fn find(keyring: &Keyring, bucket: &str) -> Option<Self> {
        serde_json::from_slice(&keyring.token(TOKEN_KIND, &[token_name(bucket)])?.password).ok()
    }

    /// The driver's keys, which are looked up anew for each request.
    pub(crate) fn credentials(&self, keyring: &Keyring, bucket: &str) -> Option<Credentials> {
        let (keyring, bucket) = (keyring.clone(), bucket.to_owned());
        let newest = move || {
            let (id, secret, token) = Self::find(&keyring, &bucket)?.keys?;
            Some(Keys::new(id, secret, token, None, "driver"))
        };
        let origin = format!("{}, in the driver", self.origin);
        self.keys.is_some().then(|| Credentials { origin, source: Source::Driver(Arc::new(newest)) })
    }
}

pub(crate) struct Sharer {
    bucket: String,
    signer: Arc<Signer>,
    without_keys: Shared,
}

impl Sharer {
    pub(crate) fn new(
        bucket: &str,
        signer: Arc<Signer>,
        endpoint: &Endpoint,
        stored: BTreeMap<String, String>,
    ) -> Self {
        let url = endpoint.url.as_ref().map_or("s3.amazonaws.com", |url| url.as_str());
        let mut variables = BTreeMap::from([("AWS_ENDPOINT_URL_S3".to_owned(), url.to_owned())]);
        variables.extend(endpoint.region.clone().map(|region| ("AWS_REGION".to_owned(), region)));
        let origin = signer.credentials.origin.clone();
        let without_keys = Shared { keys: None, expires: SystemTime::UNIX_EPOCH, origin, variables, stored };
        Self { bucket: bucket.to_owned(), signer, without_keys }
    }
}

#[async_trait]
impl TokenIssuer for Sharer {
    fn name(&self) -> String {
        token_name(&self.bucket)
    }

    async fn issue(&self, _renewer: &str) -> Result<Option<Token>> {
        let keys = match self.signer.credentials.source {
            Source::Container | Source::Instance => None,
            _ => self.signer.keys().await?,
        };
        let expires = keys.as_ref().and_then(Keys::expiry).unwrap_or_else(|| SystemTime::now() + UNDATED_LIFE);
        let keys = keys
            .map(|it| (it.access_key_id().into(), it.secret_access_key().into(), it.session_token().map(Into::into)));
        let password =
            serde_json::to_vec(&Shared { keys, expires, ..self.without_keys.clone() }).map_err(Error::other)?;
        Ok(Some(Token { identifier: Vec::new(), password, kind: TOKEN_KIND.to_owned(), service: self.name() }))
    }

    async fn renew(&self, token: &Token) -> Result<SystemTime> {
        Ok(serde_json::from_slice::<Shared>(&token.password).map_err(Error::other)?.expires)
    }

    async fn cancel(&self, _token: &Token) -> Result<()> {
        Ok(())
    }
}
