//! A table as the driver sees it: its files, its columns, and the splits that a query reads.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use howdah_hadoop::codec::Codec;
use howdah_hadoop::input::{self, InputSplit, ReadContext};
use howdah_hadoop::text::TextFormat;
use howdah_hadoop::{Configuration, FilePath, FileStatus, FileSystems};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use crate::adapt::batch_of;
use crate::error::refuse;
use crate::format::{Format, codec_option};
use crate::names::is_same_name;
use crate::options::Options;
use crate::sample::COMPRESSION_RATIO;
use crate::types::spark_fields;
use crate::wire::Columns;
use crate::{Defaults, Error, Kind, Result, Scan, Subfolders, csv, folders, json, list_files, parquet, text};

/// A file is not cut finer than its blocks unless each piece gets this much.
const LEAST_SPLIT_BYTES: u64 = 8 << 20;
/// Small files share a task up to this size.
const PACK_BYTES: u64 = 128 << 20;
/// A guess for text, which has no footer to ask.
const TEXT_ROW_BYTES: f64 = 100.0;

/// What a statement says about a table.
#[derive(Clone, Default)]
pub struct Definition {
    /// A comma list of files, folders and globs.
    pub location: String,
    /// The format, unless the files' names are to give it.
    pub kind: Option<Kind>,
    /// Options, by Spark's names or DataFusion's.
    pub options: Vec<(String, String)>,
    /// What holds for the other options.
    pub defaults: Defaults,
    /// The columns, unless the files are to give them.
    pub columns: Vec<FieldRef>,
    /// The partition columns, unless the folders are to give them.
    pub partitioned_by: Vec<String>,
}

/// An estimate of what one stored byte of a table stands for once it is read.
#[derive(Clone, Copy, Debug)]
pub struct Density {
    /// In rows.
    pub rows: f64,
    /// In bytes of memory.
    pub bytes: f64,
}

/// Where the columns of a table's files came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Origin {
    Declared,
    /// From every row.
    Inferred,
    /// From some rows, so others may not fit.
    Sampled,
}

/// All that a reader must know of a table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub(crate) location: String,
    pub(crate) format: Format,
    /// The files' own columns, then those that only folders have.
    pub(crate) columns: Columns,
    pub(crate) stored_count: usize,
    /// The positions of the partition columns. As in Spark, folders give these even if files store them too.
    pub(crate) from_folders: Vec<usize>,
    pub(crate) origin: Origin,
}

/// A table whose files have been listed.
#[derive(Debug)]
pub struct Table {
    layout: Layout,
    files: Vec<FileStatus>,
    density: Density,
}

impl Table {
    /// Lists the files, and reads what it must of them to know the columns.
    pub async fn open(file_systems: &FileSystems, definition: Definition) -> Result<Self> {
        // Bad options should not wait for a long listing.
        let early = definition.kind.map(|kind| Choices::new(kind, &definition)).transpose()?;
        let mut files = list_files(file_systems, &definition.location, Subfolders::All).await?;
        let choices = match (early, files.first()) {
            (Some(choices), _) => choices,
            (None, Some(first)) => Choices::new(Kind::of_files(first, &files)?, &definition)?,
            (None, None) => return Err(no_data(&definition.location)),
        };
        files.retain(|file| choices.name_filter.as_ref().is_none_or(|filter| filter.matches(file.path.name())));
        let input = ReadContext::new(file_systems.clone(), Handle::current());
        let opened = tokio::task::spawn_blocking(move || Self::new(definition, choices, files, &input));
        opened.await.map_err(|panic| Error::Invalid(panic.to_string()))?
    }

    fn new(definition: Definition, choices: Choices, files: Vec<FileStatus>, input: &ReadContext) -> Result<Self> {
        let declared = spark_fields(&definition.columns);
        let folder_columns = match choices.bases(&definition.location, &files, input.configuration())? {
            Some(bases) => folders::columns(&bases, &files, &declared, &definition.partitioned_by)?,
            None => Vec::new(),
        };
        choices.check_codec(&files)?;
        let in_folders = |field: &FieldRef| folder_columns.iter().any(|it| is_same_name(it.name(), field.name()));
        let declared: Vec<_> = declared.iter().filter(|field| !in_folders(field)).cloned().collect();

        let is_compressed = files.first().is_some_and(|file| matches!(Codec::of_file(&file.path), Ok(Some(_))));
        let bytes = if is_compressed { COMPRESSION_RATIO as f64 } else { 1.0 };
        let (mut format, mut density) = (choices.format, Density { rows: bytes / TEXT_ROW_BYTES, bytes });
        let (mut fields, origin) = match &mut format {
            Format::Parquet(options) => {
                let (fields, origin, measured) = parquet::columns(options, &files, declared, &folder_columns, input)?;
                density = measured;
                Ok((fields, origin))
            }
            Format::Csv(options) => csv::columns(options, &files, declared, input),
            Format::Json(options) => json::columns(options, &files, declared, input),
            Format::Text(_) => text::columns(declared),
        }?;
        if fields.is_empty() {
            return Err(no_data(&definition.location));
        }

        let (stored_count, mut from_folders) = (fields.len(), Vec::new());
        for column in folder_columns {
            let stored = fields.iter().position(|field| is_same_name(field.name(), column.name()));
            from_folders.push(stored.unwrap_or(fields.len()));
            match stored {
                Some(position) => fields[position] = column,
                None => fields.push(column),
            }
        }
        let (location, columns) = (definition.location, Columns(Arc::new(Schema::new(fields))));
        Ok(Self { layout: Layout { location, format, columns, stored_count, from_folders, origin }, files, density })
    }

