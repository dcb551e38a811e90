//! A SASL client that leaves the carrying of its messages to its caller.

use super::digest::{Digest, Step};
use super::digest_layer::Layer;
use super::gssapi::{Context, Target};
use super::protection::Protection;
use super::user::User;
use crate::credentials::Token;
use crate::{Error, Result};

/// Logs in by Kerberos (RFC 4752) or with a token (RFC 2831), and then protects messages.
///
/// Call [`step`](Self::step) with nothing, and then with each of the server's challenges, until it
/// [`is_complete`](Self::is_complete). A login that fails is [`Error::Denied`].
pub struct SaslClient {
    mechanism: Mechanism,
    accepted: Vec<Protection>,
    agreed: Option<Protection>,
}

enum Mechanism {
    Kerberos { context: Context, unsent: Option<Vec<u8>> },
    Token(Digest),
    AfterToken(Box<Layer>),
}

impl SaslClient {
    /// Gets `user` a ticket for `principal`, in which `_HOST` stands for the name of `host`.
    pub async fn kerberos(user: &User, principal: &str, host: &str, accepted: &[Protection]) -> Result<Self> {
        let target = Target::Principal { principal: principal.to_owned(), host: host.to_owned() };
        Self::kerberos_to(user, target, accepted).await
    }

    /// The same for a server that has announced its own `service` and `host`.
    pub(crate) async fn announced(user: &User, service: &str, host: &str, accepted: &[Protection]) -> Result<Self> {
        Self::kerberos_to(user, Target::Service(format!("{service}@{host}")), accepted).await
    }

    async fn kerberos_to(user: &User, target: Target, accepted: &[Protection]) -> Result<Self> {
        let (context, first) = user.begin_login(target).await?;
        let mechanism = Mechanism::Kerberos { context, unsent: Some(first) };
        Ok(Self { mechanism, accepted: accepted.to_vec(), agreed: None })
    }

    /// Logs in with `token` to a server that gives SASL no protocol name, as HBase and Hive's metastore do.
    pub fn token(token: &Token, accepted: &[Protection]) -> Self {
        Self::token_at(token, "null/default".to_owned(), accepted)
    }

    pub(crate) fn token_at(token: &Token, uri: String, accepted: &[Protection]) -> Self {
        Self { mechanism: Mechanism::Token(Digest::new(token, uri)), accepted: accepted.to_vec(), agreed: None }
    }

    /// `GSSAPI` or `DIGEST-MD5`.
    pub fn mechanism(&self) -> &'static str {
        if matches!(self.mechanism, Mechanism::Kerberos { .. }) { "GSSAPI" } else { "DIGEST-MD5" }
    }

    /// The answer to `challenge`, which may be empty; `None` if none is to be sent.
    pub fn step(&mut self, challenge: &[u8]) -> Result<Option<Vec<u8>>> {
        match &mut self.mechanism {
            Mechanism::Kerberos { unsent: first @ Some(_), .. } => Ok(first.take()),
            Mechanism::Kerberos { context, .. } if !context.is_established() => context.step(challenge).map(Some),
            Mechanism::Kerberos { context, .. } if self.agreed.is_none() => {
                // Each side sends a byte of protection levels, and three of the largest message that it takes.
                let offered = context.unwrap(challenge, false)?.first().copied().unwrap_or(0);
                let level = Protection::choose(context.service(), &self.accepted, |level| offered & level as u8 != 0)?;
                let size = if level == Protection::Authentication { 0 } else { u8::MAX };
                self.agreed = Some(level);
                context.wrap(&[level as u8, size, size, size], false).map(Some)
            }
            Mechanism::Token(digest) => match digest.step(challenge, &self.accepted)? {
                Step::Respond(response) => Ok(Some(response)),
                Step::Complete(level, layer) => {
                    (self.agreed, self.mechanism) = (Some(level), Mechanism::AfterToken(layer));
                    Ok(None)
                }
            },
            Mechanism::Kerberos { .. } | Mechanism::AfterToken(_) => Ok(None),
        }
    }

    /// Whether the server has proved who it is. Its word that the login succeeded counts for nothing without this.
    pub fn is_complete(&self) -> bool {
        self.agreed.is_some()
    }

    /// The level that was agreed. Above `Authentication`, every later message is wrapped.
    pub fn protection(&self) -> Protection {
        self.agreed.unwrap_or(Protection::Authentication)
    }

    /// Signs or encrypts a message. They must be sent in the order in which they were wrapped.
    pub fn wrap(&mut self, plain: &[u8]) -> Result<Vec<u8>> {
        match &mut self.mechanism {
            Mechanism::Kerberos { context, .. } => context.wrap(plain, self.agreed == Some(Protection::Privacy)),
            Mechanism::AfterToken(layer) => Ok(layer.wrap(plain)),
            Mechanism::Token(_) => Err(not_logged_in()),
        }
    }

    /// Checks and opens the server's next message. After an error the connection is of no more use.
    pub fn unwrap(&mut self, wrapped: &[u8]) -> Result<Vec<u8>> {
        match &mut self.mechanism {
            Mechanism::Kerberos { context, .. } => context.unwrap(wrapped, self.agreed == Some(Protection::Privacy)),
            Mechanism::AfterToken(layer) => {
                layer.unwrap(wrapped).ok_or_else(|| Error::other("a message does not match its signature"))
            }
            Mechanism::Token(_) => Err(not_logged_in()),
        }
    }
}

fn not_logged_in() -> Error {
    Error::other("the login is not complete")
}
