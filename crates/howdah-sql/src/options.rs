//! A file format with the `OPTIONS` of `CREATE EXTERNAL TABLE` or `COPY`, under DataFusion's names.

use std::collections::{BTreeMap, HashMap};

use datafusion::config::ConfigField;
use howdah_hadoop::FilePath;
use howdah_hadoop::codec::Codec;
use serde::{Deserialize, Serialize};

use super::Result;
use super::error::refuse;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Kind {
    Parquet,
    Csv,
    Json,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Format {
    pub(super) kind: Kind,
    options: BTreeMap<String, String>,
}

impl Kind {
    pub(super) fn named(name: &str) -> Option<Self> {
        match &*name.to_ascii_lowercase() {
            "parquet" | "parq" => Some(Self::Parquet),
            "csv" => Some(Self::Csv),
            "json" | "jsonl" | "ndjson" => Some(Self::Json),
            _ => None,
        }
    }

    pub(super) fn extension(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Csv => "csv",
            Self::Json => "json",
        }
    }

    /// The options that reading heeds, with spaces between.
    pub(super) fn read_options(self) -> &'static str {
        match self {
            Self::Parquet => "",
            Self::Csv => {
                "has_header delimiter quote escape terminator comment null_regex truncated_rows newlines_in_values \
                 schema_infer_max_rec compression"
            }
            Self::Json => "schema_infer_max_rec compression",
        }
    }

    /// The options that writing heeds.
    pub(super) fn write_options(self) -> &'static str {
        match self {
            Self::Parquet => {
                "compression max_row_group_size dictionary_enabled statistics_enabled bloom_filter_on_write"
            }
            Self::Csv => {
                "has_header delimiter quote escape double_quote null_value date_format datetime_format \
                 timestamp_format timestamp_tz_format time_format compression"
            }
            Self::Json => "compression",
        }
    }
}

impl Format {
    /// Refuses any option that `allowed` does not list, without repeating its value: that may be a secret.
    pub(super) fn new(kind: Kind, given: &HashMap<String, String>, allowed: &str) -> Result<Self> {
        let mut options = BTreeMap::new();
        for (key, value) in given {
            let name = key.strip_prefix("format.").unwrap_or(key);
            if !allowed.split(' ').any(|option| option == name) {
                let offered = if allowed.is_empty() { "none".into() } else { allowed.replace(' ', ", ") };
                refuse!(
                    "{key} is not an option here, where {} takes {offered}; stores take their settings from \
                     HADOOP_CONF_DIR and -D",
                    kind.extension()
                );
            }
            options.insert(name.to_owned(), if value == "\\t" { "\t".into() } else { value.clone() });
        }
        Ok(Self { kind, options })
    }

    /// The format, and any compression, that the end of a name stands for.
    pub(super) fn of_name(path: &FilePath) -> Result<Option<Self>> {
        let codec = Codec::of_file(path)?;
        let Some((stem, suffix)) = path.name().rsplit_once('.') else { return Ok(None) };
        let suffix = if codec.is_some() { stem.rsplit('.').next().unwrap_or_default() } else { suffix };
        if suffix.eq_ignore_ascii_case("tsv") {
            return Ok(Some(Self { kind: Kind::Csv, options: [("delimiter".into(), "\t".into())].into() }));
        }
        Ok(Kind::named(suffix).map(|kind| Self { kind, options: BTreeMap::new() }))
    }

    pub(super) fn or_options_of(mut self, other: Self) -> Self {
        self.options = other.options.into_iter().chain(self.options).collect();
        self
    }

    pub(super) fn with_default(mut self, option: &str, value: &str) -> Self {
        self.options.entry(option.into()).or_insert_with(|| value.into());
        self
    }

    /// The suffix by which [`Self::of_name`] knows the format again.
    pub(super) fn extension(&self) -> &'static str {
        if self.options.get("delimiter").is_some_and(|it| it == "\t") { "tsv" } else { self.kind.extension() }
    }

    pub(super) fn has(&self, option: &str) -> bool {
        self.options.contains_key(option)
    }

    pub(super) fn compression(&self) -> Option<String> {
        self.options.get("compression").map(|name| name.to_ascii_lowercase())
    }

    /// The compression of CSV or JSON.
    pub(super) fn codec(&self) -> Result<Option<Codec>> {
        match self.compression().as_deref() {
            None | Some("uncompressed" | "none") => Ok(None),
            Some(name) => Ok(Some(name.parse()?)),
        }
    }

    /// DataFusion's own options for the format, but for the compression.
    pub(super) fn parsed<O: ConfigField + Default>(&self) -> Result<O> {
        let mut parsed = O::default();
        for (name, value) in self.options.iter().filter(|(name, _)| *name != "compression") {
            if let Err(error) = parsed.set(name, value) {
                refuse!("the option {name} cannot be {value:?}: {}", error.find_root());
            }
        }
        Ok(parsed)
    }
}
