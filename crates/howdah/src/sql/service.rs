//! Opens the tables of databases and HBase for a session, and takes its plans back to them.

use super::served::{Scanned, Served};
use crate::driver::Origin;
use crate::{Context, Error, Rdd, Result};
use arrow_schema::SchemaRef;
use howdah_core::classify;
use howdah_sql::{self as sql, Batch, Declaration, Insertion, Opener, ServedRows, ServiceTable, Wanted};
use std::any::Any;
use std::sync::Arc;

#[cfg_attr(not(any(feature = "database", feature = "hbase")), expect(unused_variables))]
fn open(context: &Context, declaration: &Declaration) -> Result<Box<dyn Served>> {
    let feature = match declaration.format.as_str() {
        #[cfg(feature = "database")]
        "jdbc" | "mysql" | "postgres" => return crate::database::sql::open(context, declaration),
        #[cfg(feature = "hbase")]
        "hbase" => return crate::hbase::sql::open(context, declaration),
        #[cfg(not(feature = "hbase"))]
        "hbase" => "hbase",
        _ => "database",
    };
    Err(classify::invalid(format_args!("a {} table needs the `{feature}` feature of howdah", declaration.format)))
}

/// A table, and the call that began its session.
struct Opened(Box<dyn Served>, Origin);

pub(super) fn opener(context: &Context, origin: Origin) -> Opener {
    let context = context.clone();
    Box::new(move |declaration| Ok(Arc::new(Opened(open(&context, declaration).map_err(in_planning)?, origin))))
}

/// For a table that needs no declaration.
pub(super) fn ready(table: impl Served + 'static, origin: Origin) -> Arc<dyn ServiceTable> {
    Arc::new(Opened(Box::new(table), origin))
}

impl ServiceTable for Opened {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn scan(&self, wanted: &Wanted) -> sql::Result<ServedRows> {
        let Scanned { rows, description, estimated_rows } = self.0.scan(self.1, wanted).map_err(in_planning)?;
        let partitions = rows.num_partitions().map_err(in_planning)?;
        Ok(ServedRows { rows: Arc::new(rows), partitions, description, estimated_rows })
    }
}

fn in_planning(error: Error) -> sql::Error {
    match classify::is_retryable(&error) {
        true => howdah_hadoop::Error::other(error).into(),
        false => sql::Error::Query(error.to_string()),
    }
}

pub(super) fn routed(served: &ServedRows, origin: Origin) -> Rdd<(usize, Batch)> {
    let rows: &Rdd<Batch> = served.rows.downcast_ref().expect("`Opened::scan` made them");
    rows.adapt(origin, Default::default(), |batches| batches.map(|batch| (0, batch)))
}

/// Returns the number of rows written.
pub(super) fn insert(rows: &Rdd<(usize, Batch)>, origin: Origin, insertion: &Insertion) -> Result<u64> {
    let table: &Opened = (&*insertion.table as &dyn Any).downcast_ref().expect("`opener` made it");
    table.0.insert(origin, &rows.adapt(origin, Default::default(), |rows| rows.map(|(_, batch)| batch)), insertion)
}
