//! What a round does as time passes: retries, speculative copies, and giving up on a cluster with no executor.

use super::Round;
use crate::{ErrorKind, Result};
use howdah_core::classify;
use itertools::Itertools;
use std::time::{Duration, Instant};

/// A shorter task ends before a copy of it would.
const LEAST_STRAGGLE: Duration = Duration::from_millis(100);
/// Executors of another build suggest a forgotten restart rather than a slow start, so the wait is short.
const OTHER_BUILD_WAIT: Duration = Duration::from_secs(3);

impl Round<'_> {
    pub(super) async fn look_around(&mut self, now: Instant) -> Result<()> {
        let executors = self.count_executors(now)?;
        let due = self.retries.extract_if(.., |retry| retry.0 <= now).map(|retry| retry.1).collect();
        self.launch(due).await?;
        if self.job.driver.settings.speculation && executors > 1 {
            // One request each, so that a copy which loses can be cancelled alone.
            for straggler in self.stragglers(now) {
                self.launch(vec![straggler]).await?;
            }
        }
        Ok(())
    }

    /// The tasks that have run much longer than the median, once most have finished.
    fn stragglers(&mut self, now: Instant) -> Vec<usize> {
        let (settings, finished) = (&self.job.driver.settings, self.durations.len());
        let needed = (settings.speculation_quantile * (finished + self.pending.len()) as f64) as usize;
        if finished < needed.max(1) {
            return Vec::new();
        }
        let median = *self.durations.select_nth_unstable(finished / 2).1;
        let limit = median.mul_f64(settings.speculation_multiplier).max(LEAST_STRAGGLE);
        let straggles =
            |attempt: usize| self.attempts[attempt].running.as_ref().is_some_and(|running| now - running.since > limit);
        let alone_and_slow =
            self.pending.iter().filter(|(_, pending)| matches!(pending.attempts[..], [only] if straggles(only)));
        alone_and_slow.map(|(partition, _)| *partition).collect()
    }

    /// How many executors run this build. An error if there has been none for too long.
    fn count_executors(&mut self, now: Instant) -> Result<usize> {
        let (connection, driver) = (&self.job.connection, self.job.driver);
        let executors = connection.cluster.executors();
        let executors = executors.borrow();
        let count = executors.iter().filter(|executor| executor.build == connection.build).count();
        self.without_executors_since = (count == 0).then(|| self.without_executors_since.unwrap_or(now));
        let Some(waited) = self.without_executors_since.map(|since| now - since) else { return Ok(count) };

        let patience = driver.settings.executor_wait;
        let never_ran = !driver.history.has_started_tasks();
        let message = match executors.first() {
            Some(other) if waited >= patience || (never_ran && waited >= OTHER_BUILD_WAIT && !self.wait_was_set()) => {
                format!(
                    "no executor runs this program's build {}: those on {} run others, such as {}; start them from the \
                 driver's binary, with `PROGRAM executor --scheduler {}`",
                    connection.build,
                    executors.iter().map(|executor| &executor.host).unique().take(5).join(", "),
                    other.build,
                    driver.master,
                )
            }
            None if waited >= patience => format!(
                "{} has had no executor for {patience:?} (howdah.executor.wait); start one with `PROGRAM executor \
                 --scheduler df://HOST:PORT`, or see in its output why it ended",
                driver.master,
            ),
            _ => return Ok(0),
        };
        Err(classify::permanent(ErrorKind::Cluster, message))
    }

    fn wait_was_set(&self) -> bool {
        self.job.driver.file_systems.configuration().get("howdah.executor.wait").is_some()
    }
}
