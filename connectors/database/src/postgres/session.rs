//! One connection to PostgreSQL, and its errors.

use std::time::Duration;

use bytes::BytesMut;
use futures::TryStreamExt;
use howdah_hadoop::{Error, Result};
use tokio::sync::oneshot;
use tokio_postgres::config::{ChannelBinding, SslMode, TargetSessionAttrs};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{Format, FromSql, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Config, Row, RowStream};

use super::tls;
use crate::connection::Texts;
use crate::dialect::Sql;
use crate::error::with_causes;
use crate::server::Server;
use crate::server::tls::TlsMode;

/// How long a dropped connection has to say goodbye, which keeps a complaint out of the server's log.
const FAREWELL: Duration = Duration::from_millis(100);

type Failure = Box<dyn std::error::Error + Sync + Send>;

pub(crate) struct Session {
    pub(super) client: Client,
    /// It has the one host that answered.
    pub(super) server: Server,
    pub(super) is_in_transaction: bool,
    _hang_up: oneshot::Sender<()>,
}

impl Session {
    pub(crate) async fn open(server: &Server) -> Result<Self> {
        let (mut config, (host, port), parameters) = (Config::new(), &server.hosts[0], &server.postgres);
        config.host(host).port(*port).user(&server.user).keepalives_idle(Duration::from_secs(60));
        config.application_name(parameters.application.as_deref().unwrap_or("howdah"));
        server.database.iter().for_each(|name| _ = config.dbname(name));
        parameters.options.iter().for_each(|options| _ = config.options(options));
        // With none at all, a server that wants one would not be heard to refuse.
        config.password(server.secrets.password.as_deref().unwrap_or_default());
        config.ssl_mode(match server.tls.mode {
            TlsMode::Disable => SslMode::Disable,
            TlsMode::Prefer => SslMode::Prefer,
            _ => SslMode::Require,
        });
        config.channel_binding(if parameters.binds_channel { ChannelBinding::Require } else { ChannelBinding::Prefer });
        config.target_session_attrs(match parameters.is_primary {
            None => TargetSessionAttrs::Any,
            Some(true) => TargetSessionAttrs::ReadWrite,
            Some(false) => TargetSessionAttrs::ReadOnly,
        });
        let (client, connection) =
            config.connect(tls::connector(server)?).await.map_err(|error| match error.code() {
                Some(&SqlState::TOO_MANY_CONNECTIONS) => Error::limit(server, message(&error)),
                Some(&SqlState::CANNOT_CONNECT_NOW) | None => Error::unreachable(server, message(&error)),
                Some(&SqlState::INVALID_PASSWORD) => server.refused(message(&error)),
                Some(_) => Error::denied(server, message(&error)),
            })?;
        let (_hang_up, hung_up) = oneshot::channel();
        tokio::spawn(async move {
            // Left alone, it would read an unwanted result to its end.
            tokio::select! {
                _ = connection => {}
                () = async { _ = hung_up.await; tokio::time::sleep(FAREWELL).await } => {}
            }
        });
        let session = Self { client, server: server.clone(), is_in_transaction: false, _hang_up };
        session.run("SET DateStyle = ISO; SET extra_float_digits = 3; SET client_min_messages = error").await?;
        if let Some(path) = &parameters.search_path {
            session.query(&Sql::new("SELECT set_config('search_path', $1, false)", &[path])).await?;
        }
        Ok(session)
    }

    pub(super) async fn run(&self, statements: &str) -> Result<()> {
        self.client.batch_execute(statements).await.map_err(|error| self.failed(error))
    }

    pub(super) async fn stream(&self, query: &Sql) -> Result<RowStream> {
        let values: Vec<_> = query.values.iter().cloned().map(AsText).collect();
        self.client.query_raw(&query.text, values).await.map_err(|error| self.failed(error))
    }

    /// Each column must be of a type that is text on the wire.
    pub(super) async fn query(&self, query: &Sql) -> Result<Texts> {
        let rows: Vec<Row> = self.stream(query).await?.try_collect().await.map_err(|error| self.failed(error))?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(rows.iter().map(|row| (0..row.len()).map(|at| raw(row, at).map(text)).collect()).collect())
    }

    pub(super) fn failed(&self, error: tokio_postgres::Error) -> Error {
        let text = format!("{}: {}", self.server, message(&error));
        // The classes are those of connections, rolled back transactions, resources, operators and the system.
        match error.code().map(|code| code.code().split_at_checked(2).unwrap_or_default().0) {
            None | Some("08" | "40" | "53" | "57" | "58") => Error::other(text),
            Some(_) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => Error::other(format_args!(
                "{text}; another session is waiting to alter the table, and cannot until this read has ended"
            )),
            Some(_) => Error::invalid(text),
        }
    }
}

fn message(error: &tokio_postgres::Error) -> String {
    let Some(error) = error.as_db_error() else { return with_causes(error) };
    [Some(error.message()), error.detail(), error.where_()].into_iter().flatten().collect::<Vec<_>>().join("; ")
}

/// A parameter that the server parses as whatever type it needs.
#[derive(Debug)]
struct AsText(String);

impl ToSql for AsText {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Failure> {
        out.extend_from_slice(self.0.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, bytes: &'a [u8]) -> Result<Self, Failure> {
        Ok(Self(bytes))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

/// A value in its binary format.
pub(super) fn raw(row: &Row, position: usize) -> Option<&[u8]> {
    row.get::<_, Option<Raw>>(position).map(|raw| raw.0)
}
