//! What has become of the files of a copy.

use super::ledger::Ledger;
use super::tree::File;
use howdah_hadoop::FilePath;
use std::collections::BTreeMap;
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
    /// Those of the target that it deleted or, in a dry run, would delete.
    pub deleted: Vec<ExtraFile>,
    /// The folders that went with them.
    pub deleted_folders: Vec<FilePath>,
    /// Those that only the target has, and still has. Only a copy that checks or deletes looks for them.
    pub extra: Vec<ExtraFile>,
}

/// A file of the target that the source does not have.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExtraFile {
    /// Where it is, or was.
    pub path: FilePath,
    /// Its size in bytes.
    pub length: u64,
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
    /// The lengths of the extra files that are still there.
    pub(super) extra: BTreeMap<&'a FilePath, u64>,
    deleted: BTreeMap<&'a FilePath, u64>,
    pub(super) deleted_folders: Vec<&'a FilePath>,
    pub(super) complain: &'a dyn Fn(String),
    pub(super) ledger: &'a Ledger,
}

impl<'a> Tally<'a> {
    pub(super) fn new(complain: &'a dyn Fn(String), ledger: &'a Ledger) -> Self {
        let (copied, skipped, failed, extra, deleted, deleted_folders) = Default::default();
        Self { copied, skipped, failed, extra, deleted, deleted_folders, complain, ledger }
    }

    pub(super) fn count_as_deleted(&mut self, path: &'a FilePath) {
        self.deleted.extend(self.extra.remove_entry(&path));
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
        let [deleted, extra] = [&self.deleted, &self.extra]
            .map(|files| files.iter().map(|(&path, &length)| ExtraFile { path: path.clone(), length }).collect());
        let deleted_folders = self.deleted_folders.iter().map(|&folder| folder.clone()).collect();
        CopySummary { copied, skipped, failed, deleted, deleted_folders, extra }
    }
}
