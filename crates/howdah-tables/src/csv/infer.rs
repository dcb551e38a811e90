//! Finds the columns of a CSV table, and the habits of whatever wrote it.

use arrow::datatypes::{DataType, FieldRef};
use howdah_hadoop::input::ReadContext;
use howdah_hadoop::{FilePath, FileStatus};

use super::header;
use super::options::{Header, Nulls, ReadOptions, check_columns};
use super::records::Records;
use crate::error::excerpt;
use crate::kind::has_tabs;
use crate::layout::Origin;
use crate::lines::Lines;
use crate::rows::{Mode, bad_row};
use crate::sample::{Sampling, Share};
use crate::types::field;
use crate::value::{Guess, Parsing};
use crate::{Error, Result};

/// A title is followed by the real header within this many rows.
const TITLE_ROWS: u64 = 10;
/// How many rows of a file show its escape, if nothing else needs them.
const ESCAPE_ROWS: u64 = 1000;
/// Where options go, for those who gave only a path.
const DECLARE: &str = ", in CREATE EXTERNAL TABLE t STORED AS csv LOCATION '...' OPTIONS (...)";

struct Inference<'a> {
    options: &'a mut ReadOptions,
    nulls: Nulls,
    parsing: Parsing,
    /// The first row of the first file.
    first: Option<(FilePath, Vec<String>)>,
    names: Vec<String>,
    guesses: Vec<Guess>,
    needs_other_escape: bool,
}

pub(crate) fn columns(
    options: &mut ReadOptions,
    files: &[FileStatus],
    declared: Vec<FieldRef>,
    input: &ReadContext,
) -> Result<(Vec<FieldRef>, Origin)> {
    check_columns(&declared)?;
    let all_are = |is: fn(&FilePath) -> bool| !files.is_empty() && files.iter().all(|file| is(&file.path));
    if !options.has_delimiter && !options.has_spark_defaults && all_are(has_tabs) {
        options.syntax.delimiter = "\t".into();
    }
    // Only the escape tells whether `\\` in quotes is one backslash or two, and a sample may not show it.
    if !options.has_escape && options.escape != b'\\' && all_are(is_named_by_spark) {
        options.swap_escapes();
    }
    let needs_types = declared.is_empty() && options.infers_types;
    let sampling = if needs_types { options.rows.sampling } else { Sampling::Rows(ESCAPE_ROWS) };
    let (lines_options, nulls, parsing) = (options.rows.lines.clone(), options.nulls()?, options.rows.parsing("UTC")?);
    let (names, guesses) = (Vec::new(), Vec::new());
    let mut inference = Inference { options, nulls, parsing, first: None, names, guesses, needs_other_escape: false };
    let origin = sampling.visit(files, &lines_options, input, |lines, share| match declared.len() {
        0 => inference.read(lines, share),
        _ => Ok(inference.read_escapes(lines, share)),
    })?;
    if inference.needs_other_escape && !inference.options.has_escape {
        inference.options.swap_escapes();
    }
    match declared.is_empty() {
        true => inference.finish(if needs_types { origin } else { Origin::Inferred }),
        false => Ok((declared, Origin::Declared)),
    }
}

/// As in `part-00000-5d3c...-c000.csv`.
fn is_named_by_spark(path: &FilePath) -> bool {
    path.name().starts_with("part-") && ["-c000.", ".c000."].iter().any(|mark| path.name().contains(mark))
}

