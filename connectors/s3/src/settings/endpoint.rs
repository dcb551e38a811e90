//! Works out the URL and the region of a bucket.

use howdah_hadoop::{Error, Result};
use url::Url;

use super::sources::Sources;

/// Where a bucket is served.
#[derive(Debug)]
pub(crate) struct Endpoint {
    /// `None` for AWS's own endpoint in the bucket's region.
    pub url: Option<Url>,
    /// `None` if nothing names it.
    pub region: Option<String>,
    path_style: bool,
}

impl Endpoint {
    pub(super) fn find(sources: &Sources) -> Result<Self> {
        let in_profile =
            |key: &str| Some((format!("{key} in the AWS profile"), sources.profile.as_ref().ok()?.get(key)?));
        let variable = |name: &str| Some((name.to_owned(), sources.variable(name)?));
        let setting = |name: &str| Some((sources.key(name), sources.get(name)?));

        let from_settings = setting("endpoint");
        let named = from_settings.clone().or_else(|| {
            ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"]
                .into_iter()
                .find_map(variable)
                .or_else(|| in_profile("endpoint_url"))
        });
        let scheme = if sources.flag("connection.ssl.enabled")?.unwrap_or(true) { "https" } else { "http" };
        let url = named.map(|(key, text)| parse_url(&key, &text, scheme)).transpose()?;
        let url = url.filter(|url| url.domain() != Some("s3.amazonaws.com"));
        let domain = url.as_ref().map_or(Some("s3.amazonaws.com"), Url::domain);

        let region = setting("endpoint.region")
            // These two tell S3A to look elsewhere.
            .filter(|(_, name)| name != "sdk" && name != "ec2")
            .or_else(|| Some((sources.key("endpoint"), region_in(domain?)?.to_owned())))
            .or_else(|| ["AWS_REGION", "AWS_DEFAULT_REGION"].into_iter().find_map(variable))
            .or_else(|| in_profile("region"));
        let region = match region {
            Some((_, name)) if is_region(&name) => Some(name),
            Some((key, name)) => {
                return Err(Error::setting(key, format!("{name:?} is not a region, such as us-east-1")));
            }
            None => None,
        };

        // An address has no subdomains, and no certificate covers a bucket whose name has dots.
        let fits_in_host = domain.is_some() && sources.bucket.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
        let usually_in_host = domain.is_some_and(|domain| {
            domain.contains(".amazonaws.com") || (from_settings.is_some() && domain.contains('.'))
        });
        let path_style = !fits_in_host || sources.flag("path.style.access")?.unwrap_or(!usually_in_host);
        Ok(Self { url, region, path_style })
    }

    /// The URL below which the bucket's keys lie, with no trailing slash.
    pub(crate) fn bucket_url(&self, bucket: &str, region: &str) -> String {
        let base = match &self.url {
            Some(url) => url.as_str().trim_end_matches('/').to_owned(),
            None if region.starts_with("cn-") => format!("https://s3.{region}.amazonaws.com.cn"),
            None => format!("https://s3.{region}.amazonaws.com"),
        };
        if self.path_style { format!("{base}/{bucket}") } else { base.replacen("://", &format!("://{bucket}."), 1) }
    }
}

/// Whether `name` is safe to put in a host name and a signature.
pub(crate) fn is_region(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

pub(super) fn parse_url(key: &str, text: &str, default_scheme: &str) -> Result<Url> {
    let full = if text.contains("://") { text.to_owned() } else { format!("{default_scheme}://{text}") };
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.password().is_none()
            && url.query().or(url.fragment()).is_none()
            && url.as_str().parse::<http::Uri>().is_ok()
    };
    // The text is not repeated, because it may hold a password.
    Url::parse(&full)
        .ok()
        .filter(is_plain)
        .ok_or_else(|| Error::setting(key, "is not an endpoint; write https://HOST or http://HOST:PORT"))
}

/// The region in one of AWS's host names, such as `s3.eu-west-1.amazonaws.com`.
fn region_in(domain: &str) -> Option<&str> {
    let labels = domain.trim_end_matches(".cn").strip_suffix(".amazonaws.com")?;
    let label = labels.trim_end_matches(".vpce").rsplit('.').next()?.trim_start_matches("s3-");
    (label.matches('-').count() >= 2).then_some(label)
}
