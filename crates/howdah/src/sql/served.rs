//! What SQL needs of a database's or HBase's table. Each is read and written as an RDD of batches.

use crate::driver::Origin;
use crate::{Rdd, Result};
use arrow_schema::SchemaRef;
use howdah_sql::{Batch, Insertion, Wanted};

/// A table that a service keeps. Its methods block.
pub(crate) trait Served: Send + Sync {
    fn schema(&self) -> SchemaRef;

    fn scan(&self, origin: Origin, wanted: &Wanted) -> Result<Scanned>;

    /// Writes `rows`, which have all of the table's columns, and returns how many there were.
    fn insert(&self, origin: Origin, rows: &Rdd<Batch>, insertion: &Insertion) -> Result<u64>;
}

/// A planned read.
pub(crate) struct Scanned {
    /// They have exactly the wanted columns.
    pub(crate) rows: Rdd<Batch>,
    /// What `EXPLAIN` shows.
    pub(crate) description: String,
    pub(crate) estimated_rows: Option<u64>,
}
