//! Tables of files: which files they have, their columns, and the splits that a query reads.

mod csv;
pub(super) mod hive;
mod json;
mod listing;
mod parquet;
mod quotes;
mod scan;
mod text;

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::{FieldRef, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{DFSchema, Statistics};
use datafusion::config::{CsvOptions, JsonOptions};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{CreateExternalTable, Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion_proto::bytes::Serializeable;
use howdah_hadoop::codec::Codec;
use howdah_hadoop::input::{self, InputSplit, ReadContext};
use howdah_hadoop::text::TextFormat;
use howdah_hadoop::{FilePath, FileStatus, FileSystems};
use tokio::runtime::Handle;

pub use self::csv::needs_whole_csv_files;
pub use self::scan::Scan;
use super::error::refuse;
use super::input::{InputExec, Role, scan_properties};
use super::options::{Format, Kind};
use super::{Batch, Error, Result};

/// A file is not cut finer than its blocks unless each piece gets this much.
const LEAST_SPLIT_BYTES: u64 = 8 << 20;
/// Small files share a task up to this size.
const PACK_BYTES: u64 = 128 << 20;
/// How many files, spread over the table, give its columns.
const TEXT_SAMPLE: usize = 8;
const PARQUET_SAMPLE: usize = 1000;
/// Guesses for text, which has no footer to ask. They only choose which side of a join is held in memory.
const TEXT_ROW_BYTES: f64 = 100.0;
const TEXT_COMPRESSION_RATIO: f64 = 5.0;

/// Where tables are, and how many tasks can read them at once.
#[derive(Clone, Debug)]
pub(super) struct Storage {
    pub(super) file_systems: FileSystems,
    pub(super) parallelism: usize,
}

/// In a session's configuration, it keeps CSV files from being cut.
pub(super) struct WholeCsvFiles;

/// What one stored byte of a table stands for once it is read.
#[derive(Clone, Copy, Debug)]
struct Density {
    rows: f64,
    bytes: f64,
}

#[derive(Debug)]
pub(super) struct FileTable {
    storage: Storage,
    location: String,
    format: Format,
    files: Vec<FileStatus>,
    /// The files' own columns, then those that come from folder names.
    schema: SchemaRef,
    stored_columns: usize,
    is_inferred: bool,
    density: Density,
}

impl FileTable {
    /// The table that a path stands for, in the format that its files' names give.
    pub(super) async fn at(storage: &Storage, location: &str) -> Result<Self> {
        let files = listing::files(&storage.file_systems, location).await?;
        let format = listing::format_of(location, &files)?;
        Self::new(storage, location.into(), format, files, &[], &[]).await
    }

    pub(super) async fn declared(storage: &Storage, command: &CreateExternalTable) -> Result<Self> {
        let Some(kind) = Kind::named(&command.file_type) else { refuse!("STORED AS takes PARQUET, CSV or JSON") };
        let promises = !command.order_exprs.is_empty() || !command.constraints.is_empty();
        if promises || command.unbounded || !command.column_defaults.is_empty() {
            refuse!("an external table takes no UNBOUNDED, WITH ORDER, key or DEFAULT");
        }
        let format = Format::new(kind, &command.options, kind.read_options())?;
        let location = command.locations.join(",");
        let files = listing::files(&storage.file_systems, &location).await?;
        for file in files.iter().filter(|_| format.compression().is_some()) {
            if Codec::of_file(&file.path)? != format.codec()? {
                refuse!("the option compression disagrees with the suffix of {}, which decides; rename it", file.path);
            }
        }
        let columns = command.schema.inner().fields();
        Self::new(storage, location, format, files, columns, &command.table_partition_cols).await
    }

    async fn new(
        storage: &Storage,
        location: String,
        format: Format,
        files: Vec<FileStatus>,
        declared: &[FieldRef],
        partitioned_by: &[String],
    ) -> Result<Self> {
        let bases = input::glob_bases(storage.file_systems.configuration(), &location)?;
        let folder_columns = hive::columns(&bases, &files, declared, partitioned_by)?;
        let names_a_folder = |field: &FieldRef| folder_columns.iter().any(|column| column.name() == field.name());
        let mut fields: Vec<_> = declared.iter().filter(|field| !names_a_folder(field)).cloned().collect();
        let is_inferred = fields.is_empty();
        if is_inferred && files.is_empty() {
            refuse!("{location} holds no data to take columns from; names that start with _ or . are never read");
        }
        let is_compressed = files.first().is_some_and(|file| matches!(Codec::of_file(&file.path), Ok(Some(_))));
        let bytes = if is_compressed { TEXT_COMPRESSION_RATIO } else { 1.0 };
        let mut density = Density { rows: bytes / TEXT_ROW_BYTES, bytes };
        if format.kind == Kind::Parquet {
            let footers = parquet::footers(&storage.file_systems, sample(&files, PARQUET_SAMPLE)).await?;
            density = parquet::density(&footers);
            if is_inferred {
                fields = parquet::merge(&footers)?;
            } else {
                check_case(&fields, parquet::columns(&footers))?;
            }
        } else if is_inferred {
            fields = infer_text(storage, format.clone(), sample(&files, TEXT_SAMPLE)).await?;
        } else if format.kind == Kind::Json {
            // Types are often declared because they cannot be inferred.
            let found = infer_text(storage, format.clone(), sample(&files, TEXT_SAMPLE)).await.unwrap_or_default();
            check_case(&fields, found.iter())?;
        }
        let stored_columns = fields.len();
        // A column that is both in the files and in their folders' names is read from the files.
        let from_folders = folder_columns.iter().filter(|column| fields.iter().all(|it| it.name() != column.name()));
        let schema = Arc::new(Schema::new(fields.iter().chain(from_folders).cloned().collect::<Vec<_>>()));
        Ok(Self { storage: storage.clone(), location, format, files, schema, stored_columns, is_inferred, density })
    }

    pub(super) fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.length).sum()
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &FilePath> {
        self.files.iter().map(|file| &file.path)
    }

    /// The filters that use only `fields`, as one.
    fn filter_on(filters: &[Expr], fields: &[FieldRef]) -> Option<Expr> {
        let is_known = |name: &String| fields.iter().any(|field| field.name() == name);
        let applies =
            |filter: &&Expr| !filter.is_volatile() && filter.column_refs().iter().all(|it| is_known(&it.name));
        conjunction(filters.iter().filter(applies).cloned())
    }

    /// The files in the folders that can hold a row which passes `filters`.
    fn prune(&self, state: &dyn Session, filters: &[Expr]) -> Result<Vec<FileStatus>> {
        let fields = &self.schema.fields()[self.stored_columns..];
        let Some(filter) = Self::filter_on(filters, fields).filter(|_| !fields.is_empty()) else {
            return Ok(self.files.clone());
        };
        let columns = fields.iter().map(|field| hive::values(self.paths(), field)).collect::<Result<_>>()?;
        let values = RecordBatch::try_new(Arc::new(Schema::new(fields.to_vec())), columns)?;
        let filter = state.create_physical_expr(filter, &DFSchema::try_from(values.schema())?)?;
        let passes = filter.evaluate(&values)?.into_array(self.files.len())?;
        let kept = self.files.iter().zip(passes.as_boolean()).filter(|(_, passes)| *passes == Some(true));
        Ok(kept.map(|(file, _)| file.clone()).collect())
    }

    fn splits(&self, files: &[FileStatus], whole_csv_files: bool) -> Result<Vec<InputSplit>> {
        let (configuration, parallelism) = (self.storage.file_systems.configuration(), self.storage.parallelism as u64);
        let bytes: u64 = files.iter().map(|file| file.length).sum();
        let splits = if self.format.kind == Kind::Csv && (whole_csv_files || !csv::may_be_cut(&self.format.parsed()?)) {
            files.iter().map(InputSplit::of_file).collect()
        } else {
            input::split_files(files, &TextFormat, parallelism.min(bytes / LEAST_SPLIT_BYTES) as usize, configuration)?
        };
        let size = configuration.get_size(input::PACK_SIZE)?.unwrap_or(PACK_BYTES);
        Ok(input::pack_by_host(splits, size.min(bytes.div_ceil(parallelism))))
    }

    fn plan(&self, state: &dyn Session, projection: Vec<usize>, filters: &[Expr]) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = Arc::new(self.schema.project(&projection)?);
        let whole_csv_files = state.config().get_extension::<WholeCsvFiles>().is_some();
        let splits = self.splits(&self.prune(state, filters)?, whole_csv_files)?;
        if splits.is_empty() {
            return Ok(Arc::new(EmptyExec::new(schema)));
        }
        let stored = splits.iter().map(InputSplit::length).sum::<u64>() as f64;
        let share_read = projection.len() as f64 / self.schema.fields().len().max(1) as f64;
        let statistics = Statistics::new_unknown(&schema)
            .with_num_rows(Precision::Inexact((stored * self.density.rows).ceil() as usize))
            .with_total_byte_size(Precision::Inexact((stored * self.density.bytes * share_read).ceil() as usize));
        // The filter only saves work, so one that cannot travel is left out.
        let filter = Self::filter_on(filters, &self.schema.fields()[..self.stored_columns]);
        let parquet = &state.config_options().execution.parquet;
        let scan = Scan {
            location: self.location.clone(),
            format: self.format.clone(),
            table: Batch::empty(self.schema.clone()),
            stored_columns: self.stored_columns,
            is_inferred: self.is_inferred,
            projection,
            filter: filter.filter(|_| self.format.kind == Kind::Parquet).and_then(|filter| filter.to_bytes().ok()),
            batch_size: state.config().batch_size(),
            prunes: parquet.pruning,
            filters_rows: parquet.pushdown_filters,
        };
        let properties = scan_properties(schema, splits.len());
        Ok(Arc::new(InputExec { role: Role::Planned { scan, splits, statistics: Arc::new(statistics) }, properties }))
    }
}

