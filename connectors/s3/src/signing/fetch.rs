//! Has `aws-config` fetch credentials.
//!
//! Its default chain is never used, since that ends at the metadata address.

use std::time::{Duration, SystemTime};

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials as Keys;
use aws_credential_types::credential_fn::provide_credentials_fn;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{self, ProvideCredentials, SharedCredentialsProvider};
use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::{Builder, Connector};
use aws_smithy_runtime_api::client::http::SharedHttpClient;

use crate::settings::{Credentials, ProfileChoice, Role, Source};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

/// The first of `candidates` that gives keys, with those; or else the first, with why it gave none.
pub(super) async fn first_of<'a>(
    candidates: &'a [Credentials],
    region: &str,
) -> (&'a Credentials, Result<Option<Keys>, CredentialsError>) {
    let first = fetch(&candidates[0].source, region).await;
    for next in candidates.iter().skip(1).filter(|_| first.is_err()) {
        if let Ok(keys) = fetch(&next.source, region).await {
            return (next, Ok(keys));
        }
    }
    (&candidates[0], first)
}

/// `None` for anonymous access. Files are read anew each time, since other tools rewrite them.
pub(super) async fn fetch(source: &Source, region: &str) -> Result<Option<Keys>, CredentialsError> {
    let keys = match source {
        Source::Anonymous => return Ok(None),
        Source::Keys(keys) => Ok(keys.clone()),
        Source::Driver(newest) => newest().ok_or_else(CredentialsError::not_loaded_no_source),
        Source::WebIdentity => {
            let provider = WebIdentityTokenCredentialsProvider::builder().configure(&for_services(region)).build();
            provider.provide_credentials().await
        }
        Source::Profile(choice, allows_metadata) => from_profile(choice, *allows_metadata, region).await,
        Source::Container => container().provide_credentials().await,
        Source::Instance => instance().provide_credentials().await,
        Source::Role(role, holders) => {
            let unsigned = || CredentialsError::invalid_configuration("anonymous access cannot assume a role");
            assume(role, Box::pin(first_of(holders, region)).await.1?.ok_or_else(unsigned)?, region).await
        }
    };
    keys.map(Some)
}

async fn from_profile(choice: &ProfileChoice, allows_metadata: bool, region: &str) -> provider::Result {
    let profile = choice.load().await.map_err(CredentialsError::invalid_configuration)?;
    let refusal = provide_credentials_fn(|| async {
        Err(CredentialsError::invalid_configuration(
            "its credential_source is a metadata address, which is called only if the list of providers has \
             IAMInstanceCredentialsProvider too",
        ))
    });
    let [container, instance] = match allows_metadata {
        true => [SharedCredentialsProvider::new(container()), SharedCredentialsProvider::new(instance())],
        false => [SharedCredentialsProvider::new(refusal), SharedCredentialsProvider::new(refusal)],
    };
    let provider = ProfileFileCredentialsProvider::builder()
        .configure(&for_services(region))
        .profile_files(profile.files)
        .profile_name(choice.name())
        .with_custom_provider("EcsContainer", container)
        .with_custom_provider("Ec2InstanceMetadata", instance)
        .build();
    provider.provide_credentials().await
}

/// Asks STS itself, since `aws-config`'s provider refuses MinIO's answer for its empty ARN.
async fn assume(role: &Role, holder: Keys, region: &str) -> provider::Result {
    let mut sts = aws_sdk_sts::Config::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new(role.region.as_deref().unwrap_or(region).to_owned()))
        .credentials_provider(holder)
        .http_client(http(ProxyConfig::from_env()))
        .timeout_config(timeouts());
    sts.set_endpoint_url(role.endpoint.as_ref().map(ToString::to_string));
    let request = aws_sdk_sts::Client::from_conf(sts.build())
        .assume_role()
        .role_arn(&role.arn)
        .role_session_name(&role.session_name)
        .duration_seconds(role.session_length.as_secs().try_into().unwrap_or(i32::MAX))
        .set_policy(role.policy.clone())
        .set_external_id(role.external_id.clone());
    let answer = request.send().await.map_err(CredentialsError::provider_error)?;
    let keys = answer.credentials.ok_or_else(|| CredentialsError::unhandled("STS answered without keys"))?;
    let expiry = SystemTime::try_from(keys.expiration).ok();
    Ok(Keys::new(keys.access_key_id, keys.secret_access_key, Some(keys.session_token), expiry, "role"))
}

fn container() -> EcsCredentialsProvider {
    EcsCredentialsProvider::builder().configure(&for_metadata()).build()
}

fn instance() -> ImdsCredentialsProvider {
    ImdsCredentialsProvider::builder().configure(&for_metadata()).build()
}

/// For STS and SSO. As in S3A, `fs.s3a.proxy.host` plays no part.
fn for_services(region: &str) -> ProviderConfig {
    ProviderConfig::without_region()
        .with_region(Some(Region::new(region.to_owned())))
        .with_http_client(http(ProxyConfig::from_env()))
        .with_timeout_config(timeouts())
}

/// A role is issued on this machine's own link. A proxy would answer with its role, or overhear ours.
fn for_metadata() -> ProviderConfig {
    ProviderConfig::without_region().with_http_client(http(ProxyConfig::disabled()))
}

fn timeouts() -> TimeoutConfig {
    TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT).operation_attempt_timeout(REQUEST_TIMEOUT).build()
}

fn http(proxy: ProxyConfig) -> SharedHttpClient {
    Builder::new().build_with_connector_fn(move |settings, _| {
        let mut connector = Connector::builder().proxy_config(proxy.clone()).sleep_impl(TokioSleep::new());
        connector.set_connector_settings(settings.cloned());
        connector.tls_provider(Provider::Rustls(CryptoMode::Ring)).build()
    })
}
