//! Chooses whose credentials sign a bucket's requests, by S3A's list of providers.

use std::sync::Arc;

use howdah_hadoop::{Configuration, Error, Result};

use super::profile::ProfileChoice;
use super::role::Role;
use super::sources::{Sources, list};

pub(super) const PROVIDERS: &str = "aws.credentials.provider";
const ROLE_PROVIDERS: &str = "assumed.role.credentials.provider";

/// A profile with any of these has an identity.
const IDENTITY_IN_PROFILE: [&str; 5] =
    ["aws_access_key_id", "role_arn", "sso_session", "sso_start_url", "credential_process"];

/// Where credentials are to be had.
#[derive(Clone)]
pub(crate) struct Credentials {
    /// For messages.
    pub origin: String,
    pub source: Source,
}

#[derive(Clone)]
pub(crate) enum Source {
    Anonymous,
    Keys(aws_credential_types::Credentials),
    WebIdentity,
    /// With whether it may turn to the container's or the instance's role.
    Profile(ProfileChoice, bool),
    Container,
    Instance,
    /// With those who may assume it.
    Role(Role, Vec<Credentials>),
    /// Gives the newest keys that a task's driver has sent.
    Driver(Arc<dyn Fn() -> Option<aws_credential_types::Credentials> + Send + Sync>),
}

#[derive(Clone, Copy, PartialEq)]
enum Provider {
    Settings,
    Environment,
    WebIdentity,
    Profile,
    Anonymous,
    Container,
    Instance,
    Role,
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
            "AssumedRoleCredentialProvider" => &[Self::Role],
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

    fn provide(self, sources: &Sources, allows_metadata: bool) -> Result<Option<Credentials>> {
        let is_set = |name| sources.variable(name).is_some();
        let (origin, source, is_there) = match self {
            Self::Settings => {
                let access = sources.password_key("access.key")?;
                // A session token belongs to one key pair, so a bucket's own keys never take the shared one.
                let mut tokens = Configuration::s3a_keys(sources.bucket, "session.token");
                if access != "fs.s3a.access.key" {
                    tokens.pop();
                }
                let names = [access, sources.password_key("secret.key")?, sources.first_password(tokens)?];
                return static_keys(&names, |name| sources.value(name));
            }
            Self::Environment => {
                let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(String::from);
                return static_keys(&names, |name| sources.variable(name));
            }
            Self::Profile => {
                let (choice, profile) = (sources.profile_choice(), sources.profile.as_ref().map_err(Clone::clone)?);
                let has_identity = IDENTITY_IN_PROFILE.iter().any(|key| profile.get(key).is_some());
                (format!("the AWS profile {:?}", choice.name()), Source::Profile(choice, allows_metadata), has_identity)
            }
            Self::WebIdentity => {
                const FILE: &str = "AWS_WEB_IDENTITY_TOKEN_FILE";
                (FILE.to_owned(), Source::WebIdentity, is_set(FILE) && is_set("AWS_ROLE_ARN"))
            }
            Self::Anonymous => ("anonymous access".to_owned(), Source::Anonymous, true),
            Self::Role => {
                let role = Role::read(sources)?;
                (format!("the role {}", role.arn), Source::Role(role, find_in(ROLE_PROVIDERS, sources)?), true)
            }
            Self::Container => {
                let places = ["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"];
                ("the container's role".to_owned(), Source::Container, places.into_iter().any(is_set))
            }
            Self::Instance => {
                let disabled = sources.variable("AWS_EC2_METADATA_DISABLED").unwrap_or_default();
                ("the instance's role".to_owned(), Source::Instance, !disabled.eq_ignore_ascii_case("true"))
            }
        };
        Ok(is_there.then_some(Credentials { origin, source }))
    }
}

/// Reads an access key, a secret key and any session token, which go by `names` in that order.
fn static_keys(names: &[String; 3], get: impl Fn(&str) -> Option<String>) -> Result<Option<Credentials>> {
    let values = names.each_ref().map(|name| get(name));
    for (index, (name, value)) in names.iter().zip(&values).enumerate() {
        let Some(value) = value.as_ref().filter(|_| values[0].is_some()) else { continue };
        if value.starts_with("${") {
            return Err(Error::setting(name, "refers to a ${...} variable that is not set"));
        }
        // All but the secret key travel in HTTP headers.
        if index != 1 && !value.chars().all(|c| c.is_ascii_graphic()) {
            return Err(Error::setting(name, "holds a space, line break or other stray character"));
        }
    }
    match values {
        [None, None, _] => Ok(None),
        [Some(_), None, _] => Err(Error::setting(&names[1], format!("is not set, but {} is; set both", names[0]))),
        [None, Some(_), _] => Err(Error::setting(&names[0], format!("is not set, but {} is; set both", names[1]))),
        [Some(id), Some(secret), token] => {
            let keys = aws_credential_types::Credentials::new(id, secret, token, None, "settings");
            Ok(Some(Credentials { origin: names[0].clone(), source: Source::Keys(keys) }))
        }
    }
}

/// The first provider that has credentials, and so never none. Only asking tells whether an instance has a role, so
/// what would be next follows that one.
pub(super) fn find(sources: &Sources) -> Result<Vec<Credentials>> {
    find_in(PROVIDERS, sources)
}

fn find_in(setting: &str, sources: &Sources) -> Result<Vec<Credentials>> {
    let (key, classes) = (sources.key(setting), sources.get(setting).unwrap_or_default());
    let mapping = sources.get("aws.credentials.provider.mapping").unwrap_or_default();
    let named = |class| {
        let mapped = list(&mapping).filter_map(|pair| pair.split_once('=')).find(|(from, _)| from.trim() == class);
        let class = mapped.map_or(class, |(_, to)| to.trim());
        Provider::named(class).filter(|chain| setting == PROVIDERS || *chain != [Provider::Role]).ok_or(class)
    };
    let mut chains: Vec<_> = list(&classes).map(named).collect();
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
    let is_metadata = |provider: &Provider| matches!(provider, Provider::Container | Provider::Instance);
    let allows_metadata = chains.iter().flatten().any(|chain| chain.iter().any(is_metadata));
    let mut found = Vec::new();
    for chain in chains {
        let chain = match chain {
            Ok(chain) => chain,
            Err(_) if !found.is_empty() => break,
            // Skipping an unknown provider could sign as somebody else.
            Err(class) => {
                let fix = "export its credentials as AWS_* variables, and unset this";
                return Err(Error::setting(&key, format!("Howdah cannot run {class} here; {fix}")));
            }
        };
        for provider in chain {
            let Some(credentials) = provider.provide(sources, allows_metadata)? else { continue };
            found.push(credentials);
            if *provider != Provider::Instance {
                return Ok(found);
            }
        }
    }
    let none = || Error::denied(format!("s3a://{}", sources.bucket), format!("no credentials were found; {fix}"));
    Some(found).filter(|found| !found.is_empty()).ok_or_else(none)
}
