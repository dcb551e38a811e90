//! Delegation tokens, for a driver that runs where there is no Kerberos ticket. Tasks never call the metastore.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use howdah_hadoop::Result;
use howdah_hadoop::security::{Token, TokenIssuer};

use crate::client::{Call, Client, TOKEN_ALIAS};
use crate::value::Record;

pub(crate) struct Issuer(pub(crate) Arc<Client>);

#[async_trait]
impl TokenIssuer for Issuer {
    fn name(&self) -> String {
        TOKEN_ALIAS.into()
    }

    async fn issue(&self, renewer: &str) -> Result<Option<Token>> {
        let Self(client) = self;
        // A process that was given a token passes that one on.
        if client.settings.principal.is_none() || client.given_token()?.is_some() {
            return Ok(None);
        }
        let owner = match client.user.proxied() {
            Some(proxied) => proxied,
            None => client.user.principal().await?,
        };
        let token = Token::from_url_string(&client.call::<String>(Call::issue_token(&owner, renewer)).await?)?;
        Ok(Some(Token { service: client.settings.token_service.clone(), ..token }))
    }

    async fn renew(&self, token: &Token) -> Result<SystemTime> {
        let call = Call::for_tokens("renew_delegation_token", Record::default().with(1, &token.to_url_string()));
        Ok(SystemTime::UNIX_EPOCH + Duration::from_millis(self.0.call::<i64>(call).await?.max(0) as u64))
    }

    async fn cancel(&self, token: &Token) -> Result<()> {
        self.0.call::<Record>(Call::cancel_token(token)).await.map(drop)
    }
}