impl Inference<'_> {
    /// A fault is left for the scan to report, since a query may not read this file.
    fn read_escapes(&mut self, lines: Lines, share: Share) -> bool {
        let (mut records, mut rows) = (Records::new(lines, self.options, false, None), 0);
        while !share.is_spent(rows, records.bytes_passed()) && records.advance().unwrap_or(false) {
            rows += 1;
        }
        self.needs_other_escape |= records.escaped_otherwise > 0;
        false
    }

    fn read(&mut self, lines: Lines, share: Share) -> Result<bool> {
        let mut records = Records::new(lines, self.options, false, None);
        if !records.advance()? {
            return Ok(true);
        }
        let is_first_file = self.first.is_none();
        if is_first_file {
            self.learn_names(&mut records)?;
        }
        records.width = Some(self.names.len());
        let names: Vec<_> = self.names.iter().map(String::as_str).collect();
        let has_header = header::is_header(&records, self.options.header, &names, Origin::Inferred)?;
        let (mut has_row, mut rows, mut fault) = (!has_header || records.advance()?, 0, None);
        while has_row && !share.is_spent(rows, records.bytes_passed()) {
            if is_first_file && has_header && rows < TITLE_ROWS {
                self.check_title(&records)?;
            }
            match (records.fault(), self.options.rows.mode) {
                (Some(cause), Mode::FailFast) if fault.is_none() => {
                    fault = Some(bad_row(records.path(), records.line(), records.text(), &cause, Origin::Inferred));
                }
                (None, _) | (_, Mode::Permissive) => self.learn_types(&records),
                _ => {}
            }
            // A title would explain the fault, and may take some more rows to show.
            if fault.is_some() && rows >= TITLE_ROWS {
                break;
            }
            (has_row, rows) = (records.advance()?, rows + 1);
        }
        self.needs_other_escape |= records.escaped_otherwise > 0;
        fault.map_or(Ok(!has_row), Err)
    }

    fn learn_names(&mut self, records: &mut Records) -> Result<()> {
        let has_header = self.options.header != Header::Absent;
        if let Some(advice) = records.other_separator().filter(|_| has_header && !self.options.has_delimiter) {
            return Err(Error::reading(records.path(), format_args!("{advice}{DECLARE}")));
        }
        // A header with blanks around its names was typed with them around each value.
        if has_header && !self.options.has_trimming && !self.options.has_spark_defaults {
            let bare: Vec<_> = records.values().filter(|(_, is_quoted)| !is_quoted).map(|(text, _)| text).collect();
            let syntax = &mut self.options.syntax;
            syntax.trims_start = bare.iter().any(|text| text.starts_with(' '));
            syntax.trims_end = bare.iter().any(|text| text.ends_with(' '));
            records.options().syntax = syntax.clone();
            records.cut_again()?;
        }
        let cells = header::cells(records);
        self.names = header::names(&if has_header { cells.clone() } else { vec![String::new(); cells.len()] });
        self.guesses = vec![Guess::Nothing; cells.len()];
        self.first = Some((records.path().clone(), cells));
        Ok(())
    }

    fn learn_types(&mut self, records: &Records) {
        for (guess, (text, is_quoted)) in self.guesses.iter_mut().zip(records.values()) {
            if self.options.infers_types && !self.nulls.has(text, is_quoted, &DataType::Null) {
                *guess = guess.with(text, &self.parsing);
            }
        }
    }

    fn check_title(&self, records: &Records) -> Result<()> {
        let Some((path, first)) = &self.first else { return Ok(()) };
        // Under a real header, blank names are what Spark would take.
        let is_trusted = self.options.header == Header::Present && records.fault().is_none();
        // Where bad rows are expected, a long one is no sign against several names.
        let is_trusted = is_trusted
            || (self.options.rows.mode != Mode::FailFast && first.len() > 1 && !first.contains(&String::new()));
        if is_trusted || !header::is_title(first, &header::cells(records), &self.parsing) {
            return Ok(());
        }
        let line = records.line().unwrap_or(1);
        Err(Error::reading(
            path,
            format_args!(
                "it starts with {}, which looks like a title above the header in line {line}; set the option skipRows \
                 to {} to leave that out, or header to true if it is the header{DECLARE}",
                excerpt(&first.join(&self.options.syntax.delimiter)),
                line - 1
            ),
        ))
    }

    fn finish(self, origin: Origin) -> Result<(Vec<FieldRef>, Origin)> {
        if let (Some((path, first)), Header::Likely) = (&self.first, self.options.header)
            && header::is_data(first, &self.guesses, &self.parsing)
        {
            let row = excerpt(&first.join(&self.options.syntax.delimiter));
            let cause =
                format!("its first row, {row}, looks like data; set the option header to false or true{DECLARE}");
            return Err(Error::reading(path, cause));
        }
        // Spark chooses INT only after it has seen every row.
        let keeps_ints = self.options.has_spark_defaults && origin == Origin::Inferred;
        let column =
            |(name, guess): (&String, Guess)| field(name, if keeps_ints { guess } else { guess.widened() }.data_type());
        Ok((self.names.iter().zip(self.guesses).map(column).collect(), origin))
    }
}
