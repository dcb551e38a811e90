//! The `fs.s3a.assumed.role` settings.

use std::time::Duration;

use howdah_hadoop::security::User;
use howdah_hadoop::{Error, Result};
use url::Url;

use super::endpoint::parse_url;
use super::sources::Sources;

#[derive(Clone)]
pub(crate) struct Role {
    pub arn: String,
    pub session_name: String,
    pub session_length: Duration,
    pub policy: Option<String>,
    pub external_id: Option<String>,
    /// `None` for AWS's own STS.
    pub endpoint: Option<Url>,
    /// `None` for the bucket's.
    pub region: Option<String>,
}

impl Role {
    pub(super) fn read(sources: &Sources) -> Result<Self> {
        let get = |name: &str| sources.get(&format!("assumed.role.{name}"));
        let unset = || Error::setting(sources.key("assumed.role.arn"), "is not set, though a provider is to assume it");
        let session_name = match get("session.name") {
            Some(name) => name,
            None => {
                User::new(sources.conf)?.name().replace(|c: char| !c.is_ascii_alphanumeric() && !",.@".contains(c), "-")
            }
        };
        // Unlike S3A's other times, a bare number counts seconds.
        let session_length = match get("session.duration").map(|text| text.parse()) {
            Some(Ok(seconds)) => Duration::from_secs(seconds),
            _ => sources.duration("assumed.role.session.duration")?.unwrap_or(Duration::from_secs(30 * 60)),
        };
        let variable = |name: &str| Some((name.to_owned(), sources.variable(name)?));
        let endpoint = get("sts.endpoint").map(|text| (sources.key("assumed.role.sts.endpoint"), text));
        let endpoint = endpoint.or_else(|| ["AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"].into_iter().find_map(variable));
        let endpoint = endpoint.map(|(key, text)| parse_url(&key, &text, "https")).transpose()?;
        Ok(Self {
            arn: get("arn").ok_or_else(unset)?,
            session_name,
            session_length,
            policy: get("policy"),
            external_id: get("external.id"),
            // The global name takes requests for one region only. The region's own serves as well.
            endpoint: endpoint.filter(|url| url.domain() != Some("sts.amazonaws.com")),
            region: get("sts.endpoint.region"),
        })
    }
}
