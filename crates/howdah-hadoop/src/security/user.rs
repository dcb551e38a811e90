//! The user that a process acts as.

use std::fmt;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::gssapi::{Context, Target, Tickets};
use crate::credentials::{Credentials, Keyring, Token};
use crate::{Configuration, Error, Result};

const METHOD: &str = "hadoop.security.authentication";
const KEYTAB: &str = "howdah.kerberos.keytab";
const TOKEN_FILES: &str = "hadoop.token.files";

/// The secrets in which a driver tells its tasks who they are, and why they lack a token.
const OWN_NAME: &str = "howdah.user";
const PROXIED: &str = "howdah.proxy.user";
const REFUSAL: &str = "howdah.refused.";

/// Who a process is to Hadoop's services. In a task that is the driver's user, whoever runs the executor.
#[derive(Clone)]
pub struct User {
    pub(super) keyring: Keyring,
    uses_kerberos: bool,
    own_name: String,
    proxied: Option<String>,
    /// `None` in a task, which must not pass for its executor.
    tickets: Option<Tickets>,
}

impl User {
    /// Reads the settings and the environment. No KDC is asked yet.
    pub fn new(conf: &Configuration) -> Result<Self> {
        let uses_kerberos = match conf.get_text(METHOD).map(|method| method.to_ascii_lowercase()).as_deref() {
            None | Some("simple") => false,
            Some("kerberos") => true,
            Some(other) => return Err(Error::setting(METHOD, format!("'{other}' is neither simple nor kerberos"))),
        };
        let keyring = conf.keyring().clone();
        if keyring.is_delegated() {
            let told = |name| String::from_utf8(keyring.secret(name)?).ok();
            let (own_name, proxied) = (told(OWN_NAME).unwrap_or_default(), told(PROXIED));
            return Ok(Self { keyring, uses_kerberos, own_name, proxied, tickets: None });
        }
        keyring.add(tokens_in_settings(conf)?);
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let keytab = conf.get_text(KEYTAB);
        if let Some(keytab) = &keytab {
            std::fs::File::open(keytab).map_err(|error| Error::setting(KEYTAB, format!("{keytab}: {error}")))?;
        }
        let principal = conf.get_text("howdah.kerberos.principal");
        let cache = conf.get_text("hadoop.security.kerberos.ticket.cache.path");
        let own_name = variable("HADOOP_USER_NAME").or_else(|| whoami::username().ok());
        Ok(Self {
            keyring,
            uses_kerberos,
            // A container's user may have no name. The cluster then knows it by its number.
            own_name: own_name.unwrap_or_else(|| crate::file_system::user_id().to_string()),
            proxied: conf.get_text(PROXIED).or_else(|| variable("HADOOP_PROXY_USER")),
            tickets: Some(Tickets { keytab, principal, cache }),
        })
    }

    /// Whether `hadoop.security.authentication` is `kerberos`.
    pub fn uses_kerberos(&self) -> bool {
        self.uses_kerberos
    }

    /// The name that a service without Kerberos acts on.
    pub fn name(&self) -> String {
        self.proxied().unwrap_or_else(|| self.own_name())
    }

    /// `HADOOP_USER_NAME`, or else the login name.
    pub fn own_name(&self) -> String {
        self.own_name.clone()
    }

    /// The user to act for, if the service allows that.
    pub fn proxied(&self) -> Option<String> {
        self.proxied.clone()
    }

    /// The owner of the ticket or keytab, such as `alice@EXAMPLE.COM`.
    pub async fn principal(&self) -> Result<String> {
        self.with_tickets("Kerberos", Tickets::principal).await
    }

    /// What follows `Negotiate` in the `Authorization` header of a request to a Hadoop web service on `host`.
    pub async fn negotiate(&self, host: &str) -> Result<String> {
        let (_, first) = self.begin_login(Target::Service(format!("HTTP@{host}"))).await?;
        Ok(STANDARD.encode(first))
    }

    /// The token with which to log in to a secured service, or `None` to use Kerberos.
    ///
    /// `names` are as for [`Keyring::token`]. A task has only tokens, so for it a missing one is an error.
    pub fn token_for(&self, kind: &str, names: &[String]) -> Result<Option<Token>> {
        match (&self.tickets, self.keyring.token(kind, names)) {
            // A keytab outlasts any token, and can get new ones.
            (Some(Tickets { keytab: Some(_), .. }), _) => Ok(None),
            (None, None) => {
                let refusal = names.iter().find_map(|name| self.keyring.secret(&format!("{REFUSAL}{name}")));
                let reason = refusal.map_or_else(
                    || {
                        "tasks have tokens only for what their driver has used; use it in the driver first, or name a \
                         file system in howdah.kerberos.access.hadoopFileSystems"
                            .to_owned()
                    },
                    |why| format!("the driver got no token for it: {}", String::from_utf8_lossy(&why)),
                );
                Err(Error::denied(names.first().map_or(kind, String::as_str), reason))
            }
            (_, token) => Ok(token),
        }
    }

    /// What another process needs to act as this user, with new tokens that are left to `renewer` to renew and cancel.
    ///
    /// A service that refuses fails only the work that needs it, unless that leaves no token at all.
    pub async fn delegate(&self, renewer: &str) -> Result<Credentials> {
        let (mut credentials, mut failure) = (self.introduction(), None);
        for issuer in self.keyring.issuers() {
            match issuer.issue(renewer).await {
                Ok(Some(token)) => credentials.add_token(&issuer.name(), token),
                Ok(None) => {}
                Err(error) => note_refusal(&mut credentials, &issuer.name(), failure.insert(error)),
            }
        }
        failure.filter(|_| credentials.tokens().next().is_none()).map_or(Ok(credentials), Err)
    }

    /// This user's names, with the secrets and the tokens that the process holds.
    pub(super) fn introduction(&self) -> Credentials {
        let mut credentials = self.keyring.transferable();
        credentials.set_secret(OWN_NAME, self.own_name().into_bytes());
        self.proxied().into_iter().for_each(|name| credentials.set_secret(PROXIED, name.into_bytes()));
        credentials
    }

    /// A new security context, and the first message for the server.
    pub(super) async fn begin_login(&self, target: Target) -> Result<(Context, Vec<u8>)> {
        self.with_tickets(&target.to_string(), move |tickets| Context::begin(tickets, &target)).await
    }

    /// Runs `work`, which may wait for the KDC, on a thread of its own.
    async fn with_tickets<T: Send + 'static>(
        &self,
        service: &str,
        work: impl FnOnce(&Tickets) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let tickets = self.tickets.clone();
        let tickets = tickets.ok_or_else(|| Error::denied(service, "a task has its driver's tokens, and no ticket"))?;
        tokio::task::spawn_blocking(move || work(&tickets)).await.map_err(Error::other)?
    }
}

pub(super) fn note_refusal(credentials: &mut Credentials, issuer: &str, error: &Error) {
    credentials.set_secret(&format!("{REFUSAL}{issuer}"), error.to_string().into_bytes());
}

fn tokens_in_settings(conf: &Configuration) -> Result<Credentials> {
    let mut found = Credentials::default();
    for file in conf.get_list(TOKEN_FILES) {
        found.merge(Credentials::read_file(TOKEN_FILES, Path::new(&file))?);
    }
    for text in conf.get_list("hadoop.tokens") {
        let token = Token::from_url_string(&text).map_err(|error| Error::setting("hadoop.tokens", error))?;
        found.add_token(&token.service.clone(), token);
    }
    Ok(found)
}

impl fmt::Debug for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("User").field("name", &self.name()).finish_non_exhaustive()
    }
}
