//! Runs one partition of a stage on the task's own thread, within the task's memory.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::Time;
use datafusion::physical_plan::repartition::BatchPartitioner;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning};
use datafusion_proto::bytes::physical_plan_from_bytes_with_extension_codec;
use futures::StreamExt;
use tokio::sync::mpsc;

use super::error::refuse;
use super::input::InputCodec;
use super::settings::FUNCTIONS;
use super::{Batch, Request, Result, StagePlan};

/// The most that is held back so that each reducer's batches are not tiny.
const MOST_HELD_BYTES: usize = 16 << 20;

/// What a running partition does next.
pub enum Step {
    /// It needs input.
    Wants(Request),
    /// It has rows for the reducer with this index, which is 0 if the stage is not shuffled.
    Gives(usize, Batch),
    /// It has given all of its rows.
    Done,
}

/// One partition of a stage, while it runs.
pub struct Running {
    plan: Arc<dyn ExecutionPlan>,
    rows: Option<SendableRecordBatchStream>,
    requests: mpsc::UnboundedReceiver<Request>,
    router: Option<Router>,
    ready: VecDeque<(usize, RecordBatch)>,
}

/// Divides rows among reducers.
struct Router {
    partitioner: BatchPartitioner,
    held: Vec<Vec<RecordBatch>>,
    rows: usize,
    bytes: usize,
    most_rows: usize,
    most_bytes: usize,
}

impl Running {
    /// Starts `partition`, with `memory` bytes for its operators and `spill_dir` for the rest. It needs a tokio context.
    pub fn start(stage: &StagePlan, partition: usize, memory: usize, spill_dir: &Path) -> Result<Self> {
        let mut config = stage.settings.config()?;
        let reserve = &mut config.options_mut().execution.sort_spill_reservation_bytes;
        *reserve = (*reserve).min(memory / 8);
        let batch_size = config.batch_size();
        std::fs::create_dir_all(spill_dir)
            .map_err(|error| howdah_hadoop::Error::io("create", spill_dir.display(), error))?;
        let runtime = RuntimeEnvBuilder::new()
            // The rest is for what DataFusion does not count: batches on their way, and the shuffle's buffers.
            .with_memory_pool(Arc::new(FairSpillPool::new(memory / 4 * 3)))
            .with_temp_file_path(spill_dir)
            .with_max_temp_directory_size(u64::MAX)
            .build_arc()?;
        let context = TaskContext::from(&*FUNCTIONS).with_session_config(config).with_runtime(runtime);

        let (sender, requests) = mpsc::unbounded_channel();
        let root = physical_plan_from_bytes_with_extension_codec(&stage.plan, &context, &InputCodec(sender))?;
        let router = match root.output_partitioning() {
            _ if !stage.is_shuffled || root.output_partitioning().partition_count() == 1 => None,
            Partitioning::Hash(keys, reducers) => Some(Router {
                partitioner: BatchPartitioner::new_hash_partitioner(keys.clone(), *reducers, Time::new())?,
                held: vec![Vec::new(); *reducers],
                rows: 0,
                bytes: 0,
                most_rows: batch_size.saturating_mul(*reducers),
                most_bytes: MOST_HELD_BYTES.min(memory / 16),
            }),
            other => refuse!("partitioning by {other} cannot run on a cluster"),
        };
        let plan = if stage.is_shuffled { root.children()[0].clone() } else { root };
        let rows = Some(plan.execute(partition, Arc::new(context))?);
        Ok(Self { plan, rows, requests, router, ready: VecDeque::new() })
    }

    /// Runs until there is something for the caller to do. Dropping the future loses nothing.
    pub async fn step(&mut self) -> Result<Step> {
        loop {
            if let Some((reducer, batch)) = self.ready.pop_front() {
                return Ok(Step::Gives(reducer, Batch(batch)));
            }
            let Some(rows) = &mut self.rows else { return Ok(Step::Done) };
            let batch = tokio::select! {
                biased;
                batch = rows.next() => batch.transpose()?,
                Some(request) = self.requests.recv() => return Ok(Step::Wants(request)),
            };
            if batch.is_none() {
                self.rows = None;
            }
            match &mut self.router {
                Some(router) => router.route(batch, &mut self.ready)?,
                None => self.ready.extend(batch.filter(|batch| batch.num_rows() > 0).map(|batch| (0, batch))),
            }
        }
    }

    /// How much its operators have written to disk for want of memory.
    pub fn spilled_bytes(&self) -> u64 {
        fn below(plan: &Arc<dyn ExecutionPlan>) -> u64 {
            let own = plan.metrics().and_then(|metrics| metrics.spilled_bytes()).unwrap_or(0);
            own as u64 + plan.children().into_iter().map(below).sum::<u64>()
        }
        below(&self.plan)
    }
}

impl Router {
    /// Takes the next batch, or `None` after the last.
    fn route(&mut self, batch: Option<RecordBatch>, ready: &mut VecDeque<(usize, RecordBatch)>) -> Result<()> {
        if let Some(batch) = batch {
            self.rows += batch.num_rows();
            for column in batch.columns() {
                self.bytes += column.to_data().get_slice_memory_size()?;
            }
            for piece in self.partitioner.partition_iter(batch)? {
                let (reducer, piece) = piece?;
                self.held[reducer].push(piece);
            }
            if self.rows < self.most_rows && self.bytes < self.most_bytes {
                return Ok(());
            }
        }
        (self.rows, self.bytes) = (0, 0);
        for (reducer, pieces) in self.held.iter_mut().map(std::mem::take).enumerate() {
            if let Some(first) = pieces.first() {
                ready.push_back((reducer, concat_batches(first.schema_ref(), &pieces)?));
            }
        }
        Ok(())
    }
}
