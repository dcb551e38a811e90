//! The record of an application's jobs, stages and attempts, and its views: the file that `--report` writes, the
//! job page and the progress bars.

mod ending;
mod exit;
mod file;
mod live;
mod model;
mod page;
mod printed;
mod progress;
mod record;
mod retention;
mod saves;
mod server;
mod status;
mod tally;
mod terminal;

pub(crate) use model::{Report, TaskStart};
pub(crate) use printed::show_printed;
pub(crate) use status::Status;
pub(crate) use terminal::Stderr;

use crate::{Error, Result};
use file::ReportFile;
use howdah_core::settings::Settings;
use howdah_core::wire::Metrics;
use itertools::Itertools;
use live::Live;
use model::{JobRecord, StageRecord, TaskRecord};
use parking_lot::Mutex;
use record::Record;
use saves::Save;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

/// A folder of damaged files gives a warning for each. Past this many, they would bury everything else.
const MOST_WARNINGS: usize = 20;
/// Jobs with less than this between them count as one stretch of work.
const PAUSE_MS: u64 = 1000;

pub(crate) struct History {
    file: Option<Arc<ReportFile>>,
    record: Arc<Record>,
    live: Arc<Mutex<Live>>,
}

impl Report {
    fn job(&mut self, id: usize) -> &mut JobRecord {
        self.jobs.get_mut(&id).expect("a running job is kept")
    }

    fn stage(&mut self, id: usize) -> &mut StageRecord {
        self.stages.get_mut(&id).expect("the stages of a running job are kept")
    }
}

impl History {
    /// Writes `file` at once, so that a wrong path shows before any work is done.
    pub(crate) fn new(file: Option<PathBuf>) -> Result<Self> {
        let record = Arc::new(Record { start: Instant::now(), state: Mutex::default() });
        let file = file.map(|path| ReportFile::create(path, record.clone())).transpose()?;
        Ok(Self { file: file.map(Arc::new), record, live: Arc::default() })
    }

    /// Starts the progress bars and the live job page, as far as the settings and the terminal allow, and keeps the
    /// file current.
    pub(crate) fn show(&self, settings: &Settings, master: impl Display) -> Result<()> {
        self.record.state.lock().report.master = master.to_string();
        exit::go_on();
        exit::note_panics();
        Live::start(&self.live, &self.record, settings)?;
        if let Some(file) = &self.file {
            file.keep_current()?;
            exit::watch(file);
        }
        Ok(())
    }

    /// The URL of the job page, which is served on `host` from now on unless it has a place already.
    pub(crate) fn page_url(&self, host: IpAddr) -> Option<String> {
        self.live.lock().page_url(host, &self.record)
    }

    /// The same record, for warnings from other threads. It writes no file.
    pub(crate) fn share(&self) -> Self {
        Self { file: None, record: self.record.clone(), live: self.live.clone() }
    }

    /// Notes how the program ends. With no `failure` and no panic, that is as its last job did.
    pub(crate) fn conclude(&self, was_interrupted: bool, failure: Option<String>) {
        self.record.state.lock().report.conclude(was_interrupted, failure.or_else(exit::current_panic));
    }

    /// The program's status, and the reason unless it has succeeded.
    pub(crate) fn ending(&self) -> (Status, String) {
        let report = &self.record.state.lock().report;
        (report.status, report.error.clone().unwrap_or_default())
    }

    /// Ends the progress bars, and writes the file in its final form.
    pub(crate) fn finish(&self) -> Result<()> {
        let mut state = self.record.state.lock();
        if !std::mem::replace(&mut state.report.finished, true) {
            state.report.elapsed_ms = self.record.now_ms();
            if let skipped @ 1.. = state.report.skipped_files.len() {
                let files = if skipped == 1 { "file was" } else { "files were" };
                terminal::say(&format!(
                    "warning: {skipped} damaged {files} not read to the end; --report names them all"
                ));
            }
        }
        drop(state);
        self.live.lock().finish(&self.record);
        let Some(file) = &self.file else { return Ok(()) };
        exit::watch(file);
        file.save()
    }

    pub(crate) fn page_is_watched(&self) -> bool {
        self.live.lock().page_is_watched()
    }

    /// Gives an open page the final report, and stops serving it.
    pub(crate) fn close_page(&self) {
        self.live.lock().close_page();
    }

    /// Waits in the background for the process's exit code to settle the status. Then runs `first`, and closes the page.
    pub(crate) fn close_page_at_exit(&self, first: impl FnOnce(&Self) + Send + 'static) {
        let history = self.share();
        exit::postpone(move |code| {
            if let Some(code) = code {
                history.record.state.lock().report.note_exit(code);
            }
            first(&history);
            history.close_page();
        });
    }

    /// Shows a warning on standard error, unless it has been shown before.
    pub(crate) fn warn(&self, warning: String) {
        let warnings = &mut self.record.state.lock().report.warnings;
        if warnings.len() > MOST_WARNINGS || warnings.contains(&warning) {
            return;
        }
        let warning = if warnings.len() < MOST_WARNINGS { warning } else { "further warnings are left out".into() };
        terminal::say(&format!("warning: {warning}"));
        warnings.push(warning);
    }

    /// Notes a damaged file that was not read to its end.
    pub(crate) fn skip_file(&self, path: String, error: String) {
        let warning = format!("{error}; the rest is skipped (howdah.files.ignoreCorruptFiles)");
        if self.record.state.lock().report.skipped_files.insert(path, error).is_none() {
            self.warn(warning);
        }
    }

