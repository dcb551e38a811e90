//! What a round does as time passes: retries, speculative copies, and giving up on a cluster with no executor.

use super::Round;
use crate::backend::Master;
use crate::{ErrorKind, Result};
use howdah_core::classify;

use std::time::{Duration, Instant};

/// A shorter task ends before a copy of it would.
const LEAST_STRAGGLE: Duration = Duration::from_millis(100);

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

    /// How many executors there are. An error if there has been none for too long.
    fn count_executors(&mut self, now: Instant) -> Result<usize> {
        let (count, driver) = (self.job.connection.executors().len(), self.job.driver);
        self.without_executors_since = (count == 0).then(|| self.without_executors_since.unwrap_or(now));
        let patience = driver.executor_wait();
        if self.without_executors_since.is_none_or(|since| now - since < patience) {
            return Ok(count);
        }
        let fix = match driver.master {
            Master::Yarn => "`howdah doctor` shows whether its queue has room",
            _ => "start one with `howdah executor --scheduler df://HOST:PORT`, or see in its output why it ended",
        };
        let message = format!("{} has had no executor for {patience:?} (howdah.executor.wait); {fix}", driver.master);
        Err(classify::permanent(ErrorKind::Cluster, message))
    }
}
