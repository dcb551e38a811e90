//! A cluster's key management server, which opens files' keys and gives delegation tokens.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use howdah_hadoop::security::{Token, TokenIssuer};
use howdah_hadoop::{Configuration, Error, FilePath, Result};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::cipher::FileKey;
use super::servers::{PROVIDER, Request, Servers};
use crate::namenode::NameNodes;
use crate::namenode::messages::Encryption;
use crate::namenode::security_messages::GetDefaults;

const TOKEN_KIND: &str = "kms-dt";
const AES_CTR: i32 = 2;

pub(crate) struct Kms {
    namenodes: Arc<NameNodes>,
    conf: Configuration,
    /// `None` inside if the cluster has no KMS.
    servers: OnceCell<Option<Servers>>,
}

impl Kms {
    pub(crate) fn new(namenodes: Arc<NameNodes>, conf: &Configuration) -> Self {
        Self { namenodes, conf: conf.clone(), servers: OnceCell::new() }
    }

    /// Has the KMS open the key of the file at `path`.
    pub(crate) async fn file_key(&self, file: &Encryption, path: &FilePath) -> Result<FileKey> {
        if file.suite != AES_CTR {
            return Err(Error::invalid(format!(
                "{path} is encrypted with another cipher than AES, which Howdah lacks"
            )));
        }
        let opened = async {
            let servers = self.required().await?;
            let [iv, material] = [&file.iv, &file.key].map(|bytes| URL_SAFE_NO_PAD.encode(bytes));
            let request = Request {
                method: Method::POST,
                path: &["keyversion", &file.zone_key_version, "_eek"],
                query: &[("eek_op", "decrypt")],
                body: Some(json!({ "name": file.zone_key, "iv": iv, "material": material })),
                token: self.given_token(servers)?,
            };
            servers.send(&request).await
        };
        let answer = opened.await.map_err(|error| match error {
            Error::Denied { path: kms, reason, .. } => {
                Error::denied(path, format!("its encryption zone's key {} is held by {kms}: {reason}", file.zone_key))
            }
            error if error.is_retryable() => Error::other(format!("cannot get the key of {path}: {error}")),
            error => Error::invalid(format!("cannot get the key of {path}: {error}")),
        })?;
        let key = answer["material"].as_str().and_then(|text| URL_SAFE_NO_PAD.decode(text).ok());
        let key = key.and_then(|key| FileKey::new(key, &file.iv));
        key.ok_or_else(|| Error::invalid(format!("the KMS's answer for {path} holds no AES key")))
    }

    /// As in Hadoop, the NameNode's word counts first, since each cluster may have a KMS of its own.
    async fn servers(&self) -> Result<Option<&Servers>> {
        let find = || async {
            let mut uri = None;
            if self.conf.get_bool("dfs.client.ignore.namenode.default.kms.uri")? != Some(true) {
                let answer = self.namenodes.call(GetDefaults {}).await;
                let answer = answer.map_err(|failure| failure.about("look up the KMS of", &self.namenodes.url))?;
                uri = answer.defaults.key_provider.filter(|uri| !uri.is_empty());
            }
            let in_settings =
                || [PROVIDER, "dfs.encryption.key.provider.uri"].iter().find_map(|key| self.conf.get_text(key));
            let options = self.namenodes.settings.rpc.clone();
            uri.or_else(in_settings).map(|uri| Servers::new(uri, options, &self.conf)).transpose()
        };
        Ok(self.servers.get_or_try_init(find).await?.as_ref())
    }

    async fn required(&self) -> Result<&Servers> {
        let unknown = || Error::setting(PROVIDER, "it is not set, and the NameNode names no KMS either");
        self.servers().await?.ok_or_else(unknown)
    }

    fn given_token(&self, servers: &Servers) -> Result<Option<Token>> {
        let user = &self.namenodes.settings.rpc.user;
        if user.uses_kerberos() { user.token_for(TOKEN_KIND, &[self.name(), servers.uri.clone()]) } else { Ok(None) }
    }

    async fn manage_token(&self, method: Method, query: &[(&str, &str)]) -> Result<Value> {
        self.required().await?.send(&Request { method, path: &[""], query, body: None, token: None }).await
    }
}

#[async_trait]
impl TokenIssuer for Kms {
    fn name(&self) -> String {
        format!("the KMS of {}", self.namenodes.url)
    }

    async fn issue(&self, renewer: &str) -> Result<Option<Token>> {
        let Some(servers) = self.servers().await? else { return Ok(None) };
        if self.given_token(servers)?.is_some() {
            return Ok(None);
        }
        let answer = self.manage_token(Method::GET, &[("op", "GETDELEGATIONTOKEN"), ("renewer", renewer)]).await?;
        let token = Token::from_url_string(answer["Token"]["urlString"].as_str().unwrap_or_default())?;
        Ok(Some(Token { service: servers.uri.clone(), ..token }))
    }

    async fn renew(&self, token: &Token) -> Result<SystemTime> {
        let query = [("op", "RENEWDELEGATIONTOKEN"), ("token", &token.to_url_string())];
        let expires = self.manage_token(Method::PUT, &query).await?["long"].as_u64();
        let expires = expires.ok_or_else(|| Error::invalid(format!("{} gave its token no expiry", self.name())))?;
        Ok(SystemTime::UNIX_EPOCH + Duration::from_millis(expires))
    }

    async fn cancel(&self, token: &Token) -> Result<()> {
        let query = [("op", "CANCELDELEGATIONTOKEN"), ("token", &token.to_url_string())];
        self.manage_token(Method::PUT, &query).await.map(drop)
    }
}
