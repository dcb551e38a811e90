//! How well a connection is protected after its login.

use serde::{Deserialize, Serialize};

use crate::{Configuration, Error, Result};

/// A level of `hadoop.rpc.protection` and its like. Its value is its bit in GSSAPI's negotiation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Protection {
    /// Only the login is protected.
    Authentication = 1,
    /// Every message is signed.
    Integrity = 2,
    /// Every message is encrypted too.
    Privacy = 4,
}

impl Protection {
    const STRONGEST_FIRST: [Self; 3] = [Self::Privacy, Self::Integrity, Self::Authentication];

    /// The levels that the setting `key` allows, best first. Unset, it allows all.
    pub fn accepted(conf: &Configuration, key: &str) -> Result<Vec<Self>> {
        let level = |name: &String| match name.to_ascii_lowercase().as_str() {
            "authentication" | "auth" => Ok(Self::Authentication),
            "integrity" | "auth-int" => Ok(Self::Integrity),
            "privacy" | "auth-conf" => Ok(Self::Privacy),
            _ => Err(Error::setting(key, format!("'{name}' is not authentication, integrity or privacy"))),
        };
        let names = conf.get_list(key);
        if names.is_empty() { Ok(Self::STRONGEST_FIRST.to_vec()) } else { names.iter().map(level).collect() }
    }

    /// Its name in DIGEST-MD5.
    pub(super) fn qop(self) -> &'static str {
        match self {
            Self::Authentication => "auth",
            Self::Integrity => "auth-int",
            Self::Privacy => "auth-conf",
        }
    }

    /// The first of `accepted` that `service` offers.
    pub(super) fn choose(service: &str, accepted: &[Self], is_offered: impl Fn(Self) -> bool) -> Result<Self> {
        accepted.iter().copied().find(|level| is_offered(*level)).ok_or_else(|| {
            let offered: Vec<_> = Self::STRONGEST_FIRST.into_iter().filter(|level| is_offered(*level)).collect();
            Error::denied(
                service,
                format!(
                    "it offers the protection {offered:?}, and hadoop.rpc.protection or the service's own setting \
                     allows {accepted:?}; use the cluster's own value"
                ),
            )
        })
    }
}
