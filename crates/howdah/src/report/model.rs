//! The report as it is written. Fields may be added; none may change or go without a new version.

use super::status::Status;
use super::tally::{Tally, Totals};
use howdah_core::wire::Metrics;
use howdah_locality::Locality;
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::Path;
use std::thread::ThreadId;
use std::time::UNIX_EPOCH;

#[derive(Serialize)]
pub(crate) struct Report {
    version: u32,
    /// The program's file name. Its arguments are left out, since they may hold secrets.
    program: String,
    pub(super) master: String,
    /// Since 1970. Every other time counts from this one.
    started_at_ms: u64,
    pub(super) elapsed_ms: u64,
    /// Whether the program has stopped its context.
    pub(super) finished: bool,
    /// That of the program as a whole, and why it did not succeed.
    pub(super) status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) error: Option<String>,
    #[serde(serialize_with = "as_list")]
    pub(super) jobs: BTreeMap<usize, JobRecord>,
    /// How many old jobs have been forgotten, with their stages.
    pub(super) jobs_left_out: usize,
    #[serde(serialize_with = "as_list")]
    pub(super) stages: BTreeMap<usize, StageRecord>,
    pub(super) warnings: Vec<String>,
    /// The damaged files that were not read to their end, each with its error.
    pub(super) skipped_files: BTreeMap<String, String>,
    /// What piped scripts have counted, by group and then by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) counters: BTreeMap<String, BTreeMap<String, i64>>,
    /// Of all successful attempts, forgotten ones too.
    #[serde(skip)]
    pub(super) totals: Totals,
}

fn as_list<S: serde::Serializer>(by_id: &BTreeMap<usize, impl Serialize>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(by_id.values())
}

impl Default for Report {
    fn default() -> Self {
        let program = std::env::args_os().next().unwrap_or_default();
        Self {
            version: 1,
            program: Path::new(&program).file_name().unwrap_or_default().to_string_lossy().into_owned(),
            master: String::new(),
            started_at_ms: UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64,
            elapsed_ms: 0,
            finished: false,
            status: Status::Running,
            error: None,
            jobs: BTreeMap::new(),
            jobs_left_out: 0,
            stages: BTreeMap::new(),
            skipped_files: BTreeMap::new(),
            counters: BTreeMap::new(),
            totals: Totals::default(),
            warnings: Vec::new(),
        }
    }
}

#[derive(Serialize)]
pub(super) struct JobRecord {
    pub(super) id: usize,
    pub(super) name: String,
    pub(super) status: Status,
    pub(super) start_ms: u64,
    pub(super) end_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) group: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) description: Option<String>,
    /// Given for a job that is part of a save, whose files count for nothing until they are committed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) output_committed: Option<bool>,
    /// The thread whose save it is part of, until that ends.
    #[serde(skip)]
    pub(super) saver: Option<ThreadId>,
    /// What its successful attempts wrote.
    #[serde(skip)]
    pub(super) output_bytes: u64,
}

#[derive(Serialize)]
pub(super) struct StageRecord {
    pub(super) id: usize,
    pub(super) name: String,
    /// The first job that ran it.
    pub(super) job: usize,
    /// The stages whose shuffles it reads.
    pub(super) parents: Vec<usize>,
    pub(super) partitions: usize,
    /// The calls that it runs.
    pub(super) operators: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) rdd_names: Vec<String>,
    pub(super) tasks: Vec<TaskRecord>,
    #[serde(skip)]
    pub(super) tally: Tally,
}

/// What is known of an attempt when it starts.
#[derive(Serialize)]
pub(crate) struct TaskStart {
    pub(crate) partition: usize,
    pub(crate) attempt: u32,
    pub(crate) executor: String,
    pub(crate) host: String,
    pub(crate) preferred_hosts: Vec<String>,
    pub(crate) locality: Locality,
    /// `URL:start+length`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) input: Option<String>,
}

impl TaskStart {
    /// Whether it reads a file on the machine where it runs.
    pub(super) fn input_is_local(&self) -> bool {
        self.input.as_ref().is_some_and(|input| self.locality <= Locality::NodeLocal || input.starts_with("file:"))
    }
}

#[derive(Serialize)]
pub(super) struct TaskRecord {
    #[serde(flatten)]
    pub(super) start: TaskStart,
    pub(super) input_is_local: bool,
    pub(super) status: Status,
    pub(super) start_ms: u64,
    pub(super) end_ms: Option<u64>,
    #[serde(flatten)]
    pub(super) metrics: Metrics,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) error: Option<String>,
}
