//! A set of tokens and secrets, and Hadoop's two formats for a file of them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use prost::Message;

use super::token::{Token, read_bytes, read_text};
use crate::{Error, Result, varint};

const MAGIC: &[u8] = b"HDTS";
const WRITABLE: u8 = 0;
const PROTOBUF: u8 = 1;

/// Tokens and secrets by name, as in Hadoop's class of the same name. `Debug` shows only the names.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Credentials {
    pub(super) tokens: BTreeMap<String, Token>,
    pub(super) secrets: BTreeMap<String, Vec<u8>>,
}

#[derive(Message)]
struct Stored {
    #[prost(message, repeated, tag = "1")]
    tokens: Vec<Entry>,
    #[prost(message, repeated, tag = "2")]
    secrets: Vec<Entry>,
}

#[derive(Message)]
struct Entry {
    #[prost(string, required, tag = "1")]
    name: String,
    #[prost(message, optional, tag = "2")]
    token: Option<Token>,
    #[prost(bytes = "vec", required, tag = "3")]
    secret: Vec<u8>,
}

impl Credentials {
    /// Reads the contents of a token file, in either of Hadoop's formats.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let parsed = match bytes.strip_prefix(MAGIC) {
            Some([WRITABLE, rest @ ..]) => Self::from_writable(rest),
            Some([PROTOBUF, rest @ ..]) => Self::from_protobuf(rest),
            _ => None,
        };
        parsed.ok_or_else(|| Error::invalid("it is not a Hadoop token file, or is cut short"))
    }

    /// Reads the token file that the setting or variable `key` names.
    pub(crate) fn read_file(key: &str, path: &Path) -> Result<Self> {
        let unusable = |cause: &dyn fmt::Display| Error::setting(key, format!("{}: {cause}", path.display()));
        Self::parse(&std::fs::read(path).map_err(|error| unusable(&error))?).map_err(|error| unusable(&error))
    }

    fn from_writable(mut input: &[u8]) -> Option<Self> {
        let (input, mut found) = (&mut input, Self::default());
        for _ in 0..varint::read(input).ok()? {
            found.tokens.insert(read_text(input)?, Token::read(input)?);
        }
        for _ in 0..varint::read(input).ok()? {
            found.secrets.insert(read_text(input)?, read_bytes(input)?);
        }
        Some(found)
    }

    fn from_protobuf(input: &[u8]) -> Option<Self> {
        let Stored { tokens, secrets } = Stored::decode_length_delimited(input).ok()?;
        Some(Self {
            tokens: tokens.into_iter().filter_map(|entry| Some((entry.name, entry.token?))).collect(),
            secrets: secrets.into_iter().map(|entry| (entry.name, entry.secret)).collect(),
        })
    }

    /// A token file that every version of Hadoop reads. YARN takes a container's tokens in the same form.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = [MAGIC, &[WRITABLE]].concat();
        varint::write(self.tokens.len() as i64, &mut out);
        for (name, token) in &self.tokens {
            varint::write_prefixed(name.as_bytes(), &mut out);
            token.write(&mut out);
        }
        varint::write(self.secrets.len() as i64, &mut out);
        for (name, secret) in &self.secrets {
            varint::write_prefixed(name.as_bytes(), &mut out);
            varint::write_prefixed(secret, &mut out);
        }
        out
    }

    /// Adds `token`, in place of any that has this alias.
    pub fn add_token(&mut self, alias: &str, token: Token) {
        self.tokens.insert(alias.to_owned(), token);
    }

    /// The tokens, in the order of their aliases.
    pub fn tokens(&self) -> impl Iterator<Item = &Token> {
        self.tokens.values()
    }

    /// Adds a secret, in place of any that has this name.
    pub fn set_secret(&mut self, name: &str, value: Vec<u8>) {
        self.secrets.insert(name.to_owned(), value);
    }

    /// The secret that has this name.
    pub fn secret(&self, name: &str) -> Option<&[u8]> {
        self.secrets.get(name).map(Vec::as_slice)
    }

    /// Adds all that `other` holds. Where the names are the same, `other` wins.
    pub fn merge(&mut self, other: Self) {
        self.tokens.extend(other.tokens);
        self.secrets.extend(other.secrets);
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.tokens.keys().chain(self.secrets.keys())).finish()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn a_file_reads_back_and_a_damaged_one_never_panics(
            identifier: Vec<u8>, password: Vec<u8>, kind: String, service: String, damage: (usize, u8),
        ) {
            let token = Token { identifier, password, kind, service };
            assert_eq!(Token::from_url_string(&token.to_url_string()).unwrap(), token);
            let mut credentials = Credentials::default();
            credentials.set_secret(&token.kind, token.password.clone());
            credentials.add_token(&token.service.clone(), token);
            let mut bytes = credentials.to_bytes();
            assert_eq!(Credentials::parse(&bytes).unwrap(), credentials);

            let at = damage.0 % bytes.len();
            assert!(Credentials::parse(&bytes[..at]).is_err());
            bytes[at] = damage.1;
            let _ = Credentials::parse(&bytes);
        }
    }

    #[test]
    fn nothing_secret_is_shown() {
        let token = Token { identifier: vec![77], password: vec![88], kind: "K".into(), service: "s".into() };
        assert_eq!(format!("{token:?}"), r#"Token { kind: "K", service: "s", .. }"#);
        let mut credentials = Credentials::default();
        credentials.add_token("a", token);
        credentials.set_secret("b", vec![99]);
        assert_eq!(format!("{credentials:?}"), r#"{"a", "b"}"#);
    }
}
