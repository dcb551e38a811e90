//! Writes a task's rows for `COPY`, as pending files that the driver commits.

use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt64Array};
use datafusion::arrow::compute::{CastOptions, cast_with_options, partition};
use datafusion::arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef, TimeUnit};
use datafusion::arrow::json::LineDelimitedWriter;
use datafusion::common::file_options::csv_writer::CsvWriterOptions;
use datafusion::common::file_options::parquet_writer::parse_compression_string;
use datafusion::config::{CsvOptions, ParquetOptions};
use datafusion::logical_expr::dml::CopyTo;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use howdah_hadoop::codec::{Codec, Encoder};
use howdah_hadoop::{Configuration, FilePath, PartWriter, PendingFile};
use serde::{Deserialize, Serialize};

use super::error::refuse;
use super::options::{Format, Kind};
use super::table::hive;
use super::{Batch, Result};

/// A row group ends at this size, which is an HDFS block's, or sooner if memory is short.
const ROW_GROUP_BYTES: usize = 128 << 20;

/// Where and how `COPY` writes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sink {
    folder: String,
    format: Format,
    /// The columns of a file, in the types that it stores.
    stored: Batch,
    /// The positions of those columns in the query, and of the ones that name folders.
    columns: Vec<usize>,
    partition_columns: Vec<usize>,
}

enum File {
    Parquet(Box<ArrowWriter<PartWriter>>),
    Csv(Box<(Encoder<PartWriter>, datafusion::arrow::csv::WriterBuilder)>),
    Json(Box<Encoder<PartWriter>>),
}

impl Sink {
    pub(super) fn new(copy: &CopyTo, schema: SchemaRef, configuration: &Configuration) -> Result<Self> {
        let name = copy.file_type.get_ext();
        let Some(kind) = Kind::named(&name) else { refuse!("COPY writes PARQUET, CSV or JSON, not {name}") };
        let mut format = Format::new(kind, &copy.options, kind.write_options())?;
        let target = FilePath::parse(&copy.output_url, configuration)?;
        if let Some(implied) = Format::of_name(&target)?.filter(|implied| implied.kind == kind) {
            format = format.or_options_of(implied);
        }
        if let Some(codec) = Codec::of_file(&target)? {
            format = format.with_default("compression", &codec.to_string());
        }
        // Arrow heeds the escape only if it does not double quotes.
        if format.has("escape") {
            format = format.with_default("double_quote", "false");
        }
        let partition_columns: Vec<_> =
            copy.partition_by.iter().map(|name| schema.index_of(name)).collect::<Result<_, _>>()?;
        let columns: Vec<_> = (0..schema.fields().len()).filter(|index| !partition_columns.contains(index)).collect();
        if columns.is_empty() || columns.len() + partition_columns.len() > schema.fields().len() {
            refuse!("PARTITIONED BY must name each column at most once, and leave one for the files");
        }
        let store = |field: &FieldRef| if kind == Kind::Parquet { for_spark(field) } else { field.clone() };
        let fields: Vec<_> = columns.iter().map(|&index| store(&schema.fields()[index])).collect();
        let stored = Batch::empty(Arc::new(Schema::new(fields)));
        let sink = Self { folder: copy.output_url.clone(), format, stored, columns, partition_columns };
        // A bad option should stop the statement here, not in each task.
        match kind {
            Kind::Parquet => sink.parquet_properties().map(drop),
            Kind::Csv => sink.format.parsed::<CsvOptions>().and(sink.format.codec()).map(drop),
            Kind::Json => sink.format.codec().map(drop),
        }?;
        Ok(sink)
    }

    /// Brings the rows of each folder together within a task, so that one file is open at a time.
    pub(super) fn prepare(&self, rows: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        let schema = rows.schema();
        let by =
            |&index: &usize| PhysicalSortExpr::new_default(Arc::new(Column::new(schema.field(index).name(), index)));
        let Some(mut order) = LexOrdering::new(self.partition_columns.iter().map(by)) else { return rows };
        order.extend(rows.output_ordering().into_iter().flatten().cloned());
        Arc::new(SortExec::new(order, rows).with_preserve_partitioning(true))
    }

    /// The output folder, as the statement gives it.
    pub fn folder(&self) -> &str {
        &self.folder
    }

    /// The statement's result, which is the number of rows written.
    pub fn summary(rows: u64) -> Result<Batch> {
        Ok(Batch(RecordBatch::try_from_iter([("count", Arc::new(UInt64Array::from(vec![rows])) as _)])?))
    }

