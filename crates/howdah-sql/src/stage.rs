//! Cuts a plan into stages wherever its partitions meet.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning};
use howdah_hadoop::input::InputSplit;
use serde::{Deserialize, Serialize};

use super::error::refuse;
use super::execution::wire::{Encoder, Id};
use super::execution::{Outline, Plan, is_exchange, partitions};
use super::input::{InputExec, Leaf, ServedRows};
use super::settings::Settings;
use super::{Result, Scan};

/// A part of a query that runs as one task for each partition.
pub struct Stage {
    /// Its number within the query.
    pub number: usize,
    /// What each task runs.
    pub plan: StagePlan,
    /// How many tasks there are.
    pub partitions: usize,
    /// What they read.
    pub inputs: Vec<Input>,
}

/// What a task needs to run its partition of a stage.
#[derive(Clone, Serialize, Deserialize)]
pub struct StagePlan {
    pub(super) pieces: Bytes,
    pub(super) root: Id,
    /// How many operators and expressions the pieces hold.
    pub(super) nodes: usize,
    /// The keys that say where each row goes, and the number of reducers, unless all go to one.
    pub(super) shuffle: Option<(Vec<Id>, usize)>,
    /// The stage's number in the query, if its operators are measured.
    pub(super) measured_as: Option<usize>,
    pub(super) settings: Settings,
}

/// One input of a stage.
pub struct Input {
    /// Where its rows come from.
    pub source: Source,
    /// Which tasks read it.
    pub readers: Readers,
}

/// The origin of an input's rows.
pub enum Source {
    /// Files, with a partition for each split.
    Scan(Scan, Vec<InputSplit>),
    /// A table that a service keeps.
    Served(ServedRows),
    /// An earlier stage, shuffled into this many partitions.
    Shuffle(Stage, usize),
    /// The same as the `Shuffle` of the stage with this number, which comes sooner in a walk of inputs, depth first.
    Again(usize),
}

/// The tasks of a stage that read an input or run an operator.
#[derive(Clone)]
pub struct Readers {
    tasks: Range<usize>,
    /// Whether they all take the only partition, rather than one each.
    share_one: bool,
}

impl Readers {
    /// The partition that `task` reads, if any.
    pub fn partition(&self, task: usize) -> Option<usize> {
        self.tasks.contains(&task).then(|| if self.share_one { 0 } else { task - self.tasks.start })
    }

    /// Those who read the branch of a union that has these partitions of it.
    fn of_branch(&self, branch: Range<usize>) -> Self {
        let tasks = match self.share_one {
            true if branch.contains(&0) => self.tasks.clone(),
            true => 0..0,
            false => self.tasks.start + branch.start..self.tasks.start + branch.end,
        };
        Self { tasks, ..*self }
    }
}

impl Stage {
    /// The stage that gives the rows of `plan`. With an `outline`, operators are listed there and will be measured.
    pub(super) fn last(plan: &Plan, settings: &Settings, outline: Option<&mut Outline>) -> Result<Self> {
        Cutter { settings, outline, stages: 0, exchanges: HashMap::new() }
            .stage(plan, &Partitioning::UnknownPartitioning(1))
    }
}

struct Cutter<'a> {
    settings: &'a Settings,
    outline: Option<&'a mut Outline>,
    stages: usize,
    /// The stage below each exchange so far, by the address of its node.
    exchanges: HashMap<*const (), usize>,
}

/// A stage that is being encoded.
struct Draft {
    number: usize,
    encoder: Encoder,
    inputs: Vec<Input>,
}

impl Cutter<'_> {
    fn stage(&mut self, plan: &Plan, output: &Partitioning) -> Result<Stage> {
        let mut draft = Draft { number: self.stages, encoder: Encoder::default(), inputs: Vec::new() };
        self.stages += 1;
        let (root, _) = self.cut(plan, Readers { tasks: 0..partitions(plan), share_one: false }, 0, &mut draft)?;
        let shuffle = match output {
            _ if output.partition_count() == 1 => None,
            Partitioning::Hash(keys, reducers) => {
                Some((keys.iter().map(|key| draft.encoder.expression(key)).collect::<Result<_, _>>()?, *reducers))
            }
            other => refuse!("partitioning by {other} cannot run on a cluster"),
        };
        let ((pieces, nodes), measured_as) = (draft.encoder.finish(), self.outline.is_some().then_some(draft.number));
        let encoded = StagePlan { pieces, root, nodes, shuffle, measured_as, settings: self.settings.clone() };
        Ok(Stage { number: draft.number, plan: encoded, partitions: partitions(plan), inputs: draft.inputs })
    }

    /// Encodes `node`, with inputs in place of the nearest scans and exchanges. Also says whether it may have sorted
    /// rows, even by a column that has since been dropped.
    fn cut(&mut self, node: &Plan, readers: Readers, depth: usize, draft: &mut Draft) -> Result<(Id, bool)> {
        let earlier_stage =
            is_exchange(node).then(|| *self.exchanges.entry(Arc::as_ptr(node).cast()).or_insert(self.stages));
        let source = match node.downcast_ref::<InputExec>().map(|input| &input.leaf) {
            Some(Leaf::Files(scan, splits)) => Some(Source::Scan(scan.clone(), splits.clone())),
            Some(Leaf::Served(rows)) => Some(Source::Served(rows.clone())),
            None => match earlier_stage {
                Some(number) if number < self.stages => Some(Source::Again(number)),
                Some(_) => {
                    Some(Source::Shuffle(self.stage(node.children()[0], node.output_partitioning())?, partitions(node)))
                }
                None => None,
            },
        };
        let mut is_sorted = node.output_ordering().is_some();
        let id = match source {
            Some(source) => {
                draft.inputs.push(Input { source, readers });
                draft.encoder.input(draft.inputs.len() - 1, node)?
            }
            None => {
                let children = self.cut_children(node, &readers, depth + 1, draft)?;
                let kept = children.iter().zip(node.maintains_input_order());
                let keeps_order = kept.into_iter().any(|((_, is_sorted), is_kept)| *is_sorted && is_kept);
                is_sorted |= keeps_order;
                draft.encoder.operator(node, children.into_iter().map(|(id, _)| id).collect(), keeps_order)?
            }
        };
        if let Some(outline) = &mut self.outline {
            outline.add(draft.number, id, depth, node, earlier_stage);
        }
        Ok((id, is_sorted))
    }

    /// It goes from right to left, so that the outline reads from the top down once it is reversed.
    fn cut_children(
        &mut self,
        node: &Plan,
        readers: &Readers,
        depth: usize,
        draft: &mut Draft,
    ) -> Result<Vec<(Id, bool)>> {
        let (mut end, mut children) = (partitions(node), Vec::new());
        for child in node.children().into_iter().rev() {
            let readers = match partitions(child) {
                count if node.is::<UnionExec>() => {
                    end -= count;
                    readers.of_branch(end..end + count)
                }
                count if count == partitions(node) => readers.clone(),
                1 => Readers { share_one: true, ..readers.clone() },
                _ => refuse!("{} cannot run on a cluster", node.name()),
            };
            children.push(self.cut(child, readers, depth, draft)?);
        }
        children.reverse();
        Ok(children)
    }
}
