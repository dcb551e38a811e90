//! Tables of the Hive metastore as RDDs.

use crate::driver::Origin;
use crate::parquet::schema::field_names;
use crate::rows::failed;
use crate::{Context, Data, Rdd, Result};
use howdah_core::classify;
use howdah_tables::default_zone;
use howdah_tables::warehouse::{DEFAULT_DATABASE, NO_METASTORE, Warehouse};

impl Context {
    /// The rows of a table of the Hive metastore, as a struct whose fields name the columns to read.
    ///
    /// `name` is `database.table`, or a table of the database `default`. `filter` chooses partitions as a `WHERE`
    /// would, and an empty one takes all. It may compare partition columns with literals, by `=`, `<` and the like,
    /// `IN`, `BETWEEN` and `IS NULL`, joined by `AND`, `OR` and `NOT`. Anything else is an error, so every row of the
    /// result passes it.
    ///
    /// This call asks the metastore and lists the chosen partitions. Tasks run beside their files' blocks.
    ///
    /// ```no_run
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Order { id: i64, country: Option<String> }
    ///
    /// let context = howdah::init()?;
    /// let orders = context.table::<Order>("sales.orders", "day = '2026-12-01'")?;
    /// println!("{}", orders.count()?);
    /// # Ok::<(), howdah::Error>(())
    /// ```
    #[track_caller]
    pub fn table<T: Data>(&self, name: impl AsRef<str>, filter: impl AsRef<str>) -> Result<Rdd<T>> {
        let (origin, name, filter) = (Origin::here("table"), name.as_ref(), filter.as_ref());
        let parts: Vec<_> = name.split('.').map(|part| part.trim().trim_matches('`')).collect();
        let (database, table) = match parts[..] {
            [table] => (DEFAULT_DATABASE, table),
            [database, table] | ["spark_catalog", database, table] => (database, table),
            _ => return Err(classify::invalid(format_args!("{name} is not a table's name, as sales.orders is"))),
        };
        let (wanted, zone) = (field_names::<T>().map_err(classify::invalid)?, default_zone(self.configuration()));
        let Some(warehouse) = Warehouse::configured(self.file_systems()).map_err(failed)? else {
            return Err(classify::invalid(format_args!("cannot read the table {name}: {NO_METASTORE}")));
        };
        let opened = async { warehouse.table(database, table).await?.open_where(filter, wanted, &zone).await };
        self.rows_of(origin, self.block_on(async { opened.await.map_err(failed) })?)
    }
}
