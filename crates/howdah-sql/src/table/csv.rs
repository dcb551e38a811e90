//! CSV files.
//!
//! A split cannot tell whether it starts inside a quoted value. So files are cut on the guess that no value holds a
//! line break, and every line is checked. If the guess is wrong, the line that opens such a value fails its task, and
//! the driver runs the statement again over whole files.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::cast;
use datafusion::arrow::csv::ReaderBuilder;
use datafusion::arrow::csv::reader::Format;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use datafusion::arrow::error::ArrowError;
use datafusion::config::CsvOptions;
use howdah_hadoop::FileStatus;
use howdah_hadoop::input::{FileSplit, ReadContext};
use howdah_hadoop::text::DecodedText;

use super::Scan;
use super::quotes::Quotes;
use super::scan::Batches;
use super::text::{SAMPLE_ROWS, Text, all_of};
use crate::error::refuse;
use crate::{Error, Result};

const MICROSECONDS: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);
const NEEDS_WHOLE_FILES: &str = "cannot be read in splits";
const ADVICE: &str = "; CREATE EXTERNAL TABLE can give the columns' types, the delimiter and the header";

/// Whether a statement that failed with `message` should be planned again with whole CSV files.
pub fn needs_whole_csv_files(message: &str) -> bool {
    message.contains(NEEDS_WHOLE_FILES)
}

pub(super) fn may_be_cut(options: &CsvOptions) -> bool {
    options.escape.or(options.terminator).or(options.comment).is_none() && options.newlines_in_values != Some(true)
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
    let input = input.clone();
    Ok(Text::new(move || {
        let piece = text.next_chunk()?;
        match &piece {
            Some(piece) => quotes.pass(piece),
            // The parser would take all that follows the quote for one value.
            None if quotes.is_open() => {
                return Err(howdah_hadoop::Error::invalid(format!("cannot read {path}: a quote is never closed")));
            }
            None => {}
        }
        let what = if quotes.is_open() { "a row whose quote may never be closed" } else { "a row" };
        input.check_record_size(&path, what, quotes.row_bytes())?;
        Ok(piece)
    }))
}

pub(super) fn read(scan: &Scan, part: &FileSplit, input: &ReadContext) -> Result<Batches> {
    let (options, path) = (scan.format.parsed::<CsvOptions>()?, part.path().clone());
    let is_cut = part.length() < part.file().length;
    let cannot_cut = move |path: &_| howdah_hadoop::Error::invalid(format!("{path} {NEEDS_WHOLE_FILES}"));
    let text = match is_cut {
        false => whole_text(&options, part, input)?,
        true => {
            let (mut quotes, path) = (Quotes::new(&options), path.clone());
            Text::lines(part, input, move |line| {
                quotes.pass(line);
                if quotes.is_open() { Err(cannot_cut(&path)) } else { Ok(()) }
            })?
        }
    };
    let has_header = options.has_header.unwrap_or(true) && part.start() == 0;
    // Arrow would drop the time from a value in a column that only looked like dates.
    let is_inferred = scan.is_inferred;
    let parsed = |field: &FieldRef| match field.data_type() {
        DataType::Date32 if is_inferred => Arc::new(field.as_ref().clone().with_data_type(MICROSECONDS)),
        _ => field.clone(),
    };
    let wanted = Arc::new(scan.stored_schema().project(&scan.stored_projection())?);
    let reader =
        ReaderBuilder::new(Arc::new(Schema::new(Vec::from_iter(scan.stored_schema().fields().iter().map(parsed)))))
            .with_format(
                dialect(&options)?.with_header(has_header).with_header_validation(has_header && scan.is_inferred),
            )
            .with_projection(scan.stored_projection())
            .with_batch_size(scan.batch_size)
            .build_buffered(text)?;
    Ok(Box::new(reader.map(move |batch| {
        batch.and_then(|batch| with_dates(&wanted, &batch)).map_err(|error| {
            match Error::reading(&path, error, ADVICE) {
                // The fault may be the cut's. If it is the file's, reading it whole finds the line.
                Error::Query(_) if is_cut => cannot_cut(&path).into(),
                error => error,
            }
        })
    })))
}

/// Turns midnights into dates where `schema` has those.
fn with_dates(schema: &SchemaRef, batch: &RecordBatch) -> Result<RecordBatch, ArrowError> {
    let columns = batch.columns().iter().zip(schema.fields()).map(|(column, field)| {
        if column.data_type() == field.data_type() {
            return Ok(column.clone());
        }
        let dates = cast(column, field.data_type())?;
        match cast(&dates, column.data_type())? == column.clone() {
            true => Ok(dates),
            false => Err(ArrowError::CsvError(format!("the column {} has a time among its dates", field.name()))),
        }
    });
    let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_, _>>()?, &rows)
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
    let typed = |column: Field| match column.data_type() {
        DataType::Null => column.with_data_type(DataType::Utf8),
        // Later rows may have more digits than the sample, and Arrow would drop them.
        DataType::Timestamp(TimeUnit::Second | TimeUnit::Millisecond, _) => column.with_data_type(MICROSECONDS),
        _ => column,
    };
    Ok(columns.into_iter().map(typed).map(Arc::new).collect())
}

fn widen(one: &DataType, other: &DataType) -> DataType {
    match (one, other) {
        (DataType::Null, known) | (known, DataType::Null) => known.clone(),
        _ if one == other => one.clone(),
        (DataType::Timestamp(one, _), DataType::Timestamp(other, _)) => DataType::Timestamp(*one.max(other), None),
        _ if one.is_temporal() && other.is_temporal() => if one == &DataType::Date32 { other } else { one }.clone(),
        _ if one.is_numeric() && other.is_numeric() => DataType::Float64,
        _ => DataType::Utf8,
    }
}
