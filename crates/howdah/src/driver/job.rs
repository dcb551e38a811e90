//! Runs a job: the map stages that it lacks, then its result stage, and again whatever a failure takes away.

use super::connection::Live;
use super::numbering::Numbering;
use super::round::{self, Ending};
use super::staleness::Bases;
use super::{Connection, Driver, Node, Origin, Shuffle, Walk, deep};
use crate::{ErrorKind, Result};
use howdah_core::classify;
use howdah_core::encoding::Blocks;
use itertools::Itertools;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// A stage's part in one job.
pub(super) struct Stage {
    pub(super) root: Arc<Node>,
    pub(super) origin: Origin,
    /// The id of its shuffle, or of the job.
    pub(super) scope: u64,
    pub(super) target: Target,
    /// What its tasks are planned on. See `staleness`.
    pub(super) basis: u64,
    pub(super) numbering: Arc<Numbering>,
    pub(super) failures: HashMap<usize, Failures>,
    /// How many rounds have ended with files of each shuffle lost, and under `None` with anything else lost. A task
    /// stops at its first damaged shuffle, so one loss may take a round for each.
    setbacks: HashMap<Option<u64>, u32>,
}

/// Where the records of a stage's tasks go.
pub(super) enum Target {
    Shuffle(Arc<Shuffle>),
    /// To the action, by partition.
    Driver(BTreeMap<usize, Option<Blocks>>),
}

/// The failed attempts of one task.
#[derive(Default)]
pub(super) struct Failures {
    pub(super) count: u32,
    pub(super) executors: Vec<String>,
}

/// What a job's stages share.
pub(super) struct Job<'a> {
    pub(super) driver: &'a Driver,
    pub(super) connection: Arc<Connection>,
    pub(super) id: u64,
    /// Its place in the report.
    pub(super) number: usize,
    pub(super) result_limit: u64,
}

/// What a job gives its action.
#[derive(Default)]
pub(crate) struct Answer {
    /// The records of each partition.
    pub(crate) partitions: Vec<Blocks>,
    /// The answers of two jobs on one RDD fit together only if this is the same.
    pub(crate) basis: u64,
}

impl Stage {
    fn new(root: Arc<Node>, origin: Origin, scope: u64, target: Target) -> Self {
        let numbering = if let Target::Shuffle(shuffle) = &target { shuffle.numbering.clone() } else { Arc::default() };
        Self { root, origin, scope, target, numbering, basis: 0, failures: HashMap::new(), setbacks: HashMap::new() }
    }

    pub(super) fn missing(&self, connection: &Connection, live: &Live) -> Vec<usize> {
        match &self.target {
            Target::Shuffle(shuffle) => shuffle.missing(connection, live),
            Target::Driver(results) => {
                results.iter().filter(|result| result.1.is_none()).map(|result| *result.0).collect()
            }
        }
    }

    /// Drops the results that were made on an earlier basis. A shuffle has dropped its own.
    fn rebase(&mut self, bases: &Bases, driver: &Driver) -> Result<()> {
        let earlier = std::mem::replace(&mut self.basis, bases.of(&self.root));
        match &mut self.target {
            Target::Driver(results) if earlier < self.basis => {
                results.values_mut().for_each(|result| *result = None);
                driver.accumulators.take_back(self.scope, ..)
            }
            _ => Ok(()),
        }
    }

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
    let driver = &*root.context.driver;
    let _busy = driver.busy();
    let number = driver.history.start_job(origin.to_string());
    let result = driver.connect().and_then(|connection| {
        let job = Job { driver, connection, id: driver.next_id(), number, result_limit };
        let results = partitions.into_iter().map(|partition| (partition, None)).collect();
        let last = Stage::new(root.clone(), origin, job.id, Target::Driver(results));
        let answer = driver.wait(job.run(last));
        driver.accumulators.close(job.id);
        answer
    });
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
