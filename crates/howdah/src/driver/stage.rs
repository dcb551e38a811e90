//! A job's stages, and what each has done so far.

use super::connection::Live;
use super::failures::{EarliestFailures, Failure};
use super::numbering::Numbering;
use super::staleness::Bases;
use super::{Connection, Driver, Node, Origin, Shuffle};
use crate::Result;
use howdah_core::encoding::Blocks;
use parking_lot::Mutex;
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
    pub(super) setbacks: HashMap<Option<u64>, u32>,
}

/// Where the records of a stage's tasks go.
pub(super) enum Target {
    Shuffle(Arc<Shuffle>),
    /// To the action, by partition.
    Driver(BTreeMap<usize, Option<Blocks>>),
}

/// The failed attempts of one task.
pub(super) struct Failures {
    pub(super) first: Failure,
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
    pub(super) failures: Mutex<EarliestFailures>,
}

impl Stage {
    pub(super) fn new(root: Arc<Node>, origin: Origin, scope: u64, target: Target) -> Self {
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
    pub(super) fn rebase(&mut self, bases: &Bases, driver: &Driver) -> Result<()> {
        let earlier = std::mem::replace(&mut self.basis, bases.of(&self.root));
        match &mut self.target {
            Target::Driver(results) if earlier < self.basis => {
                results.values_mut().for_each(|result| *result = None);
                driver.accumulators.take_back(self.scope, ..)
            }
            _ => Ok(()),
        }
    }
}
