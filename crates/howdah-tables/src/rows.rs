//! Gathers rows of CSV or JSON into batches, and treats the bad ones as Spark's option `mode` says.

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, FieldRef, SchemaRef};
use howdah_hadoop::FilePath;
use howdah_hadoop::input::ReadContext;
use serde::{Deserialize, Serialize};

use crate::adapt::batch_of;
use crate::batches::BATCH_BYTES;
use crate::error::excerpt;
use crate::layout::{Origin, Reading};
use crate::lines::LineOptions;
use crate::names::is_same_name;
use crate::options::Options;
use crate::sample::Sampling;
use crate::value::{Column, Parsing, Patterns, Zone};
use crate::{Error, Result};

pub(crate) const SAMPLE_ADVICE: &str =
    "the columns came from a sample, so declare them or set the option samplingRatio to 1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Mode {
    FailFast,
    DropMalformed,
    Permissive,
}

/// The options that CSV and JSON share.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RowOptions {
    pub(crate) mode: Mode,
    /// The column that gets the text of a bad row.
    pub(crate) corrupt_column: String,
    pub(crate) is_multi_line: Option<bool>,
    pub(crate) lines: LineOptions,
    pub(crate) sampling: Sampling,
    patterns: Patterns,
    zone: Option<Zone>,
}

impl RowOptions {
    pub(crate) fn new(options: &mut Options) -> Result<Self> {
        let modes =
            [("FAILFAST", Mode::FailFast), ("DROPMALFORMED", Mode::DropMalformed), ("PERMISSIVE", Mode::Permissive)];
        let mode = options.choice(&["mode"], &modes)?.unwrap_or(Mode::FailFast);
        let sampling = match Sampling::new(options)? {
            Some(sampling) => sampling,
            None if mode == Mode::FailFast => Sampling::BySize,
            // A good row would be dropped, unseen, if it did not fit the types of a sample.
            None => Sampling::Everything,
        };
        Ok(Self {
            mode,
            corrupt_column: options.text(&["columnNameOfCorruptRecord"])?.unwrap_or_else(|| "_corrupt_record".into()),
            is_multi_line: options.flag(&["multiLine", "newlines_in_values"])?,
            lines: LineOptions::new(options)?,
            sampling,
            patterns: Patterns::new(options)?,
            zone: Zone::option(options)?,
        })
    }

    pub(crate) fn parsing(&self, session_zone: &str) -> Result<Parsing> {
        let zone = self.zone.clone().map_or_else(|| Zone::parse(session_zone), Ok)?;
        Ok(Parsing { patterns: self.patterns.clone(), ..Parsing::new(zone) })
    }

    pub(crate) fn is_corrupt_column(&self, field: &FieldRef) -> bool {
        *field.data_type() == DataType::Utf8 && is_same_name(field.name(), &self.corrupt_column)
    }
}

/// The error for a row that is bad because of `cause`.
pub(crate) fn bad_row(path: &FilePath, line: Option<u64>, text: &str, cause: &str, origin: Origin) -> Error {
    let place = line.map_or_else(|| "the line".to_owned(), |line| format!("line {line},"));
    let sampled = if origin == Origin::Sampled { format!("{SAMPLE_ADVICE}; ") } else { String::new() };
    Error::reading(
        path,
        format_args!("in {place} {}: {cause}; {sampled}the option mode 'DROPMALFORMED' skips bad rows", excerpt(text)),
    )
}

/// The rows of the next batch.
pub(crate) struct Rows {
    /// For each of the files' columns, its values if they are needed.
    pub(crate) columns: Vec<Option<Column>>,
    pub(crate) parsing: Parsing,
    /// The position of the column for the text of bad rows, which no value of the file fills.
    pub(crate) corrupt_position: Option<usize>,
    corrupt_texts: Column,
    needed: Vec<usize>,
    wanted: Vec<usize>,
    schema: SchemaRef,
    count: usize,
    bytes: usize,
    most_rows: usize,
    mode: Mode,
    origin: Origin,
    has_warned: bool,
    path: FilePath,
    input: ReadContext,
}

impl Rows {
    pub(crate) fn new(
        reading: &Reading,
        options: &RowOptions,
        corrupt_position: Option<usize>,
        path: &FilePath,
        input: &ReadContext,
    ) -> Result<Self> {
        let (wanted, stored) = (reading.wanted(), reading.stored());
        // Which rows are bad must not depend on which columns a query uses.
        let checks_all = options.mode == Mode::DropMalformed || corrupt_position.is_some_and(|it| wanted.contains(&it));
        let mut needed = if checks_all { Vec::from_iter(0..stored.len()) } else { wanted.clone() };
        needed.retain(|position| Some(*position) != corrupt_position && !reading.table.from_folders.contains(position));
        let mut columns: Vec<_> = stored.iter().map(|_| None).collect();
        for &position in &needed {
            columns[position] = Some(Column::new(stored[position].data_type())?);
        }
        Ok(Self {
            columns,
            parsing: Parsing {
                may_drop_digits: matches!(reading.table.origin, Origin::Declared | Origin::Typed),
                ..options.parsing(&reading.zone)?
            },
            corrupt_position,
            corrupt_texts: Column::new(&DataType::Utf8)?,
            needed,
            wanted,
            schema: reading.wanted_schema()?,
            count: 0,
            bytes: 0,
            most_rows: reading.batch_rows,
            mode: options.mode,
            origin: reading.table.origin,
            has_warned: false,
            path: path.clone(),
            input: input.clone(),
        })
    }

    pub(crate) fn is_full(&self) -> bool {
        self.count >= self.most_rows || (self.count > 0 && self.bytes >= BATCH_BYTES)
    }

    /// Ends the row that came from `text`, with NULL in the columns that got no value. `fault` is why it is bad.
    pub(crate) fn end_row(&mut self, text: &str, line: Option<u64>, fault: Option<String>) -> Result<()> {
        self.bytes += text.len();
        let is_kept = match (&fault, self.mode) {
            (None, _) => true,
            (Some(cause), Mode::FailFast) => return Err(bad_row(&self.path, line, text, cause, self.origin)),
            (Some(_), mode) => {
                if !std::mem::replace(&mut self.has_warned, true) {
                    let fate = if mode == Mode::Permissive { "read with NULLs" } else { "left out" };
                    self.input.warn(format!("{} has bad rows, which were {fate}", self.path));
                }
                mode == Mode::Permissive
            }
        };
        self.count += usize::from(is_kept);
        for &position in &self.needed {
            if let Some(column) = &mut self.columns[position] {
                column.resize(self.count);
            }
        }
        if is_kept && fault.is_some() && self.corrupt_position.is_some() {
            self.corrupt_texts.resize(self.count - 1);
            self.corrupt_texts.push_bytes(text.as_bytes());
        }
        Ok(())
    }

    /// The rows so far, if there are any.
    pub(crate) fn take_batch(&mut self) -> Result<Option<RecordBatch>> {
        let (count, mut arrays) = (std::mem::take(&mut self.count), Vec::new());
        for &position in &self.wanted {
            let column = self.columns[position].as_mut().unwrap_or(&mut self.corrupt_texts);
            column.resize(count);
            arrays.push(column.finish()?);
        }
        self.columns.iter_mut().flatten().chain([&mut self.corrupt_texts]).for_each(|column| column.resize(0));
        self.bytes = 0;
        Ok((count > 0).then(|| batch_of(&self.schema, arrays, count)).transpose()?)
    }
}
