//! What a job's driver and its tasks tell each other.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use uuid::Uuid;

use super::committer;
use crate::{Error, FilePath, FileSystems, PartWriter, PendingWriter, Result};

/// The layout of [`OutputTarget`] and [`PendingFile`], and of what a committer stores for them.
const PROTOCOL_VERSION: u32 = 3;

/// Where a job's tasks write. It holds no secret, and travels to executors.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputTarget {
    version: u32,
    output: FilePath,
    job: String,
    merges: bool,
}

impl OutputTarget {
    /// The name of the empty file that marks a complete output.
    pub const SUCCESS: &str = "_SUCCESS";

    /// The hidden folder that an output on local disk or HDFS has while a merge is committed to it.
    pub const MERGE_LOCK: &str = ".howdah-commit";

    pub(super) fn for_new_job(output: FilePath, merges: bool) -> Self {
        Self { version: PROTOCOL_VERSION, output, job: Uuid::new_v4().simple().to_string(), merges }
    }

    /// The output folder.
    pub fn output(&self) -> &FilePath {
        &self.output
    }

    /// The job's id: unique, and made of letters and digits.
    pub fn job(&self) -> &str {
        &self.job
    }

    /// Whether the job adds its files to a folder, as opposed to writing all of one.
    pub fn merges(&self) -> bool {
        self.merges
    }

    /// Starts the file `name`, which is relative to the output and may hold `/`.
    ///
    /// Any number of attempts may write the same name at once; `attempt` tells them apart in logs.
    pub async fn create(&self, fs: &FileSystems, attempt: &str, name: &str) -> Result<Box<dyn PendingWriter>> {
        self.check_name(name)?;
        let name = &self.unique(name);
        tracing::debug!(output = %self.output, attempt, name, "starting a pending file");
        committer(&*fs.get(&self.output).await?, &self.output)?.create(self, name).await
    }

    /// Like [`create`](Self::create), for a thread outside `runtime`, on which the IO runs.
    ///
    /// It does not wait for the store, so a failure to create the file shows at a later call on the writer.
    pub fn create_blocking(&self, fs: &FileSystems, runtime: &Handle, attempt: &str, name: &str) -> Result<PartWriter> {
        self.check_name(name)?;
        let path = self.output.join(name);
        let (target, fs, attempt, name) = (self.clone(), fs.clone(), attempt.to_owned(), name.to_owned());
        Ok(PartWriter::start(runtime, path, async move { target.create(&fs, &attempt, &name).await }))
    }

    /// A merge puts its id before a name's suffixes. That keeps its files apart from others, and tells whose they are.
    fn unique(&self, name: &str) -> String {
        let start = name.rfind('/').map_or(0, |slash| slash + 1);
        let suffixes = name.match_indices('.').map(|(dot, _)| dot).find(|dot| *dot > start);
        let (stem, suffixes) = name.split_at(suffixes.unwrap_or(name.len()));
        if self.merges { format!("{stem}-{}{suffixes}", self.job) } else { name.to_owned() }
    }

    fn check_name(&self, name: &str) -> Result<()> {
        self.check_version(self.version)?;
        if name.split('/').any(|part| matches!(part, "" | "." | "..")) || name.split('/').next() == Some(Self::SUCCESS)
        {
            return Err(Error::invalid(format!("{name:?} cannot name a file inside the output {}", self.output)));
        }
        Ok(())
    }

    fn check_version(&self, version: u32) -> Result<()> {
        if version == PROTOCOL_VERSION {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "cannot write {}: the other side speaks version {version} of the commit protocol and this one \
             {PROTOCOL_VERSION}; run one build of Howdah everywhere",
            self.output
        )))
    }

    pub(super) fn check_files(&self, files: &[PendingFile]) -> Result<()> {
        let refuse = |name: &str, reason: &str| {
            Err(Error::invalid(format!("cannot commit {}: {reason}", self.output.join(name))))
        };
        let mut names = BTreeSet::new();
        for file in files {
            self.check_version(file.version)?;
            self.check_name(&file.name)?;
            if file.job != self.job {
                return refuse(&file.name, "another job wrote it");
            }
            if !names.insert(file.name.as_str()) {
                return refuse(&file.name, "two attempts were chosen for it");
            }
        }
        match files.iter().flat_map(PendingFile::folders).find(|folder| names.contains(folder)) {
            Some(name) => refuse(name, "it is both a file and a folder"),
            None => Ok(()),
        }
    }
}

/// A finished file that awaits the driver's commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingFile {
    version: u32,
    job: String,
    name: String,
    length: u64,
    ticket: String,
}

impl PendingFile {
    /// For a [`Committer`]: `ticket` is whatever it needs to find and publish the file.
    pub fn new(target: &OutputTarget, name: &str, length: u64, ticket: String) -> Self {
        Self { version: PROTOCOL_VERSION, job: target.job.clone(), name: name.to_owned(), length, ticket }
    }

    /// The file's name, relative to the output.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file's length in bytes.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// What its committer passed to [`new`](Self::new).
    pub fn ticket(&self) -> &str {
        &self.ticket
    }

    /// The folders between the output and this file.
    pub(super) fn folders(&self) -> impl Iterator<Item = &str> {
        self.name.match_indices('/').map(|(end, _)| &self.name[..end])
    }
}
