//! Parquet files, decoded by DataFusion from the bytes of our file systems.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, TimeUnit};
use datafusion::common::DFSchema;
use datafusion::config::TableParquetOptions;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::parquet::Int96Coercer;
use datafusion::datasource::physical_plan::{FileScanConfigBuilder, ParquetFileReaderFactory, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::TaskContext;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::Expr;
use datafusion::object_store::coalesce_ranges;
use datafusion::parquet::arrow::arrow_reader::ArrowReaderOptions;
use datafusion::parquet::arrow::async_reader::AsyncFileReader;
use datafusion::parquet::arrow::parquet_to_arrow_schema;
use datafusion::parquet::errors::{ParquetError, Result as ParquetResult};
use datafusion::parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_proto::bytes::Serializeable;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use howdah_hadoop::input::{FileSplit, ReadContext};
use howdah_hadoop::{FileStatus, FileSystems, FileVersion};
use tokio::runtime::Handle;

use super::scan::Batches;
use super::{Density, Scan};
use crate::error::refuse;
use crate::settings::{FUNCTIONS, Settings};
use crate::{Error, Result};

const CONCURRENT_FOOTERS: usize = 32;
/// Most footers fit in this, and so take one request.
const FOOTER_BYTES: usize = 64 << 10;
/// Ranges closer than this are read as one.
const GAP_BYTES: u64 = 256 << 10;

/// One version of one file. An object store would take its name as a key, which not every name can be.
#[derive(Clone, Debug)]
struct File {
    version: FileVersion,
    input: ReadContext,
}

impl File {
    async fn fetch(&self, range: Range<u64>) -> ParquetResult<Bytes> {
        if range.start > range.end || range.end > self.version.length {
            return Err(ParquetError::General("its footer points outside the file".into()));
        }
        self.input.read_range(&self.version, range).await.map_err(|error| ParquetError::External(Box::new(error)))
    }
}

impl AsyncFileReader for File {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        self.fetch(range).boxed()
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, ParquetResult<Vec<Bytes>>> {
        let file = &*self;
        async move { coalesce_ranges(&ranges, |range| file.fetch(range), GAP_BYTES).await }.boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        options: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, ParquetResult<Arc<ParquetMetaData>>> {
        let reader = ParquetMetaDataReader::new().with_arrow_reader_options(options);
        let length = self.version.length;
        async move { reader.with_prefetch_hint(Some(FOOTER_BYTES)).load_and_finish(self, length).await.map(Arc::new) }
            .boxed()
    }
}

impl ParquetFileReaderFactory for File {
    fn create_reader(
        &self,
        _: usize,
        _: PartitionedFile,
        _: Option<usize>,
        _: &ExecutionPlanMetricsSet,
    ) -> datafusion::common::Result<Box<dyn AsyncFileReader + Send>> {
        Ok(Box::new(self.clone()))
    }
}

/// The row groups that start within `part`.
pub(super) fn read(scan: &Scan, part: &FileSplit, input: &ReadContext) -> Result<Batches> {
    let config = Settings::default().config()?.with_batch_size(scan.batch_size);
    let mut options = TableParquetOptions { global: config.options().execution.parquet.clone(), ..Default::default() };
    (options.global.pruning, options.global.pushdown_filters) = (scan.prunes, scan.filters_rows);
    let context = TaskContext::from(&*FUNCTIONS).with_session_config(config);
    let file = File { version: part.file().clone(), input: input.clone() };
    let mut source = ParquetSource::new(scan.stored_schema())
        .with_table_parquet_options(options)
        .with_parquet_file_reader_factory(Arc::new(file));
    if let Some(filter) = &scan.filter {
        let (filter, schema) =
            (Expr::from_bytes_with_ctx(filter, &context)?, DFSchema::try_from(scan.stored_schema())?);
        source = source.with_predicate(FUNCTIONS.create_physical_expr(filter, &schema)?);
    }
    let range = PartitionedFile::new("split", part.file().length).with_range(part.start() as i64, part.end() as i64);
    let plan = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::new(source))
        .with_projection_indices(Some(scan.stored_projection()))?
        .with_file(range)
        .build();
    let mut batches = DataSourceExec::from_data_source(plan).execute(0, Arc::new(context))?;
    let (path, runtime) = (part.path().clone(), Handle::current());
    Ok(Box::new(std::iter::from_fn(move || {
        Some(runtime.block_on(batches.next())?.map_err(|error| Error::reading(&path, error, "")))
    })))
}

/// What a file says about itself.
pub(super) struct Footer {
    file: FileStatus,
    schema: Schema,
    rows: i64,
    uncompressed_bytes: i64,
}

pub(super) async fn footers(file_systems: &FileSystems, files: Vec<FileStatus>) -> Result<Vec<Footer>> {
    let input = ReadContext::new(file_systems.clone(), Handle::current());
    let footers = stream::iter(files).map(move |file| footer(file, input.clone()));
    footers.buffered(CONCURRENT_FOOTERS).try_collect().await
}

async fn footer(file: FileStatus, input: ReadContext) -> Result<Footer> {
    let unreadable = |error| Error::reading(&file.path, error, "");
    let metadata = File { version: file.file_version(), input }.get_metadata(None).await.map_err(unreadable)?;
    let (about, columns) = (metadata.file_metadata(), metadata.file_metadata().schema_descr());
    let schema = parquet_to_arrow_schema(columns, about.key_value_metadata()).map_err(unreadable)?;
    let schema = Int96Coercer::new(columns, &schema, &TimeUnit::Microsecond).coerce().unwrap_or(schema);
    let uncompressed_bytes = metadata.row_groups().iter().map(|group| group.total_byte_size()).sum();
    Ok(Footer { file, schema, rows: about.num_rows(), uncompressed_bytes })
}

pub(super) fn density(footers: &[Footer]) -> Density {
    let total = |of: fn(&Footer) -> f64| footers.iter().map(of).sum::<f64>();
    let stored = total(|footer| footer.file.length as f64).max(1.0);
    let (rows, bytes) = (total(|footer| footer.rows as f64), total(|footer| footer.uncompressed_bytes as f64));
    // Dictionaries make even uncompressed pages far smaller than their values.
    let values = total(|footer| footer.rows as f64 * footer.schema.fields().len() as f64 * 8.0);
    Density { rows: rows / stored, bytes: bytes.max(values) / stored }
}

pub(super) fn columns(footers: &[Footer]) -> impl Iterator<Item = &FieldRef> {
    footers.iter().flat_map(|footer| footer.schema.fields())
}

/// Every column that any file has. It is NULL in the files that lack it.
pub(super) fn merge(footers: &[Footer]) -> Result<Vec<FieldRef>> {
    let mut columns: Vec<(Field, &FileStatus)> = Vec::new();
    for Footer { file, schema, .. } in footers {
        for field in schema.fields() {
            let field = Field::new(field.name(), plain(field.data_type()), true);
            let Some((column, origin)) = columns.iter_mut().find(|(column, _)| column.name() == field.name()) else {
                columns.push((field, file));
                continue;
            };
            if column.try_merge(&field).is_err() {
                refuse!(
                    "the column {} is {} in {}, but {} in {}; CREATE EXTERNAL TABLE can give the type to read it as",
                    field.name(),
                    column.data_type(),
                    origin.path,
                    field.data_type(),
                    file.path
                );
            }
        }
    }
    Ok(columns.into_iter().map(|(column, _)| Arc::new(column)).collect())
}

/// Writers differ in which of Arrow's layouts they note for the same values.
fn plain(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Utf8View | DataType::LargeUtf8 => DataType::Utf8,
        DataType::BinaryView | DataType::LargeBinary => DataType::Binary,
        DataType::Dictionary(_, values) => plain(values),
        other => other.clone(),
    }
}
