//! Writes a Parquet file.
//!
//! An encoder costs some 200 KB however few its rows are. So a row group is gathered first, and then encoded a column
//! at a time, and a table of thousands of columns needs no more memory than its rows do.

use std::io::{Write, sink};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use howdah_hadoop::codec::Codec;
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, GzipLevel, ZstdLevel};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use serde::{Deserialize, Serialize};

use super::spark_schema;
use crate::adapt::adapt;
use crate::error::refuse;
use crate::options::Options;
use crate::types::{change_scalars, interval_as_integer};
use crate::{Error, Result};

const ROW_GROUP_ROWS: usize = 1 << 20;
/// What an array takes besides its values.
const ARRAY_BYTES: usize = 200;

/// How a file is encoded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WriteOptions {
    compression: String,
    row_group_rows: usize,
    has_dictionaries: bool,
    /// Whether row groups have statistics, and whether pages do.
    statistics: (bool, bool),
    has_bloom_filters: bool,
}

/// A file that is being written.
pub struct ParquetWriter<W: Write + Send> {
    file: SerializedFileWriter<W>,
    schema: SchemaRef,
    /// The next row group.
    held: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
    most_rows: usize,
    most_bytes: usize,
}

impl WriteOptions {
    /// The defaults, with this codec.
    pub fn compressed(codec: Codec) -> Result<Self> {
        Self::new(&mut Options::new(&[]), Some(codec))
    }

    pub(crate) fn new(options: &mut Options, codec: Option<Codec>) -> Result<Self> {
        let levels = [("none", (false, false)), ("chunk", (true, false)), ("page", (true, true))];
        let parsed = Self {
            compression: options.text(&["compression"])?.unwrap_or_else(|| codec.unwrap_or(Codec::Zstd).to_string()),
            row_group_rows: options.number("max_row_group_size")?.unwrap_or(ROW_GROUP_ROWS),
            has_dictionaries: options.flag(&["dictionary_enabled"])?.unwrap_or(true),
            statistics: options.choice(&["statistics_enabled"], &levels)?.unwrap_or((true, true)),
            has_bloom_filters: options.flag(&["bloom_filter_on_write"])?.unwrap_or(false),
        };
        if parsed.row_group_rows == 0 {
            refuse!("the option max_row_group_size must be above 0");
        }
        parsed.compression().map(|_| parsed)
    }

    fn compression(&self) -> Result<Compression> {
        let given = self.compression.to_ascii_lowercase();
        let with_level = given.strip_suffix(')').and_then(|it| it.split_once('('));
        let with_level = with_level.and_then(|(name, level)| Some((name, Some(level.parse::<u16>().ok()?))));
        Ok(match with_level.unwrap_or((&given, None)) {
            ("zstd", level) => Compression::ZSTD(ZstdLevel::try_new(level.unwrap_or(1).into())?),
            ("gzip", level) => Compression::GZIP(GzipLevel::try_new(level.unwrap_or(6).into())?),
            ("snappy", None) => Compression::SNAPPY,
            // Parquet's older LZ4 has Hadoop's framing, and Hadoop cannot read a frame as large as a page.
            ("lz4" | "lz4_raw", None) => Compression::LZ4_RAW,
            ("uncompressed" | "none", None) => Compression::UNCOMPRESSED,
            _ => refuse!("Parquet takes the compression zstd, snappy, gzip, lz4, lz4_raw or uncompressed, not {given}"),
        })
    }

    fn properties(&self) -> Result<WriterProperties> {
        let statistics = match self.statistics {
            (_, true) => EnabledStatistics::Page,
            (true, _) => EnabledStatistics::Chunk,
            _ => EnabledStatistics::None,
        };
        let builder = WriterProperties::builder()
            .set_compression(self.compression()?)
            .set_max_row_group_row_count(Some(self.row_group_rows))
            .set_dictionary_enabled(self.has_dictionaries)
            .set_statistics_enabled(statistics)
            .set_bloom_filter_enabled(self.has_bloom_filters);
        Ok(builder.build())
    }
}

