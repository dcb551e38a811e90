//! Writes to PostgreSQL, with binary `COPY` in one transaction.

use std::pin::pin;

use bytes::Bytes;
use futures::SinkExt;
use howdah_hadoop::Result;
use itertools::Itertools;
use tokio_postgres::types::Type;

use super::binary::{COPY_HEADER, COPY_TRAILER};
use super::encode;
use super::session::Session;
use crate::column::{Column, Scalar};
use crate::connection::{Batches, Change};
use crate::dialect::Dialect::Postgres;

/// Where rows wait if they cannot go straight into their table. It ends with the transaction.
const INCOMING: &str = "pg_temp.howdah_incoming";

impl Session {
    pub(super) async fn begin_writing(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.is_in_transaction, true) {
            self.run("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
        }
        Ok(())
    }

    pub(super) async fn apply(&mut self, change: &Change<'_>, batches: Batches<'_>) -> Result<()> {
        let Change { table, columns, empties_first, key } = *change;
        self.begin_writing().await?;
        if empties_first {
            // `TRUNCATE` would keep readers waiting, and show an empty table to those with an earlier snapshot. The
            // lock keeps two overwrites from both leaving their rows.
            self.run(&format!("LOCK {table} IN SHARE ROW EXCLUSIVE MODE; DELETE FROM {table}")).await?;
        }
        let takes_copy = "SELECT '' FROM pg_class WHERE oid = $1::regclass AND relkind IN ('r', 'p')
                          AND NOT relhasrules AND NOT row_security_active(oid)";
        let is_printed = |column: &Column| column.scalar == Scalar::Printed;
        if key.is_empty() && !columns.iter().any(is_printed) && self.about(table, takes_copy).await?.is_some() {
            return self.copy_into(&table.to_string(), columns, batches).await;
        }

        let sent = columns.iter().map(|it| format!("{} AS {}", Postgres.selected(it), Postgres.quote(&it.name)));
        let sent = sent.collect_vec().join(", ");
        self.run(&format!("CREATE TABLE {INCOMING} AS SELECT {sent} FROM {table} t WITH NO DATA")).await?;
        let as_text = |column: &Column| match is_printed(column) {
            true => Column { element: column.element.map(|_| Type::TEXT.oid()), ..column.clone() },
            false => column.clone(),
        };
        self.copy_into(INCOMING, &columns.iter().map(as_text).collect_vec(), batches).await?;
        // The cast names no length, so that a long value is refused and not cut.
        let parsed = columns.iter().map(|it| format!("{}::{}", Postgres.stored(it), it.stored_as)).join(", ");
        let (names, conflict) = (Postgres.names(columns), on_conflict(columns, key));
        self.run(&format!(
            "INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE SELECT {parsed} FROM {INCOMING} t {conflict};
             DROP TABLE {INCOMING}"
        ))
        .await
    }

    async fn copy_into(&self, table: &str, columns: &[Column], batches: Batches<'_>) -> Result<()> {
        let statement = format!("COPY {table} ({}) FROM STDIN (FORMAT binary)", Postgres.names(columns));
        let failed = |error| self.failed(error);
        let mut copy = pin!(self.client.copy_in(&statement).await.map_err(failed)?);
        copy.feed(Bytes::from_static(COPY_HEADER)).await.map_err(failed)?;
        for batch in batches {
            copy.feed(encode::rows(&batch?, columns)?.into()).await.map_err(failed)?;
        }
        copy.feed(Bytes::from_static(COPY_TRAILER)).await.map_err(failed)?;
        copy.finish().await.map(drop).map_err(failed)
    }
}

fn on_conflict(columns: &[Column], key: &[&Column]) -> String {
    if key.is_empty() {
        return String::new();
    }
    let others = columns.iter().filter(|column| key.iter().all(|part| part.name != column.name));
    let changes = others.map(|column| format!("{0} = EXCLUDED.{0}", Postgres.quote(&column.name))).join(", ");
    let action = if changes.is_empty() { "NOTHING".into() } else { format!("UPDATE SET {changes}") };
    format!("ON CONFLICT ({}) DO {action}", Postgres.names(key.iter().copied()))
}
