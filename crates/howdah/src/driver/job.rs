//! Runs a job: the map stages that it lacks, then its result stage, and again whatever a failure takes away.

use super::connection::Live;
use super::round::{self, Ending};
use super::stage::{Job, Stage, Target};
use super::staleness::Bases;
use super::{Labels, Node, Origin, Walk, deep};
use crate::{ErrorKind, Result};
use howdah_core::classify;
use howdah_core::encoding::Blocks;
use itertools::Itertools;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;

/// What a job gives its action.
#[derive(Default)]
pub(crate) struct Answer {
    /// The records of each partition.
    pub(crate) partitions: Vec<Blocks>,
    /// The answers of two jobs on one RDD fit together only if this is the same.
    pub(crate) basis: u64,
}

impl Stage {
    /// Runs the missing tasks, and says whether the stage is now complete.
    async fn advance(&mut self, job: &Job<'_>) -> Result<bool> {
        let shuffle = if let Target::Shuffle(shuffle) = &self.target { Some(shuffle.clone()) } else { None };
        let _running =
            futures::future::OptionFuture::from(shuffle.as_ref().map(|shuffle| shuffle.running.lock())).await;
        let (cause, shuffle) = match round::run(job, self).await? {
            Ending::NotReady => return Ok(false),
            Ending::InputLost(cause, shuffle) => (cause.to_string(), shuffle),
            Ending::Finished if self.missing(&job.connection, &job.connection.live()).is_empty() => return Ok(true),
            Ending::Finished => ("executors that held its output were lost".into(), None),
        };
        let setbacks = *self.setbacks.entry(shuffle).and_modify(|count| *count += 1).or_insert(1);
        tracing::info!("{} runs again: {cause}", self.origin);
        if setbacks < job.driver.settings.stage_attempts {
            return Ok(false);
        }
        let message = format!(
            "the stage of {} failed {} times (howdah.stage.maxConsecutiveAttempts); last, {cause}",
            self.origin, setbacks
        );
        Err(classify::permanent(ErrorKind::Cluster, message))
    }
}

/// Computes `partitions` of `root`, which must be in rising order, and returns the records of each.
pub(crate) fn run_job(origin: Origin, root: &Arc<Node>, partitions: Vec<usize>, result_limit: u64) -> Result<Answer> {
    if partitions.is_empty() {
        return Ok(Answer::default());
    }
    let driver = &*root.driver;
    let _busy = driver.busy();
    let number = driver.history.start_job(origin.to_string());
    let Labels { group, description } = Labels::current(driver.token);
    driver.history.label_job(number, group, description);
    let result = driver.connect().and_then(|connection| {
        let job = Job { driver, connection, id: driver.next_id(), number, result_limit, failures: Mutex::default() };
        let results = partitions.into_iter().map(|partition| (partition, None)).collect();
        let last = Stage::new(root.clone(), origin, job.id, Target::Driver(results));
        let answer = driver.wait(job.run(last));
        driver.accumulators.close(job.id);
        answer
    });
    driver.counters.totals().into_iter().for_each(|totals| driver.history.note_counters(totals));
    driver.history.end_job(number, result.as_ref().err());
    result
}

impl Job<'_> {
    async fn run(&self, last: Stage) -> Result<Answer> {
        let root = last.root.clone();
        let mut stages = HashMap::from([(self.id, last)]);
        'planning: loop {
            let (bases, mut heights) = (Bases::enforce(&root)?, HashMap::new());
            self.measure(self.id, &mut stages, &mut heights, &bases, &self.connection.live())?;
            let waves =
                heights.into_iter().filter(|stage| stage.1 > 0).map(|(id, height)| (height, id)).into_group_map();
            // Stages of one height read none of each other's output, so they share the cluster.
            for (_, ids) in waves.into_iter().sorted() {
                let mut wave: Vec<Stage> = ids.iter().sorted().filter_map(|id| stages.remove(id)).collect();
                let complete = futures::future::try_join_all(wave.iter_mut().map(|stage| stage.advance(self))).await?;
                stages.extend(wave.into_iter().map(|stage| (stage.scope, stage)));
                if complete.contains(&false) || !bases.still_hold(self.driver) {
                    // Lets a cancellation through, even if no round had anything to wait for.
                    tokio::task::yield_now().await;
                    continue 'planning;
                }
            }
            let results = stages.remove(&self.id).map(|stage| stage.target);
            let Some(Target::Driver(results)) = results else { unreachable!("the job's own stage returns records") };
            return Ok(Answer { partitions: results.into_values().flatten().collect(), basis: bases.of(&root) });
        }
    }

    /// The length of the longest chain of incomplete stages that ends in this one. Adds the stages that it meets.
    fn measure(
        &self,
        id: u64,
        stages: &mut HashMap<u64, Stage>,
        heights: &mut HashMap<u64, usize>,
        bases: &Bases,
        live: &Live,
    ) -> Result<usize> {
        if let Some(height) = heights.get(&id) {
            return Ok(*height);
        }
        stages.get_mut(&id).into_iter().try_for_each(|stage| stage.rebase(bases, self.driver))?;
        let (mut walk, missing) = (Walk::new(self.driver), stages[&id].missing(&self.connection, live));
        missing.iter().try_for_each(|partition| walk.visit(&stages[&id].root, *partition).map(drop))?;
        let mut height = usize::from(!missing.is_empty());
        for parent in &walk.required {
            let shuffle = &walk.shuffles[parent];
            let stage = || {
                Stage::new(shuffle.writer.clone(), shuffle.writer.origin, shuffle.id, Target::Shuffle(shuffle.clone()))
            };
            stages.entry(shuffle.id).or_insert_with(stage);
            height = height.max(1 + deep(|| self.measure(shuffle.id, stages, heights, bases, live))?);
        }
        heights.insert(id, height);
        Ok(height)
    }
}