fn with_integers_for_intervals(schema: &Schema) -> Result<SchemaRef> {
    let mut has_other_interval = false;
    let stored = change_scalars(schema.fields(), |scalar| {
        interval_as_integer(scalar).unwrap_or_else(|| {
            has_other_interval |= matches!(scalar, DataType::Interval(_) | DataType::Duration(_));
            scalar.clone()
        })
    });
    if has_other_interval {
        refuse!("Parquet holds only intervals of YEAR TO MONTH or DAY TO SECOND; cast any other to STRING");
    }
    Ok(stored)
}

impl<W: Write + Send> ParquetWriter<W> {
    /// Starts a file. A row group ends once its rows take `row_group_bytes` of memory.
    pub fn new(out: W, schema: SchemaRef, options: &WriteOptions, row_group_bytes: usize) -> Result<Self> {
        let (given, schema) = (schema.clone(), with_integers_for_intervals(&schema)?);
        let stored = ArrowSchemaConverter::new().convert(&schema)?.root_schema_ptr();
        let mut file = SerializedFileWriter::new(out, stored, Arc::new(options.properties()?))?;
        if given.fields() != schema.fields() {
            let described = spark_schema::describe(&DataType::Struct(given.fields().clone()));
            file.append_key_value_metadata(KeyValue::new(spark_schema::KEY.into(), described.to_string()));
        }
        let (most_rows, most_bytes) = (options.row_group_rows, row_group_bytes);
        Ok(Self { file, schema, held: Vec::new(), rows: 0, bytes: 0, most_rows, most_bytes })
    }

    /// Adds rows, which must have the file's schema.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut bytes = 0;
        for column in batch.columns() {
            bytes += ARRAY_BYTES + column.to_data().get_slice_memory_size()?;
        }
        let mut start = 0;
        while start < batch.num_rows() {
            let rows = (batch.num_rows() - start).min(self.most_rows - self.rows);
            self.held.push(batch.slice(start, rows));
            (start, self.rows, self.bytes) =
                (start + rows, self.rows + rows, self.bytes + bytes * rows / batch.num_rows());
            if self.rows == self.most_rows || self.bytes >= self.most_bytes {
                self.end_row_group()?;
            }
        }
        Ok(())
    }

    /// Ends the file, and gives back where it went.
    pub fn finish(mut self) -> Result<W> {
        if self.rows > 0 {
            self.end_row_group()?;
        }
        Ok(self.file.into_inner()?)
    }

    fn end_row_group(&mut self) -> Result<()> {
        let (properties, roots) = (self.file.properties().clone(), self.file.schema_descr().root_schema_ptr());
        let mut group = self.file.next_row_group()?;
        for (position, (field, root)) in self.schema.fields().iter().zip(roots.get_fields()).enumerate() {
            // The library makes encoders only for all the columns of a file, so each column poses as one.
            let alone = parquet::schema::types::Type::group_type_builder(roots.name()).with_fields(vec![root.clone()]);
            let alone = SerializedFileWriter::new(sink(), Arc::new(alone.build()?), properties.clone())?;
            let factory = ArrowRowGroupWriterFactory::new(&alone, Arc::new(Schema::new([field.clone()])));
            let mut encoders = factory.create_column_writers(0)?;
            for batch in &self.held {
                let values = adapt(batch.column(position), field.data_type()).map_err(Error::Invalid)?;
                for (encoder, leaf) in encoders.iter_mut().zip(compute_leaves(field, &values)?) {
                    encoder.write(&leaf)?;
                }
            }
            for encoder in encoders {
                encoder.close()?.append_to_row_group(&mut group)?;
            }
        }
        group.close()?;
        (self.held, self.rows, self.bytes) = (Vec::new(), 0, 0);
        Ok(())
    }
}
