//! A write: one transaction, which the driver makes once it has every task's rows.
//!
//! Connections cannot share a transaction, so rows that tasks staged in the database would have to be copied once
//! more by a single session, which is slower than loading them. This way a failure leaves nothing to clear.

use arrow::array::RecordBatch;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::Fields;
use howdah_hadoop::{Error, Result};
use itertools::Itertools;

use crate::column::{Column, find, shape_of};
use crate::connect::{connect, look_up};
use crate::connection::{Change, Connection};
use crate::database::Database;
use crate::dialect::Dialect;
use crate::error::refuse;
use crate::relation::{Found, Relation, TableName};

/// What becomes of the rows that a table already has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WriteMode {
    /// They stay.
    Append,
    /// They are deleted. The table keeps its definition, indexes and grants.
    Overwrite,
    /// Each is updated by the new row with its key, if there is one. No two new rows may have the same key.
    Upsert,
}

/// A write that is known to fit its table.
pub struct Write {
    database: Database,
    table: String,
    fields: Fields,
    mode: WriteMode,
}

/// An existing table, the columns as they are sent to it, and the names of those that an upsert matches by.
type Target = (TableName, Vec<Column>, Vec<String>);

impl Database {
    /// Refuses what no rows with these `fields` could do, so that no job need run first.
    pub async fn prepare_write(&self, table: &str, fields: Fields, mode: WriteMode) -> Result<Write> {
        if self.server.is_read_only {
            refuse!("the URL of {self} says readOnly=true, so nothing is written to it");
        }
        if fields.is_empty() {
            refuse!("a write to {table} must have a column");
        }
        let write = Write { database: self.clone(), table: table.into(), fields, mode };
        if write.target(&mut *connect(&self.server).await?.0).await?.is_none() {
            write.definition()?;
        }
        Ok(write)
    }
}

impl Write {
    /// Sends `batches` in a transaction that is left open. A table that does not exist is made.
    ///
    /// Taking the next batch may block, so this must not run on a worker of the runtime.
    pub async fn load(&self, batches: impl Iterator<Item = Result<RecordBatch>> + Send) -> Result<Loaded> {
        let (mut connection, _) = connect(&self.database.server).await?;
        let (mut target, mut left_behind) = (self.target(&mut *connection).await?, None);
        if target.is_none() {
            let (name, statement) = self.definition()?;
            left_behind = (!connection.create(&statement).await?).then_some(name);
            target = self.target(&mut *connection).await?;
        }
        let (table, columns, key) = target.ok_or_else(|| self.database.missing(&self.relation()))?;
        let (key, mut rows) = (columns.iter().filter(|column| key.contains(&column.name)).collect_vec(), 0);
        let change =
            Change { table: &table, columns: &columns, empties_first: self.mode == WriteMode::Overwrite, key: &key };
        let batches = batches.map(|batch| conform(&batch?, &columns));
        let mut batches = batches.inspect(|batch| rows += batch.as_ref().map_or(0, RecordBatch::num_rows) as u64);
        let changed = connection.change(&change, &mut batches).await;
        if let (Err(_), Some(table)) = (&changed, left_behind) {
            // The first error is the one to tell.
            let _ = connection.execute(&format!("ROLLBACK; DROP TABLE {table}")).await;
        }
        changed.map(|()| Loaded { connection, rows })
    }

    fn relation(&self) -> Relation {
        Relation::Table(self.table.clone())
    }

    async fn target(&self, connection: &mut dyn Connection) -> Result<Option<Target>> {
        let (dialect, relation) = (self.database.dialect(), self.relation());
        let Some((Found::Table(table), stored)) = look_up(connection, dialect, &relation).await? else {
            return Ok(None);
        };
        connection.check_writable(&table).await?;
        let names = self.fields.iter().map(|field| field.name().as_str()).collect_vec();
        let columns = find(&stored, &names, &relation)?.into_iter().zip(&self.fields);
        let columns = columns.map(|(column, field)| column.written_from(field.data_type(), dialect == Dialect::MySql));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        if self.mode == WriteMode::Overwrite
            && let Some(other) = connection.dependent_table(&table).await?
        {
            refuse!(
                "overwriting {relation} would delete or change rows of {other}, by its foreign key; upsert instead"
            );
        }
        if self.mode != WriteMode::Upsert {
            return Ok(Some((table, columns, Vec::new())));
        }
        let named = self.database.key_columns.iter().map(String::as_str).collect_vec();
        let named = find(&stored, &named, &relation)?.into_iter().map(|column| &column.name).sorted().collect_vec();
        let key = connection.unique_keys(&table).await?.into_iter().find(|key| match named.is_empty() {
            true => key.is_primary,
            false => key.columns.iter().sorted().eq(named.iter().copied()),
        });
        let Some(key) = key else {
            refuse!("an upsert into {relation} needs a primary key, or the columns of a unique index in keyColumns");
        };
        if let Some(name) = key.columns.iter().find(|name| columns.iter().all(|column| column.name != **name)) {
            refuse!("an upsert into {relation} matches rows by {name}, which the new rows lack");
        }
        Ok(Some((table, columns, key.columns)))
    }

    /// The name of the new table, and the statement that makes it.
    fn definition(&self) -> Result<(TableName, String)> {
        let (dialect, key) = (self.database.dialect(), &self.database.key_columns);
        let table = TableName::candidates(dialect, &self.table)?.remove(0);
        if self.mode == WriteMode::Upsert && key.is_empty() {
            refuse!(
                "{}; to have an upsert make it, name its key in keyColumns",
                self.database.missing(&self.relation())
            );
        }
        let mut parts = Vec::new();
        for field in &self.fields {
            let name = field.name();
            let Some((scalar, is_list)) =
                shape_of(field.data_type()).filter(|it| !it.1 || dialect == Dialect::Postgres)
            else {
                refuse!("the column {name} has no type in {}; write it as JSON in a string", self.database);
            };
            let data_type = dialect.new_type(scalar, key.contains(name));
            parts.push(format!("{} {data_type}{}", dialect.quote(name), if is_list { "[]" } else { "" }));
        }
        if !key.is_empty() {
            parts.push(format!("PRIMARY KEY ({})", key.iter().map(|name| dialect.quote(name)).join(", ")));
        }
        let statement = format!("CREATE TABLE {table} ({})", parts.join(", "));
        Ok((table, statement))
    }
}

/// A write that lacks only its commit. Dropping it undoes the write.
#[must_use]
pub struct Loaded {
    connection: Box<dyn Connection>,
    rows: u64,
}

impl Loaded {
    /// Makes the rows visible, and returns their number.
    pub async fn commit(mut self) -> Result<u64> {
        self.connection.commit().await.map(|()| self.rows)
    }
}

/// `batch`, in the types of `columns`.
fn conform(batch: &RecordBatch, columns: &[Column]) -> Result<RecordBatch> {
    let exactly = CastOptions { safe: false, ..CastOptions::default() };
    let cast = columns.iter().zip(batch.columns()).map(|(column, array)| {
        let cast = cast_with_options(array, column.field().data_type(), &exactly);
        Ok((&column.name, cast.map_err(|error| column.unwritable(format_args!("a value: {error}")))?))
    });
    RecordBatch::try_from_iter(cast.collect::<Result<Vec<_>>>()?).map_err(Error::invalid)
}
