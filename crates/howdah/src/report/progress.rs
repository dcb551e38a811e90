//! What a terminal is told of running stages, and of the program at its end.

use super::model::{Report, StageRecord};
use super::status::Status;
use super::tally::{Tally, Totals};
use indicatif::HumanBytes;
use itertools::Itertools;

/// The most bars at once, however many stages a job has.
const MOST_BARS: usize = 6;

impl Tally {
    /// Attempts report their bytes when they end, so rates are taken up to the last one that did.
    fn pace(&self, partitions: usize, now_ms: u64) -> String {
        let Some(start) = self.first_start_ms else { return "waiting for a core".into() };
        let (done, took) = (self.done.len() as u64, self.last_success_ms.saturating_sub(start).max(1));
        if done == 0 {
            return format!("{} running for {}", self.running, rough_time((now_ms - start) / 1000 * 1000));
        }
        let rate = (self.bytes > 0).then(|| format!("{}/s", HumanBytes(self.bytes.saturating_mul(1000) / took)));
        let time = match (partitions as u64).saturating_sub(done) {
            0 => format!("took {}", rough_time(took)),
            left => match (took * left / done).checked_sub(now_ms - self.last_success_ms) {
                Some(expected) => format!("{} left", rough_time(expected)),
                None => format!("{} running", self.running),
            },
        };
        rate.into_iter().chain([time]).join("  ")
    }
}

/// One line of the display.
pub(super) struct Bar {
    pub(super) label: String,
    pub(super) done: u64,
    pub(super) total: u64,
    pub(super) text: String,
}

/// The stages of the running jobs. If there are too many, unfinished ones come first, then the latest.
pub(super) fn bars(report: &Report, now_ms: u64) -> Vec<Bar> {
    let is_current =
        |stage: &&StageRecord| report.jobs.get(&stage.tally.job).is_some_and(|job| job.status == Status::Running);
    let interest =
        |stage: &&StageRecord| (stage.tally.running > 0, stage.tally.done.len() < stage.partitions, stage.id);
    let shown = report.stages.values().filter(is_current).k_largest_by_key(MOST_BARS, interest);
    let shown = shown.sorted_by_key(|stage| stage.id).collect_vec();
    let label = |stage: &StageRecord| format!("stage {}", stage.id);
    let numbers = |stage: &StageRecord| {
        let (tally, total) = (&stage.tally, stage.partitions.to_string());
        let failed = if tally.failed > 0 { format!(" ({} failed)", tally.failed) } else { String::new() };
        let pace = tally.pace(stage.partitions, now_ms);
        format!("{:>width$}/{total} tasks{failed}  {pace}", tally.done.len(), width = total.len())
    };
    let label_width = shown.iter().map(|stage| label(stage).len()).max().unwrap_or(0);
    let numbers_width = shown.iter().map(|stage| numbers(stage).len()).max().unwrap_or(0);
    let bar = |stage: &StageRecord| Bar {
        label: format!("{:label_width$}", label(stage)),
        done: stage.tally.done.len() as u64,
        total: stage.partitions as u64,
        text: format!("{:numbers_width$}  {}", numbers(stage), stage.name.replace(char::is_control, " ")),
    };
    shown.into_iter().map(bar).collect()
}

/// The time, the bytes that successful attempts moved, and how much of the input was read locally.
pub(super) fn summary(report: &Report) -> String {
    let Totals { input, local_input, shuffled, spilled, output } = report.totals;
    let share = (local_input * 100).checked_div(input).map(|share| format!(" ({share}% locally)")).unwrap_or_default();
    let others = [("shuffled", shuffled), ("spilled", spilled), ("wrote", output)];
    let others = others.iter().filter(|sum| sum.1 > 0).map(|(verb, bytes)| format!(", {verb} {}", HumanBytes(*bytes)));
    let time = match report.elapsed_ms {
        short @ ..60_000 => format!("{:.1}s", short as f64 / 1000.0),
        long => rough_time(long),
    };
    let ending = if report.status == Status::Succeeded { "done in" } else { "stopped after" };
    format!("{ending} {time}: read {}{share}{}", HumanBytes(input), others.format(""))
}

