//! Cuts a plan into stages wherever its partitions meet.

use std::sync::Arc;

use bytes::Bytes;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, replace_children_if_necessary};
use datafusion_proto::bytes::physical_plan_to_bytes_with_extension_codec;
use howdah_hadoop::input::InputSplit;
use serde::{Deserialize, Serialize};

use super::error::refuse;
use super::input::{InputCodec, InputExec, Role, Shape};
use super::settings::Settings;
use super::{Batch, Result, Scan};

type Plan = Arc<dyn ExecutionPlan>;

/// A part of a query that runs as one task for each partition.
pub struct Stage {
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
    pub(super) plan: Bytes,
    /// Whether the root is not run, but says where each row goes.
    pub(super) is_shuffled: bool,
    pub(super) settings: Settings,
}

/// One input of a stage.
pub struct Input {
    /// Where its rows come from.
    pub source: Source,
    /// For each task of the stage, the partition of this input that it reads, if any.
    pub partitions: Vec<Option<usize>>,
}

/// The origin of an input's rows.
pub enum Source {
    /// Files, with a partition for each split.
    Scan(Scan, Vec<InputSplit>),
    /// An earlier stage, shuffled into this many partitions.
    Shuffle(Stage, usize),
}

impl Stage {
    pub(super) fn last(plan: Plan, settings: &Settings) -> Result<Self> {
        Self::new(plan, None, settings)
    }

    fn new(plan: Plan, exchange: Option<&Plan>, settings: &Settings) -> Result<Self> {
        let (partitions, mut inputs) = (count(&plan), Vec::new());
        let mut plan = cut(plan, (0..partitions).map(Some).collect(), &mut inputs, settings)?;
        if let Some(exchange) = exchange {
            plan = replace_children_if_necessary(exchange.clone(), vec![plan])?;
        }
        let codec = InputCodec(tokio::sync::mpsc::unbounded_channel().0);
        let plan = physical_plan_to_bytes_with_extension_codec(plan, &codec)?;
        let plan = StagePlan { plan, is_shuffled: exchange.is_some(), settings: settings.clone() };
        Ok(Self { plan, partitions, inputs })
    }
}

fn count(plan: &Plan) -> usize {
    plan.output_partitioning().partition_count()
}

/// Replaces the scans and exchanges nearest to `node` by inputs. `partitions` says which of `node`'s each task runs.
fn cut(node: Plan, partitions: Vec<Option<usize>>, inputs: &mut Vec<Input>, settings: &Settings) -> Result<Plan> {
    let (source, shape) = match node.downcast_ref::<InputExec>().map(|input| &input.role) {
        Some(Role::Planned { scan, splits, .. }) => {
            let shape = Shape::Scan { columns: Batch::empty(node.schema()), partitions: splits.len() };
            (Source::Scan(scan.clone(), splits.clone()), shape)
        }
        _ if node.is::<RepartitionExec>() || node.is::<CoalescePartitionsExec>() => {
            let stage = Stage::new(node.children()[0].clone(), Some(&node), settings)?;
            let shape = Shape::Exchange(stage.plan.plan.clone());
            (Source::Shuffle(stage, count(&node)), shape)
        }
        _ => return cut_children(node, &partitions, inputs, settings),
    };
    let role = Role::Cut(inputs.len(), shape);
    inputs.push(Input { source, partitions });
    Ok(Arc::new(InputExec { role, properties: node.properties().clone() }))
}

fn cut_children(
    node: Plan,
    partitions: &[Option<usize>],
    inputs: &mut Vec<Input>,
    settings: &Settings,
) -> Result<Plan> {
    let (is_union, mut first, mut children) = (node.is::<UnionExec>(), 0, Vec::new());
    for child in node.children() {
        let own = first..first + count(child);
        if !is_union && own.len() != 1 && own.len() != count(&node) {
            refuse!("{} cannot run on a cluster", node.name());
        }
        let of_child = |partition: usize| match (is_union, own.len()) {
            (true, _) => own.contains(&partition).then(|| partition - own.start),
            (false, 1) => Some(0),
            (false, _) => Some(partition),
        };
        let partitions = partitions.iter().map(|partition| partition.and_then(of_child)).collect();
        children.push(cut(child.clone(), partitions, inputs, settings)?);
        first = own.end;
    }
    Ok(replace_children_if_necessary(node, children)?)
}
