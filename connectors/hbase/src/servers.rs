//! Calls to the servers of one HBase, as one user.

use std::collections::HashMap;

use bytes::Bytes;
use howdah_hadoop::security::{SaslClient, Token, User};
use howdah_hadoop::{Configuration, Result};
use parking_lot::Mutex;
use prost::Message;
use tokio::net::TcpStream;
use tokio::sync::OnceCell;

use crate::connection::{Call, Connection};
use crate::failure::{Failure, within};
use crate::messages::{ClusterId, UserInformation};
use crate::settings::{Registry, Settings};
use crate::zookeeper;

pub(crate) const TOKEN_KIND: &str = "HBASE_AUTH_TOKEN";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Service {
    Regions,
    Registry { is_master: bool },
}

/// How to log in where HBase is secured.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Login {
    TokenIfGiven,
    /// Only this is given new tokens.
    Kerberos,
}

pub(crate) struct Servers {
    pub(crate) settings: Settings,
    conf: Configuration,
    user: User,
    login: Login,
    cluster_id: OnceCell<Option<String>>,
    idle: Mutex<HashMap<(String, Service), Vec<Connection>>>,
}

impl Servers {
    /// `conf` says who the user is, and holds their tokens.
    pub(crate) fn new(settings: &Settings, conf: &Configuration, login: Login) -> Result<Self> {
        let (settings, user, conf) = (settings.clone(), User::new(conf)?, conf.clone());
        Ok(Self { settings, conf, user, login, cluster_id: OnceCell::new(), idle: Mutex::default() })
    }

    /// The answer and its cells. A call that is dropped takes its connection with it.
    pub(crate) async fn call<R: Message + Default>(
        &self,
        address: &str,
        service: Service,
        call: Call<'_, impl Message>,
    ) -> Result<(R, Bytes), Failure> {
        let key = (address.to_owned(), service);
        let idle = self.idle.lock().get_mut(&key).and_then(Vec::pop);
        let calling = async {
            let mut connection = match idle {
                Some(connection) => connection,
                None => self.connect(address, service).await?,
            };
            let answer = connection.call(&call).await?;
            self.idle.lock().entry(key).or_default().push(connection);
            answer
        };
        within(call.timeout, calling).await.map_err(|failure| failure.at(address))
    }

    async fn connect(&self, address: &str, service: Service) -> Result<Connection, Failure> {
        let stream = within(self.settings.connect_timeout, async { Ok(TcpStream::connect(address).await?) }).await?;
        let (user, sasl) = match &self.settings.kerberos {
            None => {
                let real = self.user.proxied().map(|_| self.user.own_name());
                (Some(UserInformation { effective: self.user.name(), real }), None)
            }
            Some(kerberos) => match self.token().await? {
                Some(token) => (None, Some(SaslClient::token(&token, &kerberos.protection))),
                None => {
                    let is_master = service == Service::Registry { is_master: true };
                    let principal = if is_master { &kerberos.master_principal } else { &kerberos.server_principal };
                    let sasl = SaslClient::kerberos(&self.user, principal, host(address), &kerberos.protection).await?;
                    (self.user.proxied().map(|effective| UserInformation { effective, real: None }), Some(sasl))
                }
            },
        };
        let service = if service == Service::Regions { "ClientService" } else { "ClientMetaService" };
        Connection::open(stream, service, user, sasl).await
    }

    /// A driver names its token after the settings. Others, such as Oozie, give one that has only the cluster's id.
    async fn token(&self) -> Result<Option<Token>> {
        if self.login == Login::Kerberos {
            return Ok(None);
        }
        let by_name = self.user.token_for(TOKEN_KIND, &[self.settings.name()]);
        if matches!(by_name, Ok(Some(_))) || self.conf.keyring().token_of_kind(TOKEN_KIND).is_none() {
            return by_name;
        }
        match self.cluster_id.get_or_init(|| self.read_cluster_id()).await {
            Some(id) => self.user.token_for(TOKEN_KIND, std::slice::from_ref(id)),
            None => by_name,
        }
    }

    async fn read_cluster_id(&self) -> Option<String> {
        let Registry::ZooKeeper { addresses, parent, .. } = &self.settings.registry else { return None };
        for address in addresses {
            let path = format!("{parent}/hbaseid");
            if let Ok(found) = zookeeper::read::<ClusterId>(address, &path, self.settings.connect_timeout).await {
                return found.map(|found| found.id);
            }
        }
        None
    }
}

/// The host of `host:port`.
pub(crate) fn host(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |(host, _)| host)
}
