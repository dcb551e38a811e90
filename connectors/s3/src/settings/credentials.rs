//! Chooses whose credentials sign a bucket's requests.

use howdah_hadoop::{Configuration, Error, Result};
use object_store::aws::AmazonS3ConfigKey as Key;

use super::profile::Profile;
use super::{Sources, list};

pub(super) const PROVIDERS: &str = "aws.credentials.provider";

/// Profile keys that choose an identity in a way this client cannot follow.
const UNSUPPORTED_IN_PROFILE: [&str; 4] = ["role_arn", "sso_session", "sso_start_url", "credential_process"];

/// The credentials that were found. It holds secrets, so it has no `Debug`.
pub(crate) struct Credentials {
    /// Where they came from, for messages.
    pub origin: String,
    /// Options for the client. With none at all, it asks the instance metadata address.
    pub options: Vec<(Key, String)>,
}

#[derive(Clone, Copy)]
enum Provider {
    Settings,
    Environment,
    WebIdentity,
    Profile,
    Anonymous,
    Container,
    Instance,
}

impl Provider {
    /// What is tried when the settings name no provider. None of these calls a metadata address.
    const DEFAULT: &[Self] = &[Self::Settings, Self::Environment, Self::WebIdentity, Self::Profile];

    /// The providers that a Java class of S3A or of either AWS SDK stands for.
    fn named(class: &str) -> Option<&'static [Self]> {
        Some(match class.rsplit('.').next()? {
            "SimpleAWSCredentialsProvider" | "TemporaryAWSCredentialsProvider" => &[Self::Settings],
            "EnvironmentVariableCredentialsProvider" => &[Self::Environment],
            "WebIdentityTokenCredentialsProvider" | "WebIdentityTokenFileCredentialsProvider" => &[Self::WebIdentity],
            "ProfileCredentialsProvider" | "ProfileAWSCredentialsProvider" => &[Self::Profile],
            "AnonymousAWSCredentialsProvider" | "AnonymousCredentialsProvider" => &[Self::Anonymous],
            "ContainerCredentialsProvider" => &[Self::Container],
            "InstanceProfileCredentialsProvider" => &[Self::Instance],
            "IAMInstanceCredentialsProvider" | "EC2ContainerCredentialsProviderWrapper" => {
                &[Self::Container, Self::Instance]
            }
            "DefaultAWSCredentialsProviderChain" | "DefaultCredentialsProvider" => {
                &[Self::Environment, Self::WebIdentity, Self::Profile, Self::Container, Self::Instance]
            }
            _ => return None,
        })
    }

    fn provide(self, sources: &Sources) -> Result<Option<Credentials>> {
        let variable = |name| sources.variable(name);
        let found = |origin: &str, options| Some(Credentials { origin: origin.to_owned(), options });
        Ok(match self {
            Self::Settings => {
                let access = sources.password_key("access.key")?;
                // A session token belongs to one key pair, so a bucket's own keys never take the shared one.
                let mut tokens = Configuration::s3a_keys(sources.bucket, "session.token");
                if access != "fs.s3a.access.key" {
                    tokens.pop();
                }
                let names = [access, sources.password_key("secret.key")?, sources.first_password(tokens)?];
                static_keys(&names[0], &names, |name| sources.value(name))?
            }
            Self::Environment => {
                let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(String::from);
                static_keys(&names[0], &names, |name| sources.variable(name))?
            }
            Self::Profile => {
                let profile = Profile::load(sources)?;
                let origin = format!("the AWS profile {:?}", profile.name);
                if let Some(key) = UNSUPPORTED_IN_PROFILE.iter().find(|key| profile.get(key).is_some()) {
                    return Err(Error::invalid(format!(
                        "{origin} uses {key}, which Howdah does not support; \
                         run eval \"$(aws configure export-credentials --format env)\" first"
                    )));
                }
                let names = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"].map(String::from);
                static_keys(&origin, &names, |name| profile.get(name))?
            }
            Self::WebIdentity => {
                variable("AWS_WEB_IDENTITY_TOKEN_FILE").zip(variable("AWS_ROLE_ARN")).and_then(|(file, role)| {
                    let mut options = vec![(Key::WebIdentityTokenFile, file), (Key::RoleArn, role)];
                    options.extend(variable("AWS_ROLE_SESSION_NAME").map(|name| (Key::RoleSessionName, name)));
                    options.extend(variable("AWS_ENDPOINT_URL_STS").map(|url| (Key::StsEndpoint, url)));
                    found("AWS_WEB_IDENTITY_TOKEN_FILE", options)
                })
            }
            Self::Anonymous => found("anonymous access", vec![(Key::SkipSignature, "true".to_owned())]),
            Self::Container => {
                let task = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
                    .map(|uri| vec![(Key::ContainerCredentialsRelativeUri, uri)]);
                let pod = variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")
                    .zip(variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"))
                    .map(|(uri, file)| {
                        vec![(Key::ContainerCredentialsFullUri, uri), (Key::ContainerAuthorizationTokenFile, file)]
                    });
                task.or(pod).and_then(|options| found("the container's role", options))
            }
            Self::Instance
                if variable("AWS_EC2_METADATA_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) =>
            {
                None
            }
            Self::Instance => {
                let endpoint = variable("AWS_EC2_METADATA_SERVICE_ENDPOINT");
                let options = endpoint.map(|url| (Key::MetadataEndpoint, url.trim_end_matches('/').to_owned()));
                found("the instance's role", options.into_iter().collect())
            }
        })
    }
}

/// Reads an access key, a secret key and any session token, which go by `names` in that order.
fn static_keys(origin: &str, names: &[String; 3], get: impl Fn(&str) -> Option<String>) -> Result<Option<Credentials>> {
    let values = names.each_ref().map(|name| get(name));
    match values {
        [None, None, _] => return Ok(None),
        [Some(_), None, _] => {
            return Err(Error::setting(&names[1], format!("is not set, but {} is; set both", names[0])));
        }
        [None, Some(_), _] => {
            return Err(Error::setting(&names[0], format!("is not set, but {} is; set both", names[1])));
        }
        [Some(_), Some(_), _] => {}
    }
    let mut options = Vec::new();
    for ((name, value), key) in names.iter().zip(values).zip([Key::AccessKeyId, Key::SecretAccessKey, Key::Token]) {
        let Some(value) = value else { continue };
        if value.starts_with("${") {
            return Err(Error::setting(name, "refers to a ${...} variable that is not set"));
        }
        // These two travel in HTTP headers.
        if key != Key::SecretAccessKey && !value.chars().all(|c| c.is_ascii_graphic()) {
            return Err(Error::setting(name, "holds a space, line break or other stray character"));
        }
        options.push((key, value));
    }
    Ok(Some(Credentials { origin: origin.to_owned(), options }))
}

impl Credentials {
    /// Takes the first provider that has credentials.
    pub(super) fn find(sources: &Sources) -> Result<Self> {
        let key = sources.key(PROVIDERS);
        let classes = sources.get(PROVIDERS).unwrap_or_default();
        let mut chains = Vec::new();
        let mapping = sources.get("aws.credentials.provider.mapping").unwrap_or_default();
        for class in list(&classes) {
            let mapped = list(&mapping).filter_map(|pair| pair.split_once('=')).find(|(from, _)| from.trim() == class);
            let class = mapped.map_or(class, |(_, to)| to.trim());
            chains.push(Provider::named(class).ok_or(class));
        }
        let fix = if chains.is_empty() {
            chains.push(Ok(Provider::DEFAULT));
            format!(
                "set fs.s3a.access.key and fs.s3a.secret.key, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or \
                 AWS_PROFILE; or set {key} to IAMInstanceCredentialsProvider for this machine's role, or to \
                 AnonymousAWSCredentialsProvider for a public bucket"
            )
        } else {
            format!("no provider in {key} has any; give them keys, or unset it")
        };
        for chain in chains {
            // Skipping an unknown provider could sign as somebody else.
            let chain = chain.map_err(|class| {
                Error::setting(
                    &key,
                    format!("Howdah cannot run {class}; export its credentials as AWS_* variables, and unset this"),
                )
            })?;
            for provider in chain {
                if let Some(credentials) = provider.provide(sources)? {
                    return Ok(credentials);
                }
            }
        }
        Err(Error::denied(format!("s3a://{}", sources.bucket), format!("no credentials were found; {fix}")))
    }
}
