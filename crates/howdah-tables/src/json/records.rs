//! Finds the objects that are a file's rows: each stands alone, or in an array.

use howdah_hadoop::FilePath;

use super::tape::{Flaw, MOST_DEPTH, Tape, Token, Value, skip_space, unexpected};
use crate::Result;
use crate::error::excerpt;
use crate::lines::Lines;

/// Where the next byte is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Outside,
    ArrayStart,
    AfterItem,
}

pub(super) struct Records {
    /// If the file is multi-line, its one "line" is all of it.
    lines: Lines,
    is_multi_line: bool,
    tape: Tape,
    /// Where the current row starts in the line, and where the search for the next does.
    start: usize,
    at: usize,
    place: Place,
    flaw: Option<Flaw>,
}

impl Records {
    pub(super) fn new(lines: Lines, is_multi_line: bool) -> Self {
        Self { lines, is_multi_line, tape: Tape::default(), start: 0, at: 0, place: Place::Outside, flaw: None }
    }

    /// Moves to the next row, if there is one.
    pub(super) fn advance(&mut self) -> Result<bool> {
        loop {
            match self.find_value() {
                Ok(true) => self.flaw = None,
                Ok(false) => {
                    self.at = 0;
                    let advance = if self.is_multi_line { Lines::advance_to_end } else { Lines::advance };
                    if advance(&mut self.lines)? {
                        continue;
                    }
                    self.at = self.lines.line().len();
                    return Ok(false);
                }
                Err(Flaw::TooDeep) => {
                    let reason = format!("its JSON is nested deeper than the limit of {MOST_DEPTH} objects and arrays");
                    return Err(howdah_hadoop::Error::limit(self.path(), reason).into());
                }
                Err(flaw) => (self.flaw, self.at, self.place) = (Some(flaw), self.lines.line().len(), Place::Outside),
            }
            return Ok(true);
        }
    }

    /// Parses the next value of the line that is not the array around its rows.
    fn find_value(&mut self) -> Result<bool, Flaw> {
        let text = self.lines.line();
        loop {
            let is_first = self.at == 0;
            self.start = skip_space(text, self.at);
            let may_begin = is_first || self.is_multi_line;
            match (self.place, text.as_bytes().get(self.start)) {
                (Place::Outside, None) => return Ok(false),
                (Place::Outside, _) if !may_begin => return Err(Flaw::Unexpected(self.start)),
                (Place::Outside, Some(b'[')) => self.place = Place::ArrayStart,
                (Place::ArrayStart | Place::AfterItem, Some(b']')) => self.place = Place::Outside,
                (Place::AfterItem, Some(b',')) => {
                    self.start = skip_space(text, self.start + 1);
                    break;
                }
                (Place::AfterItem, _) => return Err(unexpected(text, self.start)),
                (Place::Outside | Place::ArrayStart, _) => break,
            }
            self.at = self.start + 1;
        }
        self.at = self.tape.parse(text, self.start)?;
        if self.place != Place::Outside {
            self.place = Place::AfterItem;
        }
        Ok(true)
    }

    /// The row's object, or why it is bad.
    pub(super) fn object(&self) -> Result<Value<'_>, String> {
        let text = self.lines.line();
        match self.flaw {
            None if self.tape.root(text).token() == Token::Object => Ok(self.tape.root(text)),
            None => Err("a row must be one object, alone or in an array of them".into()),
            Some(Flaw::Unexpected(at)) => Err(format!("it is not valid JSON from {}", excerpt(&text[at..]))),
            Some(_) if self.is_multi_line => Err("the file ends inside an object or array".into()),
            Some(_) => Err("the line ends inside an object or array; if those go on over several lines, set the \
                            option multiLine"
                .into()),
        }
    }

    pub(super) fn ends_early(&self) -> bool {
        self.flaw == Some(Flaw::EndsEarly)
    }

    /// The row's text.
    pub(super) fn text(&self) -> &str {
        let is_all = !self.is_multi_line && self.place == Place::Outside;
        if is_all { self.lines.line() } else { &self.lines.line()[self.start..self.at] }
    }

    /// The number of the line in which the row starts. In a multi-line file, it takes a count.
    pub(super) fn line(&self) -> Option<u64> {
        match self.is_multi_line {
            true => Some(1 + memchr::memchr_iter(b'\n', &self.lines.line().as_bytes()[..self.start]).count() as u64),
            false => self.lines.number(),
        }
    }

    pub(super) fn bytes_passed(&self) -> u64 {
        self.lines.bytes_passed().saturating_sub((self.lines.line().len() - self.at) as u64)
    }

    pub(super) fn path(&self) -> &FilePath {
        self.lines.path()
    }
}
