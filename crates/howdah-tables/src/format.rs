//! The file formats, and how the name of a file shows its own.

use howdah_hadoop::codec::Codec;
use howdah_hadoop::{FilePath, FileStatus};
use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::options::Options;
use crate::{Result, csv, json, parquet, text};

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

/// A format with its options for reading.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Format {
    Parquet(parquet::ReadOptions),
    Csv(csv::ReadOptions),
    Json(json::ReadOptions),
    Text(text::ReadOptions),
}

impl Kind {
    /// The format that `USING` or `STORED AS` names.
    pub fn named(name: &str) -> Result<Self> {
        Ok(match &*name.to_ascii_lowercase() {
            "parquet" | "parq" => Self::Parquet,
            "csv" => Self::Csv,
            "json" | "jsonl" | "ndjson" => Self::Json,
            "text" => Self::Text,
            _ => refuse!("the format {name} is not supported; use PARQUET, CSV, JSON or TEXT"),
        })
    }

    /// The format that the end of a name stands for, before any codec's suffix.
    pub fn of_path(path: &FilePath) -> Result<Option<Self>> {
        Ok(match &*suffix(path)? {
            "tsv" => Some(Self::Csv),
            "txt" | "log" => Some(Self::Text),
            suffix => Self::named(suffix).ok(),
        })
    }

    /// Its name in SQL.
    pub fn name(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Text => "text",
        }
    }

    /// The one format that the names of all of `files` stand for.
    pub(crate) fn of_files(first: &FileStatus, files: &[FileStatus]) -> Result<Self> {
        let of_file = |file: &FileStatus| match Self::of_path(&file.path)? {
            Some(kind) => Ok((kind, has_tabs(&file.path))),
            None => refuse!(
                "the name of {} does not end in .parquet, .csv, .tsv, .json, .jsonl, .ndjson, .txt or .log; leave it \
                 out with a glob, or name the format, as in text.`PATH` or CREATE EXTERNAL TABLE ... STORED AS",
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

impl Format {
    pub(crate) fn new(kind: Kind, options: &mut Options, defaults: Defaults) -> Result<Self> {
        Ok(match kind {
            Kind::Parquet => Self::Parquet(parquet::ReadOptions::new(options)?),
            Kind::Csv => Self::Csv(csv::ReadOptions::new(options, defaults)?),
            Kind::Json => Self::Json(json::ReadOptions::new(options)?),
            Kind::Text => Self::Text(text::ReadOptions::new(options)?),
        })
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

/// The option `compression` of a format of text, where `Some(None)` asks for none.
pub(crate) fn codec_option(options: &mut Options) -> Result<Option<Option<Codec>>> {
    Ok(match options.text(&["compression", "codec"])?.map(|name| name.to_ascii_lowercase()).as_deref() {
        None => None,
        Some("uncompressed" | "none") => Some(None),
        Some(name) => Some(Some(name.parse()?)),
    })
}
