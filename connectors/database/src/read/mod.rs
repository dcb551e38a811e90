//! The driver's side of a read: one view of the database, and a range for each task.

mod filter;
mod ranges;
mod scan;

use std::sync::Arc;

use arrow::datatypes::Fields;
use howdah_hadoop::{Configuration, Error, Result};
use howdah_tables::Condition;
use tokio::sync::Mutex;

use crate::column::{Column, Order, find};
use crate::connect::{MAX_CONNECTIONS, connect, look_up};
use crate::connection::Connection;
use crate::database::{Database, read_as};
use crate::dialect::Sql;
use crate::error::refuse;
use crate::relation::{Found, Relation};
use crate::server::Server;
use filter::Filter;
use ranges::{Count, Selection};
pub use scan::{Range, Reader, Scan};

const DEFAULT_MAX_CONNECTIONS: usize = 16;

/// What to read.
pub struct Request<'a> {
    /// Where the rows are.
    pub relation: &'a Relation,
    /// Its columns, or some of them, as [`Database::columns`] gave them.
    pub fields: &'a Fields,
    /// The positions in `fields` of those to read.
    pub columns: &'a [usize],
    /// Rows that fail it may be left out.
    pub condition: &'a Condition,
    /// Each task may stop after this many rows.
    pub limit: Option<usize>,
    /// The most rows in a batch.
    pub batch_rows: usize,
    /// How many tasks can run at once.
    pub cores: usize,
    /// That of a bound with no offset.
    pub zone: &'a str,
}

/// A planned read.
pub struct Plan {
    /// What each task needs.
    pub scan: Scan,
    /// One for each task.
    pub ranges: Vec<Range>,
    /// The database's guess.
    pub estimated_rows: u64,
    /// It must be kept for as long as a task may start.
    pub snapshot: Option<Arc<Snapshot>>,
}

/// The view that reads of one database share. The first read to be planned in it fixes it.
#[derive(Default)]
pub struct Snapshot(Mutex<Option<Held>>);

struct Held {
    connection: Box<dyn Connection>,
    /// Tasks must go to the same host.
    server: Server,
    id: Option<String>,
}

impl Database {
    /// Finds the ranges, and sends the password to the tasks of the application that has this `configuration`.
    pub async fn plan(
        &self,
        request: Request<'_>,
        snapshot: Arc<Snapshot>,
        configuration: &Configuration,
    ) -> Result<Plan> {
        let (dialect, relation) = (self.dialect(), request.relation);
        let count = Count { asked: self.partitions, cores: request.cores, most: self.most_tasks(configuration)? };
        let mut held = snapshot.0.lock().await;
        let Held { connection, server, id } = match &mut *held {
            Some(held) => held,
            none => none.insert(self.hold(relation).await?),
        };
        let connection = &mut **connection;
        let (found, stored) = look_up(connection, dialect, relation).await?.ok_or_else(|| self.missing(relation))?;
        let columns = read_as(&stored, request.fields, relation)?;

        let mut filter = Filter { dialect, columns: &columns, values: Vec::new() };
        let condition = filter.of(request.condition).unwrap_or_else(|| "TRUE".into());
        let from = Sql { text: format!("FROM {} WHERE {condition}", found.as_t()), values: filter.values };
        let selection = Selection { dialect, from };
        let mut estimated_rows = connection.estimate(&selection.select("1", "")).await?;
        let named = self.named_key(&stored, relation)?;
        let pages = match &found {
            Found::Table(table) if named.is_none() => connection.pages(table).await?,
            _ => None,
        };
        let is_alone =
            count.most == 1 || count.asked == Some(1) || request.limit.is_some_and(|it| it <= request.batch_rows);
        let ranges = match (named, &self.bounds, pages) {
            _ if is_alone => vec![selection.from],
            (Some(column), Some(bounds), _) => selection.by_bounds(column, bounds, request.zone, count)?,
            (.., Some(files)) => selection.by_pages(&files, count),
            (None, ..) if found.may_be_ordered() => vec![selection.from],
            _ => {
                let names = match named {
                    Some(column) => vec![column.name.clone()],
                    None => connection.dividing_key(&found, &stored).await?,
                };
                match &*find(&stored, &names.iter().map(String::as_str).collect::<Vec<_>>(), relation)? {
                    [] => vec![selection.from],
                    key => {
                        let (ranges, sampled_rows) =
                            selection.by_sample(connection, key, estimated_rows, count).await?;
                        estimated_rows = estimated_rows.max(sampled_rows);
                        ranges
                    }
                }
            }
        };

        server.share_secrets(configuration)?;
        let scan = Scan {
            server: Server { secrets: Default::default(), ..server.clone() },
            snapshot: id.clone(),
            columns: request
                .columns
                .iter()
                .map(|at| (request.fields[*at].name().clone(), columns[*at].clone()))
                .collect(),
            limit: request.limit,
            batch_rows: request.batch_rows.max(1),
        };
        let snapshot = id.is_some().then(|| snapshot.clone());
        Ok(Plan { scan, ranges: ranges.into_iter().map(Range).collect(), estimated_rows, snapshot })
    }

    async fn hold(&self, first_read: &Relation) -> Result<Held> {
        let (mut connection, server) = connect(&self.server).await?;
        let found = look_up(&mut *connection, self.dialect(), first_read).await?;
        let id = connection.export_snapshot(&found.ok_or_else(|| self.missing(first_read))?.0).await?;
        Ok(Held { connection, server, id })
    }

    fn most_tasks(&self, configuration: &Configuration) -> Result<usize> {
        match configuration.get(MAX_CONNECTIONS).map(|text| text.trim().parse::<usize>()) {
            None => Ok(self.partitions.unwrap_or(DEFAULT_MAX_CONNECTIONS - 1)),
            Some(Ok(most @ 2..)) => Ok(most - 1),
            Some(_) => Err(Error::setting(MAX_CONNECTIONS, "it must be 2 or more: one for the driver, one for a task")),
        }
    }

    fn named_key<'a>(&self, stored: &'a [Column], of: &Relation) -> Result<Option<&'a Column>> {
        let Some(name) = &self.partition_column else { return Ok(None) };
        let column = find(stored, &[name.trim_matches(['"', '`'])], of)?[0];
        if self.bounds.is_none() && !matches!(column.order, Order::Same | Order::Own) {
            refuse!(
                "the column {name} cannot be cut into ranges; name an integer, decimal, date, time or string column"
            );
        }
        Ok(Some(column))
    }
}
