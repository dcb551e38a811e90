//! Where a database is, and how to log in.

mod parameters;
mod password;
pub(crate) mod tls;
mod url;

use std::fmt;
use std::time::Duration;

use howdah_hadoop::{Configuration, Error, Result};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::dialect::Dialect;
use crate::error::refuse;
pub(crate) use parameters::Parameters;
use tls::Tls;
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// It travels in plans, without its secrets.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Server {
    pub(crate) dialect: Dialect,
    /// They are tried in turn.
    pub(crate) hosts: Vec<(String, u16)>,
    pub(crate) database: Option<String>,
    pub(crate) user: String,
    pub(crate) tls: Tls,
    pub(crate) connect_timeout: Duration,
    pub(crate) is_read_only: bool,
    pub(crate) postgres: PostgresParameters,
    pub(crate) mysql: MySqlParameters,
    #[serde(skip)]
    pub(crate) secrets: Secrets,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Secrets {
    pub(crate) password: Option<String>,
    /// That of the client's certificate.
    pub(crate) key: Option<Vec<u8>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PostgresParameters {
    pub(crate) application: Option<String>,
    pub(crate) options: Option<String>,
    pub(crate) search_path: Option<String>,
    pub(crate) binds_channel: bool,
    /// Whether the host must be a primary, or must not be one.
    pub(crate) is_primary: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct MySqlParameters {
    pub(crate) variables: Option<String>,
    pub(crate) zero_dates_are_null: bool,
    pub(crate) tiny_integers_are_booleans: bool,
}

impl Server {
    /// Also gives the parameters and options that are not about connecting.
    pub(crate) fn parse(url: &str, options: Vec<(String, String)>) -> Result<(Self, Parameters)> {
        let Url { dialect, is_for_mariadb, hosts, database, parameters } = Url::parse(url)?;
        let mut from = Parameters::new(parameters, options);
        let variables = if dialect == Dialect::Postgres { &["PGUSER", "USER"][..] } else { &["USER"] };
        let Some(user) = from.take("user").or_else(|| variables.iter().find_map(|name| std::env::var(name).ok()))
        else {
            refuse!("the database's URL names no user; add ?user=NAME");
        };
        let (tls, key) = Tls::take(dialect, is_for_mariadb, &mut from)?;
        let ports = hosts.iter().map(|(_, port)| port.to_string()).collect_vec();
        let login = hosts
            .iter()
            .zip(&ports)
            .map(|((host, _), port)| [&**host, port, database.as_ref().unwrap_or(&user), &user]);
        let password = password::take(dialect, &login.collect_vec(), &mut from)?;
        let unit = if dialect == Dialect::Postgres { Duration::from_secs(1) } else { Duration::from_millis(1) };
        let timeout = from.number("connectTimeout")?.max(from.number("loginTimeout")?).filter(|count| *count > 0);
        let (postgres, mysql) = match dialect {
            Dialect::Postgres => (PostgresParameters::take(&mut from)?, MySqlParameters::default()),
            Dialect::MySql => (PostgresParameters::default(), MySqlParameters::take(&mut from)?),
        };
        let server = Self {
            dialect,
            hosts,
            database,
            user,
            tls,
            connect_timeout: timeout.map_or(CONNECT_TIMEOUT, |count| unit * count),
            is_read_only: from.flag("readOnly")? == Some(true),
            postgres,
            mysql,
            secrets: Secrets { password, key },
        };
        Ok((server, from))
    }

    /// The same for two that would see the same tables.
    pub(crate) fn identity(&self) -> String {
        format!("{self} {} {:?} {:?} {:?}", self.user, self.tls.mode, self.postgres, self.mysql)
    }

    /// Sends the secrets to the application's tasks, by the channel that is kept for them.
    pub(crate) fn share_secrets(&self, configuration: &Configuration) -> Result<()> {
        let secrets = serde_json::to_vec(&self.secrets).map_err(Error::invalid)?;
        configuration.keyring().set_secret(&self.identity(), secrets);
        Ok(())
    }

    pub(crate) fn with_shared_secrets(self, configuration: &Configuration) -> Result<Self> {
        let secrets = configuration.keyring().secret(&self.identity());
        match secrets.and_then(|secrets| serde_json::from_slice(&secrets).ok()) {
            Some(secrets) => Ok(Self { secrets, ..self }),
            None => Err(Error::other(format_args!("the login for {self} has not reached this task"))),
        }
    }

    /// The error for a login that the server has refused.
    pub(crate) fn refused(&self, reason: impl fmt::Display) -> Error {
        let usual = if self.dialect == Dialect::Postgres { "PGPASSWORD" } else { "MYSQL_PWD" };
        match self.secrets.password {
            Some(_) => Error::denied(self, reason),
            None => Error::denied(self, format_args!("{reason}; set {usual}, or name a file with passwordFile")),
        }
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.dialect == Dialect::Postgres { "postgresql" } else { "mysql" };
        let mut hosts = self.hosts.iter().map(|(host, port)| match host.contains(':') {
            true => format!("[{host}]:{port}"),
            false => format!("{host}:{port}"),
        });
        write!(f, "{scheme}://{}/{}", hosts.join(","), self.database.as_deref().unwrap_or_default())
    }
}

impl PostgresParameters {
    fn take(from: &mut Parameters) -> Result<Self> {
        let kinds = [
            ("any", None),
            ("primary", Some(true)),
            ("master", Some(true)),
            ("secondary", Some(false)),
            ("slave", Some(false)),
            ("preferPrimary", None),
            ("preferSecondary", None),
        ];
        let bindings = [("disable", false), ("prefer", false), ("require", true)];
        Ok(Self {
            application: from.take("ApplicationName"),
            options: from.take("options"),
            search_path: from.take("currentSchema"),
            binds_channel: from.choice("channelBinding", &bindings)?.unwrap_or(false),
            is_primary: from.choice("targetServerType", &kinds)?.flatten(),
        })
    }
}

impl MySqlParameters {
    fn take(from: &mut Parameters) -> Result<Self> {
        let behaviors = [("convertToNull", true), ("exception", false)];
        Ok(Self {
            variables: from.take("sessionVariables"),
            zero_dates_are_null: from.choice("zeroDateTimeBehavior", &behaviors)?.unwrap_or(false),
            tiny_integers_are_booleans: from.flag("tinyInt1isBit")?.unwrap_or(true),
        })
    }
}
