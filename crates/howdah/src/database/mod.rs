//! PostgreSQL, MySQL and MariaDB as sources and sinks.

mod address;
mod read;
mod records;
#[cfg(feature = "sql")]
pub(crate) mod sql;
mod write;

use crate::driver::Origin;
use crate::save_rows::batches::{BATCH_BYTES, schema_of, try_batches};
use crate::{Context, Data, Rdd, Result};
use howdah_core::classify;
use howdah_database::Relation;

pub use address::Database;
pub use howdah_database::WriteMode;

impl Context {
    /// The rows of a table or view, as a struct whose fields name the columns to read.
    ///
    /// `table` is `name` or `schema.name`. Tasks read ranges of it in parallel. On PostgreSQL they all see the table as
    /// it was at the first action, and a transaction stays open for that until the RDD is dropped.
    ///
    /// ```no_run
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Order { id: i64, note: Option<String> }
    ///
    /// let orders = howdah::init()?.database_table::<Order>("jdbc:postgresql://db/shop?user=etl", "public.orders");
    /// orders.save_as_parquet_file("hdfs:///staging/orders")?;
    /// # Ok::<(), howdah::Error>(())
    /// ```
    #[track_caller]
    pub fn database_table<T: Data>(&self, database: impl Into<Database>, table: impl Into<String>) -> Rdd<T> {
        records::rdd(self, Origin::here("database_table"), database.into(), Relation::Table(table.into()))
    }

    /// As [`Self::database_table`], for the rows of a `SELECT` in the database's own SQL.
    ///
    /// One that only filters and joins is read in parallel. Any other is one task, unless the option `partitionColumn`
    /// says how to cut it.
    #[track_caller]
    pub fn database_query<T: Data>(&self, database: impl Into<Database>, query: impl Into<String>) -> Rdd<T> {
        records::rdd(self, Origin::here("database_query"), database.into(), Relation::Query(query.into()))
    }
}

impl<T: Data> Rdd<T> {
    /// Writes all records to `table` or none, and returns their number. Each field goes to the column of its name.
    ///
    /// The records wait on the driver's disk until every task has succeeded, and the driver then loads them in one
    /// transaction. A table that does not exist is made.
    #[track_caller]
    pub fn save_to_database(&self, database: impl Into<Database>, table: &str, mode: WriteMode) -> Result<u64> {
        let (origin, database) = (Origin::here("save_to_database"), database.into());
        let saved = || {
            let fields = schema_of::<T>()?.fields().clone();
            let write = self.context().driver.wait(database.open()?.prepare_write(table, fields, mode))?;
            write::load(self, origin, &write, |records| try_batches(records, BATCH_BYTES))
        };
        self.reporting(origin, || saved().map_err(|error| classify::locate(origin, error)))
    }
}
