//! A delegation token, and the service that gives it.

use std::fmt;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use crate::{Error, Result, varint};

/// Lets its holder act as one user at one service. As a message it is Hadoop's `TokenProto`.
///
/// `Debug` shows only its kind and service.
#[derive(Clone, PartialEq, Eq, prost::Message)]
#[prost(skip_debug)]
pub struct Token {
    /// Says whose it is, in a form that only the service need know.
    #[prost(bytes = "vec", required, tag = "1")]
    pub identifier: Vec<u8>,
    /// Proves it.
    #[prost(bytes = "vec", required, tag = "2")]
    pub password: Vec<u8>,
    /// Such as `HDFS_DELEGATION_TOKEN`.
    #[prost(string, required, tag = "3")]
    pub kind: String,
    /// Tells the services of one kind apart, usually by address.
    #[prost(string, required, tag = "4")]
    pub service: String,
}

impl Token {
    /// Reads the text form that Hadoop's web services and Hive's metastore use.
    pub fn from_url_string(text: &str) -> Result<Self> {
        let bytes = URL_SAFE_NO_PAD.decode(text.trim().trim_end_matches('=')).unwrap_or_default();
        Self::read(&mut &bytes[..]).ok_or_else(|| Error::invalid("a delegation token is damaged; get a new one"))
    }

    /// The text form, which holds the password.
    pub fn to_url_string(&self) -> String {
        let mut bytes = Vec::new();
        self.write(&mut bytes);
        URL_SAFE_NO_PAD.encode(bytes)
    }

    /// When a token of HDFS was issued, and how long renewals can make it last.
    pub fn longest_life(&self) -> Option<(SystemTime, Duration)> {
        // A version and three names come first.
        let input = &mut self.identifier.get(1..).filter(|_| self.kind == "HDFS_DELEGATION_TOKEN")?;
        (0..3).try_for_each(|_| read_bytes(input).map(drop))?;
        let mut time = || Some(Duration::from_millis(varint::read(input).ok()?.try_into().ok()?));
        let (issued, last) = (time()?, time()?);
        Some((SystemTime::UNIX_EPOCH + issued, last.saturating_sub(issued)))
    }

    pub(super) fn read(input: &mut &[u8]) -> Option<Self> {
        let (identifier, password) = (read_bytes(input)?, read_bytes(input)?);
        Some(Self { identifier, password, kind: read_text(input)?, service: read_text(input)? })
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        for field in [&self.identifier, &self.password, self.kind.as_bytes(), self.service.as_bytes()] {
            varint::write_prefixed(field, out);
        }
    }
}

pub(super) fn read_bytes(input: &mut &[u8]) -> Option<Vec<u8>> {
    let length = varint::read(input).ok()?.try_into().ok()?;
    input.split_off(..length).map(<[u8]>::to_vec)
}

pub(super) fn read_text(input: &mut &[u8]) -> Option<String> {
    String::from_utf8(read_bytes(input)?).ok()
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").field("kind", &self.kind).field("service", &self.service).finish_non_exhaustive()
    }
}

/// A service that gives tokens, with which a driver's tasks act as its user. See [`super::Keyring::enlist`].
#[async_trait]
pub trait TokenIssuer: Send + Sync + 'static {
    /// Tells it from every other, as `hdfs://prod` does. Tasks find its token by this name, and messages show it.
    fn name(&self) -> String;

    /// A new token that the user `renewer` may renew; `None` if the service needs none.
    async fn issue(&self, renewer: &str) -> Result<Option<Token>>;

    /// Makes `token` last as long as the service allows, and says when it then expires.
    async fn renew(&self, token: &Token) -> Result<SystemTime>;

    /// Ends `token` early, if the service can.
    async fn cancel(&self, token: &Token) -> Result<()>;
}
