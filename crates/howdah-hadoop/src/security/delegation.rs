//! Keeps an application's tokens alive for as long as it runs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::future::join_all;

use super::user::{User, note_refusal};
use crate::credentials::{Credentials, Token, TokenIssuer};
use crate::{Error, Result};

/// How long a token is taken to last if its service will not say.
const ASSUMED_LIFE: Duration = Duration::from_secs(3600);
/// The longest wait before a service that failed is asked again.
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// A token from each service that a user's keyring has enlisted.
///
/// Each is renewed when it is half spent, and replaced once a renewal no longer gives it most of a full life.
pub struct Delegation {
    user: User,
    leases: BTreeMap<String, Lease>,
}

struct Lease {
    issuer: Arc<dyn TokenIssuer>,
    token: Option<Token>,
    /// Why the last request for a token failed, if it did.
    failure: Option<Error>,
    /// How long the token lasted when it was new.
    life: Duration,
    /// `None` if the service needs no token.
    due: Option<SystemTime>,
}

impl Delegation {
    /// No service is asked until [`update`](Self::update).
    pub fn new(user: User) -> Self {
        Self { user, leases: BTreeMap::new() }
    }

    /// Gets, renews and replaces what is due at `now`, and returns all that tasks need to act as the user.
    ///
    /// A service that gives no token fails only the tasks that need one. They are told why.
    pub async fn update(&mut self, now: SystemTime) -> Credentials {
        for issuer in self.user.keyring.issuers() {
            let lease = Lease { issuer, token: None, failure: None, life: ASSUMED_LIFE, due: Some(now) };
            self.leases.entry(lease.issuer.name()).or_insert(lease);
        }
        let due = Vec::from_iter(self.leases.values_mut().filter(|lease| lease.due.is_some_and(|due| due <= now)));
        if !due.is_empty() {
            let renewer = renewer(&self.user).await;
            join_all(due.into_iter().map(|lease| lease.tend(&renewer, now))).await;
        }
        let mut credentials = self.user.introduction();
        for (name, lease) in &self.leases {
            match (&lease.token, &lease.failure) {
                (Some(token), _) => credentials.add_token(name, token.clone()),
                (None, Some(error)) => note_refusal(&mut credentials, name, error),
                (None, None) => {}
            }
        }
        credentials
    }

    /// For each service that gives tokens, its name, and how long a new token lasts or why there is none.
    pub fn outcomes(&self) -> impl Iterator<Item = (&str, Result<Duration>)> {
        let needed = self.leases.iter().filter(|(_, lease)| lease.due.is_some());
        needed.map(|(name, lease)| (name.as_str(), lease.failure.clone().map_or(Ok(lease.life), Err)))
    }

    /// Cancels the tokens. One that cannot be cancelled is left to expire.
    pub async fn cancel(&mut self) {
        let cancel = |Lease { issuer, token, .. }| async move {
            if let Err(error) = issuer.cancel(&token?).await {
                tracing::info!("{error}");
            }
            Some(())
        };
        join_all(std::mem::take(&mut self.leases).into_values().map(cancel)).await;
    }
}

/// A service compares this with the name of whoever asks for a renewal, once it has shortened both.
async fn renewer(user: &User) -> String {
    match user.proxied() {
        None if user.uses_kerberos() => user.principal().await.unwrap_or_else(|_| user.name()),
        _ => user.name(),
    }
}

impl Lease {
    async fn tend(&mut self, renewer: &str, now: SystemTime) {
        let name = self.issuer.name();
        if let Some(token) = &self.token
            && let Some(left) = self.renew(token, now).await.filter(|left| *left >= self.life * 3 / 4)
        {
            tracing::info!("renewed the token for {name}");
            self.due = Some(now + left / 2);
            return;
        }
        match self.issuer.issue(renewer).await {
            Ok(Some(token)) => {
                tracing::info!("{} token for {name}", if self.token.is_some() { "replaced the" } else { "got a" });
                self.life = self.renew(&token, now).await.unwrap_or(ASSUMED_LIFE);
                (self.token, self.failure, self.due) = (Some(token), None, Some(now + self.life / 2));
            }
            Ok(None) => (self.failure, self.due) = (None, None),
            Err(error) => {
                if self.token.is_some() && self.failure.is_none() {
                    tracing::warn!("the token for {name} cannot be replaced, and tasks fail once it expires: {error}");
                }
                (self.failure, self.due) = (Some(error), Some(now + LONGEST_RETRY.min(self.life / 8)));
            }
        }
    }

