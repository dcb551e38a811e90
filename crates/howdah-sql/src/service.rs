//! Tables that a service keeps, such as a database or HBase.
//!
//! The caller of a session opens, reads and writes them, so this crate links none of their connectors.

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use datafusion::arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use futures::future::BoxFuture;
use howdah_tables::Condition;

use crate::Result;
use crate::dialect::Files;
use crate::error::refuse;
use crate::input::{InputExec, Leaf, ServedRows, scan_properties};
use crate::table::condition;

/// Opens the table of a service. It may block.
pub type Opener = Box<dyn Fn(&Declaration) -> Result<Arc<dyn ServiceTable>> + Send + Sync>;

/// What a statement or the metastore says of a table. Its location and options may hold a password.
pub struct Declaration {
    /// `hbase`, `jdbc`, `postgres` or `mysql`.
    pub format: String,
    /// Empty if there is none.
    pub location: String,
    /// Its options and properties.
    pub options: HashMap<String, String>,
    /// Empty if the service is to give them.
    pub columns: Vec<FieldRef>,
}

/// A table that a service keeps.
pub trait ServiceTable: Any + Send + Sync {
    /// Its columns, in Spark's types.
    fn schema(&self) -> SchemaRef;

    /// Plans a read. It may block.
    fn scan(&self, wanted: &Wanted) -> Result<ServedRows>;
}

/// What a query needs of a table.
pub struct Wanted {
    /// Positions in the table's schema. There may be none.
    pub columns: Vec<usize>,
    /// Rows that fail it may be left out. The query tests them again.
    pub condition: Condition,
    /// Each partition may stop after this many rows.
    pub limit: Option<usize>,
    /// How many rows a batch should have.
    pub batch_rows: usize,
    /// The session's time zone.
    pub zone: String,
    /// Common to all scans of the statement.
    pub statement: Arc<StatementValues>,
}

/// What one scan of a statement leaves for the others, by name.
pub type StatementValues = Mutex<HashMap<String, Arc<dyn Any + Send + Sync>>>;

/// Where the rows of an `INSERT` go.
pub struct Insertion {
    /// The rows have all of its columns.
    pub table: Arc<dyn ServiceTable>,
    /// Whether they replace its rows.
    pub overwrite: bool,
    /// The positions of the columns that the statement gave. The others are NULL.
    pub named: Vec<usize>,
    /// The session's time zone.
    pub zone: String,
}

/// A [`ServiceTable`] as DataFusion plans with it.
pub(crate) struct ServedTable(pub(crate) Arc<dyn ServiceTable>);

/// The format of a [`Declaration`], if a service keeps the table.
fn service_of(files: &Files) -> Option<&'static str> {
    if files.hive.handler.as_ref().is_some_and(|class| class.ends_with("HBaseStorageHandler")) {
        return Some("hbase");
    }
    match files.format.as_ref()?.to_lowercase().as_str() {
        "hbase" => Some("hbase"),
        "jdbc" | "org.apache.spark.sql.jdbc" => Some("jdbc"),
        "postgres" | "postgresql" => Some("postgres"),
        "mysql" | "mariadb" => Some("mysql"),
        _ => None,
    }
}

pub(crate) fn is_served(files: &Files) -> bool {
    service_of(files).is_some()
}

impl Declaration {
    /// That of the table `name`, unless its rows are in files.
    pub(crate) fn of(name: &str, files: &Files, columns: Vec<FieldRef>) -> Result<Option<Self>> {
        let Some(format) = service_of(files) else { return Ok(None) };
        if !files.partitioned_by.is_empty() {
            refuse!("PARTITIONED BY is for tables of files, and {name} is a {format} table");
        }
        let properties = files.hive.serde_properties.iter().chain(&files.hive.properties);
        let options = properties.chain(&files.options).map(|(key, value)| (key.clone(), value.clone())).collect();
        // Hive takes a table's own name as that of its HBase table.
        let location = if format == "hbase" && files.location.is_empty() { name } else { &files.location };
        Ok(Some(Self { format: format.into(), location: location.into(), options, columns }))
    }
}

impl ServedTable {
    pub(crate) fn insertion(&self, overwrite: bool, named: Vec<usize>, zone: String) -> Insertion {
        Insertion { table: self.0.clone(), overwrite, named, zone }
    }

    fn plan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let all = self.schema();
        let wanted = Wanted {
            columns: projection.cloned().unwrap_or_else(|| (0..all.fields().len()).collect()),
            condition: condition::of(filters, &all),
            limit: limit.filter(|_| filters.is_empty()),
            batch_rows: state.config().batch_size(),
            zone: state.config_options().execution.time_zone.clone().unwrap_or_else(|| "UTC".into()),
            statement: state.config().get_extension().unwrap_or_default(),
        };
        let (schema, rows) = (Arc::new(all.project(&wanted.columns)?), self.0.scan(&wanted)?);
        if rows.partitions == 0 {
            return Ok(Arc::new(EmptyExec::new(schema)));
        }
        let count = rows.estimated_rows.map_or(Precision::Absent, |count| Precision::Inexact(count as usize));
        let statistics = Arc::new(Statistics::new_unknown(&schema).with_num_rows(count));
        let properties = scan_properties(schema, rows.partitions);
        Ok(Arc::new(InputExec { leaf: Leaf::Served(rows), statistics, properties }))
    }
}

impl fmt::Debug for ServedTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServedTable").finish_non_exhaustive()
    }
}

impl TableProvider for ServedTable {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, all: &[&Expr]) -> datafusion::common::Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; all.len()])
    }

    fn scan<'a: 'f, 'b: 'f, 'c: 'f, 'd: 'f, 'f>(
        &'a self,
        state: &'b dyn Session,
        projection: Option<&'c Vec<usize>>,
        filters: &'d [Expr],
        limit: Option<usize>,
    ) -> BoxFuture<'f, datafusion::common::Result<Arc<dyn ExecutionPlan>>> {
        Box::pin(std::future::ready(self.plan(state, projection, filters, limit).map_err(Into::into)))
    }
}
