//! What reads and writes need of a database.

use arrow::array::RecordBatch;
use async_trait::async_trait;
use howdah_hadoop::{Error, Result};

use crate::column::Column;
use crate::dialect::Sql;
use crate::relation::{Found, TableName};
use crate::rows::Rows;

/// The rows of a small result, as text.
pub(crate) type Texts = Vec<Vec<Option<String>>>;

/// The rows of a write. Taking the next may block.
pub(crate) type Batches<'a> = &'a mut (dyn Iterator<Item = Result<RecordBatch>> + Send);

/// How a write changes its table.
pub(crate) struct Change<'a> {
    pub(crate) table: &'a TableName,
    /// Those that the rows have, as they are sent.
    pub(crate) columns: &'a [Column],
    pub(crate) empties_first: bool,
    /// If there are any, a row replaces the one that has the same values in them.
    pub(crate) key: &'a [&'a Column],
}

/// A unique index on whole columns.
pub(crate) struct UniqueKey {
    pub(crate) is_primary: bool,
    pub(crate) columns: Vec<String>,
}

/// Dropping it ends its transaction, without waiting for a result that is still coming.
#[async_trait]
pub(crate) trait Connection: Send {
    /// Runs statements that hold no text of the user's but quoted names.
    async fn execute(&mut self, statements: &str) -> Result<()>;

    async fn texts(&mut self, query: &Sql) -> Result<Texts>;

    /// `None` if it is a table that does not exist.
    async fn columns(&mut self, of: &Found) -> Result<Option<Vec<Column>>>;

    async fn unique_keys(&mut self, table: &TableName) -> Result<Vec<UniqueKey>>;

    /// Keeps what this connection sees from now on, if the database can share that, and gives its id.
    async fn export_snapshot(&mut self, first_read: &Found) -> Result<Option<String>>;

    /// Begins a transaction that cannot write.
    async fn begin_reading(&mut self, snapshot: Option<&str>) -> Result<()>;

    /// The planner's guess at the number of rows.
    async fn estimate(&mut self, query: &Sql) -> Result<u64>;

    /// The pages of each file that holds the table's rows, if a range of them can be read without the rest.
    async fn pages(&mut self, table: &TableName) -> Result<Option<Vec<u64>>>;

    /// The names of columns whose ranges divide the rows, and would do so alike each time. With more than one, none
    /// holds a NULL.
    async fn dividing_key(&mut self, of: &Found, columns: &[Column]) -> Result<Vec<String>>;

    async fn read(&mut self, query: &Sql, rows: &mut Rows) -> Result<()>;

    /// Refuses a table that a transaction could not change safely.
    async fn check_writable(&mut self, table: &TableName) -> Result<()>;

    /// Another table whose rows would change if those of this one were deleted.
    async fn dependent_table(&mut self, table: &TableName) -> Result<Option<String>>;

    /// Begins a transaction, unless that of [`Self::create`] is open, and makes the change in it.
    async fn change(&mut self, change: &Change<'_>, batches: Batches<'_>) -> Result<()>;

    /// Runs a `CREATE TABLE`, and says whether a failure from now on would undo it.
    async fn create(&mut self, statement: &str) -> Result<bool>;

    async fn commit(&mut self) -> Result<()>;
}

/// The first value of a result.
pub(crate) fn first(texts: Texts) -> Option<String> {
    texts.into_iter().flatten().next().flatten()
}

/// The error for a `COMMIT` that got no answer.
pub(crate) fn in_doubt(cause: Error) -> Error {
    Error::invalid(format_args!(
        "{cause}; the connection ended during the commit, so the table has all of the rows or none: look before \
         writing them again"
    ))
}