    /// Writes the rows of the task with this `index` to files from `create`, and returns them with the row count.
    pub fn write(
        &self,
        index: usize,
        batches: impl Iterator<Item = Batch>,
        memory: usize,
        mut create: impl FnMut(&str) -> howdah_hadoop::Result<PartWriter>,
    ) -> Result<(Vec<PendingFile>, u64)> {
        let suffix = if self.format.kind == Kind::Parquet { None } else { self.format.codec()? };
        let extension = format!("{}{}", self.format.extension(), suffix.map_or("", Codec::extension));
        let (mut files, mut rows, mut open) = (Vec::new(), 0, None::<(String, File)>);
        let mut visits = std::collections::HashMap::<String, usize>::new();
        // An empty result still needs a file to carry its columns.
        if index == 0 && self.partition_columns.is_empty() {
            open = Some((String::new(), self.open(create(&format!("part-00000.{extension}"))?)?));
        }
        for Batch(batch) in batches {
            rows += batch.num_rows() as u64;
            for (folder, run) in self.by_folder(&batch)? {
                if let Some((_, file)) = open.take_if(|(current, _)| *current != folder) {
                    files.push(file.finish()?);
                }
                let (_, file) = match &mut open {
                    Some(open) => open,
                    None => {
                        // NULL and the empty string share a folder, yet need not be neighbours.
                        let visit = visits.entry(folder.clone()).and_modify(|visit| *visit += 1).or_default();
                        let again = if *visit == 0 { String::new() } else { format!("-{visit}") };
                        let file = self.open(create(&format!("{folder}part-{index:05}{again}.{extension}"))?)?;
                        open.insert((folder, file))
                    }
                };
                file.write(&self.as_stored(&run)?, ROW_GROUP_BYTES.min(memory / 4))?;
            }
        }
        files.extend(open.map(|(_, file)| file.finish()).transpose()?);
        Ok((files, rows))
    }

    fn by_folder(&self, batch: &RecordBatch) -> Result<Vec<(String, RecordBatch)>> {
        if self.partition_columns.is_empty() {
            return Ok(vec![(String::new(), batch.clone())]);
        }
        let keys = batch.project(&self.partition_columns)?;
        let runs = partition(keys.columns())?.ranges().into_iter();
        runs.map(|run| Ok((hive::folder_of(&keys, run.start)?, batch.slice(run.start, run.len())))).collect()
    }

    fn as_stored(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let (schema, strict) = (self.stored.0.schema(), CastOptions { safe: false, ..Default::default() });
        let columns = self.columns.iter().zip(schema.fields());
        let columns = columns.map(|(&index, field)| cast_with_options(batch.column(index), field.data_type(), &strict));
        Ok(RecordBatch::try_new(schema.clone(), columns.collect::<Result<_, _>>()?)?)
    }

    fn parquet_properties(&self) -> Result<WriterProperties> {
        let given = self.format.compression().unwrap_or_else(|| "zstd".into());
        let codec = match &*given {
            "zstd" => "zstd(3)",
            "gzip" => "gzip(6)",
            "none" => "uncompressed",
            name @ ("uncompressed" | "snappy" | "lz4" | "lz4_raw") => name,
            name if (name.starts_with("zstd(") || name.starts_with("gzip(")) && name.ends_with(')') => name,
            name => {
                refuse!("Parquet takes the compression zstd, snappy, gzip, lz4, lz4_raw or uncompressed, not {name}")
            }
        };
        let options = self.format.parsed::<ParquetOptions>()?;
        if options.max_row_group_size == 0 {
            refuse!("the option max_row_group_size must be above 0");
        }
        let statistics = options.statistics_enabled.as_deref().unwrap_or("page").to_ascii_lowercase();
        if !["none", "chunk", "page"].contains(&&*statistics) {
            refuse!("the option statistics_enabled takes none, chunk or page, not {statistics}");
        }
        let builder = options.into_writer_properties_builder()?;
        Ok(builder.set_compression(parse_compression_string(codec)?).build())
    }

    fn open(&self, part: PartWriter) -> Result<File> {
        Ok(match self.format.kind {
            Kind::Parquet => {
                let writer = ArrowWriter::try_new(part, self.stored.0.schema(), Some(self.parquet_properties()?))?;
                File::Parquet(Box::new(writer))
            }
            Kind::Csv => {
                let options = CsvWriterOptions::try_from(&self.format.parsed::<CsvOptions>()?)?.writer_options;
                let mut file = File::Csv(Box::new((Encoder::new(self.format.codec()?, part)?, options)));
                file.write(&self.stored.0, 0)?;
                file
            }
            Kind::Json => File::Json(Box::new(Encoder::new(self.format.codec()?, part)?)),
        })
    }
}

impl File {
    fn write(&mut self, batch: &RecordBatch, row_group_bytes: usize) -> Result<()> {
        match self {
            Self::Parquet(writer) => {
                writer.write(batch)?;
                if writer.memory_size() >= row_group_bytes {
                    writer.flush()?;
                }
            }
            Self::Csv(file) => {
                let ((out, options), mut text) = (&mut **file, Vec::new());
                options.clone().build(&mut text).write(batch)?;
                *options = options.clone().with_header(false);
                out.write_all(&text)?;
            }
            Self::Json(out) => LineDelimitedWriter::new(&mut **out).write(batch)?,
        }
        Ok(())
    }

    fn finish(self) -> Result<PendingFile> {
        let part = match self {
            Self::Parquet(writer) => writer.into_inner()?,
            Self::Csv(file) => file.0.finish()?,
            Self::Json(out) => out.finish()?,
        };
        Ok(part.finish()?)
    }
}

/// Spark refuses a file with a timestamp in nanoseconds or a column of no type.
fn for_spark(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Timestamp(TimeUnit::Nanosecond | TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
        }
        DataType::Null => DataType::Utf8,
        DataType::Date64 => DataType::Date32,
        DataType::List(item) => DataType::List(for_spark(item)),
        DataType::Map(entries, sorted) => DataType::Map(for_spark(entries), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(for_spark).collect()),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
