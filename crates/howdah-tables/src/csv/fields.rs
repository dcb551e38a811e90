//! Cuts the lines of one row into values.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::refuse;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Syntax {
    pub(super) delimiter: String,
    pub(super) quote: Option<u8>,
    pub(super) trims_start: bool,
    pub(super) trims_end: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    Complete,
    /// The line ended inside a quote.
    Open,
    /// Text follows a closing quote.
    Stray,
}

/// The values of a row.
#[derive(Default)]
pub(super) struct Fields {
    text: String,
    /// Where each value ends in `text`, and whether it was quoted.
    ends: Vec<(usize, bool)>,
    is_open: bool,
}

impl Syntax {
    pub(super) fn new(delimiter: String, quote: Option<u8>, trims: (Option<bool>, Option<bool>)) -> Result<Self> {
        if quote.is_some_and(|quote| delimiter.as_bytes().contains(&quote)) {
            refuse!("the option sep cannot hold the quote");
        }
        Ok(Self { delimiter, quote, trims_start: trims.0 == Some(true), trims_end: trims.1 == Some(true) })
    }

    /// The text up to the next delimiter, and what follows that, if there is one.
    #[inline]
    fn cut<'a>(&self, text: &'a str) -> (&'a str, Option<&'a str>) {
        let found = match self.delimiter.as_bytes() {
            // Values are short, so this beats a vector search.
            &[delimiter] => text.bytes().position(|byte| byte == delimiter),
            _ => text.find(&self.delimiter),
        };
        found.map_or((text, None), |at| (&text[..at], Some(&text[at + self.delimiter.len()..])))
    }

    fn skip_blanks<'a>(&self, mut text: &'a str) -> &'a str {
        while text.starts_with([' ', '\t']) && !text.starts_with(&self.delimiter) {
            text = &text[1..];
        }
        text
    }
}

impl Fields {
    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
        self.is_open = false;
    }

    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    /// Each value, and whether it was quoted.
    pub(super) fn values(&self) -> impl Iterator<Item = (&str, bool)> {
        self.ends
            .iter()
            .scan(0, |start, &(end, is_quoted)| Some((&self.text[std::mem::replace(start, end)..end], is_quoted)))
    }

    /// Adds a line's ending to the value that is open.
    pub(super) fn push_ending(&mut self, ending: &str) {
        self.text.push_str(ending);
    }

    /// Takes the next line of the row.
    ///
    /// If it `forgives`, it does as Spark does with the only line of a row: a value with a stray quote is taken as it
    /// stands, up to the next delimiter, and an open quote ends with the line.
    pub(super) fn feed(&mut self, mut line: &str, syntax: &Syntax, escape: u8, forgives: bool) -> Status {
        loop {
            if !self.is_open && syntax.trims_start {
                line = syntax.skip_blanks(line);
            }
            let (start, whole) = (self.text.len(), line);
            let rest = match syntax.quote.filter(|quote| self.is_open || line.as_bytes().first() == Some(quote)) {
                None => {
                    let (value, rest) = syntax.cut(line);
                    self.push(if syntax.trims_end { value.trim_ascii_end() } else { value }, false);
                    rest
                }
                Some(quote) => {
                    let closed = self.take_quoted(if self.is_open { line } else { &line[1..] }, quote, escape);
                    self.is_open = closed.is_none() && !forgives;
                    if self.is_open {
                        return Status::Open;
                    }
                    let (stray, rest) = syntax.cut(closed.unwrap_or_default());
                    if stray.trim_ascii().is_empty() {
                        self.push("", true);
                    } else if forgives {
                        self.text.truncate(start);
                        let after = rest.map_or(0, |rest| rest.len() + syntax.delimiter.len());
                        self.push(&whole[..whole.len() - after], true);
                    } else {
                        return Status::Stray;
                    }
                    rest
                }
            };
            match rest {
                Some(rest) => line = rest,
                None => return Status::Complete,
            }
        }
    }

    fn push(&mut self, end_of_value: &str, is_quoted: bool) {
        self.text.push_str(end_of_value);
        self.ends.push((self.text.len(), is_quoted));
    }

    /// Adds the text up to the closing quote, and returns what follows that, if there is one.
    fn take_quoted<'a>(&mut self, mut text: &'a str, quote: u8, escape: u8) -> Option<&'a str> {
        while let Some(at) = memchr::memchr2(quote, escape, text.as_bytes()) {
            self.text.push_str(&text[..at]);
            let (kept, length) = match text.as_bytes()[at..] {
                [first, next, ..] if first == escape && (next == quote || next == escape) => (next, 2),
                [first, ..] if first == quote => return Some(&text[at + 1..]),
                _ => (escape, 1),
            };
            self.text.push(kept.into());
            text = &text[at + length..];
        }
        self.text.push_str(text);
        None
    }
}
