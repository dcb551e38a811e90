//! Login with a token, by SASL's DIGEST-MD5 mechanism (RFC 2831).

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::{Digest as _, Md5};
use regex::Regex;

use super::digest_layer::Layer;
use super::protection::Protection;
use crate::credentials::Token;
use crate::{Error, Result};

pub(super) struct Digest {
    /// For messages.
    service: String,
    user: String,
    password: String,
    uri: String,
    client_nonce: String,
    /// What the server must say to prove that it knows the password too, and what follows if it does.
    awaited: Option<(String, Protection, [u8; 16])>,
}

pub(super) enum Step {
    Respond(Vec<u8>),
    Complete(Protection, Box<Layer>),
}

impl Digest {
    pub(super) fn new(token: &Token, uri: String) -> Self {
        Self {
            service: format!("the service of a {} token", token.kind),
            user: STANDARD.encode(&token.identifier),
            password: STANDARD.encode(&token.password),
            uri,
            client_nonce: uuid::Uuid::new_v4().simple().to_string(),
            awaited: None,
        }
    }

    pub(super) fn step(&mut self, challenge: &[u8], accepted: &[Protection]) -> Result<Step> {
        let challenge = String::from_utf8_lossy(challenge);
        match self.awaited.take() {
            None if challenge.is_empty() => Ok(Step::Respond(Vec::new())),
            None => self.respond(&challenge, accepted).map(|response| Step::Respond(response.into_bytes())),
            Some((proof, level, key)) if directive(&challenge, "rspauth") == Some(&proof) => {
                Ok(Step::Complete(level, Box::new(Layer::new(&key, level == Protection::Privacy))))
            }
            Some(_) => Err(Error::denied(&self.service, "the server could not prove that it issued the token")),
        }
    }

    fn respond(&mut self, challenge: &str, accepted: &[Protection]) -> Result<String> {
        let Self { service, user, password, uri, client_nonce, .. } = &*self;
        let nonce = directive(challenge, "nonce");
        let nonce = nonce.ok_or_else(|| Error::denied(service, "the server's challenge is not DIGEST-MD5"))?;
        let realm = directive(challenge, "realm").unwrap_or_default();
        let lists = |name, default, wanted| {
            directive(challenge, name).unwrap_or(default).split(',').any(|item| item.trim() == wanted)
        };
        let level = Protection::choose(service, accepted, |level| {
            lists("qop", "auth", level.qop()) && (level != Protection::Privacy || lists("cipher", "", "3des"))
        })?;

        let qop = level.qop();
        let secret = Md5::digest(format!("{user}:{realm}:{password}"));
        let key: [u8; 16] = Md5::digest([&secret[..], format!(":{nonce}:{client_nonce}").as_bytes()].concat()).into();
        let body = if level == Protection::Authentication { "" } else { ":00000000000000000000000000000000" };
        let proof = |method: &str| {
            let request = hex(Md5::digest(format!("{method}:{uri}{body}")).into());
            hex(Md5::digest(format!("{}:{nonce}:00000001:{client_nonce}:{qop}:{request}", hex(key))).into())
        };
        let cipher = if level == Protection::Privacy { ",cipher=\"3des\"" } else { "" };
        let response = format!(
            "charset=utf-8,username=\"{user}\",realm=\"{realm}\",nonce=\"{nonce}\",nc=00000001,\
             cnonce=\"{client_nonce}\",digest-uri=\"{uri}\",maxbuf=16777215,response={},qop={qop}{cipher}",
            proof("AUTHENTICATE")
        );
        self.awaited = Some((proof(""), level, key));
        Ok(response)
    }
}

fn hex(digest: [u8; 16]) -> String {
    format!("{:032x}", u128::from_be_bytes(digest))
}

/// The value of `name` in a list such as `a="b,c",d=e`.
fn directive<'a>(list: &'a str, name: &str) -> Option<&'a str> {
    static DIRECTIVE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"([a-z-]+)=(?:"([^"]*)"|([^,]*))"#).expect("the pattern is valid"));
    let found = DIRECTIVE.captures_iter(list).find(|found| &found[1] == name)?;
    Some(found.get(2).or(found.get(3))?.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The exchange in section 4 of the RFC.
    fn example() -> Digest {
        let mut digest = Digest::new(&Token::default(), "imap/elwood.innosoft.com".into());
        (digest.user, digest.password, digest.client_nonce) =
            ("chris".into(), "secret".into(), "OA6MHXh6VqTrRk".into());
        digest
    }

    const CHALLENGE: &[u8] = br#"realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",qop="auth",algorithm=md5-sess"#;

    #[test]
    fn each_side_proves_that_it_knows_the_password() {
        for (proof, is_right) in [("rspauth=ea40f60335c427b5527b84dbabcdfffd", true), ("rspauth=0", false), ("", false)]
        {
            let (mut digest, accepted) = (example(), [Protection::Privacy, Protection::Authentication]);
            let Ok(Step::Respond(response)) = digest.step(CHALLENGE, &accepted) else { panic!("no response") };
            let response = String::from_utf8(response).unwrap();
            assert_eq!(directive(&response, "response"), Some("d388dad90d4bbd760a152321f2143af7"));
            assert_eq!(matches!(digest.step(proof.as_bytes(), &accepted), Ok(Step::Complete(..))), is_right);
        }
    }

    #[test]
    fn less_protection_than_is_demanded_is_refused() {
        assert!(matches!(example().step(CHALLENGE, &[Protection::Privacy]), Err(Error::Denied { .. })));
    }
}
