//! Gets the token with which tasks log in, from the `TokenProvider` coprocessor of `hbase:meta`.

use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use howdah_hadoop::security::{Token, TokenIssuer};
use howdah_hadoop::{Configuration, Error, Result};
use prost::Message;

use crate::failure::{Failure, Retries};
use crate::messages::{
    CoprocessorCall, CoprocessorRequest, CoprocessorResponse, RegionSpecifier, TokenIdentifier, TokenResponse,
};
use crate::meta::{META_REGION, Meta};
use crate::servers::{Login, Servers, TOKEN_KIND};
use crate::settings::Settings;

pub(crate) struct Issuer(Meta);

impl Issuer {
    pub(crate) fn new(settings: &Settings, conf: &Configuration) -> Result<Self> {
        Ok(Self(Meta::new(Servers::new(settings, conf, Login::Kerberos)?)))
    }

    pub(crate) async fn new_token(&self) -> Result<Token> {
        Retries::new(&self.0.servers.settings, self.name()).run(|| self.request()).await
    }

    async fn request(&self) -> Result<Token, Failure> {
        let (service, method) = ("AuthenticationService".into(), "GetAuthenticationToken".into());
        let call = CoprocessorCall { service, method, ..CoprocessorCall::default() };
        let request = CoprocessorRequest { region: RegionSpecifier::named(META_REGION), call };
        let response = match self.0.call::<CoprocessorResponse>("ExecService", &request).await {
            Err(Failure::Unsupported(_)) => Err(Failure::Refused(
                "it gives no tokens, which tasks log in with; add org.apache.hadoop.hbase.security.token.TokenProvider \
                 to hbase.coprocessor.region.classes on its servers"
                    .into(),
            )),
            response => response,
        };
        let token = TokenResponse::decode(&*response?.0.answer.value)?.token;
        let kind = TOKEN_KIND.into();
        Ok(Token { identifier: token.identifier, password: token.password, kind, service: token.cluster_id })
    }
}

/// Whose token it is, and when it expires.
pub(crate) fn describe(token: &Token) -> Result<(String, SystemTime)> {
    // Its length comes first, in four bytes.
    let identifier = token.identifier.get(4..).and_then(|message| TokenIdentifier::decode(message).ok());
    let identifier = identifier.ok_or_else(|| Error::invalid("HBase's token is damaged"))?;
    Ok((identifier.user, SystemTime::UNIX_EPOCH + Duration::from_millis(identifier.expiry_milliseconds)))
}

/// HBase neither renews nor cancels a token.
#[async_trait]
impl TokenIssuer for Issuer {
    fn name(&self) -> String {
        self.0.servers.settings.name()
    }

    async fn issue(&self, _renewer: &str) -> Result<Option<Token>> {
        self.new_token().await.map(Some)
    }

    async fn renew(&self, token: &Token) -> Result<SystemTime> {
        Ok(describe(token)?.1)
    }

    async fn cancel(&self, _: &Token) -> Result<()> {
        Ok(())
    }
}
