//! A master's calls to the ResourceManager, which it follows through a failover, and to NodeManagers.

use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;
use std::time::Duration;

use howdah_hadoop::Configuration;
use howdah_hadoop::rpc::{Client, Login, RpcError};
use howdah_hadoop::security::Token;
use howdah_protocol::net::authority;
use howdah_protocol::proto::{FinalStatus, Verdict};
use howdah_protocol::{Error, Result};
use prost::Message;

use super::manager::{self, one_line};
use super::messages::{
    Allocate, Allocated, ContainerId, Finish, Grant, LaunchContext, Many, NodeId, One, Outcome, Register, Resource,
    Shunning, Start, Started,
};
use super::nodes::{Table, rows};
use super::settings::refused;

const PROTOCOL: &str = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB";
const NODE_PROTOCOL: &str = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB";
const PORT: u16 = 8030;
/// What a ResourceManager that has taken over answers at first.
const NOT_REGISTERED: &str = "ApplicationMasterNotRegisteredException";
const FINISH_PAUSE: Duration = Duration::from_millis(10);

/// All that the master wants of YARN at one moment.
pub(super) struct Wish {
    pub(super) table: Table,
    pub(super) size: Resource,
    pub(super) released: Vec<ContainerId>,
    pub(super) shunned: BTreeSet<String>,
    pub(super) progress: f32,
    pub(super) page: String,
}

pub(super) struct Session {
    conf: Configuration,
    client: Client,
    registration: Register,
    told: Told,
    node_tokens: HashMap<NodeId, Token>,
}

/// What the active ResourceManager knows.
#[derive(Default)]
struct Told {
    last_answer: i32,
    table: Table,
    /// A grant lowers its counts, whether or not the container is taken.
    has_granted: bool,
    shunned: BTreeSet<String>,
}

impl Session {
    /// Registers the master whose scheduler is at `address`. Also returns the largest container that its queue grants.
    pub(super) async fn register(conf: &Configuration, token: Token, address: SocketAddr) -> Result<(Self, Resource)> {
        let registration =
            Register { host: address.ip().to_string(), port: address.port().into(), page: String::new() };
        let (conf, client) = (conf.clone(), connect(conf, token)?);
        let mut session = Self { conf, client, registration, told: Told::default(), node_tokens: HashMap::new() };
        let largest = session.register_again().await?;
        Ok((session, largest))
    }

    async fn register_again(&mut self) -> Result<Resource> {
        self.told = Told::default();
        let answer = self.call::<One<Resource>>("registerApplicationMaster", &self.registration).await;
        Ok(answer.map_err(explain)?.item)
    }

    /// The heartbeat.
    pub(super) async fn allocate(&mut self, wish: Wish) -> Result<Allocated> {
        let Wish { table, size, released, shunned, progress, page } = wish;
        let answer: Allocated = loop {
            let told = &self.told;
            let request = Allocate {
                rows: if told.has_granted || told.table != table {
                    rows(&table, &told.table, size)
                } else {
                    Vec::new()
                },
                released: released.clone(),
                shunning: Shunning {
                    added: shunned.difference(&told.shunned).cloned().collect(),
                    removed: told.shunned.difference(&shunned).cloned().collect(),
                },
                last_answer: told.last_answer,
                progress,
                page: (page != self.registration.page).then(|| page.clone()),
            };
            match self.call("allocate", &request).await {
                Err(error) if error.is_exception(NOT_REGISTERED) => self.register_again().await?,
                answer => break answer.map_err(explain)?,
            };
        };
        self.told = Told { last_answer: answer.number, table, has_granted: !answer.granted.is_empty(), shunned };
        self.registration.page = page;
        self.node_tokens.extend(answer.node_tokens.iter().map(|it| (it.node.clone(), it.token.clone())));
        if let Some(token) = &answer.master_token {
            self.client = connect(&self.conf, token.clone())?;
        }
        Ok(answer)
    }

    /// Ends the application, and with it every container.
    pub(super) async fn finish(&mut self, verdict: &Verdict) -> Result<()> {
        let outcome = match verdict.status() {
            FinalStatus::Succeeded => Outcome::Succeeded,
            FinalStatus::Failed => Outcome::Failed,
            FinalStatus::Killed => Outcome::Killed,
        };
        let request = Finish { diagnostics: one_line(&verdict.reason), outcome: outcome.into() };
        loop {
            match self.call("finishApplicationMaster", &request).await {
                Ok(true) => return Ok(()),
                Ok(false) => tokio::time::sleep(FINISH_PAUSE).await,
                Err(error) if error.is_exception(NOT_REGISTERED) => drop(self.register_again().await?),
                Err(error) => return Err(explain(error)),
            }
        }
    }

    async fn call<R: Message + Default>(&self, method: &str, request: &impl Message) -> Result<R, RpcError> {
        manager::insist(&self.client, method, request, manager::patience(&self.conf).unwrap_or_default()).await
    }

    /// The way to the node of a container that has been granted.
    pub(super) fn node_of(&self, grant: &Grant) -> Result<NodeManager> {
        let login = Login::Token(self.node_tokens.get(&grant.node).cloned().unwrap_or_default());
        let address = authority(&grant.node.host, grant.node.port);
        Ok(NodeManager(Client::new(vec![address], manager::options(NODE_PROTOCOL, &self.conf, login)?)))
    }
}

pub(super) struct NodeManager(Client);

impl NodeManager {
    pub(super) async fn start(&self, context: LaunchContext, token: Token) -> Result<()> {
        let request = Many { items: vec![Start { context, token }] };
        let started: Started = self.0.call("startContainers", &request).await.map_err(refused)?;
        started.refusals.first().map_or(Ok(()), |refusal| Err(refused(&refusal.message)))
    }
}

fn connect(conf: &Configuration, token: Token) -> Result<Client> {
    let options = manager::options(PROTOCOL, conf, Login::Token(token))?;
    Ok(Client::new(manager::addresses(conf, "scheduler.", PORT)?, options))
}

fn explain(error: RpcError) -> Error {
    refused(match error {
        RpcError::Unreachable { .. } => {
            format!(
                "the ResourceManager has been away for longer than yarn.resourcemanager.connect.max-wait.ms ({error})"
            )
        }
        _ => format!("the ResourceManager refused the application's master: {error}"),
    })
}
