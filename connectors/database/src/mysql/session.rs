//! One connection to MySQL or MariaDB, and its errors.

use std::time::Duration;

use howdah_hadoop::{Error, Result};
use mysql_async::prelude::Queryable;
use mysql_async::{ClientIdentity, Conn, DriverError, OptsBuilder, Params, Row, SslOpts, Value};

use crate::connection::Texts;
use crate::dialect::Sql;
use crate::error::with_causes;
use crate::server::Server;
use crate::server::tls::TlsMode;

// The server's numbers for its errors.
const TOO_MANY_CONNECTIONS: [u16; 3] = [1040, 1203, 1226];
const ACCESS_DENIED: u16 = 1045;
/// A lock that was not got, and a server or a connection that was ended.
const PASSING: [u16; 5] = [1205, 1213, 1053, 1317, 1927];

/// A `TIMESTAMP` crosses the wire in the session's zone. A task may take long over a batch while the server waits.
const SETTINGS: &str =
    "SET NAMES utf8mb4; SET time_zone = '+00:00', net_write_timeout = 86400, sql_select_limit = 18446744073709551615";

pub(crate) struct Session {
    /// `None` only while it is dropped.
    connection: Option<Conn>,
    /// It has the one host that answered.
    pub(super) server: Server,
    pub(super) is_reading: bool,
}

impl Session {
    pub(crate) async fn open(server: &Server) -> Result<Self> {
        let (host, port) = &server.hosts[0];
        let options = OptsBuilder::default()
            .ip_or_hostname(host)
            .tcp_port(*port)
            .prefer_socket(false)
            .tcp_keepalive(Some(Duration::from_secs(60)))
            .user(Some(&server.user))
            .pass(server.secrets.password.as_ref())
            .db_name(server.database.as_ref());
        let connected = match Conn::new(options.clone().ssl_opts(tls(server)?)).await {
            Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer))
                if server.tls.mode == TlsMode::Prefer =>
            {
                Conn::new(options).await
            }
            connected => connected,
        };
        let connection = connected.map_err(|error| match error {
            mysql_async::Error::Server(it) if TOO_MANY_CONNECTIONS.contains(&it.code) => {
                Error::limit(server, it.message)
            }
            mysql_async::Error::Server(it) if it.code == ACCESS_DENIED => server.refused(it.message),
            mysql_async::Error::Server(it) if !PASSING.contains(&it.code) => Error::denied(server, it.message),
            other => Error::unreachable(server, message(&other)),
        })?;
        let mut session = Self { connection: Some(connection), server: server.clone(), is_reading: false };
        if let Some(variables) = &server.mysql.variables {
            session.query(&Sql::new(format!("SET {variables}"), &[])).await?;
        }
        session.run(SETTINGS).await?;
        Ok(session)
    }

    /// The connection, and what turns its errors into ours.
    pub(super) fn parts(&mut self) -> (&mut Conn, impl Fn(mysql_async::Error) -> Error + Copy) {
        let server = &self.server;
        let failed = move |error: mysql_async::Error| {
            let text = format!("{server}: {}", message(&error));
            match error {
                mysql_async::Error::Server(refusal) if !PASSING.contains(&refusal.code) => Error::invalid(text),
                _ => Error::other(text),
            }
        };
        (self.connection.as_mut().expect("it is not dropped"), failed)
    }

    pub(super) async fn run(&mut self, statements: &str) -> Result<()> {
        let (connection, failed) = self.parts();
        connection.query_drop(statements).await.map_err(failed)
    }

    pub(super) async fn rows(&mut self, query: &Sql) -> Result<Vec<Row>> {
        let (connection, failed) = self.parts();
        connection.exec(&*query.text, parameters(query)).await.map_err(failed)
    }

    pub(super) async fn query(&mut self, query: &Sql) -> Result<Texts> {
        Ok(self.rows(query).await?.into_iter().map(|row| row.unwrap().iter().map(text).collect()).collect())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Dropped inside the runtime, it would read the unwanted result to its end.
        if let Some(connection) = self.connection.take_if(|_| self.is_reading) {
            let _ = std::thread::Builder::new().spawn(move || drop(connection));
        }
    }
}

pub(super) fn parameters(query: &Sql) -> Params {
    query.values.clone().into()
}

pub(super) fn text(value: &Value) -> Option<String> {
    match value {
        Value::NULL => None,
        Value::Bytes(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
        number => Some(number.as_sql(true)),
    }
}

fn message(error: &mysql_async::Error) -> String {
    match error {
        mysql_async::Error::Server(refusal) => refusal.message.clone(),
        mysql_async::Error::Driver(cause) => with_causes(cause),
        mysql_async::Error::Io(mysql_async::IoError::Io(cause)) => with_causes(cause),
        other => with_causes(other),
    }
}

fn tls(server: &Server) -> Result<Option<SslOpts>> {
    let identity = server.tls.certificate.clone().zip(server.secrets.key.clone());
    let options = SslOpts::default()
        .with_client_identity(identity.map(|(certificate, key)| ClientIdentity::new(certificate.into(), key.into())));
    Ok(match server.tls.mode {
        TlsMode::Disable => None,
        TlsMode::Prefer | TlsMode::Require => Some(options.with_danger_accept_invalid_certs(true)),
        // The client has no working way to check the authority alone, so both modes check the host's name.
        TlsMode::VerifyAuthority | TlsMode::VerifyHost => {
            let authorities = server.tls.authorities()?.iter().map(|it| it.to_vec().into()).collect();
            Some(options.with_disable_built_in_roots(true).with_root_certs(authorities))
        }
    })
}
