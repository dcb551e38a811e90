//! What has become of the files of a copy.

use super::tree::File;
use howdah_hadoop::FilePath;
use std::fmt::Display;

/// What a copy did with each file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CopySummary {
    /// Those that it copied or, in a dry run, would copy.
    pub copied: Vec<CopiedFile>,
    /// Those that the target had already.
    pub skipped: Vec<CopiedFile>,
    /// Those that it could not copy.
    pub failed: Vec<CopiedFile>,
}

/// One file of a [`CopySummary`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CopiedFile {
    /// Where it is.
    pub source: FilePath,
    /// Where its copy belongs.
    pub target: FilePath,
    /// Its size in bytes.
    pub length: u64,
}

/// What [`crate::Context::copy_files_watched`] tells of a copy while it runs.
#[derive(Debug)]
#[non_exhaustive]
pub enum CopyEvent<'a> {
    /// A file or folder has failed, with its path and the cause. The others go on.
    Failed(&'a str),
    /// The copy is over, whether or not it succeeded.
    Ended(&'a CopySummary),
}

/// The summary so far.
pub(super) struct Tally<'a> {
    pub(super) copied: Vec<&'a File>,
    pub(super) skipped: Vec<&'a File>,
    pub(super) failed: Vec<&'a File>,
    pub(super) complain: &'a dyn Fn(String),
}

impl<'a> Tally<'a> {
    pub(super) fn new(complain: &'a dyn Fn(String)) -> Self {
        Self { copied: Vec::new(), skipped: Vec::new(), failed: Vec::new(), complain }
    }

    pub(super) fn fail(&mut self, file: &'a File, reason: impl Display) {
        self.failed.push(file);
        (self.complain)(format!("{}: {reason}", file.source.path));
    }

    pub(super) fn summary(&self) -> CopySummary {
        let one = |file: &&File| CopiedFile {
            source: file.source.path.clone(),
            target: file.target.clone(),
            length: file.source.length,
        };
        let [copied, skipped, failed] =
            [&self.copied, &self.skipped, &self.failed].map(|files| files.iter().map(one).collect());
        CopySummary { copied, skipped, failed }
    }
}
