//! The report as it is written. Fields may be added; none may change or go without a new version.

use howdah_core::wire::Metrics;
use howdah_locality::Locality;
use serde::Serialize;
use std::collections::HashMap;

#[derive(Serialize)]
pub(crate) struct Report {
    version: u32,
    pub(super) jobs: Vec<JobRecord>,
    pub(super) stages: Vec<StageRecord>,
    pub(super) warnings: Vec<String>,
}

impl Default for Report {
    fn default() -> Self {
        Self { version: 1, jobs: Vec::new(), stages: Vec::new(), warnings: Vec::new() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Running,
    Succeeded,
    Failed,
    /// Cancelled by the driver.
    Killed,
    /// Its executor went away.
    Lost,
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
    pub(super) tasks: Vec<TaskRecord>,
    /// How many attempts of each partition have started.
    #[serde(skip)]
    pub(super) started: HashMap<usize, u32>,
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

#[derive(Serialize)]
pub(super) struct TaskRecord {
    #[serde(flatten)]
    pub(super) start: TaskStart,
    pub(super) status: Status,
    pub(super) start_ms: u64,
    pub(super) end_ms: Option<u64>,
    #[serde(flatten)]
    pub(super) metrics: Metrics,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) error: Option<String>,
}
