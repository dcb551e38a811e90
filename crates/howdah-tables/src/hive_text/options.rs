//! The options for reading, which have the names of Hive's properties.

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use super::open_csv::{self, Quoting};
use super::syntax::{self, Syntax};
use crate::error::refuse;
use crate::options::Options;
use crate::{Kind, Result};

pub(crate) const SKIPPED_LINES: [&str; 2] = ["skip.header.line.count", "skip.footer.line.count"];
pub(super) const ENCODING: &str = "serialization.encoding";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReadOptions {
    pub(crate) kind: Kind,
    pub(super) syntax: Syntax,
    /// For `OpenCSVSerde`, which has no use for the separators.
    pub(super) quoting: Option<Quoting>,
    pub(super) header_lines: usize,
    pub(super) footer_lines: usize,
    encoding: Option<String>,
}

/// The properties of a table that are options of `kind`.
pub(crate) fn properties(kind: Kind) -> impl Iterator<Item = &'static str> {
    let own: &[_] = if kind == Kind::OpenCsv { &open_csv::PROPERTIES } else { &syntax::PROPERTIES };
    own.iter().copied().chain(SKIPPED_LINES).chain([ENCODING])
}

impl ReadOptions {
    pub(crate) fn new(kind: Kind, options: &mut Options) -> Result<Self> {
        let quoting = (kind == Kind::OpenCsv).then(|| Quoting::new(options)).transpose()?;
        let parsed = Self {
            kind,
            syntax: if quoting.is_some() { Syntax::new(&mut Options::new(&[])) } else { Syntax::new(options) }?,
            quoting,
            header_lines: options.number(SKIPPED_LINES[0])?.unwrap_or(0),
            footer_lines: options.number(SKIPPED_LINES[1])?.unwrap_or(0),
            encoding: options.text(&[ENCODING])?,
        };
        parsed.encoding().map(|_| parsed)
    }

    /// Only a file's first line is sure to be in its first split.
    pub(crate) fn may_be_cut(&self) -> bool {
        self.footer_lines == 0 && self.header_lines <= usize::from(self.kind != Kind::SequenceFile)
    }

    /// That of the rows, unless it is UTF-8.
    pub(super) fn encoding(&self) -> Result<Option<&'static Encoding>> {
        let Some(label) = &self.encoding else { return Ok(None) };
        match Encoding::for_label_no_replacement(label.as_bytes()).filter(|it| it.is_ascii_compatible()) {
            Some(encoding) => Ok(Some(encoding).filter(|encoding| *encoding != UTF_8)),
            None => refuse!("the {ENCODING} {label:?} is not supported; use a name such as utf-8, gbk or latin1"),
        }
    }
}