    /// How long `token` lasts after a renewal.
    async fn renew(&self, token: &Token, now: SystemTime) -> Option<Duration> {
        let expires = self.issuer.renew(token).await.inspect_err(|error| tracing::info!("{error}")).ok()?;
        Some(expires.duration_since(now).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use async_trait::async_trait;
    use parking_lot::Mutex;

    use super::*;
    use crate::Configuration;

    const HOUR: Duration = Duration::from_secs(3600);

    /// Hadoop's own terms: a token lasts a day from its last renewal, and a week at most.
    #[derive(Default)]
    struct Service(Mutex<Ledger>);

    #[derive(Default)]
    struct Ledger {
        hour: u32,
        is_down: bool,
        /// The hours at which each token was issued, and at which it expires.
        tokens: Vec<(u32, u32)>,
    }

    #[async_trait]
    impl TokenIssuer for Service {
        fn name(&self) -> String {
            "service".into()
        }

        async fn issue(&self, _: &str) -> Result<Option<Token>> {
            let Ledger { hour, is_down: false, tokens } = &mut *self.0.lock() else { return Err(Error::other("down")) };
            tokens.push((*hour, *hour + 24));
            Ok(Some(Token { identifier: vec![tokens.len() as u8 - 1], ..Token::default() }))
        }

        async fn renew(&self, token: &Token) -> Result<SystemTime> {
            let Ledger { hour, is_down: false, tokens } = &mut *self.0.lock() else { return Err(Error::other("down")) };
            let (issued, expires) = &mut tokens[usize::from(token.identifier[0])];
            *expires = (*hour + 24).min(*issued + 7 * 24);
            Ok(SystemTime::UNIX_EPOCH + HOUR * *expires)
        }

        async fn cancel(&self, token: &Token) -> Result<()> {
            self.0.lock().tokens[usize::from(token.identifier[0])].1 = 0;
            Ok(())
        }
    }

    fn enlisted() -> (Arc<Service>, Delegation) {
        let (conf, service) = (Configuration::default(), Arc::new(Service::default()));
        conf.keyring().enlist(service.clone());
        (service, Delegation::new(User::new(&conf).unwrap()))
    }

    #[tokio::test]
    async fn tasks_have_a_live_token_for_a_month_though_the_service_is_often_down() {
        let (service, mut delegation) = enlisted();
        for hour in 0..30 * 24 {
            service.0.lock().hour = hour;
            service.0.lock().is_down = hour % 11 > 7;
            let credentials = delegation.update(SystemTime::UNIX_EPOCH + HOUR * hour).await;
            let held = usize::from(credentials.tokens().next().unwrap().identifier[0]);
            assert!(service.0.lock().tokens[held].1 > hour + 3, "at hour {hour}");
        }
        service.0.lock().is_down = false;
        delegation.cancel().await;
        assert!(matches!(service.0.lock().tokens[..], [_, _, _, _, (_, 0)]));
    }

    #[tokio::test]
    async fn a_task_learns_why_it_has_no_token() {
        let ((service, mut delegation), task) = (enlisted(), Configuration::default());
        service.0.lock().is_down = true;
        task.keyring().adopt(delegation.update(SystemTime::UNIX_EPOCH).await);
        let lacks = |name: &str| User::new(&task).unwrap().token_for("", &[name.into()]).unwrap_err().to_string();
        assert_eq!(lacks("service"), "no access to service: the driver got no token for it: down");
        assert!(lacks("other").contains("howdah.kerberos.access.hadoopFileSystems"));
    }
}
