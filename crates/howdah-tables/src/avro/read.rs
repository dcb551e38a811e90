//! Reads the rows of a split, several blocks at a time. Columns that are not wanted are skipped, not decoded.

use std::io::Read;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Fields, SchemaRef};
use arrow::error::ArrowError;
use arrow_avro::reader::ReaderBuilder;
use arrow_avro::schema::AvroSchema;
use howdah_hadoop::FilePath;
use howdah_hadoop::input::{FileSplit, ReadContext};
use serde::{Deserialize, Serialize};

use super::codec::Codec;
use super::container::{Blocks, Header, Sync, block_start, header_bytes};
use super::resolve::{columns_of_schema, follow, table_schema};
use super::schema::{expand, fields_of, members};
use super::unions::in_spark_type;
use crate::batches::{BATCH_BYTES, batches, lazily};
use crate::calendar::{Calendars, Rebase};
use crate::layout::{Origin, Reading};
use crate::names::{is_same_name, match_names, names_of};
use crate::options::Options;
use crate::sample::COMPRESSION_RATIO;
use crate::stored::{Description, Merging, Survey, fit, guarded};
use crate::{Batches, Density, Error, Result};

/// A guess, since a file does not count its rows.
const VALUE_BYTES: f64 = 8.0;
/// The block that the library is given claims more rows than it has, so that any left over are seen.
const ENDLESS_ROWS: usize = i32::MAX as usize;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReadOptions {
    merging: Merging,
    calendars: Calendars,
    schema: Option<String>,
}

struct Reader {
    path: FilePath,
    blocks: Blocks,
    /// The header of a file of the same rows that is not compressed, and what to decode of it.
    header: Vec<u8>,
    chosen: String,
    decoded: Fields,
    schema: SchemaRef,
    /// For each column of `schema`, its position in `decoded`.
    positions: Vec<Option<usize>>,
    rebase: Rebase,
    batch_rows: usize,
    /// Rows that are decoded and not yet given.
    held: RecordBatch,
}

impl ReadOptions {
    pub(crate) fn new(options: &mut Options) -> Result<Self> {
        // A table keeps this for its writers. Each file names its own unit.
        options.text(&["timestampUnit"])?;
        let schema = options.text(&["avroSchema"])?;
        schema.as_deref().map(table_schema).transpose()?;
        Ok(Self { merging: Merging::new(options)?, calendars: Calendars::without_int96(options)?, schema })
    }

    pub(crate) fn has_schema(&self) -> bool {
        self.schema.is_some()
    }
}

pub(crate) fn columns(options: &ReadOptions, mut survey: Survey) -> Result<(Vec<FieldRef>, Origin, Density)> {
    if let (true, Some(schema)) = (survey.declared.is_empty(), &options.schema) {
        survey.declared = columns_of_schema(schema)?;
        survey.declared.retain(|field| survey.in_folders.iter().all(|it| !is_same_name(it.name(), field.name())));
    }
    let input = survey.input;
    options.merging.columns(survey, |file| {
        let mut reader = Header::start(&file, input);
        move || {
            let header = Header::read(&mut reader)?;
            let schema = expand(header.schema(), 'f').map_err(|cause| Error::reading(&file.path, cause))?;
            let bytes = (file.length * if header.is_compressed() { COMPRESSION_RATIO } else { 1 }) as f64;
            let rows = bytes / VALUE_BYTES / members(&schema).len().max(1) as f64;
            Ok(Description { fields: fields_of(&schema), rows, bytes })
        }
    })
}

pub(crate) fn read(reading: &Reading, options: &ReadOptions, part: &FileSplit, input: &ReadContext) -> Result<Batches> {
    let (blocks, path) = (Blocks::start(part, input), part.path().clone());
    let (reading, options) = (reading.clone(), options.clone());
    Ok(lazily(move || Reader::new(&reading, &options, path, blocks()?).map(|mut it| batches(move || it.next_batch()))))
}

impl Reader {
    fn new(reading: &Reading, options: &ReadOptions, path: FilePath, blocks: Blocks) -> Result<Self> {
        let (header, schema) = (&blocks.header, reading.wanted_schema()?);
        let mut stored = expand(header.schema(), 'f').map_err(|cause| Error::reading(&path, cause))?;
        let mut chosen = stored.clone();
        if let Some(table) = options.schema.as_deref().map(table_schema).transpose()? {
            follow(&mut stored, &table, false);
            follow(&mut chosen, &table, true);
        }
        let find =
            |fields: &Fields| match_names(&names_of(schema.fields()), fields).map_err(|it| Error::reading(&path, it));
        let mut kept: Vec<_> = find(&fields_of(&chosen))?.into_iter().flatten().collect();
        // The library counts rows only as it decodes a column.
        if kept.is_empty() {
            kept.push(0);
        }
        let wanted = members(&chosen).iter().enumerate().filter(|(position, _)| kept.contains(position));
        chosen["fields"] = wanted.map(|(_, member)| member.clone()).collect();
        let decoded = fields_of(&chosen);
        // Hive says so since 3.1.3.
        let is_proleptic = header.value_of("writer.proleptic") == Some("true");
        let calendars = if is_proleptic { Calendars::default() } else { options.calendars };
        Ok(Self {
            header: header_bytes(&stored.to_string(), Codec::Null, &Sync::default()),
            chosen: chosen.to_string(),
            positions: find(&decoded)?,
            rebase: Rebase::new(|key| header.value_of(key), calendars, &reading.zone),
            batch_rows: reading.batch_rows,
            held: RecordBatch::new_empty(schema.clone()),
            path,
            blocks,
            decoded,
            schema,
        })
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if self.held.num_rows() == 0 {
            let (start, mut data, mut rows) = (self.blocks.position(), Vec::new(), 0);
            while let Some(more) = self.blocks.next(&mut data)? {
                rows += more;
                if rows > 0 && (rows + more > self.batch_rows || data.len() >= BATCH_BYTES) {
                    break;
                }
            }
            if data.is_empty() {
                return Ok(None);
            }
            let batch = guarded(&self.path, start, "Avro", || self.decode(&data, rows, start))??;
            self.held = fit(&self.path, &self.schema, rows, |column| {
                let position = self.positions[column]?;
                let values = in_spark_type(batch.column(position), self.decoded[position].data_type());
                Some(values.and_then(|values| self.rebase.apply(&values, std::iter::empty())))
            })?;
        }
        let (all, rows) = (self.held.num_rows(), self.held.num_rows().min(self.batch_rows));
        let batch = self.held.slice(0, rows);
        self.held = self.held.slice(rows, all - rows);
        Ok(Some(batch))
    }

    /// The `rows` that are all of `data`, which came from the file's byte `start`.
    fn decode(&self, data: &[u8], rows: usize, start: u64) -> Result<RecordBatch> {
        let (before, after) = (block_start(ENDLESS_ROWS, data.len()), Sync::default());
        let file = (&self.header[..]).chain(&before[..]).chain(data).chain(&after[..]);
        let builder = ReaderBuilder::new().with_reader_schema(AvroSchema::new(self.chosen.clone()));
        let unsupported =
            |error: ArrowError| Error::reading(&self.path, format!("its Avro schema cannot be used: {error}"));
        let mut reader = builder.with_batch_size(rows.max(1)).build(file).map_err(unsupported)?;
        match reader.next().transpose().map_err(|error| Error::corrupt(&self.path, start, error))? {
            Some(batch) if batch.num_rows() == rows && reader.next().is_none() => Ok(batch),
            _ => Err(Error::corrupt(&self.path, start, "a block does not have the row count that it gives")),
        }
    }
}
