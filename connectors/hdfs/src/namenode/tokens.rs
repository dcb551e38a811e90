//! A cluster's delegation tokens.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use howdah_hadoop::Result;
use howdah_hadoop::security::{Token, TokenIssuer};

use super::client::{NameNodes, TOKEN_KIND};
use super::security_messages::{CancelToken, GetToken, RenewToken};

pub(crate) struct NameNodeTokens(pub(crate) Arc<NameNodes>);

#[async_trait]
impl TokenIssuer for NameNodeTokens {
    fn name(&self) -> String {
        self.0.url.clone()
    }

    async fn issue(&self, renewer: &str) -> Result<Option<Token>> {
        let NameNodes { url, token_service: service, settings, .. } = &*self.0;
        // One token cannot get another. The one that this process was given is passed on instead.
        if settings.rpc.user.token_for(TOKEN_KIND, &[url.clone(), service.clone()])?.is_some() {
            return Ok(None);
        }
        let answer = self.0.call(GetToken { renewer: renewer.to_owned() }).await;
        let token = answer.map_err(|failure| failure.about("get a delegation token for", url))?.token;
        Ok(token.map(|token| Token { service: service.clone(), ..token }))
    }

    async fn renew(&self, token: &Token) -> Result<SystemTime> {
        let answer = self.0.call(RenewToken { token: token.clone() }).await;
        let renewed = answer.map_err(|failure| failure.about("renew the delegation token for", &self.0.url))?;
        Ok(SystemTime::UNIX_EPOCH + Duration::from_millis(renewed.expires_ms))
    }

    async fn cancel(&self, token: &Token) -> Result<()> {
        let answer = self.0.call(CancelToken { token: token.clone() }).await;
        answer.map_err(|failure| failure.about("cancel the delegation token for", &self.0.url))
    }
}