#[async_trait]
impl TableProvider for FileTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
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
        let projection = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        Ok(self.plan(state, projection, filters)?)
    }
}

/// SQL lower-cases an unquoted name, which would then match no stored column and be NULL in every row.
fn check_case<'a>(declared: &[FieldRef], stored: impl Iterator<Item = &'a FieldRef>) -> Result<()> {
    let stored: BTreeSet<&String> = stored.map(|field| field.name()).collect();
    for name in declared.iter().map(|field| field.name()).filter(|name| !stored.contains(name)) {
        if let Some(spelt) = stored.iter().find(|stored| stored.to_lowercase() == name.to_lowercase()) {
            refuse!("the files have no column {name}, but they have {spelt}; declare it in double quotes as {spelt:?}");
        }
    }
    Ok(())
}

fn sample(files: &[FileStatus], most: usize) -> Vec<FileStatus> {
    files.iter().step_by(files.len().div_ceil(most).max(1)).cloned().collect()
}

async fn infer_text(storage: &Storage, format: Format, files: Vec<FileStatus>) -> Result<Vec<FieldRef>> {
    let input = ReadContext::new(storage.file_systems.clone(), Handle::current());
    let infer = move || match format.kind {
        Kind::Csv => csv::infer(&format.parsed::<CsvOptions>()?, &files, &input),
        _ => json::infer(&format.parsed::<JsonOptions>()?, &files, &input),
    };
    tokio::task::spawn_blocking(infer).await.map_err(|panic| Error::Query(panic.to_string()))?
}
