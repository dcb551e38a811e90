//! Opens a connection of the right kind, and finds a table in it.

use std::time::{Duration, Instant};

use howdah_hadoop::{Error, Result};
use itertools::Itertools;

use crate::column::Column;
use crate::connection::Connection;
use crate::dialect::Dialect;
use crate::error::refuse;
use crate::relation::{Found, Relation, TableName};
use crate::server::Server;
use crate::{mysql, postgres};

/// The most connections that one read opens, the driver's included.
pub const MAX_CONNECTIONS: &str = "howdah.database.maxConnections";

/// How long to wait for a server that has no connection to spare.
const PATIENCE: Duration = Duration::from_secs(120);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Also gives `server` with only the host that answered.
pub(crate) async fn connect(server: &Server) -> Result<(Box<dyn Connection>, Server)> {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(50));
    loop {
        match to_any_host(server).await {
            Err(Error::Limit { .. }) if start.elapsed() < PATIENCE => tokio::time::sleep(pause).await,
            Err(full @ Error::Limit { .. }) => {
                return Err(Error::other(format_args!("{full}; lower {MAX_CONNECTIONS}")));
            }
            other => return other,
        }
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}

async fn to_any_host(server: &Server) -> Result<(Box<dyn Connection>, Server)> {
    let mut failure = Error::unreachable(server, "it has no host");
    for host in &server.hosts {
        let server = Server { hosts: vec![host.clone()], ..server.clone() };
        let opening = async {
            Ok::<Box<dyn Connection>, Error>(match server.dialect {
                Dialect::Postgres => Box::new(postgres::Session::open(&server).await?),
                Dialect::MySql => Box::new(mysql::Session::open(&server).await?),
            })
        };
        failure = match tokio::time::timeout(server.connect_timeout, opening).await {
            Ok(Ok(connection)) => return Ok((connection, server)),
            Ok(Err(error @ Error::Unreachable { .. })) => error,
            Ok(Err(error)) => return Err(error),
            Err(_) => Error::unreachable(&server, format_args!("no answer in {:?}", server.connect_timeout)),
        };
    }
    Err(failure)
}

/// `relation` and its columns, unless it is a table that does not exist.
pub(crate) async fn look_up(
    connection: &mut dyn Connection,
    dialect: Dialect,
    relation: &Relation,
) -> Result<Option<(Found, Vec<Column>)>> {
    let candidates = match relation {
        Relation::Table(name) => TableName::candidates(dialect, name)?.into_iter().map(Found::Table).collect(),
        Relation::Query(text) => vec![Found::query(text)],
    };
    for found in candidates {
        if let Some(columns) = connection.columns(&found).await? {
            if let Some(name) = columns.iter().map(|column| &column.name).duplicates().next() {
                refuse!("{relation} has two columns named {name}; give one an alias");
            }
            return Ok(Some((found, columns)));
        }
    }
    Ok(None)
}
