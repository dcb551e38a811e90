//! A database's table or query in SQL.

use super::read::{self, Convert};
use super::write;
use crate::driver::Origin;
use crate::sql::served::{Scanned, Served};
use crate::{Context, Rdd, Records, Result};
use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use howdah_core::classify;
use howdah_database::{Database, Dialect, Relation, Request, Snapshot, WriteMode};
use howdah_sql::{Batch, Declaration, Insertion, Wanted};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::sync::{Arc, PoisonError};

struct Table {
    context: Context,
    database: Database,
    relation: Relation,
    schema: SchemaRef,
    /// That of `INSERT INTO`.
    mode: WriteMode,
}

pub(crate) fn open(context: &Context, declaration: &Declaration) -> Result<Box<dyn Served>> {
    let mut options = declaration.options.clone().into_iter().sorted().collect_vec();
    let mut take = |name: &str| options.extract_if(.., |(key, _)| key.eq_ignore_ascii_case(name)).last().map(|it| it.1);
    let url = match (take("url"), &*declaration.location) {
        (Some(url), "") => url,
        (None, url) if !url.is_empty() => url.into(),
        _ => return Err(classify::invalid("give the database's URL once, as LOCATION or as the option url")),
    };
    let relation = match (take("table"), take("dbtable"), take("query")) {
        // Spark takes whatever may follow `FROM`.
        (None, Some(from), None) if from.trim_start().starts_with('(') => {
            Relation::Query(format!("SELECT * FROM {from}"))
        }
        (Some(name), None, None) | (None, Some(name), None) => Relation::Table(name),
        (None, None, Some(query)) => Relation::Query(query),
        _ => return Err(classify::invalid("a database's table needs one of the options table, dbtable and query")),
    };
    let mode = match take("mode").map(|mode| mode.to_lowercase()).as_deref() {
        None | Some("append") => WriteMode::Append,
        Some("upsert") => WriteMode::Upsert,
        Some(_) => return Err(classify::invalid("the option mode is append or upsert; INSERT OVERWRITE overwrites")),
    };
    let database = Database::new(&url, options)?;
    let format = if database.dialect() == Dialect::Postgres { "postgres" } else { "mysql" };
    if ![format, "jdbc"].contains(&&*declaration.format) {
        return Err(classify::invalid(format_args!("{database} is not a {} database", declaration.format)));
    }
    let schema = Arc::new(Schema::new(context.block_on(database.columns(&relation, &declaration.columns))?));
    Ok(Box::new(Table { context: context.clone(), database, relation, schema, mode }))
}

impl Served for Table {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn scan(&self, origin: Origin, wanted: &Wanted) -> Result<Scanned> {
        let Self { context, database, relation, .. } = self;
        // So a join of two tables sees them at the same moment.
        let snapshot = {
            let mut shared = wanted.statement.lock().unwrap_or_else(PoisonError::into_inner);
            let snapshot = shared.entry(database.identity()).or_insert_with(|| Arc::new(Snapshot::default()));
            snapshot.clone().downcast().unwrap_or_default()
        };
        let request = Request {
            relation,
            fields: self.schema.fields(),
            columns: &wanted.columns,
            condition: &wanted.condition,
            limit: wanted.limit,
            batch_rows: wanted.batch_rows,
            cores: context.default_parallelism()?,
            zone: &wanted.zone,
        };
        let plan = context.block_on(database.plan(request, snapshot, context.configuration()))?;
        let (description, estimated_rows) = (format!("{relation} of {database}"), Some(plan.estimated_rows));
        Ok(Scanned { rows: read::rdd(context, origin, plan, Unchanged), description, estimated_rows })
    }

    fn insert(&self, origin: Origin, rows: &Rdd<Batch>, insertion: &Insertion) -> Result<u64> {
        let Relation::Table(table) = &self.relation else {
            return Err(classify::invalid("a query cannot take rows; declare the table with the option table"));
        };
        // The database gives its defaults to the other columns.
        let fields = insertion.named.iter().map(|at| self.schema.fields()[*at].clone()).collect();
        let mode = if insertion.overwrite { WriteMode::Overwrite } else { self.mode };
        let write = self.context.block_on(self.database.prepare_write(table, fields, mode))?;
        let named = |batch: Result<Batch>| batch?.0.project(&insertion.named).map_err(classify::invalid);
        write::load(rows, origin, &write, |batches| Ok(batches.map(named)))
    }
}

#[derive(Serialize, Deserialize)]
struct Unchanged;

impl Convert for Unchanged {
    type Item = Batch;

    fn convert(self, batches: impl Iterator<Item = Result<RecordBatch>> + 'static) -> Records<Batch> {
        Records::try_new(batches.map_ok(Batch))
    }
}
