//! The messages about delegation tokens and the cluster's KMS.

use howdah_hadoop::security::Token;
use prost::Message;

use super::messages::{Request, requests};

requests! {
    "getDelegationToken": GetToken => TokenAnswer,
    "renewDelegationToken": RenewToken => Renewed,
    "cancelDelegationToken": CancelToken => (),
    "getServerDefaults": GetDefaults => DefaultsAnswer,
}

#[derive(Message)]
pub(crate) struct GetToken {
    #[prost(string, required, tag = "1")]
    pub(crate) renewer: String,
}

#[derive(Message)]
pub(crate) struct TokenAnswer {
    #[prost(message, optional, tag = "1")]
    pub(crate) token: Option<Token>,
}

#[derive(Message)]
pub(crate) struct RenewToken {
    #[prost(message, required, tag = "1")]
    pub(crate) token: Token,
}

#[derive(Message)]
pub(crate) struct Renewed {
    #[prost(uint64, required, tag = "1")]
    pub(crate) expires_ms: u64,
}

#[derive(Message)]
pub(crate) struct CancelToken {
    #[prost(message, required, tag = "1")]
    pub(crate) token: Token,
}

#[derive(Message)]
pub(crate) struct GetDefaults {}

#[derive(Message)]
pub(crate) struct DefaultsAnswer {
    #[prost(message, required, tag = "1")]
    pub(crate) defaults: Defaults,
}

#[derive(Message)]
pub(crate) struct Defaults {
    #[prost(string, optional, tag = "9")]
    pub(crate) key_provider: Option<String>,
}
