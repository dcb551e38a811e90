//! A client of a cluster's NameNodes.

use std::sync::Arc;

use bytes::Bytes;
use howdah_hadoop::rpc::{Client, Login, RpcError};
use howdah_hadoop::security::token_service;
use howdah_hadoop::{Configuration, Error};
use prost::Message;

use super::messages::Request;
use crate::failure::Failure;
use crate::runtime;
use crate::settings::Settings;

pub(super) const TOKEN_KIND: &str = "HDFS_DELEGATION_TOKEN";

pub(crate) struct NameNodes {
    pub(crate) settings: Settings,
    /// As `hdfs://prod`.
    pub(crate) url: String,
    /// What Hadoop's own clients call the cluster in a token.
    pub(super) token_service: String,
    client: Client,
}

impl NameNodes {
    pub(crate) async fn new(settings: Settings, conf: &Configuration) -> Result<Arc<Self>, Error> {
        let mut addresses = Vec::new();
        for name in &settings.namenodes {
            if settings.resolve_namenodes {
                let found = tokio::net::lookup_host(name).await;
                let found = found.map_err(|error| Error::unreachable(format!("the NameNodes at {name}"), error))?;
                addresses.extend(found.map(|address| address.to_string()));
            } else {
                addresses.push(name.clone());
            }
        }
        let (authority, mut options) = (&settings.authority, settings.rpc.clone());
        let token_service = match &settings.namenodes[..] {
            _ if conf.get_text(&format!("dfs.ha.namenodes.{authority}")).is_some() => format!("ha-hdfs:{authority}"),
            [address] if options.user.uses_kerberos() => token_service(address, conf).await?,
            _ => authority.clone(),
        };
        let url = format!("hdfs://{authority}");
        options.login = Login::UserOrToken { kind: TOKEN_KIND, names: vec![url.clone(), token_service.clone()] };
        Ok(Arc::new(Self { client: Client::new(addresses, options), url, token_service, settings }))
    }

    /// Has the active NameNode carry out `request` once, however often it has to be sent.
    pub(crate) async fn call<R: Request>(self: &Arc<Self>, request: R) -> Result<R::Response, Failure> {
        let answer = self.call_encoded(R::METHOD.to_owned(), request.encode_length_delimited_to_vec()).await?;
        Ok(R::Response::decode_length_delimited(answer)?)
    }

    pub(super) async fn call_encoded(self: &Arc<Self>, method: String, body: Vec<u8>) -> Result<Bytes, Failure> {
        let this = self.clone();
        runtime::run(async move {
            this.client.call_encoded(&method, &body).await.map_err(|error| Self::describe(&this.settings, error))
        })
        .await
    }

    fn describe(settings: &Settings, error: RpcError) -> Failure {
        let RpcError::Unreachable { reasons, timed_out } = &error else { return error.into() };
        let patience = if *timed_out { "; if it is only slow, raise ipc.client.rpc-timeout.ms" } else { "" };
        let name = &settings.authority;
        Failure::Worded(match &reasons[..] {
            [(address, reason)] => Error::unreachable(
                format!("the NameNode at {address}"),
                format!(
                    "{reason}; check that it is running and active, and that the path or fs.defaultFS gives its RPC \
                     address (a nameservice needs its site files in HADOOP_CONF_DIR){patience}"
                ),
            ),
            _ => Error::unreachable(
                format!("an active NameNode of {name}"),
                format!(
                    "{error}; check that one is running and active, and the addresses in \
                     dfs.namenode.rpc-address.{name}.*{patience}"
                ),
            ),
        })
    }
}
