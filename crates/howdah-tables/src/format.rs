//! A format with its options for reading, and the one place that calls each format's reader.

use arrow::datatypes::FieldRef;
use howdah_hadoop::codec::Codec;
use howdah_hadoop::input::{FileSplit, InputSplit, ReadContext, split_files};
use howdah_hadoop::sequence::SequenceFileAsTextFormat;
use howdah_hadoop::text::TextFormat;
use howdah_hadoop::{Configuration, FileStatus};
use serde::{Deserialize, Serialize};

#[cfg(feature = "avro")]
use crate::avro;
#[cfg(feature = "delta")]
use crate::delta;
use crate::layout::{Density, Origin, Reading};
use crate::options::Options;
#[cfg(feature = "orc")]
use crate::orc;
use crate::sample::COMPRESSION_RATIO;
use crate::stored::{self, Survey};
use crate::{Batches, Defaults, Kind, Result, csv, hive_text, json, parquet, text};

/// A guess for text, which has no footer to ask.
const TEXT_ROW_BYTES: f64 = 100.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Format {
    Parquet(parquet::ReadOptions),
    Csv(csv::ReadOptions),
    Json(json::ReadOptions),
    Text(text::ReadOptions),
    HiveText(hive_text::ReadOptions),
    #[cfg(feature = "orc")]
    Orc(orc::ReadOptions),
    #[cfg(feature = "avro")]
    Avro(avro::ReadOptions),
    #[cfg(feature = "delta")]
    Delta(delta::ReadOptions),
}

impl Format {
    pub(crate) fn new(kind: Kind, options: &mut Options, defaults: Defaults) -> Result<Self> {
        Ok(match kind {
            Kind::Parquet => Self::Parquet(parquet::ReadOptions::new(options)?),
            Kind::Csv => Self::Csv(csv::ReadOptions::new(options, defaults)?),
            Kind::Json => Self::Json(json::ReadOptions::new(options)?),
            Kind::HiveJson => Self::Json(json::ReadOptions::for_hive()?),
            Kind::Text => Self::Text(text::ReadOptions::new(options)?),
            Kind::HiveText | Kind::SequenceFile | Kind::OpenCsv => {
                Self::HiveText(hive_text::ReadOptions::new(kind, options)?)
            }
            #[cfg(feature = "orc")]
            Kind::Orc => Self::Orc(orc::ReadOptions::new(options)?),
            #[cfg(feature = "avro")]
            Kind::Avro => Self::Avro(avro::ReadOptions::new(options)?),
            #[cfg(not(feature = "orc"))]
            Kind::Orc => return Err(kind.needs_feature()),
            #[cfg(not(feature = "avro"))]
            Kind::Avro => return Err(kind.needs_feature()),
            Kind::Delta => crate::error::refuse!("a Delta table has its own log of files, so it cannot be a partition"),
        })
    }

    /// Whether its files leave it to the reader to name the columns, or to say which keys are columns.
    pub(crate) fn takes_columns(&self) -> bool {
        match self {
            Self::Csv(options) => !options.has_header(),
            other => matches!(other, Self::Json(_) | Self::Text(_) | Self::HiveText(_)),
        }
    }

    /// Whether the columns that a partition was made with stand for the table's by position, as they do for a SerDe.
    /// Spark reads Parquet and ORC by the table's own names.
    pub(crate) fn follows_partition_columns(&self) -> bool {
        match self {
            Self::Json(options) => options.is_hives,
            #[cfg(feature = "avro")]
            Self::Avro(options) => !options.has_schema(),
            other => matches!(other, Self::HiveText(_)),
        }
    }

    /// The columns of the files. It reads what it must of them, and notes the habits of whatever wrote them.
    pub(crate) fn columns(&mut self, survey: Survey) -> Result<(Vec<FieldRef>, Origin, Density)> {
        let (files, input) = (survey.files, survey.input);
        let (fields, origin) = match self {
            Self::Parquet(options) => return parquet::columns(options, survey),
            #[cfg(feature = "orc")]
            Self::Orc(options) => return orc::columns(options, survey),
            #[cfg(feature = "avro")]
            Self::Avro(options) => return avro::columns(options, survey),
            #[cfg(feature = "delta")]
            Self::Delta(options) => return parquet::columns(&options.parquet, survey),
            Self::Csv(options) => csv::columns(options, files, survey.declared, input),
            Self::Json(options) => json::columns(options, files, survey.declared, input),
            Self::Text(_) => text::columns(survey.declared),
            Self::HiveText(options) => hive_text::columns(options, survey.declared),
        }?;
        let is_compressed = files.first().is_some_and(|file| matches!(Codec::of_file(&file.path), Ok(Some(_))));
        let bytes = if is_compressed { COMPRESSION_RATIO as f64 } else { 1.0 };
        Ok((fields, origin, Density { rows: bytes / TEXT_ROW_BYTES, bytes }))
    }

    /// Cuts `files` along their blocks, and into about `pieces` or more.
    pub(crate) fn splits(
        &self,
        files: &[FileStatus],
        pieces: usize,
        is_cautious: bool,
        configuration: &Configuration,
    ) -> howdah_hadoop::Result<Vec<InputSplit>> {
        let may_be_cut = match self {
            Self::Csv(options) => options.may_be_cut(is_cautious),
            Self::Json(options) => options.may_be_cut(),
            Self::Text(options) => options.may_be_cut(),
            Self::HiveText(options) if options.kind == Kind::SequenceFile && options.may_be_cut() => {
                return split_files(files, &SequenceFileAsTextFormat, pieces, configuration);
            }
            Self::HiveText(options) => options.may_be_cut(),
            _ => return stored::splits(files, pieces, configuration),
        };
        match may_be_cut {
            true => split_files(files, &TextFormat, pieces, configuration),
            false => Ok(files.iter().map(InputSplit::of_file).collect()),
        }
    }

    /// The wanted columns of the rows in `part`. Fetching starts at once.
    pub(crate) fn read(&self, reading: &Reading, part: &FileSplit, input: &ReadContext) -> Result<Batches> {
        match self {
            Self::Parquet(options) => parquet::read(reading, options, part, input),
            Self::Csv(options) => csv::read(reading, options, part, input),
            Self::Json(options) => json::read(reading, options, part, input),
            Self::Text(options) => text::read(reading, options, part, input),
            Self::HiveText(options) => hive_text::read(reading, options, part, input),
            #[cfg(feature = "orc")]
            Self::Orc(options) => orc::read(reading, options, part, input),
            #[cfg(feature = "avro")]
            Self::Avro(options) => avro::read(reading, options, part, input),
            #[cfg(feature = "delta")]
            Self::Delta(options) => delta::read(reading, options, part, input),
        }
    }

    /// The same, for reading only `parts`.
    pub(crate) fn narrowed_to(&self, #[cfg_attr(not(feature = "delta"), expect(unused))] parts: &[FileSplit]) -> Self {
        match self {
            #[cfg(feature = "delta")]
            Self::Delta(options) => Self::Delta(options.narrowed_to(parts)),
            other => other.clone(),
        }
    }
}
