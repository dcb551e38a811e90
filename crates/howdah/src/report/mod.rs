//! The record of an application's jobs, stages and attempts, and the file that `--report` writes from it.

mod model;

pub(crate) use model::{Report, Status, TaskStart};

use crate::{Error, Result};
use howdah_core::classify;
use howdah_core::wire::Metrics;
use model::{JobRecord, StageRecord, TaskRecord};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// A folder of damaged files gives a warning for each. Past this many, they would bury everything else.
const MOST_WARNINGS: usize = 20;

pub(crate) struct History {
    start: Instant,
    file: Option<PathBuf>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    report: Report,
    /// The stage that computes each shuffle or job.
    stages: HashMap<u64, usize>,
    /// When the file was last written, and how long that took.
    saved: Option<(Instant, Duration)>,
}

impl History {
    /// Writes `file` at once, so that a wrong path shows before any work is done.
    pub(crate) fn new(file: Option<PathBuf>) -> Result<Self> {
        let history = Self { start: Instant::now(), file, state: Mutex::default() };
        history.save()?;
        history.state.lock().saved = None;
        Ok(history)
    }

    fn now_ms(&self) -> u64 {
        self.start.elapsed().as_millis() as u64
    }

    /// Shows a warning on standard error, unless it has been shown before.
    pub(crate) fn warn(&self, warning: String) {
        let warnings = &mut self.state.lock().report.warnings;
        if warnings.len() > MOST_WARNINGS || warnings.contains(&warning) {
            return;
        }
        let warning = if warnings.len() < MOST_WARNINGS { warning } else { "further warnings are left out".into() };
        let _ = writeln!(std::io::stderr(), "warning: {warning}");
        warnings.push(warning);
    }

    pub(crate) fn start_job(&self, name: String) -> usize {
        let jobs = &mut self.state.lock().report.jobs;
        jobs.push(JobRecord {
            id: jobs.len(),
            name,
            status: Status::Running,
            start_ms: self.now_ms(),
            end_ms: None,
            error: None,
        });
        jobs.len() - 1
    }

    pub(crate) fn end_job(&self, job: usize, error: Option<&Error>) {
        let mut state = self.state.lock();
        let record = &mut state.report.jobs[job];
        record.status = if error.is_some() { Status::Failed } else { Status::Succeeded };
        (record.end_ms, record.error) = (Some(self.now_ms()), error.map(Error::to_string));
        // The file should be current even if the program exits without dropping its context, but a program of
        // many short jobs must not spend its time on that.
        let due = error.is_some() || state.saved.is_none_or(|(when, took)| when.elapsed() > 10 * took);
        drop(state);
        if due && let Err(error) = self.save() {
            self.warn(error.to_string());
        }
    }

    /// Records a failure that no job has reported, such as a missing input or a failed commit.
    pub(crate) fn note_failure(&self, name: String, error: &Error) {
        let reported = self.state.lock().report.jobs.last().is_some_and(|job| job.error == Some(error.to_string()));
        if !reported {
            self.end_job(self.start_job(name), Some(error));
        }
    }

    /// The number of the stage that computes `scope`, which keeps it when it runs again.
    pub(crate) fn stage<'a>(
        &self,
        scope: u64,
        job: usize,
        name: String,
        partitions: usize,
        parents: impl Iterator<Item = &'a u64>,
    ) -> usize {
        let State { report, stages, .. } = &mut *self.state.lock();
        let parents = parents.filter_map(|parent| stages.get(parent).copied()).collect();
        *stages.entry(scope).or_insert_with(|| {
            let id = report.stages.len();
            report.stages.push(StageRecord {
                id,
                name,
                job,
                parents,
                partitions,
                tasks: Vec::new(),
                started: HashMap::new(),
            });
            id
        })
    }

    pub(crate) fn attempts_started(&self, stage: usize, partition: usize) -> u32 {
        self.state.lock().report.stages[stage].started.get(&partition).copied().unwrap_or(0)
    }

    pub(crate) fn has_started_tasks(&self) -> bool {
        self.state.lock().report.stages.iter().any(|stage| !stage.tasks.is_empty())
    }

    pub(crate) fn start_task(&self, stage: usize, start: TaskStart) -> usize {
        let stage = &mut self.state.lock().report.stages[stage];
        *stage.started.entry(start.partition).or_default() += 1;
        let (status, metrics) = (Status::Running, Metrics::default());
        stage.tasks.push(TaskRecord { start, status, start_ms: self.now_ms(), end_ms: None, metrics, error: None });
        stage.tasks.len() - 1
    }

    pub(crate) fn end_task(&self, stage: usize, row: usize, status: Status, metrics: Metrics, error: Option<&Error>) {
        let task = &mut self.state.lock().report.stages[stage].tasks[row];
        (task.status, task.metrics, task.end_ms, task.error) =
            (status, metrics, Some(self.now_ms()), error.map(Error::to_string));
    }

    pub(crate) fn save(&self) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let (mut state, start) = (self.state.lock(), Instant::now());
        let written =
            serde_json::to_vec(&state.report).map_err(std::io::Error::from).and_then(|json| std::fs::write(file, json));
        state.saved = Some((Instant::now(), start.elapsed()));
        written.map_err(|error| classify::invalid(format_args!("cannot write the report {}: {error}", file.display())))
    }
}
