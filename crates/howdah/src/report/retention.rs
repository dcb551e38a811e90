//! Keeps a program of many jobs from holding the record of them all.

use super::record::State;
use super::status::Status;

/// As in Spark's `spark.ui.retainedJobs` and `spark.ui.retainedTasks`.
const MOST_JOBS: usize = 1000;
const MOST_ATTEMPTS: usize = 100_000;

impl State {
    /// Forgets the oldest jobs that have ended, with the stages that they were the last to run.
    pub(super) fn forget_old_jobs(&mut self) {
        let report = &mut self.report;
        while report.jobs.len() > MOST_JOBS || self.attempts > MOST_ATTEMPTS {
            // The latest stays, since it says how the program ended.
            let mut earlier = report.jobs.values().take(report.jobs.len().saturating_sub(1));
            let Some(oldest) = earlier.find(|job| job.status != Status::Running).map(|job| job.id) else { return };
            report.jobs.remove(&oldest);
            report.jobs_left_out += 1;
            for (_, stage) in report.stages.extract_if(.., |_, stage| stage.tally.job == oldest) {
                self.attempts -= stage.tasks.len();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{History, TaskStart, progress};
    use howdah_core::wire::Metrics;
    use howdah_locality::Locality;

    fn run_job(history: &History, stage: usize, tasks: usize) {
        let job = history.start_job("count".into());
        history.start_stage(stage, job, "count".into(), tasks, vec![]);
        for partition in 0..tasks {
            let (executor, host, preferred_hosts, input) = Default::default();
            let start =
                TaskStart { partition, attempt: 0, executor, host, preferred_hosts, locality: Locality::Any, input };
            let read = Metrics { input_bytes: 1, ..Metrics::default() };
            history.end_task(stage, history.start_task(stage, start), Status::Succeeded, read, None);
        }
        history.end_job(job, None);
    }

    #[test]
    fn old_jobs_go_but_running_ones_and_the_totals_stay() {
        let history = History::new(None).unwrap();
        let running = history.start_job("long".into());
        history.start_stage(0, running, "long".into(), 1, vec![]);
        (1..=1023).for_each(|stage| run_job(&history, stage, 1));
        {
            let state = history.record.state.lock();
            assert_eq!((state.report.jobs.len(), state.report.stages.len()), (1000, 1000));
            assert!(state.report.stages.keys().take(2).eq(&[0, 25]));
            assert!(progress::summary(&state.report).contains("read 1023 B"));
        }
        (2000..2003).for_each(|stage| run_job(&history, stage, MOST_ATTEMPTS / 2));
        assert!(history.record.state.lock().report.jobs.keys().eq(&[running, 1025, 1026]));
    }
}