    pub(crate) fn start_job(&self, name: String) -> usize {
        let (mut state, now) = (self.record.state.lock(), self.record.now_ms());
        let id = state.report.jobs.len() + state.report.jobs_left_out;
        tracing::info!("job {id} starts: {name}");
        if state.running_jobs == 0 && state.idle_since_ms.is_none_or(|since| now - since > PAUSE_MS) {
            state.busy_since_ms = now;
        }
        state.running_jobs += 1;
        let saver = state.saver();
        let job = JobRecord {
            id,
            name,
            status: Status::Running,
            start_ms: now,
            end_ms: None,
            error: None,
            group: None,
            description: None,
            output_committed: saver.map(|_| false),
            saver,
            output_bytes: 0,
        };
        state.report.jobs.insert(id, job);
        drop(state);
        self.save(ReportFile::save_soon);
        id
    }

    /// Notes what the program has said of a running job.
    pub(crate) fn label_job(&self, job: usize, group: Option<String>, description: Option<String>) {
        let report = &mut self.record.state.lock().report;
        let record = report.job(job);
        (record.group, record.description) = (group, description);
    }

    /// Runs a save. What its jobs write counts as output only if `save` succeeds, which includes its commit.
    pub(crate) fn committing<R>(&self, save: impl FnOnce() -> Result<R>) -> Result<R> {
        let mut underway = Save::begin(&self.record);
        let saved = save();
        underway.is_committed = saved.is_ok();
        drop(underway);
        self.save(ReportFile::save_soon);
        saved
    }

    pub(crate) fn end_job(&self, job: usize, error: Option<&Error>) {
        let mut state = self.record.state.lock();
        let record = state.report.job(job);
        record.status = if error.is_some() { Status::Failed } else { Status::Succeeded };
        (record.end_ms, record.error) = (Some(self.record.now_ms()), error.map(Error::to_string));
        let ending = if error.is_some() { "failed" } else { "succeeded" };
        tracing::info!("job {job} {ending} after {} ms", self.record.now_ms() - record.start_ms);
        let needs_no_commit = error.is_none() && record.saver.is_none();
        let (end_ms, kept) = (record.end_ms, if needs_no_commit { record.output_bytes } else { 0 });
        state.report.totals.output += kept;
        state.idle_since_ms = end_ms;
        state.running_jobs = state.running_jobs.saturating_sub(1);
        // Whoever asked for a report gets every attempt.
        if self.file.is_none() {
            state.forget_old_jobs();
        }
        drop(state);
        self.live.lock().clear();
        self.save(if error.is_some() { ReportFile::save } else { ReportFile::save_soon });
    }

    /// Records a failure that no job has reported, such as a missing input or a failed commit.
    pub(crate) fn note_failure(&self, name: String, error: &Error) {
        let is_this = |job: &JobRecord| job.error == Some(error.to_string());
        let reported = self.record.state.lock().report.jobs.values().next_back().is_some_and(is_this);
        if !reported {
            self.end_job(self.start_job(name), Some(error));
        }
    }

    /// Notes that `job` runs a stage, for the first time or again.
    pub(crate) fn start_stage(&self, id: usize, job: usize, name: String, partitions: usize, parents: Vec<usize>) {
        let (tasks, operators, rdd_names, tally) = Default::default();
        let new = StageRecord { id, name, job, parents, partitions, tasks, operators, rdd_names, tally };
        self.record.state.lock().report.stages.entry(id).or_insert(new).tally.job = job;
    }

    /// Names the calls that a stage runs, in the order that records pass through them.
    pub(crate) fn note_operators(&self, stage: usize, operators: impl Iterator<Item = impl Display>) {
        // One call may make several RDDs.
        let operators = operators.map(|operator| operator.to_string()).unique().collect();
        self.record.state.lock().report.stage(stage).operators = operators;
    }

    /// Notes the names that the program has given a stage's RDDs, input first.
    pub(crate) fn note_rdd_names(&self, stage: usize, names: Vec<String>) {
        self.record.state.lock().report.stage(stage).rdd_names = names;
    }

    /// Replaces the totals of piped scripts' counters, which are by group and then by name.
    pub(crate) fn note_counters(&self, counters: BTreeMap<String, BTreeMap<String, i64>>) {
        self.record.state.lock().report.counters = counters;
    }

    pub(crate) fn start_task(&self, stage: usize, start: TaskStart) -> usize {
        tracing::debug!("partition {} of stage {stage} starts on {} ({})", start.partition, start.host, start.locality);
        let state = &mut *self.record.state.lock();
        state.attempts += 1;
        let stage = state.report.stage(stage);
        let start_ms = self.record.now_ms();
        stage.tally.start(start.partition, start_ms);
        stage.tasks.push(TaskRecord {
            input_is_local: start.input_is_local(),
            start,
            status: Status::Running,
            start_ms,
            end_ms: None,
            metrics: Metrics::default(),
            error: None,
        });
        stage.tasks.len() - 1
    }

    pub(crate) fn end_task(&self, stage: usize, row: usize, status: Status, metrics: Metrics, error: Option<&Error>) {
        let report = &mut self.record.state.lock().report;
        let stage = report.stage(stage);
        let (task, now) = (&mut stage.tasks[row], self.record.now_ms());
        stage.tally.end(task.start.partition, status, &metrics, now);
        (task.status, task.metrics, task.end_ms, task.error) =
            (status, metrics, Some(now), error.map(Error::to_string));
        if let (Status::Succeeded, input_is_local, job) = (status, task.input_is_local, stage.tally.job) {
            report.totals.add(&metrics, input_is_local);
            report.jobs.entry(job).and_modify(|job| job.output_bytes += metrics.output_bytes);
        }
    }

    fn save(&self, how: fn(&ReportFile) -> Result<()>) {
        if let Some(Err(error)) = self.file.as_deref().map(how) {
            self.warn(error.to_string());
        }
    }
}
