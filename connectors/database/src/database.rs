//! A database as a program or a statement names it.

use std::fmt;

use arrow::datatypes::{FieldRef, Fields};
use howdah_hadoop::{Error, Result};

use crate::column::{Column, find};
use crate::connect::{connect, look_up};
use crate::dialect::Dialect;
use crate::error::refuse;
use crate::relation::Relation;
use crate::server::Server;

/// A database's URL and options, checked. It is displayed without its user and password.
#[derive(Clone)]
pub struct Database {
    pub(crate) server: Server,
    pub(crate) partition_column: Option<String>,
    pub(crate) bounds: Option<(String, String)>,
    pub(crate) partitions: Option<usize>,
    /// What an upsert matches rows by, if not the primary key.
    pub(crate) key_columns: Vec<String>,
}

impl Database {
    /// Reads the password and any certificates, but does not connect. An option may be any parameter of the URL.
    pub fn new(url: &str, options: Vec<(String, String)>) -> Result<Self> {
        let (server, mut left) = Server::parse(url, options)?;
        let partition_column = left.take("partitionColumn");
        let bounds = match (left.take("lowerBound"), left.take("upperBound")) {
            (None, None) => None,
            (Some(lower), Some(upper)) if partition_column.is_some() => Some((lower, upper)),
            _ => refuse!("the options lowerBound and upperBound go together, and with partitionColumn"),
        };
        let partitions = left.number("numPartitions")?.map(|count| count.max(1) as usize);
        let key_columns = left.take("keyColumns");
        let key_columns =
            key_columns.iter().flat_map(|names| names.split(',')).map(|name| name.trim().into()).collect();
        left.finish()?;
        Ok(Self { server, partition_column, bounds, partitions, key_columns })
    }

    /// Which kind it is.
    pub fn dialect(&self) -> Dialect {
        self.server.dialect
    }

    /// The same for two that can share a [`Snapshot`](crate::Snapshot). It holds no secret.
    pub fn identity(&self) -> String {
        self.server.identity()
    }

    /// The columns of `relation`: all of them, or else the `declared` ones, once it is known that they can be read so.
    ///
    /// A table that is declared in full need not exist yet.
    pub async fn columns(&self, relation: &Relation, declared: &[FieldRef]) -> Result<Fields> {
        let (mut connection, _) = connect(&self.server).await?;
        connection.begin_reading(None).await?;
        let stored = look_up(&mut *connection, self.dialect(), relation).await?.map(|(_, columns)| columns);
        connection.execute("COMMIT").await?;
        match stored {
            None if declared.is_empty() => Err(self.missing(relation)),
            None => Ok(declared.iter().map(|field| field.as_ref().clone().with_nullable(true)).collect()),
            Some(stored) if declared.is_empty() => Ok(stored.iter().map(Column::field).collect()),
            Some(stored) => {
                let columns = read_as(&stored, declared, relation)?;
                Ok(columns.iter().zip(declared).map(|(column, field)| column.field().with_name(field.name())).collect())
            }
        }
    }

    pub(crate) fn missing(&self, relation: &Relation) -> Error {
        Error::not_found(format_args!("in {self}, {relation}"))
    }
}

/// The column of `stored` that each of `fields` names, read as its type.
pub(crate) fn read_as(stored: &[Column], fields: &[FieldRef], of: &Relation) -> Result<Vec<Column>> {
    let names: Vec<_> = fields.iter().map(|field| field.name().as_str()).collect();
    find(stored, &names, of)?.into_iter().zip(fields).map(|(column, field)| column.read_as(field.data_type())).collect()
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.server.fmt(f)
    }
}
