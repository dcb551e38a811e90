//! The tables of `howdah-tables`, as DataFusion plans with them.

pub(crate) mod condition;
mod prune;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use howdah_hadoop::input::InputSplit;
use howdah_hadoop::{FilePath, FileStatus, FileSystems};
use howdah_tables::Table;

pub(super) use self::prune::{either, may_pass};
use super::input::{InputExec, Leaf, scan_properties};
use super::{Result, Scan};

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

impl FileTable {
    pub(super) fn new(storage: &Storage, table: Table) -> Self {
        Self { storage: storage.clone(), table }
    }

    pub(super) fn bytes(&self) -> u64 {
        self.table.files().iter().map(|file| file.length).sum()
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &FilePath> {
        self.table.files().iter().map(|file| &file.path)
    }

    /// The files in the folders that can hold a row which passes `filters`.
    fn prune(&self, state: &dyn Session, filters: &[Expr], zone: &str) -> Result<Vec<FileStatus>> {
        let files = self.table.files();
        if filters.is_empty() || self.table.partition_schema()?.fields().is_empty() {
            return Ok(files.to_vec());
        }
        let is_kept = may_pass(state, filters, &self.table.partition_values(zone)?);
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
