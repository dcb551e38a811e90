//! Writes a task's rows as pending files, in partition folders, for the driver to commit.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::partition;
use arrow::datatypes::{DataType, Schema, SchemaRef, TimeUnit};
use howdah_hadoop::{FilePath, PartWriter, PendingFile};
use serde::{Deserialize, Serialize};

use crate::adapt::{adapt, batch_of};
use crate::encoding::{Body, Encoding};
use crate::error::refuse;
use crate::names::match_names;
use crate::options::Options;
use crate::types::{change_scalars, spark_fields, type_name};
use crate::value::Zone;
use crate::wire::Columns;
use crate::{Error, Kind, Result, folders};

/// A row group ends at this size in memory, or sooner if memory is short.
const ROW_GROUP_BYTES: usize = 256 << 20;

/// How rows become the files of a table.
#[derive(Clone, Serialize, Deserialize)]
pub struct TableWriter {
    encoding: Encoding,
    /// The columns of a file, in Spark's types.
    stored: Columns,
    /// The positions of those columns in the rows, and of the ones that name folders.
    columns: Vec<usize>,
    partition_columns: Vec<usize>,
    zone: Zone,
}

struct File {
    folder: String,
    schema: SchemaRef,
    body: Body,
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
        // Spark refuses a file with a column of no type, and has no nanoseconds.
        let typed = change_scalars(&spark_fields(schema.project(&columns)?.fields()), |scalar| match scalar {
            DataType::Null => DataType::Utf8,
            DataType::Timestamp(_, zone) if matches!(kind, Kind::Orc | Kind::Avro) => {
                DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            other => other.clone(),
        });
        let (mut options, zone) = (Options::new(options), Zone::parse(zone)?);
        let encoding = Encoding::new(kind, &mut options, target, typed.fields(), &zone)?;
        options.finish(kind)?;
        Ok(Self { encoding, stored: Columns(typed), columns, partition_columns, zone })
    }

    /// Stores the columns with the types that they have in `schema`, rather than with Spark's. Only Parquet can.
    pub fn keeping_types(self, schema: &Schema) -> Result<Self> {
        Ok(Self { stored: Columns(Arc::new(schema.project(&self.columns)?)), ..self })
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
            let part = create(&format!("{folder}part-{index:05}{again}.{}", self.encoding.extension()))?;
            let body = self.encoding.begin(part, schema.clone(), ROW_GROUP_BYTES.min(memory / 4))?;
            Ok::<_, Error>(File { folder, schema, body })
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
                file.body.append(&run)?;
            }
        }
        // An empty result still needs a file to carry its columns.
        if index == 0 && rows == 0 && self.partition_columns.is_empty() {
            open = Some(begin(String::new(), schema)?);
        }
        files.extend(open.map(File::finish).transpose()?);
        Ok((files, rows))
    }

    fn schema_for_spark(&self) -> SchemaRef {
        change_scalars(self.stored.fields(), |scalar| match (scalar, &self.encoding) {
            (DataType::Timestamp(_, zone), Encoding::Parquet(_)) => {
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
            adapt(batch.column(index), field.data_type()).map_err(|cause| Error::unwritable(field.name(), cause))
        });
        Ok(batch_of(schema, columns.collect::<Result<_>>()?, batch.num_rows())?)
    }
}

impl File {
    fn finish(self) -> Result<PendingFile> {
        Ok(self.body.finish()?.finish()?)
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
