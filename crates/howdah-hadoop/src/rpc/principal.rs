//! Checks that a server is who the settings say. Any holder of a service key in the realm could answer otherwise.

use std::net::IpAddr;

use super::error::RpcError;
use crate::input::NamePattern;
use crate::{Configuration, Error, Result};

/// The Kerberos principals that a server may be. The default allows any, as Hadoop's default pattern does.
#[derive(Debug, Clone, Default)]
pub struct ServerPrincipal {
    key: String,
    rule: Option<Rule>,
}

#[derive(Debug, Clone)]
enum Rule {
    Matching(String, NamePattern),
    Named { service: String, host: String, realm: Option<String> },
}

/// The server as it was reached.
pub(super) struct Peer {
    pub(super) host: String,
    pub(super) address: IpAddr,
}

impl ServerPrincipal {
    /// Those that match the setting `KEY.pattern`, or else the one that `key` names, or else any.
    pub fn from_settings(conf: &Configuration, key: &str) -> Result<Self> {
        let pattern_key = format!("{key}.pattern");
        let rule = if let Some(glob) = conf.get_text(&pattern_key) {
            let pattern = NamePattern::new(&glob).map_err(|error| Error::setting(pattern_key, error))?;
            Some(Rule::Matching(glob, pattern))
        } else if let Some(principal) = conf.get_text(key) {
            let (name, realm) = principal.split_once('@').map_or((&*principal, None), |(name, at)| (name, Some(at)));
            let no_host = || Error::setting(key, format!("'{principal}' has no host; write it as {name}/_HOST@REALM"));
            let (service, host) = name.split_once('/').ok_or_else(no_host)?;
            Some(Rule::Named { service: service.to_owned(), host: host.to_owned(), realm: realm.map(str::to_owned) })
        } else {
            None
        };
        Ok(Self { key: key.to_owned(), rule })
    }

    /// `token` is the first of a login to `service` on `host`. This may wait for DNS.
    pub(super) fn check(&self, service: &str, host: &str, token: &[u8], peer: &Peer) -> Result<(), RpcError> {
        let (key, realm) = (&self.key, ticket_realm(token).unwrap_or_default());
        let found = format!("{service}/{host}@{realm}");
        let is_peer = || {
            let reverse = || dns_lookup::lookup_addr(&peer.address);
            host.eq_ignore_ascii_case(&peer.host) || reverse().is_ok_and(|name| host.eq_ignore_ascii_case(&name))
        };
        let expected = match &self.rule {
            None => return Ok(()),
            Some(Rule::Matching(_, pattern)) if pattern.matches(&found) => return Ok(()),
            Some(Rule::Matching(glob, _)) => format!("{key}.pattern allows only {glob}"),
            Some(Rule::Named { service: wanted_service, host: wanted_host, realm: wanted_realm }) => {
                if service == wanted_service
                    && wanted_realm.as_ref().is_none_or(|wanted| wanted == realm)
                    && if wanted_host == "_HOST" { is_peer() } else { host == wanted_host }
                {
                    return Ok(());
                }
                let (host, realm) =
                    (wanted_host.replace("_HOST", &peer.host), wanted_realm.as_deref().unwrap_or(realm));
                format!("{key} expects {wanted_service}/{host}@{realm}; if both are right, allow them in {key}.pattern")
            }
        };
        Err(RpcError::Login(format!("the server at {} is the Kerberos principal {found}, but {expected}", peer.host)))
    }
}

/// The realm that issued the ticket in a Kerberos initial token (RFC 4121, 4.1; RFC 4120, 5.3 and 5.5.1).
///
/// A server announces no realm, and GSSAPI names none when the KDC found it by referral.
fn ticket_realm(token: &[u8]) -> Option<&str> {
    const TOKEN_ID_LENGTH: usize = 2;
    const REQUEST_TO_REALM: [u8; 7] = [0x6e, 0x30, 0xa3, 0x61, 0x30, 0xa1, 0x1b];
    let (_, framed, _) = der_element(token)?;
    let (_, _mechanism, rest) = der_element(framed)?;
    let realm = REQUEST_TO_REALM.iter().try_fold(rest.get(TOKEN_ID_LENGTH..)?, |mut elements, wanted| {
        loop {
            let (tag, content, rest) = der_element(elements)?;
            if tag == *wanted {
                return Some(content);
            }
            elements = rest;
        }
    });
    str::from_utf8(realm?).ok()
}

/// The tag and content of the first element, and the bytes after it.
fn der_element(bytes: &[u8]) -> Option<(u8, &[u8], &[u8])> {
    let (&[tag, first], rest) = bytes.split_first_chunk()?;
    let (length, rest) = match first.checked_sub(0x80) {
        None => (first.into(), rest),
        Some(count) => {
            let (digits, rest) = rest.split_at_checked(count.into())?;
            (digits.iter().fold(0usize, |length, &digit| length << 8 | usize::from(digit)), rest)
        }
    };
    rest.split_at_checked(length).map(|(content, rest)| (tag, content, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_gives_its_realm_and_a_damaged_one_never_panics() {
        let wrap = |tag: u8, content: &[u8]| [&[tag, 0x82, 0, content.len() as u8], content].concat();
        let nest = |tags: &[u8], content: Vec<u8>| tags.iter().rev().fold(content, |inner, tag| wrap(*tag, &inner));
        let ticket = [vec![0xa0, 1, 5], nest(&[0xa1, 0x1b], b"A.COM".to_vec())].concat();
        let request = nest(&[0x6e, 0x30], [vec![0xa1, 1, 14], nest(&[0xa3, 0x61, 0x30], ticket)].concat());
        let token = wrap(0x60, &[&[6, 1, 42, 1, 0], &request[..]].concat());
        assert_eq!(ticket_realm(&token), Some("A.COM"));
        for at in 0..token.len() {
            assert_eq!(ticket_realm(&token[..at]), None);
            for byte in 0..=u8::MAX {
                ticket_realm(&[&token[..at], &[byte], &token[at + 1..]].concat());
            }
        }
    }
}
