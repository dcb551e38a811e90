//! Writes to MySQL, with prepared statements of many rows in one transaction.

use howdah_hadoop::Result;
use itertools::Itertools;
use mysql_async::Value;
use mysql_async::prelude::Queryable;

use super::session::Session;
use super::values;
use crate::column::Column;
use crate::connection::{Batches, Change};
use crate::dialect::Dialect::MySql;

/// Where the rows of an upsert wait. It ends with the connection.
const INCOMING: &str = "howdah_incoming";
const MOST_PARAMETERS: usize = 65_535;
const MOST_ROWS: usize = 1024;
/// Well under any usual `max_allowed_packet`.
const MOST_BYTES: usize = 1 << 20;

/// Without the first mode a value that does not fit is cut, and without the second a key of 0 is replaced.
const BEGIN_WRITING: &str = "
    SET sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES', 'NO_AUTO_VALUE_ON_ZERO'),
        sql_safe_updates = 0, autocommit = 0;
    SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ";

impl Session {
    pub(super) async fn apply(&mut self, change: &Change<'_>, batches: Batches<'_>) -> Result<()> {
        let Change { table, columns, empties_first, key } = *change;
        self.run(BEGIN_WRITING).await?;
        if empties_first {
            // `TRUNCATE` cannot be undone.
            self.run(&format!("DELETE FROM {table}")).await?;
        }
        if key.is_empty() {
            return self.insert_into(&table.to_string(), columns, batches).await;
        }

        // `ON DUPLICATE KEY UPDATE` would also replace a row that shares some other unique key.
        let (names, key_names) = (MySql.names(columns), MySql.names(key.iter().copied()));
        let incoming = table.schema.iter().map(|schema| MySql.quote(schema)).chain([INCOMING.into()]).join(".");
        self.run(&format!(
            "CREATE TEMPORARY TABLE {incoming} (UNIQUE KEY key_of_upsert ({key_names})) SELECT {names} FROM {table} LIMIT 0"
        ))
        .await?;
        self.insert_into(&incoming, columns, batches).await?;
        let equal = |column: &Column| format!("old.{0} = t.{0}", MySql.quote(&column.name));
        let (same_key, changes) = (key.iter().copied().map(equal).join(" AND "), columns.iter().map(equal).join(", "));
        self.run(&format!("UPDATE {table} old JOIN {incoming} t ON {same_key} SET {changes}")).await?;
        self.run(&format!(
            "INSERT INTO {table} ({names}) SELECT {names} FROM {incoming} t
             WHERE NOT EXISTS (SELECT 1 FROM {table} old WHERE {same_key})"
        ))
        .await
    }

    async fn insert_into(&mut self, table: &str, columns: &[Column], batches: Batches<'_>) -> Result<()> {
        let (names, row) = (MySql.names(columns), format!("({})", vec!["?"; columns.len()].join(",")));
        let (connection, failed) = self.parts();
        for batch in batches {
            let batch = batch?;
            let by_column = batch.columns().iter().zip(columns).map(|(array, column)| values::of(array, column));
            let mut by_column = by_column.map_ok(Vec::into_iter).collect::<Result<Vec<_>>>()?;
            let mut left = batch.num_rows();
            while left > 0 {
                // Powers of two keep the number of prepared statements small.
                let mut rows = 1 << left.min(MOST_ROWS).min(MOST_PARAMETERS / columns.len()).ilog2();
                let bytes =
                    |rows| by_column.iter().flat_map(|it| &it.as_slice()[..rows]).map(values::size).sum::<usize>();
                while rows > 1 && bytes(rows) > MOST_BYTES {
                    rows /= 2;
                }
                let mut parameters = Vec::<Value>::with_capacity(rows * columns.len());
                (0..rows).for_each(|_| parameters.extend(by_column.iter_mut().filter_map(Iterator::next)));
                let statement = format!("INSERT INTO {table} ({names}) VALUES {}", vec![&*row; rows].join(","));
                connection.exec_drop(statement, parameters).await.map_err(failed)?;
                left -= rows;
            }
        }
        Ok(())
    }
}