fn rough_time(milliseconds: u64) -> String {
    match milliseconds.div_ceil(1000) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{History, TaskStart};
    use howdah_core::wire::Metrics;
    use howdah_locality::Locality;

    fn read(input_bytes: u64) -> Metrics {
        Metrics { input_bytes, ..Metrics::default() }
    }

    fn start(history: &History, stage: usize, input: &str, locality: Locality) -> usize {
        let (executor, host, input) = ("e".into(), "h".into(), Some(input.into()));
        let start = TaskStart { partition: 0, attempt: 0, executor, host, preferred_hosts: vec![], locality, input };
        history.start_task(stage, start)
    }

    #[test]
    fn the_time_left_follows_the_finished_tasks_and_counts_down_between_them() {
        let mut tally = Tally::default();
        assert_eq!(tally.pace(100, 500), "waiting for a core");
        (0..2).for_each(|partition| tally.start(partition, 1000));
        assert_eq!(tally.pace(100, 2000), "2 running for 1s");
        tally.end(0, Status::Succeeded, &read(8 << 20), 3000);
        assert_eq!(tally.pace(100, 3000), "4.00 MiB/s  3m18s left");
        assert_eq!(tally.pace(100, 13_000), "4.00 MiB/s  3m08s left");
        assert_eq!(tally.pace(2, 13_000), "4.00 MiB/s  1 running", "a straggler has no estimate");
    }

    #[test]
    fn a_job_of_hundreds_of_stages_shows_a_few_and_never_hides_a_running_one() {
        let history = History::new(None).unwrap();
        let job = history.start_job("count".into());
        for stage in 0..300 {
            history.start_stage(stage, job, "map".into(), 1, vec![]);
            let row = start(&history, stage, "", Locality::Any);
            if stage != 7 {
                history.end_task(stage, row, Status::Succeeded, read(1), None);
            }
        }
        let labels = || bars(&history.record.state.lock().report, 1 << 30).into_iter().map(|bar| bar.label).join("|");
        assert_eq!(labels(), "stage 7  |stage 295|stage 296|stage 297|stage 298|stage 299");
        history.end_job(job, None);
        assert_eq!(labels(), "");
    }

    #[test]
    fn the_local_share_is_of_bytes_that_successful_attempts_read() {
        let history = History::new(None).unwrap();
        let job = history.start_job("count".into());
        let stage = 0;
        history.start_stage(stage, job, "count".into(), 4, vec![]);
        for (input, locality, status, bytes) in [
            ("hdfs://nn/a:0+1", Locality::NodeLocal, Status::Succeeded, 500),
            ("file:///b:0+1", Locality::Any, Status::Succeeded, 250),
            ("hdfs://nn/c:0+1", Locality::RackLocal, Status::Succeeded, 250),
            ("hdfs://nn/c:0+1", Locality::NodeLocal, Status::Failed, 9000),
        ] {
            history.end_task(stage, start(&history, stage, input, locality), status, read(bytes), None);
        }
        history.end_job(job, None);
        history.conclude(false, None);
        let line = summary(&history.record.state.lock().report);
        assert!(line.starts_with("done in ") && line.ends_with("s: read 1000 B (75% locally)"), "{line}");
    }

    #[test]
    fn only_what_was_committed_counts_as_written() {
        let history = History::new(None).unwrap();
        for (stage, output_bytes, commit) in [(0, 100, Ok(())), (1, 20, Err(crate::Error::new("no room")))] {
            let _ = history.committing(|| {
                let job = history.start_job("save".into());
                history.start_stage(stage, job, "save".into(), 1, vec![]);
                let (row, wrote) = (start(&history, stage, "", Locality::Any), Metrics { output_bytes, ..read(0) });
                history.end_task(stage, row, Status::Succeeded, wrote, None);
                history.end_job(job, None);
                commit
            });
        }
        assert!(summary(&history.record.state.lock().report).ends_with(", wrote 100 B"));
    }
}
