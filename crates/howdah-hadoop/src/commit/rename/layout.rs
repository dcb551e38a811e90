//! The names of the hidden folders beside an output.
//!
//! ```text
//! .NAME.howdah/               the claim on the output NAME
//!   v2-JOB/                   the job that holds it; v2-JOB-N once it has been stopped
//!     work/attempts/ID        each attempt's file
//!     work/ready/             the chosen files and _SUCCESS
//!     emptying/, filling/     the output's own folder, while its contents are exchanged
//!     replaced/               its old contents
//!     name/NAME/              the output's name, if the claim's cannot hold it
//! .SUM-ID.howdah-draft/       a claim that is not yet in place
//! .SUM-ID.howdah-ended/       a job's folder while it is deleted
//! ```
//!
//! Version 1 had `attempts`, `ready` and `old`, the whole output being replaced, in `v1-JOB`. It renamed `attempts` to
//! `ended` before it deleted them, and drafted its claim in `.v1-JOB.howdah`.

use uuid::Uuid;

use crate::{Error, FilePath, OutputTarget};

pub(super) const WORK: &str = "work";
pub(super) const ATTEMPTS: &str = "work/attempts";
pub(super) const READY: &str = "work/ready";
pub(super) const EMPTYING: &str = "emptying";
pub(super) const FILLING: &str = "filling";
pub(super) const REPLACED: &str = "replaced";
pub(super) const NAME: &str = "name";
pub(super) const V1_OLD: &str = "old";
pub(super) const V1_ENDED: &str = "ended";

pub(super) const DRAFT_SUFFIX: &str = ".howdah-draft";
pub(super) const ENDED_SUFFIX: &str = ".howdah-ended";

/// Keeps a claim's name within the 255 bytes that stores allow.
const LONGEST_PLAIN_NAME: usize = 200;

pub(super) fn has_long_name(output: &FilePath) -> bool {
    output.name().len() > LONGEST_PLAIN_NAME
}

/// Starts the names of the output's drafts and ended jobs.
pub(super) fn prefix(output: &FilePath) -> String {
    format!(".{:08x}", crc32fast::hash(output.name().as_bytes()))
}

pub(super) fn claim_dir(output: &FilePath) -> FilePath {
    match has_long_name(output) {
        true => output.join(&format!("../{}.howdah", prefix(output))),
        false => output.join(&format!("../.{}.howdah", output.name())),
    }
}

/// The name that the claim `dir` bears; `None` if it is no claim.
pub(super) fn claimed_name(dir: &FilePath) -> Option<&str> {
    dir.name().strip_prefix('.')?.strip_suffix(".howdah").filter(|name| !matches!(*name, "" | "." | ".."))
}

pub(super) fn job_dir(target: &OutputTarget) -> FilePath {
    claim_dir(target.output()).join(&format!("v2-{}", target.job()))
}

/// The `vN-JOB` of a job's folder, whether or not it has been stopped.
pub(super) fn job_of(dir: &FilePath) -> &str {
    dir.name().match_indices('-').nth(1).map_or(dir.name(), |(end, _)| &dir.name()[..end])
}

/// A new name for the job's folder `dir`, within its claim.
pub(super) fn stopped(dir: &FilePath) -> FilePath {
    dir.join(&format!("../{}-{}", job_of(dir), Uuid::new_v4().simple()))
}

/// A new name beside `output` that ends in `suffix`.
pub(super) fn beside(output: &FilePath, suffix: &str) -> FilePath {
    output.join(&format!("../{}-{}{suffix}", prefix(output), Uuid::new_v4().simple()))
}

pub(super) fn is_a_file(output: &FilePath) -> Error {
    Error::invalid(format!(
        "the output {output} already exists and is a file, which a job never replaces; delete it or choose another path"
    ))
}
