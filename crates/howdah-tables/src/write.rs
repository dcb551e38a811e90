//! Writes a task's rows as pending files, in partition folders, for the driver to commit.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::partition;
use arrow::datatypes::{DataType, Schema, SchemaRef, TimeUnit};
use howdah_hadoop::codec::{Codec, Encoder};
use howdah_hadoop::{FilePath, PartWriter, PendingFile};
use serde::{Deserialize, Serialize};

use crate::adapt::{adapt, batch_of};
use crate::error::refuse;
use crate::format::{codec_option, has_tabs};
use crate::names::match_names;
use crate::options::Options;
use crate::parquet::ParquetWriter;
use crate::types::{change_scalars, spark_fields, type_name};
use crate::value::Zone;
use crate::wire::Columns;
use crate::{Error, Kind, Result, csv, folders, json, parquet, text};

/// A row group ends at this size in memory, or sooner if memory is short.
const ROW_GROUP_BYTES: usize = 256 << 20;

/// How rows become the files of a table.
#[derive(Clone, Serialize, Deserialize)]
pub struct TableWriter {
    format: Format,
    /// What compresses a format of text.
    codec: Option<Codec>,
    /// The columns of a file, in Spark's types.
    stored: Columns,
    /// The positions of those columns in the rows, and of the ones that name folders.
    columns: Vec<usize>,
    partition_columns: Vec<usize>,
    zone: Zone,
}

#[derive(Clone, Serialize, Deserialize)]
enum Format {
    Parquet(parquet::WriteOptions),
    Csv(csv::WriteOptions),
    Json(json::WriteOptions),
    Text,
}

struct File {
    folder: String,
    schema: SchemaRef,
    body: Body,
}

enum Body {
    Parquet(Box<ParquetWriter<PartWriter>>),
    Text(Box<Encoder<PartWriter>>),
}

impl TableWriter {
    /// A writer of rows with this `schema`. The name of `target` may imply tabs or a codec. `zone` is the session's.
    pub fn new(
        kind: Kind,
        options: &[(String, String)],
        target: &FilePath,
        schema: &Schema,
        partitioned_by: &[String],
        zone: &str,
    ) -> Result<Self> {
        let partition_columns = partition_columns(schema, partitioned_by)?;
        let columns: Vec<_> = (0..schema.fields().len()).filter(|index| !partition_columns.contains(index)).collect();
        if columns.is_empty() {
            refuse!("PARTITIONED BY must leave a column for the files");
        }
        // Spark refuses a file with a column of no type.
        let typed = change_scalars(&spark_fields(schema.project(&columns)?.fields()), |scalar| match scalar {
            DataType::Null => DataType::Utf8,
            other => other.clone(),
        });
        let (mut options, zone, implied) = (Options::new(options), Zone::parse(zone)?, Codec::of_file(target)?);
        let format = match kind {
            Kind::Parquet => Format::Parquet(parquet::WriteOptions::new(&mut options, implied)?),
            Kind::Csv => Format::Csv(csv::WriteOptions::new(&mut options, typed.fields(), has_tabs(target), &zone)?),
            Kind::Json => Format::Json(json::WriteOptions::new(&mut options, &zone)?),
            Kind::Text => text::check_columns(typed.fields()).map(|()| Format::Text)?,
        };
        let codec = if kind == Kind::Parquet { None } else { codec_option(&mut options)?.unwrap_or(implied) };
        options.finish(kind)?;
        Ok(Self { format, codec, stored: Columns(typed), columns, partition_columns, zone })
    }

    /// The positions of the columns that name folders. Rows that are sorted by them make the fewest files.
    pub fn partition_columns(&self) -> &[usize] {
        &self.partition_columns
    }