    /// Its columns, in Spark's types.
    pub fn schema(&self) -> &SchemaRef {
        &self.layout.columns
    }

    /// Its files, in order of path.
    pub fn files(&self) -> &[FileStatus] {
        &self.files
    }

    /// How its stored bytes relate to its rows.
    pub fn density(&self) -> Density {
        self.density
    }

    /// The columns that come from folders.
    pub fn partition_schema(&self) -> Result<SchemaRef> {
        Ok(Arc::new(self.schema().project(&self.layout.from_folders)?))
    }

    /// Those columns, with a row for each file. `zone` is that of timestamps.
    pub fn partition_values(&self, zone: &str) -> Result<RecordBatch> {
        let (schema, paths) = (self.partition_schema()?, || self.files.iter().map(|file| &file.path));
        let columns = schema.fields().iter().map(|field| folders::values(paths(), field, zone));
        Ok(batch_of(&schema, columns.collect::<Result<_>>()?, self.files.len())?)
    }

    /// Cuts and packs some of its `files` for `parallelism` cores.
    ///
    /// Unless `is_cautious`, CSV is cut on the guess that no value holds a line break. A scan that finds one fails
    /// with [`Error::Unsplittable`].
    pub fn splits(
        &self,
        files: &[FileStatus],
        parallelism: usize,
        is_cautious: bool,
        configuration: &Configuration,
    ) -> Result<Vec<InputSplit>> {
        let (bytes, parallelism) = (files.iter().map(|file| file.length).sum::<u64>(), parallelism.max(1) as u64);
        let pieces = parallelism.min(bytes / LEAST_SPLIT_BYTES) as usize;
        let cut_lines = |may_be_cut| match may_be_cut {
            true => input::split_files(files, &TextFormat, pieces, configuration),
            false => Ok(files.iter().map(InputSplit::of_file).collect()),
        };
        let splits = match &self.layout.format {
            Format::Parquet(_) => parquet::splits(files, pieces, configuration),
            Format::Csv(options) => cut_lines(options.may_be_cut(is_cautious)),
            Format::Json(options) => cut_lines(options.may_be_cut()),
            Format::Text(options) => cut_lines(options.may_be_cut()),
        }?;
        let size = configuration.get_size(input::PACK_SIZE)?.unwrap_or(PACK_BYTES);
        Ok(input::pack_by_host(splits, size.min(bytes.div_ceil(parallelism))))
    }

    /// What reads the columns at `projection`. `zone` is that of timestamps which name none.
    pub fn scan(&self, projection: Vec<usize>, zone: &str) -> Scan {
        Scan::new(self.layout.clone(), projection, zone)
    }
}

fn no_data(location: &str) -> Error {
    Error::Invalid(format!(
        "{location} holds no data to take columns from; names that start with _ or . or end in ._COPYING_ are never read"
    ))
}

/// The options of a table, parsed.
struct Choices {
    format: Format,
    codec: Option<Option<Codec>>,
    base: Option<String>,
    name_filter: Option<glob::Pattern>,
    has_partitions: bool,
}

impl Choices {
    fn new(kind: Kind, definition: &Definition) -> Result<Self> {
        let mut options = Options::new(&definition.options);
        let format = Format::new(kind, &mut options, definition.defaults)?;
        let codec = if kind == Kind::Parquet { None } else { codec_option(&mut options)? };
        let name_filter = match options.text(&["pathGlobFilter"])?.map(|text| glob::Pattern::new(&text)) {
            Some(Ok(pattern)) if !pattern.as_str().contains(['{', '\\']) => Some(pattern),
            Some(_) => refuse!("the option pathGlobFilter takes a pattern with *, ? and [...]"),
            None => None,
        };
        let base = options.text(&["basePath"])?;
        let has_partitions = options.flag(&["recursiveFileLookup"])? != Some(true);
        if !has_partitions && !definition.partitioned_by.is_empty() {
            refuse!("a table with the option recursiveFileLookup has no partition columns");
        }
        options.finish(kind)?;
        Ok(Self { format, codec, base, name_filter, has_partitions })
    }

    /// The folders below which partition folders begin, if the table can have any.
    fn bases(&self, location: &str, files: &[FileStatus], conf: &Configuration) -> Result<Option<HashSet<FilePath>>> {
        let bases = match self.base.as_deref().map(|base| FilePath::parse(base, conf)).transpose()? {
            Some(base) => match files.iter().find(|file| !file.path.starts_with(&base)) {
                Some(file) => refuse!("the option basePath is {base}, which does not hold {}", file.path),
                None => vec![base],
            },
            None => input::glob_bases(conf, location)?,
        };
        Ok(self.has_partitions.then(|| bases.into_iter().collect()))
    }

    fn check_codec(&self, files: &[FileStatus]) -> Result<()> {
        let Some(codec) = self.codec else { return Ok(()) };
        for file in files {
            if Codec::of_file(&file.path)? != codec {
                refuse!("the option compression disagrees with the suffix of {}, which decides; rename it", file.path);
            }
        }
        Ok(())
    }
}
