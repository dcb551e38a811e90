//! MySQL and MariaDB.

mod catalog;
mod change;
mod session;
mod values;

use async_trait::async_trait;
use howdah_hadoop::Result;
use mysql_async::prelude::Queryable;

use crate::column::{Column, Order, Scalar};
use crate::connection::{Batches, Change, Connection, Texts, UniqueKey, first, in_doubt};
use crate::dialect::Sql;
use crate::error::refuse;
use crate::relation::{Found, TableName};
use crate::rows::Rows;
use catalog::SCHEMA;
pub(crate) use session::Session;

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

    async fn export_snapshot(&mut self, _: &Found) -> Result<Option<String>> {
        self.begin_reading(None).await.map(|()| None)
    }

    async fn begin_reading(&mut self, _: Option<&str>) -> Result<()> {
        self.run("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION READ ONLY").await
    }

    async fn estimate(&mut self, query: &Sql) -> Result<u64> {
        let steps = self.plan_of(query, "rows").await.unwrap_or_default();
        Ok(steps.iter().filter_map(|rows| rows.parse().ok()).max().unwrap_or_default())
    }

    async fn pages(&mut self, _: &TableName) -> Result<Option<Vec<u64>>> {
        Ok(None)
    }

    async fn dividing_key(&mut self, of: &Found, columns: &[Column]) -> Result<Vec<String>> {
        let is_ordered = |name: &String| {
            let mut named = columns.iter().filter(|column| column.name == *name);
            named.any(|column| matches!(column.order, Order::Same | Order::Own) && column.scalar != Scalar::Boolean)
        };
        if let Found::Table(table) = of
            && let Some(key) = self.keys(table).await?.into_iter().find(|key| key.is_primary)
            && key.columns.iter().all(is_ordered)
        {
            return Ok(key.columns);
        }
        Ok(self.indexed_columns(of).await?.into_iter().filter(is_ordered).take(1).collect())
    }

    async fn read(&mut self, query: &Sql, rows: &mut Rows) -> Result<()> {
        let zero_dates_are_null = self.server.mysql.zero_dates_are_null;
        self.is_reading = true;
        {
            let (connection, failed) = self.parts();
            let mut result = connection.exec_iter(&*query.text, session::parameters(query)).await.map_err(failed)?;
            while let Some(row) = result.next().await.map_err(failed)? {
                let mut bytes = 0;
                for (column, value) in rows.columns.iter_mut().zip(row.unwrap()) {
                    values::push(column, &value, zero_dates_are_null)?;
                    bytes += values::size(&value);
                }
                if rows.end_row(bytes) {
                    rows.flush().await?;
                }
            }
        }
        self.is_reading = false;
        Ok(())
    }

    async fn check_writable(&mut self, table: &TableName) -> Result<()> {
        let query = format!(
            "SELECT COALESCE(t.ENGINE, 'a view') FROM information_schema.TABLES t
             LEFT JOIN information_schema.ENGINES e ON e.ENGINE = t.ENGINE
             WHERE TABLE_SCHEMA = {SCHEMA} AND TABLE_NAME = ? AND COALESCE(e.TRANSACTIONS, '') <> 'YES'"
        );
        match first(self.about(table, &query).await?) {
            Some(kind) => refuse!("{table} is {kind}, so a failed write may not be undone; write to an InnoDB table"),
            None => Ok(()),
        }
    }

    async fn dependent_table(&mut self, table: &TableName) -> Result<Option<String>> {
        let query = format!(
            "SELECT TABLE_NAME FROM information_schema.REFERENTIAL_CONSTRAINTS
             WHERE UNIQUE_CONSTRAINT_SCHEMA = {SCHEMA} AND REFERENCED_TABLE_NAME = ?
               AND DELETE_RULE NOT IN ('RESTRICT', 'NO ACTION')
               AND (CONSTRAINT_SCHEMA, TABLE_NAME) <> (UNIQUE_CONSTRAINT_SCHEMA, REFERENCED_TABLE_NAME)"
        );
        Ok(first(self.about(table, &query).await?))
    }

    async fn change(&mut self, change: &Change<'_>, batches: Batches<'_>) -> Result<()> {
        self.apply(change, batches).await
    }

    async fn create(&mut self, statement: &str) -> Result<bool> {
        self.run(&format!("{statement} ENGINE = InnoDB")).await.map(|()| false)
    }

    async fn commit(&mut self) -> Result<()> {
        self.run("COMMIT").await.map_err(|error| if error.is_retryable() { in_doubt(error) } else { error })
    }
}
