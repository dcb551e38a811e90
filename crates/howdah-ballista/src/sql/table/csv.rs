//! CSV files.
//!
//! A split cannot tell whether it starts inside a quoted value. So files are cut on the guess that no value holds a
//! line break, and every line is checked. If the guess is wrong, the line that opens such a value fails its task, and
//! the driver runs the statement again over whole files.

use std::sync::Arc;

use datafusion::arrow::csv::ReaderBuilder;
use datafusion::arrow::csv::reader::Format;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::config::CsvOptions;
use howdah_hadoop::FileStatus;
use howdah_hadoop::input::{FileSplit, ReadContext};
use howdah_hadoop::text::DecodedText;

use super::Scan;
use super::scan::Batches;
use super::text::{SAMPLE_ROWS, Text, all_of};
use crate::sql::error::refuse;
use crate::sql::{Error, Result};

const NEEDS_WHOLE_FILES: &str = "cannot be read in splits";
const ADVICE: &str = "; CREATE EXTERNAL TABLE can give the columns' types, the delimiter and the header";

/// Whether a statement that failed with `message` should be planned again with whole CSV files.
pub fn needs_whole_csv_files(message: &str) -> bool {
    message.contains(NEEDS_WHOLE_FILES)
}

pub(super) fn may_be_cut(options: &CsvOptions) -> bool {
    Quotes::new(options).is_some() && options.newlines_in_values != Some(true)
}

fn dialect(options: &CsvOptions) -> Result<Format> {
    let mut format = Format::default()
        .with_header(options.has_header.unwrap_or(true))
        .with_delimiter(options.delimiter)
        .with_quote(options.quote)
        .with_truncated_rows(options.truncated_rows.unwrap_or(false));
    format = options.escape.into_iter().fold(format, Format::with_escape);
    format = options.terminator.into_iter().fold(format, Format::with_terminator);
    format = options.comment.into_iter().fold(format, Format::with_comment);
    match options.null_regex.as_deref().map(str::parse) {
        None => Ok(format),
        Some(Ok(regex)) => Ok(format.with_null_regex(regex)),
        Some(Err(error)) => refuse!("the option null_regex is not a regular expression: {error}"),
    }
}

fn whole_text(options: &CsvOptions, file: &FileSplit, input: &ReadContext) -> Result<Text> {
    let (mut text, mut quotes, path) = (DecodedText::open(file, input)?, Quotes::new(options), file.path().clone());
    Ok(Text::new(move || {
        let piece = text.next_chunk()?;
        match (&piece, &mut quotes) {
            (Some(piece), Some(quotes)) => quotes.pass(piece),
            // The parser would take all that follows the quote for one value.
            (None, Some(Quotes { place: Place::Quoted, .. })) => {
                return Err(howdah_hadoop::Error::invalid(format!("cannot read {path}: a quote is never closed")));
            }
            _ => {}
        }
        Ok(piece)
    }))
}

pub(super) fn read(scan: &Scan, part: &FileSplit, input: &ReadContext) -> Result<Batches> {
    let (options, path) = (scan.format.parsed::<CsvOptions>()?, part.path().clone());
    let is_cut = part.length() < part.file().length;
    let cannot_cut = move |path: &_| howdah_hadoop::Error::invalid(format!("{path} {NEEDS_WHOLE_FILES}"));
    let text = match Quotes::new(&options).filter(|_| is_cut) {
        None => whole_text(&options, part, input)?,
        Some(mut quotes) => {
            let path = path.clone();
            Text::lines(part, input, move |line| {
                quotes.pass(line);
                if quotes.place == Place::Quoted { Err(cannot_cut(&path)) } else { Ok(()) }
            })?
        }
    };
    let has_header = options.has_header.unwrap_or(true) && part.start() == 0;
    let reader = ReaderBuilder::new(scan.stored_schema())
        .with_format(dialect(&options)?.with_header(has_header).with_header_validation(has_header && scan.is_inferred))
        .with_projection(scan.stored_projection())
        .with_batch_size(scan.batch_size)
        .build_buffered(text)?;
    Ok(Box::new(reader.map(move |batch| {
        batch.map_err(|error| match Error::reading(&path, error, ADVICE) {
            // The fault may be the cut's. If it is the file's, reading it whole finds the line.
            Error::Query(_) if is_cut => cannot_cut(&path).into(),
            error => error,
        })
    })))
}

pub(super) fn infer(options: &CsvOptions, files: &[FileStatus], input: &ReadContext) -> Result<Vec<FieldRef>> {
    let mut columns: Vec<Field> = Vec::new();
    let mut first = None;
    for file in files {
        let rows = options.schema_infer_max_rec.unwrap_or(SAMPLE_ROWS);
        let inferred = dialect(options)?.infer_schema(whole_text(options, &all_of(file), input)?, Some(rows));
        let (schema, _) = inferred.map_err(|error| Error::reading(&file.path, error, ADVICE))?;
        let found: Vec<_> = schema.fields().iter().map(|field| field.as_ref().clone()).collect();
        if found.is_empty() {
            continue;
        }
        let first = *first.get_or_insert_with(|| {
            columns.clone_from(&found);
            &file.path
        });
        let names = |fields: &[Field]| fields.iter().map(|field| field.name().clone()).collect::<Vec<_>>();
        if names(&columns) != names(&found) {
            refuse!("{first} has the columns {:?}, but {} has {:?}", names(&columns), file.path, names(&found));
        }
        for (column, other) in columns.iter_mut().zip(found) {
            column.set_data_type(widen(column.data_type(), other.data_type()));
        }
    }
    let typed =
        |column: Field| if column.data_type().is_null() { column.with_data_type(DataType::Utf8) } else { column };
    Ok(columns.into_iter().map(typed).map(Arc::new).collect())
}

fn widen(one: &DataType, other: &DataType) -> DataType {
    match (one, other) {
        (DataType::Null, known) | (known, DataType::Null) => known.clone(),
        _ if one == other => one.clone(),
        _ if one.is_numeric() && other.is_numeric() => DataType::Float64,
        _ => DataType::Utf8,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// Where a quote opens a value: at its start, or right after a quote that seemed to close it.
    Start,
    Unquoted,
    Quoted,
}

/// Follows the parser in and out of quotes.
struct Quotes {
    quote: u8,
    delimiter: u8,
    place: Place,
}

impl Quotes {
    /// `None` for a dialect that it cannot follow.
    fn new(options: &CsvOptions) -> Option<Self> {
        let is_plain = options.escape.or(options.terminator).or(options.comment).is_none();
        is_plain.then_some(Self { quote: options.quote, delimiter: options.delimiter, place: Place::Start })
    }

    fn pass(&mut self, text: &[u8]) {
        // Without a quote, only the last byte can matter.
        let text = if text.contains(&self.quote) { text } else { &text[text.len().saturating_sub(1)..] };
        for &byte in text {
            self.place = match self.place {
                Place::Quoted if byte == self.quote => Place::Start,
                Place::Quoted => Place::Quoted,
                Place::Start if byte == self.quote => Place::Quoted,
                _ if byte == self.delimiter || byte == b'\n' || byte == b'\r' => Place::Start,
                _ => Place::Unquoted,
            };
        }
    }
}
