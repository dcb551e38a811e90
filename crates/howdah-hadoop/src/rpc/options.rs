//! How a client reaches its servers.

use std::time::Duration;

use super::principal::ServerPrincipal;
use crate::security::{Protection, Token, User};
use crate::{Configuration, Result};

/// How a client proves who it is.
#[derive(Debug, Clone)]
pub enum Login {
    /// By name or by Kerberos, as the settings say.
    User,
    /// The same, but with what [`User::token_for`] gives at each new connection in place of Kerberos.
    UserOrToken {
        /// The token's kind.
        kind: &'static str,
        /// Its possible aliases and services.
        names: Vec<String>,
    },
    /// With this token, whether or not the cluster has Kerberos.
    Token(Token),
}

/// A protocol, a user, and the limits of a client's patience.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// Such as `org.apache.hadoop.hdfs.protocol.ClientProtocol`.
    pub protocol: &'static str,
    /// Who calls.
    pub user: User,
    /// How that is proved.
    pub login: Login,
    /// Who may answer a Kerberos login.
    pub server: ServerPrincipal,
    /// The limit on connecting.
    pub connect_timeout: Duration,
    /// The limit on a call until some server has answered, which is when a wrong address shows.
    pub first_call_timeout: Duration,
    /// The limit on each later try of a call.
    pub call_timeout: Duration,
    /// How often a call is sent again to several servers, or to one that asks for that.
    pub failover_attempts: u32,
    /// The pause after every server has been tried, which doubles.
    pub first_pause: Duration,
    /// Where the doubling stops.
    pub longest_pause: Duration,
    /// The index of the address to try first.
    pub first_server: usize,
    pub(super) protection: Vec<Protection>,
    pub(super) allows_simple: bool,
}

impl Options {
    /// What Hadoop's `ipc.client` and security settings say.
    pub fn new(protocol: &'static str, conf: &Configuration) -> Result<Self> {
        // Hadoop takes zero to mean no limit, which would let a job hang.
        let timeout = |key| conf.get_duration(key).map(|limit| limit.filter(|limit| !limit.is_zero()));
        let (user, call_timeout) = (User::new(conf)?, timeout("ipc.client.rpc-timeout.ms")?);
        Ok(Self {
            protocol,
            login: Login::User,
            server: ServerPrincipal::default(),
            connect_timeout: timeout("ipc.client.connect.timeout")?.unwrap_or(Duration::from_secs(5)),
            first_call_timeout: call_timeout.unwrap_or(Duration::from_secs(15)),
            call_timeout: call_timeout.unwrap_or(Duration::from_secs(60)),
            failover_attempts: 15,
            first_pause: Duration::from_millis(500),
            longest_pause: Duration::from_secs(15),
            first_server: 0,
            protection: Protection::accepted(conf, "hadoop.rpc.protection")?,
            allows_simple: !user.uses_kerberos()
                || conf.get_bool("ipc.client.fallback-to-simple-auth-allowed")?.unwrap_or(false),
            user,
        })
    }

    /// How long to wait before trying again, after `earlier` such waits.
    pub fn pause(&self, earlier: u32) -> Duration {
        self.first_pause.saturating_mul(2u32.saturating_pow(earlier)).min(self.longest_pause)
    }
}
