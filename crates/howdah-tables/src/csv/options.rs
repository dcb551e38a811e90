//! The options for reading CSV.

use arrow::datatypes::{DataType, FieldRef};
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::fields::Syntax;
use crate::error::refuse;
use crate::options::Options;
use crate::rows::{Mode, RowOptions};
use crate::types::type_name;
use crate::{Defaults, Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Header {
    Absent,
    Present,
    /// No option says. Inferred columns take their names from it, and declared ones know it by their names.
    Likely,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReadOptions {
    pub(super) rows: RowOptions,
    pub(super) syntax: Syntax,
    /// What comes before a quote inside a value, and what to try in a row that makes no sense with that.
    pub(super) escape: u8,
    pub(super) other_escape: Option<u8>,
    pub(super) header: Header,
    pub(super) comment: Option<u8>,
    pub(super) skipped_lines: u64,
    pub(super) allows_short_rows: bool,
    pub(crate) infers_types: bool,
    pub(super) has_spark_defaults: bool,
    /// Which of these an option names, so that the files are not asked.
    pub(super) has_delimiter: bool,
    pub(super) has_escape: bool,
    pub(super) has_trimming: bool,
    null_value: Option<String>,
    null_regex: Option<String>,
}

/// Which values are NULL.
pub(super) struct Nulls(Option<String>, Option<Regex>);

impl ReadOptions {
    pub(crate) fn new(options: &mut Options, defaults: Defaults) -> Result<Self> {
        let has_spark_defaults = defaults == Defaults::Spark;
        let header = match options.flag(&["header", "has_header"])? {
            Some(true) => Header::Present,
            None if !has_spark_defaults => Header::Likely,
            _ => Header::Absent,
        };
        let delimiter = options.separator(&["sep", "delimiter"])?;
        let (quote, escape) = (options.character("quote")?.unwrap_or(Some(b'"')), options.character("escape")?);
        let doubled = quote.unwrap_or(b'"');
        let (first, other) = match escape.map(|escape| escape.unwrap_or(doubled)) {
            Some(escape) => (escape, Some(doubled).filter(|doubled| *doubled != escape)),
            None if has_spark_defaults => (b'\\', Some(doubled)),
            None => (doubled, Some(b'\\')),
        };
        let trims = (options.flag(&["ignoreLeadingWhiteSpace"])?, options.flag(&["ignoreTrailingWhiteSpace"])?);
        let parsed = Self {
            has_delimiter: delimiter.is_some(),
            has_escape: escape.is_some(),
            has_trimming: trims != (None, None),
            syntax: Syntax::new(delimiter.unwrap_or_else(|| ",".into()), quote, trims)?,
            escape: first,
            other_escape: other,
            header,
            infers_types: options.flag(&["inferSchema"])?.unwrap_or(!has_spark_defaults),
            null_value: options.text(&["nullValue", "null_value"])?,
            comment: options.character("comment")?.flatten(),
            skipped_lines: options.number("skipRows")?.unwrap_or(0),
            rows: RowOptions::new(options)?,
            allows_short_rows: options.flag(&["truncated_rows"])?.unwrap_or(false),
            null_regex: options.text(&["null_regex"])?,
            has_spark_defaults,
        };
        if parsed.syntax.delimiter.contains(['\n', '\r']) {
            refuse!("the option sep cannot hold a line break");
        }
        parsed.nulls().map(|_| parsed)
    }

    /// Whether an open quote carries its value on to the next line.
    ///
    /// Where bad rows are skipped, one stray quote would take good rows with it. So that must be asked for, as in Spark.
    pub(super) fn spans_lines(&self) -> bool {
        self.syntax.quote.is_some() && self.rows.is_multi_line.unwrap_or(self.rows.mode == Mode::FailFast)
    }

    pub(crate) fn has_header(&self) -> bool {
        self.header != Header::Absent
    }

    pub(crate) fn may_be_cut(&self, is_cautious: bool) -> bool {
        let is_unsafe = self.spans_lines() && (is_cautious || self.rows.is_multi_line == Some(true));
        self.rows.lines.may_be_cut() && self.skipped_lines == 0 && !is_unsafe
    }

    pub(super) fn is_sure_of_escape(&self) -> bool {
        self.has_escape || (self.has_spark_defaults && self.rows.is_multi_line == Some(true))
    }

    pub(super) fn swap_escapes(&mut self) {
        if let Some(other) = &mut self.other_escape {
            std::mem::swap(&mut self.escape, other);
        }
    }

    pub(super) fn nulls(&self) -> Result<Nulls> {
        let regex = self.null_regex.as_deref().map(Regex::new).transpose();
        let bad = |error| Error::Invalid(format!("the option null_regex is not a regular expression: {error}"));
        Ok(Nulls(self.null_value.clone(), regex.map_err(bad)?))
    }
}

impl Nulls {
    /// As in Spark, `""` is an empty string only if other text is named as NULL.
    #[inline]
    pub(super) fn has(&self, text: &str, is_quoted: bool, data_type: &DataType) -> bool {
        let is_blank = if *data_type == DataType::Utf8 { text.is_empty() } else { text.trim_ascii().is_empty() };
        let is_empty_string = || *data_type == DataType::Utf8 && (self.1.is_some() || (is_quoted && self.0.is_some()));
        self.0.as_deref() == Some(text)
            || self.1.as_ref().is_some_and(|regex| regex.is_match(text))
            || (is_blank && !is_empty_string())
    }
}

pub(crate) fn check_columns(fields: &[FieldRef]) -> Result<()> {
    match fields.iter().find(|field| field.data_type().is_nested()) {
        Some(field) => refuse!(
            "the column {} is of type {}, which CSV cannot hold; use JSON or Parquet, or make it a STRING",
            field.name(),
            type_name(field.data_type())
        ),
        None => Ok(()),
    }
}
