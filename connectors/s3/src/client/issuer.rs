//! Gets credentials from the service that issues them, and renews them.

use std::time::Duration;

use howdah_hadoop::{Error, Result};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsCredentialProvider};
use object_store::client::{HttpClient, HttpConnector};
use object_store::{ClientOptions, RetryConfig};

use crate::settings::Credentials;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const RETRIES: usize = 3;

#[derive(Debug)]
struct Connection(HttpClient);

impl HttpConnector for Connection {
    fn connect(&self, _options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(self.0.clone())
    }
}

/// `None` for anonymous access. As in S3A, `fs.s3a.proxy.host` plays no part.
pub(super) fn provider(credentials: &Credentials, region: &str) -> Result<Option<AwsCredentialProvider>> {
    let has = |wanted| credentials.options.iter().any(|(key, _)| *key == wanted);
    if has(AmazonS3ConfigKey::SkipSignature) {
        return Ok(None);
    }
    let unusable =
        |error: &dyn std::error::Error| Error::invalid(format!("cannot use {}: {error}", credentials.origin));
    let http = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).timeout(REQUEST_TIMEOUT);
    let http = if has(AmazonS3ConfigKey::WebIdentityTokenFile) {
        http.https_only(true)
    } else {
        // A role is issued on this machine's own link. A proxy would answer with its role, or overhear ours.
        // Certificates are slow to load, and only a pod's issuer can need them.
        http.no_proxy().tls_built_in_root_certs(has(AmazonS3ConfigKey::ContainerCredentialsFullUri))
    };
    let http = HttpClient::new(http.build().map_err(|error| unusable(&error))?);

    // `object_store` hands out its providers only as part of a store.
    let builder = AmazonS3Builder::new()
        .with_bucket_name("unused")
        .with_region(region)
        .with_retry(RetryConfig { max_retries: RETRIES, ..RetryConfig::default() })
        .with_http_connector(Connection(http));
    let builder = credentials.options.iter().fold(builder, |builder, (key, value)| builder.with_config(*key, value));
    Ok(Some(builder.build().map_err(|error| unusable(&error))?.credentials().clone()))
}
