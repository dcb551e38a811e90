use serde::Deserialize;

/// The fields of `--report` that are promised to users.
#[derive(Debug, Deserialize)]
#[allow(missing_docs, reason = "named as in the report")]
pub struct Report {
    pub version: u32,
    pub stages: Vec<Stage>,
}

/// One stage of a [`Report`].
#[derive(Debug, Deserialize)]
#[allow(missing_docs, reason = "named as in the report")]
pub struct Stage {
    pub id: usize,
    pub name: String,
    pub tasks: Vec<Attempt>,
}

/// One attempt of a [`Stage`].
#[derive(Debug, Deserialize)]
#[allow(missing_docs, reason = "named as in the report")]
pub struct Attempt {
    pub partition: usize,
    pub attempt: u32,
    pub status: String,
    pub executor: String,
    pub host: String,
    pub preferred_hosts: Vec<String>,
    pub locality: String,
    pub start_ms: u64,
    pub end_ms: u64,
    pub input_bytes: u64,
    pub shuffle_write_bytes: u64,
    pub shuffle_read_bytes: u64,
    pub spill_bytes: u64,
}

impl Report {
    /// Reads a report of jobs that have ended.
    #[track_caller]
    pub fn read(file: &str) -> Self {
        let report: Self = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        assert_eq!(report.version, 1);
        report
    }

    /// The attempts of all stages.
    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.stages.iter().flat_map(|stage| &stage.tasks)
    }
}

impl Stage {
    /// The sorted partitions of the attempts after each one's first.
    pub fn reruns(&self) -> Vec<usize> {
        let mut partitions: Vec<_> =
            self.tasks.iter().filter(|task| task.attempt > 0).map(|task| task.partition).collect();
        partitions.sort_unstable();
        partitions
    }
}
