//! PostgreSQL.

mod binary;
mod catalog;
mod change;
mod decode;
mod encode;
mod session;
mod tls;

use async_trait::async_trait;
use howdah_hadoop::Result;
use tokio_postgres::error::Severity;

use crate::column::{Column, Order, Scalar};
use crate::connection::{Batches, Change, Connection, Texts, UniqueKey, first, in_doubt};
use crate::dialect::Sql;
use crate::error::refuse;
use crate::relation::{Found, TableName};
use crate::rows::Rows;
pub(crate) use session::Session;

/// With these a repeated task gets its rows in the same order.
const BEGIN_READING: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
    SET synchronize_seqscans = off; SET max_parallel_workers_per_gather = 0;
    SET idle_in_transaction_session_timeout = 0";

#[async_trait]
impl Connection for Session {
    async fn execute(&mut self, statements: &str) -> Result<()> {
        self.run(statements).await
    }

    async fn texts(&mut self, query: &Sql) -> Result<Texts> {
        self.query(query).await
    }

    async fn columns(&mut self, of: &Found) -> Result<Option<Vec<Column>>> {
        self.describe(of).await
    }

    async fn unique_keys(&mut self, table: &TableName) -> Result<Vec<UniqueKey>> {
        self.keys(table).await
    }

    async fn export_snapshot(&mut self, first_read: &Found) -> Result<Option<String>> {
        self.run(BEGIN_READING).await?;
        // A table that is rewritten between the snapshot and its first use would look empty. Not every relation can
        // be locked by name, and the use locks those.
        if let Found::Table(table) = first_read
            && self.run(&format!("SAVEPOINT s; LOCK {table} IN ACCESS SHARE MODE; RELEASE s")).await.is_err()
        {
            self.run("ROLLBACK TO s; RELEASE s").await?;
        }
        Ok(first(self.query(&Sql::new("SELECT pg_export_snapshot()", &[])).await?))
    }

    async fn begin_reading(&mut self, snapshot: Option<&str>) -> Result<()> {
        // The driver holds the table's lock. A task could only wait behind someone who waits for the driver.
        self.run(&format!("{BEGIN_READING}; SET lock_timeout = '15s'")).await?;
        let Some(id) = snapshot else { return Ok(()) };
        match self.run(&format!("SET TRANSACTION SNAPSHOT '{}'", id.replace(['\'', '\\'], ""))).await {
            Err(error) if !error.is_retryable() => refuse!(
                "{error}; the driver's connection, which holds the snapshot, has ended, or a proxy has sent this task \
                 to another server"
            ),
            other => other,
        }
    }

    async fn estimate(&mut self, query: &Sql) -> Result<u64> {
        Ok(self.plan_of(query).await?["Plan Rows"].as_f64().unwrap_or_default() as u64)
    }

    async fn pages(&mut self, table: &TableName) -> Result<Option<Vec<u64>>> {
        self.pages_of(table).await
    }

    async fn dividing_key(&mut self, of: &Found, columns: &[Column]) -> Result<Vec<String>> {
        let is_ordered =
            |column: &&Column| matches!(column.order, Order::Same | Order::Own) && column.scalar != Scalar::Boolean;
        if let Found::Table(table) = of
            && let Some(key) = self.keys(table).await?.into_iter().find(|key| key.is_primary)
            && key.columns.iter().all(|name| columns.iter().filter(is_ordered).any(|column| column.name == *name))
        {
            return Ok(key.columns);
        }
        // A query's key usually comes first.
        for column in columns.iter().filter(is_ordered).take(3) {
            if self.is_stored(column, of).await? {
                return Ok(vec![column.name.clone()]);
            }
        }
        Ok(Vec::new())
    }

    async fn read(&mut self, query: &Sql, rows: &mut Rows) -> Result<()> {
        self.read_rows(query, rows).await?;
        self.run("COMMIT").await
    }

    async fn check_writable(&mut self, table: &TableName) -> Result<()> {
        match self.about(table, "SELECT '' FROM pg_class WHERE oid = $1::regclass AND relkind = 'f'").await? {
            Some(_) => refuse!("{table} is a foreign table, so a failed write may not be undone; write to its source"),
            None => Ok(()),
        }
    }

    async fn dependent_table(&mut self, table: &TableName) -> Result<Option<String>> {
        let query = format!(
            "{} SELECT conrelid::regclass::text FROM pg_constraint WHERE confdeltype IN ('c', 'n', 'd')
             AND confrelid IN (TABLE family) AND conrelid NOT IN (TABLE family)",
            catalog::FAMILY
        );
        self.about(table, &query).await
    }

    async fn change(&mut self, change: &Change<'_>, batches: Batches<'_>) -> Result<()> {
        self.apply(change, batches).await
    }

    async fn create(&mut self, statement: &str) -> Result<bool> {
        self.begin_writing().await?;
        self.run(statement).await.map(|()| true)
    }

    async fn commit(&mut self) -> Result<()> {
        self.client.batch_execute("COMMIT").await.map_err(|error| match error.as_db_error() {
            Some(refusal) if refusal.parsed_severity() == Some(Severity::Error) => self.failed(error),
            _ => in_doubt(self.failed(error)),
        })
    }
}
