//! The tables of `howdah-tables`, as DataFusion plans with them.

pub(crate) mod condition;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{DFSchema, Statistics};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use howdah_hadoop::input::{InputSplit, ReadContext};
use howdah_hadoop::{FilePath, FileStatus, FileSystems};
use howdah_tables::{Defaults, Definition, Kind, Table};
use serde::{Deserialize, Serialize};

use super::input::{InputExec, Leaf, scan_properties};
use super::{Batch, Result};

/// Where tables are, and how many tasks can read them at once.
#[derive(Clone, Debug)]
pub(super) struct Storage {
    pub(super) file_systems: FileSystems,
    pub(super) parallelism: usize,
}

/// In a session's configuration, it keeps CSV files from being cut on a guess.
pub(super) struct WholeCsvFiles;

#[derive(Debug)]
pub(super) struct FileTable {
    storage: Storage,
    table: Table,
}

/// What a query reads of each file of a table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scan(howdah_tables::Scan);

impl Scan {
    pub(crate) fn location(&self) -> &str {
        self.0.location()
    }

    /// The rows of `split`. It blocks, so it must not run on a worker of the runtime. Stop at the first error.
    pub fn read(self, split: &InputSplit, input: ReadContext) -> impl Iterator<Item = Result<Batch>> + use<> {
        self.0.read(split, input).map(|batch| Ok(Batch(batch?)))
    }
}

impl FileTable {
    /// The table that a quoted path stands for, in the format that its files' names give.
    pub(super) async fn at(storage: &Storage, location: &str) -> Result<Self> {
        Self::open(storage, Definition { location: location.into(), ..Definition::default() }).await
    }

    /// The table of `CREATE EXTERNAL TABLE ... STORED AS format`.
    pub(super) async fn declared(
        storage: &Storage,
        format: &str,
        location: &str,
        options: &HashMap<String, String>,
        columns: &[FieldRef],
        partitioned_by: &[String],
    ) -> Result<Self> {
        Self::open(storage, definition(format, location, options, columns, partitioned_by)?).await
    }

    /// The table of Spark's `USING format`, which has Spark's defaults.
    pub(super) async fn using(
        storage: &Storage,
        format: &str,
        location: &str,
        options: &HashMap<String, String>,
        columns: &[FieldRef],
        partitioned_by: &[String],
    ) -> Result<Self> {
        let definition = definition(format, location, options, columns, partitioned_by)?;
        Self::open(storage, Definition { defaults: Defaults::Spark, ..definition }).await
    }

    async fn open(storage: &Storage, definition: Definition) -> Result<Self> {
        Ok(Self { storage: storage.clone(), table: Table::open(&storage.file_systems, definition).await? })
    }

    pub(super) fn bytes(&self) -> u64 {
        self.table.files().iter().map(|file| file.length).sum()
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &FilePath> {
        self.table.files().iter().map(|file| &file.path)
    }

    /// The files in the folders that can hold a row which passes `filters`.
    fn prune(&self, state: &dyn Session, filters: &[Expr], zone: &str) -> Result<Vec<FileStatus>> {
        let (schema, files) = (self.table.partition_schema()?, self.table.files());
        let is_known = |name: &str| schema.column_with_name(name).is_some();
        let applies = |it: &&Expr| !it.is_volatile() && it.column_refs().iter().all(|column| is_known(&column.name));
        let filters: Vec<_> = filters.iter().filter(applies).collect();
        if filters.is_empty() || schema.fields().is_empty() {
            return Ok(files.to_vec());
        }
        let (values, schema) = (self.table.partition_values(zone)?, DFSchema::try_from(schema)?);
        let mut is_kept = vec![true; files.len()];
        for filter in filters {
            // One that fails for some folder may be guarded by another, so the query itself decides.
            let Ok(passes) = state.create_physical_expr(filter.clone(), &schema)?.evaluate(&values) else { continue };
            for (is_kept, passes) in
                is_kept.iter_mut().zip(passes.into_array(files.len())?.as_boolean_opt().into_iter().flatten())
            {
                *is_kept &= passes == Some(true);
            }
        }
        Ok(files.iter().zip(is_kept).filter(|(_, is_kept)| *is_kept).map(|(file, _)| file.clone()).collect())
    }

    fn plan(&self, state: &dyn Session, projection: Vec<usize>, filters: &[Expr]) -> Result<Arc<dyn ExecutionPlan>> {
        let (table, options) = (&self.table, &state.config_options().execution);
        let (schema, zone) =
            (Arc::new(table.schema().project(&projection)?), options.time_zone.as_deref().unwrap_or("UTC"));
        let is_cautious = state.config().get_extension::<WholeCsvFiles>().is_some();
        let (files, Storage { file_systems, parallelism }) = (self.prune(state, filters, zone)?, &self.storage);
        let splits = table.splits(&files, *parallelism, is_cautious, file_systems.configuration())?;
        if splits.is_empty() {
            return Ok(Arc::new(EmptyExec::new(schema)));
        }
        let (stored, density) = (splits.iter().map(InputSplit::length).sum::<u64>() as f64, table.density());
        let share_read = projection.len() as f64 / table.schema().fields().len().max(1) as f64;
        let statistics = Statistics::new_unknown(&schema)
            .with_num_rows(Precision::Inexact((stored * density.rows).ceil() as usize))
            .with_total_byte_size(Precision::Inexact((stored * density.bytes * share_read).ceil() as usize));
        let condition = condition::of(if options.parquet.pruning { filters } else { &[] }, table.schema());
        let scan = table.scan(projection, zone).with_condition(condition).with_batch_rows(state.config().batch_size());
        let properties = scan_properties(schema, splits.len());
        Ok(Arc::new(InputExec { leaf: Leaf::Files(Scan(scan), splits), statistics: Arc::new(statistics), properties }))
    }
}

fn definition(
    format: &str,
    location: &str,
    options: &HashMap<String, String>,
    columns: &[FieldRef],
    partitioned_by: &[String],
) -> Result<Definition> {
    Ok(Definition {
        location: location.into(),
        kind: Some(Kind::named(format)?),
        options: options.clone().into_iter().collect(),
        defaults: Defaults::Howdah,
        columns: columns.to_vec(),
        partitioned_by: partitioned_by.to_vec(),
    })
}

#[async_trait]
impl TableProvider for FileTable {
    fn schema(&self) -> SchemaRef {
        self.table.schema().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::common::Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
        let projection = projection.cloned().unwrap_or_else(|| (0..self.table.schema().fields().len()).collect());
        Ok(self.plan(state, projection, filters)?)
    }
}
