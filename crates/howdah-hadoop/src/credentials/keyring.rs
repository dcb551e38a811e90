//! What one application may show to services.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::file::Credentials;
use super::token::{Token, TokenIssuer};

/// An application's tokens and secrets. A driver's reach its tasks privately, and never by way of a plan or a log.
///
/// Every [`Configuration`](crate::Configuration) has one, which its clones share.
#[derive(Clone, Default)]
pub struct Keyring(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    held: Credentials,
    issuers: BTreeMap<String, Arc<dyn TokenIssuer>>,
    is_delegated: bool,
}

impl Keyring {
    /// Has the driver get a token from `issuer` before its next stage, keep that fresh, and cancel it at the end.
    ///
    /// It does nothing in a task, or if an issuer of that name is known.
    pub fn enlist(&self, issuer: Arc<dyn TokenIssuer>) {
        let (name, mut state) = (issuer.name(), self.0.lock());
        if !state.is_delegated {
            state.issuers.entry(name).or_insert(issuer);
        }
    }

    /// Keeps a secret. One that a driver sets reaches the tasks that it launches from then on.
    pub fn set_secret(&self, name: &str, value: Vec<u8>) {
        self.0.lock().held.set_secret(name, value);
    }

    /// The secret that has this name.
    pub fn secret(&self, name: &str) -> Option<Vec<u8>> {
        self.0.lock().held.secret(name).map(<[u8]>::to_vec)
    }

    /// A token of this kind that the process was given, for a kind of which there is only one.
    pub fn token_of_kind(&self, kind: &str) -> Option<Token> {
        self.0.lock().held.tokens().find(|token| token.kind == kind).cloned()
    }

    /// A token of this kind that the process was given, whose alias or else whose service is one of `names`.
    pub fn token(&self, kind: &str, names: &[String]) -> Option<Token> {
        let tokens = &self.0.lock().held.tokens;
        let by_alias = names.iter().filter_map(|name| tokens.get(name));
        let by_service = tokens.values().filter(|token| names.contains(&token.service));
        by_alias.chain(by_service).find(|token| token.kind == kind).cloned()
    }

    /// Makes this the keyring of a driver's tasks, which hold `credentials` and nothing of their machine's own.
    pub fn adopt(&self, credentials: Credentials) {
        *self.0.lock() = State { held: credentials, issuers: BTreeMap::new(), is_delegated: true };
    }

    /// Whether it has adopted a driver's credentials.
    pub fn is_delegated(&self) -> bool {
        self.0.lock().is_delegated
    }

    /// Lets go of the issuers. Each holds this keyring in turn, so until then their connections stay open.
    pub fn dismiss_issuers(&self) {
        self.0.lock().issuers.clear();
    }

    pub(crate) fn add(&self, credentials: Credentials) {
        self.0.lock().held.merge(credentials);
    }

    /// What may be passed on. YARN's tokens are for the one container that was given them.
    pub(crate) fn transferable(&self) -> Credentials {
        let mut held = self.0.lock().held.clone();
        held.tokens.retain(|_, token| !token.kind.starts_with("YARN_"));
        held
    }

    pub(crate) fn issuers(&self) -> Vec<Arc<dyn TokenIssuer>> {
        self.0.lock().issuers.values().cloned().collect()
    }
}
