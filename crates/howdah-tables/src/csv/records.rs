//! Finds the rows among the lines of a split.
//!
//! Spark writes a quote inside a value as `\"`, and nearly everyone else as `""`. A row with either seldom makes sense
//! read the other way, so one that fails with the table's escape is tried with the other.

use howdah_hadoop::FilePath;

use super::fields::{Fields, Status};
use super::options::ReadOptions;
use crate::lines::Lines;
use crate::rows::Mode;
use crate::{Error, Result};

/// The separators that files often have in place of commas, as SQL spells them.
const USUAL_SEPARATORS: [(char, &str, &str); 4] =
    [(';', "semicolons", ";"), ('\t', "tabs", "\\t"), ('|', "bars", "|"), ('\u{1}', "Ctrl-A", "\\u0001")];

pub(super) struct Records {
    lines: Lines,
    options: ReadOptions,
    /// Whether this is part of a file that was cut on the guess that each row is one line.
    is_guess: bool,
    /// How many values a row should have.
    pub(super) width: Option<usize>,
    fields: Fields,
    other_fields: Fields,
    /// The row's text if it has several lines, and the number of its first.
    joined: String,
    first_line: Option<u64>,
    quote_fault: Option<&'static str>,
    count: u64,
    /// How many rows needed the other escape.
    pub(super) escaped_otherwise: u64,
}

impl Records {
    pub(super) fn new(lines: Lines, options: &ReadOptions, is_guess: bool, width: Option<usize>) -> Self {
        Self {
            lines,
            options: options.clone(),
            is_guess,
            width,
            fields: Fields::default(),
            other_fields: Fields::default(),
            joined: String::new(),
            first_line: None,
            quote_fault: None,
            count: 0,
            escaped_otherwise: 0,
        }
    }

    /// Moves to the next row, if there is one.
    pub(super) fn advance(&mut self) -> Result<bool> {
        while self.lines.advance()? {
            let (line, options) = (self.lines.line(), &self.options);
            let is_blank = line.trim_ascii_start().is_empty() && !line.contains(&options.syntax.delimiter);
            let is_comment = options.comment.is_some() && line.bytes().next() == options.comment;
            if !is_blank && !is_comment && self.lines.number().is_none_or(|number| number > options.skipped_lines) {
                self.count += 1;
                return self.cut_row().map(|()| true);
            }
        }
        Ok(false)
    }

    fn cut_row(&mut self) -> Result<()> {
        let ReadOptions { syntax, escape, other_escape, .. } = &self.options;
        let (line, width) = (self.lines.line(), self.width);
        let fits = |status, fields: &Fields| status == Status::Complete && width.is_none_or(|it| it == fields.len());
        (self.first_line, self.quote_fault) = (self.lines.number(), None);
        self.joined.clear();
        self.fields.clear();
        let mut status = self.fields.feed(line, syntax, *escape, false);
        if fits(status, &self.fields) {
            return Ok(());
        }
        self.other_fields.clear();
        // A quote that is open by an escape that the user chose is open.
        let other_escape = other_escape.filter(|_| status == Status::Stray || !self.options.is_sure_of_escape());
        let mut other = other_escape.map_or(Status::Stray, |it| self.other_fields.feed(line, syntax, it, false));
        while !fits(other, &self.other_fields) {
            if status == Status::Complete {
                return Ok(());
            }
            if !self.options.spans_lines() || (status != Status::Open && other != Status::Open) {
                self.forgive(status);
                return Ok(());
            }
            if self.is_guess {
                return Err(Error::Unsplittable(self.path().clone()));
            }
            if self.joined.is_empty() {
                self.joined.push_str(self.lines.line());
            }
            self.joined.push_str(self.lines.ending());
            self.fields.push_ending(self.lines.ending());
            self.other_fields.push_ending(self.lines.ending());
            self.lines.check_size("a row whose quote may never be closed", self.joined.len())?;
            if !self.lines.advance()? {
                let line = self.first_line.unwrap_or_default();
                return Err(Error::reading(self.path(), format_args!("the quote in line {line} is never closed")));
            }
            let line = self.lines.line();
            self.joined.push_str(line);
            if status == Status::Open {
                status = self.fields.feed(line, syntax, *escape, false);
            }
            if fits(status, &self.fields) {
                return Ok(());
            }
            other = match (other, other_escape) {
                (Status::Open, Some(escape)) => self.other_fields.feed(line, syntax, escape, false),
                _ => Status::Stray,
            };
        }
        std::mem::swap(&mut self.fields, &mut self.other_fields);
        self.escaped_otherwise += 1;
        Ok(())
    }

    /// Makes what it can of a row whose quotes make no sense.
    fn forgive(&mut self, status: Status) {
        if !self.joined.is_empty() {
            self.quote_fault = Some("a quote is not closed where its value ends; check it, and the option escape");
            return;
        }
        if status == Status::Open && self.options.rows.mode == Mode::FailFast {
            self.quote_fault = Some("a quote is not closed in its line; for line breaks, set the option multiLine");
        }
        self.fields.clear();
        self.fields.feed(self.lines.line(), &self.options.syntax, self.options.escape, true);
    }

    /// Each value of the row, and whether it was quoted.
    pub(super) fn values(&self) -> impl Iterator<Item = (&str, bool)> {
        self.fields.values()
    }

    /// Why the row is bad, whatever the types of its columns.
    pub(super) fn fault(&self) -> Option<String> {
        let (count, width) = (self.fields.len(), self.width.unwrap_or(self.fields.len()));
        if count == width || (count < width && self.options.allows_short_rows) || self.quote_fault.is_some() {
            return self.quote_fault.map(String::from);
        }
        let hint = self.other_separator().map(|advice| format!("; {advice}")).unwrap_or_default();
        Some(format!("it has {count} value{} where the table has {width}{hint}", if count == 1 { "" } else { "s" }))
    }

    /// Advice, if the row seems to have another separator than the table's.
    pub(super) fn other_separator(&self) -> Option<String> {
        // What is in quotes separates nothing.
        let bare: String = self.text().split('"').step_by(2).collect();
        let counted = USUAL_SEPARATORS.map(|usual| (bare.matches(usual.0).count(), usual));
        let (count, (_, name, spelling)) = counted.into_iter().max()?;
        (count >= self.fields.len()).then(|| {
            let own = &self.options.syntax.delimiter;
            format!("its separator seems to be {name}, not {own:?}, so set the option delimiter to '{spelling}'")
        })
    }

    pub(super) fn text(&self) -> &str {
        if self.joined.is_empty() { self.lines.line() } else { &self.joined }
    }

    pub(super) fn line(&self) -> Option<u64> {
        self.first_line
    }

    /// Whether this is the first row of its file.
    pub(super) fn is_first(&self) -> bool {
        self.count == 1 && self.first_line.is_some()
    }

    pub(super) fn path(&self) -> &FilePath {
        self.lines.path()
    }

    pub(super) fn bytes_passed(&self) -> u64 {
        self.lines.bytes_passed()
    }

    pub(super) fn options(&mut self) -> &mut ReadOptions {
        &mut self.options
    }

    /// Cuts the row again, after a change of options. It must be of one line.
    pub(super) fn cut_again(&mut self) -> Result<()> {
        if self.joined.is_empty() { self.cut_row() } else { Ok(()) }
    }
}
