//! The options of a table, parsed: those of its format, and those that choose its files.

use std::collections::HashSet;

use howdah_hadoop::codec::Codec;
use howdah_hadoop::{Configuration, FilePath, FileStatus, input};

use crate::error::refuse;
use crate::format::Format;
use crate::options::Options;
use crate::{Defaults, Kind, Result};

pub(crate) struct Choices {
    pub(crate) format: Format,
    pub(crate) has_partitions: bool,
    codec: Option<Option<Codec>>,
    base: Option<String>,
    name_filter: Option<glob::Pattern>,
}

impl Choices {
    pub(crate) fn new(kind: Kind, given: &[(String, String)], defaults: Defaults) -> Result<Self> {
        let mut options = Options::new(given);
        let format = Format::new(kind, &mut options, defaults)?;
        let codec = if kind.is_text() { options.codec()? } else { None };
        let name_filter = match options.text(&["pathGlobFilter"])?.map(|text| glob::Pattern::new(&text)) {
            Some(Ok(pattern)) if !pattern.as_str().contains(['{', '\\']) => Some(pattern),
            Some(_) => refuse!("the option pathGlobFilter takes a pattern with *, ? and [...]"),
            None => None,
        };
        let base = options.text(&["basePath"])?;
        let has_partitions = options.flag(&["recursiveFileLookup"])? != Some(true);
        options.finish(kind)?;
        Ok(Self { format, codec, base, name_filter, has_partitions })
    }

    pub(crate) fn takes(&self, file: &FileStatus) -> bool {
        self.name_filter.as_ref().is_none_or(|filter| filter.matches(file.path.name()))
    }

    /// The folders below which partition folders begin, if the table can have any.
    pub(crate) fn bases(
        &self,
        location: &str,
        files: &[FileStatus],
        conf: &Configuration,
    ) -> Result<Option<HashSet<FilePath>>> {
        let bases = match self.base.as_deref().map(|base| FilePath::parse(base, conf)).transpose()? {
            Some(base) => match files.iter().find(|file| !file.path.starts_with(&base)) {
                Some(file) => refuse!("the option basePath is {base}, which does not hold {}", file.path),
                None => vec![base],
            },
            None => input::glob_bases(conf, location)?,
        };
        Ok(self.has_partitions.then(|| bases.into_iter().collect()))
    }

    pub(crate) fn check_codec(&self, files: &[FileStatus]) -> Result<()> {
        let Some(codec) = self.codec else { return Ok(()) };
        for file in files {
            if Codec::of_file(&file.path)? != codec {
                refuse!("the option compression disagrees with the suffix of {}, which decides; rename it", file.path);
            }
        }
        Ok(())
    }
}