    /// Writes the rows of the task with this `index` to files from `create`, and returns them with the row count.
    pub fn write(
        &self,
        index: usize,
        batches: impl Iterator<Item = RecordBatch>,
        memory: usize,
        mut create: impl FnMut(&str) -> howdah_hadoop::Result<PartWriter>,
    ) -> Result<(Vec<PendingFile>, u64)> {
        let (mut files, mut rows, mut open) = (Vec::new(), 0, None::<File>);
        let mut visits = HashMap::<String, usize>::new();
        let mut begin = |folder: String, schema: SchemaRef| {
            // NULL and the empty string share a folder, yet need not be neighbours.
            let visit = visits.entry(folder.clone()).and_modify(|visit| *visit += 1).or_default();
            let again = if *visit == 0 { String::new() } else { format!("-{visit}") };
            let suffix = self.codec.map_or("", Codec::extension);
            let part = create(&format!("{folder}part-{index:05}{again}.{}{suffix}", self.extension()))?;
            self.begin(part, folder, schema, ROW_GROUP_BYTES.min(memory / 4))
        };
        let mut schema = self.schema_for_spark();
        for batch in batches.filter(|batch| batch.num_rows() > 0) {
            rows += batch.num_rows() as u64;
            for (folder, run) in self.by_folder(&batch)? {
                // Only digits that microseconds cannot hold make a file that Spark cannot read.
                let run = self.as_stored(&run, &schema).or_else(|_| {
                    schema = self.stored.0.clone();
                    self.as_stored(&run, &schema)
                })?;
                if let Some(file) = open.take_if(|file| file.folder != folder || !Arc::ptr_eq(&file.schema, &schema)) {
                    files.push(file.finish()?);
                }
                let file = match &mut open {
                    Some(file) => file,
                    None => open.insert(begin(folder, schema.clone())?),
                };
                self.append(file, &run)?;
            }
        }
        // An empty result still needs a file to carry its columns.
        if index == 0 && rows == 0 && self.partition_columns.is_empty() {
            open = Some(begin(String::new(), schema)?);
        }
        files.extend(open.map(File::finish).transpose()?);
        Ok((files, rows))
    }

    fn extension(&self) -> &'static str {
        match &self.format {
            Format::Parquet(_) => "parquet",
            Format::Csv(options) => options.extension(),
            Format::Json(_) => "json",
            Format::Text => "txt",
        }
    }

    fn schema_for_spark(&self) -> SchemaRef {
        change_scalars(self.stored.fields(), |scalar| match (scalar, &self.format) {
            (DataType::Timestamp(_, zone), Format::Parquet(_)) => {
                DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            _ => scalar.clone(),
        })
    }

    fn by_folder(&self, batch: &RecordBatch) -> Result<Vec<(String, RecordBatch)>> {
        if self.partition_columns.is_empty() {
            return Ok(vec![(String::new(), batch.clone())]);
        }
        let keys = batch.project(&self.partition_columns)?;
        let runs = partition(keys.columns())?.ranges().into_iter();
        runs.map(|run| Ok((folders::folder_of(&keys, run.start, &self.zone)?, batch.slice(run.start, run.len()))))
            .collect()
    }

    fn as_stored(&self, batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
        let columns = self.columns.iter().zip(schema.fields()).map(|(&index, field)| {
            adapt(batch.column(index), field.data_type())
                .map_err(|cause| Error::Invalid(format!("cannot write the column {}: {cause}", field.name())))
        });
        Ok(batch_of(schema, columns.collect::<Result<_>>()?, batch.num_rows())?)
    }

    fn begin(&self, part: PartWriter, folder: String, schema: SchemaRef, row_group_bytes: usize) -> Result<File> {
        let body = match &self.format {
            Format::Parquet(options) => {
                Body::Parquet(Box::new(ParquetWriter::new(part, schema.clone(), options, row_group_bytes)?))
            }
            format => {
                let mut out = Encoder::new(self.codec, part)?;
                if let Format::Csv(options) = format {
                    out.write_all(options.header(schema.fields())?.as_bytes())?;
                }
                Body::Text(Box::new(out))
            }
        };
        Ok(File { folder, schema, body })
    }

    fn append(&self, file: &mut File, batch: &RecordBatch) -> Result<()> {
        let (mut text, out) = match &mut file.body {
            Body::Parquet(writer) => return writer.write(batch),
            Body::Text(out) => (String::new(), out),
        };
        match &self.format {
            Format::Csv(options) => options.write(batch, &mut text)?,
            Format::Json(options) => options.write(batch, &mut text)?,
            Format::Text | Format::Parquet(_) => text::write(batch, &mut text),
        }
        Ok(out.write_all(text.as_bytes())?)
    }
}

impl File {
    fn finish(self) -> Result<PendingFile> {
        let part = match self.body {
            Body::Parquet(writer) => writer.finish()?,
            Body::Text(out) => out.finish()?,
        };
        Ok(part.finish()?)
    }
}

fn partition_columns(schema: &Schema, names: &[String]) -> Result<Vec<usize>> {
    let positions = match_names(&Vec::from_iter(names.iter().map(String::as_str)), schema.fields());
    let check = |(name, position): (&String, Option<usize>)| match position.map(|it| (it, schema.field(it).data_type()))
    {
        None => refuse!("PARTITIONED BY must name columns of the query, each at most once, which {name} is not"),
        Some((_, data_type)) if data_type.is_nested() || data_type.is_binary() => {
            refuse!("{name} is of type {}, which cannot name a partition folder", type_name(data_type))
        }
        Some((position, _)) => Ok(position),
    };
    names.iter().zip(positions.map_err(Error::Invalid)?).map(check).collect()
}
