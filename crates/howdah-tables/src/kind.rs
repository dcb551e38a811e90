//! The file formats, and how the name of a file shows its own.

use howdah_hadoop::codec::Codec;
use howdah_hadoop::{FilePath, FileStatus};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::refuse;

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// Parquet.
    Parquet,
    /// Values with a separator between them.
    Csv,
    /// JSON objects.
    Json,
    /// Lines, as the one column `value`.
    Text,
    /// ORC.
    Orc,
    /// Avro's container files.
    Avro,
    /// Parquet files that a Delta log lists.
    Delta,
    /// Lines of Hive's `LazySimpleSerDe`.
    HiveText,
    /// The same, as the values of SequenceFiles.
    SequenceFile,
    /// Lines of Hive's `OpenCSVSerde`.
    OpenCsv,
    /// Lines of Hive's `JsonSerDe`.
    HiveJson,
}

/// Whose defaults hold for the options that a statement leaves out. They differ only for CSV.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Defaults {
    /// For a quoted path and `STORED AS`: there is a header, and types are inferred.
    #[default]
    Howdah,
    /// For `USING`: there is no header, and every column is text.
    Spark,
}

impl Kind {
    /// The format that `USING` or `STORED AS` names.
    pub fn named(name: &str) -> Result<Self> {
        Ok(match &*name.to_ascii_lowercase() {
            "parquet" | "parq" => Self::Parquet,
            "csv" => Self::Csv,
            "json" | "jsonl" | "ndjson" => Self::Json,
            "text" => Self::Text,
            "orc" => Self::Orc,
            "avro" | "com.databricks.spark.avro" => Self::Avro,
            "delta" => Self::Delta,
            "textfile" => Self::HiveText,
            "sequencefile" => Self::SequenceFile,
            "opencsv" => Self::OpenCsv,
            "jsonfile" => Self::HiveJson,
            _ => refuse!(
                "the format {name} is not supported; use PARQUET, ORC, AVRO, DELTA, CSV, JSON, TEXT, or Hive's \
                 TEXTFILE, SEQUENCEFILE, OPENCSV or JSONFILE"
            ),
        })
    }

    /// The format that the end of a name stands for, before any codec's suffix.
    pub fn of_path(path: &FilePath) -> Result<Option<Self>> {
        Ok(match &*suffix(path)? {
            "tsv" => Some(Self::Csv),
            "txt" | "log" => Some(Self::Text),
            suffix => Self::named(suffix).ok().filter(|kind| *kind != Self::Delta),
        })
    }

    /// Its name in SQL.
    pub fn name(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Text => "text",
            Self::Orc => "orc",
            Self::Avro => "avro",
            Self::Delta => "delta",
            Self::HiveText => "textfile",
            Self::SequenceFile => "sequencefile",
            Self::OpenCsv => "opencsv",
            Self::HiveJson => "jsonfile",
        }
    }

    /// Whether its files are compressed as a whole, if at all, by the codec that their suffix names.
    pub(crate) fn is_text(self) -> bool {
        !matches!(self, Self::Parquet | Self::Orc | Self::Avro | Self::Delta | Self::SequenceFile)
    }

    #[cfg(not(all(feature = "avro", feature = "delta", feature = "orc")))]
    pub(crate) fn needs_feature(self) -> crate::Error {
        crate::Error::Invalid(format!("this program was built without the feature `{}` of howdah", self.name()))
    }

    /// The one format that the names of all of `files` stand for.
    pub(crate) fn of_files(first: &FileStatus, files: &[FileStatus]) -> Result<Self> {
        let of_file = |file: &FileStatus| match Self::of_path(&file.path)? {
            Some(kind) => Ok((kind, has_tabs(&file.path))),
            None => refuse!(
                "the name of {} does not end in .parquet, .orc, .avro, .csv, .tsv, .json, .jsonl, .ndjson, .txt or \
                 .log; leave it out with a glob, or name the format, as in text.`PATH` or CREATE EXTERNAL TABLE ... \
                 STORED AS",
                file.path
            ),
        };
        let format = of_file(first)?;
        for file in files {
            if of_file(file)? != format {
                refuse!("{} and {} are in different formats; choose one with a glob", first.path, file.path);
            }
        }
        Ok(format.0)
    }
}

fn suffix(path: &FilePath) -> Result<String> {
    let mut suffixes = path.name().split('.').skip(1).collect::<Vec<_>>();
    if Codec::of_file(path)?.is_some() {
        suffixes.pop();
    }
    Ok(suffixes.pop().unwrap_or_default().to_ascii_lowercase())
}

pub(crate) fn has_tabs(path: &FilePath) -> bool {
    suffix(path).is_ok_and(|suffix| suffix == "tsv")
}
