//! Runs one partition of a stage on the task's own thread, within the task's memory.

use std::collections::VecDeque;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::metrics::Time;
use datafusion::physical_plan::repartition::BatchPartitioner;
use futures::StreamExt;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;

use super::batch::bytes_of;
use super::execution::wire::Decoder;
use super::execution::{Meter, Workspace};
use super::input::Requests;
use super::{Batch, Error, Measurement, Request, Result, StagePlan};

/// The most that is held back so that each reducer's batches are not tiny.
const MOST_HELD_BYTES: usize = 16 << 20;
/// How long a plan may compute before the task can look whether it was cancelled.
const LONGEST_STEP: Duration = Duration::from_millis(100);
/// Decoding, running and dropping all recurse, in a debug build with frames of several KiB.
const STACK_PER_NODE: usize = 32 << 10;
const MOST_STACK: usize = 1 << 30;

/// What a running partition does next.
pub enum Step {
    /// It needs input.
    Wants(Request),
    /// It has rows for the reducer with this index, which is 0 if the stage is not shuffled.
    Gives(usize, Batch),
    /// It goes on computing.
    Busy,
    /// It has given all of its rows.
    Done,
}

/// One partition of a stage, while it runs.
pub struct Running {
    operators: Operators,
    /// With only the task's thread, a task takes one core, and each attempt does its work in the same order.
    runtime: Runtime,
    workspace: Workspace,
    stack: usize,
    measured_as: Option<usize>,
    /// The input that the caller was last asked to read, and when.
    reading: Option<(usize, Instant)>,
}

struct Operators {
    rows: Option<SendableRecordBatchStream>,
    meters: Vec<Meter>,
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

fn with_stack<R>(bytes: usize, work: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(bytes, bytes + (8 << 20), work)
}

/// Operators touch no files but their spills. A failure there is the disk's, so another attempt may not meet it.
fn failure(error: DataFusionError, spill_dir: &Path) -> Error {
    let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    match causes.find_map(|cause| cause.downcast_ref::<io::Error>()) {
        Some(cause) => {
            let cause = io::Error::new(cause.kind(), cause.to_string());
            howdah_hadoop::Error::io("spill to", spill_dir.display(), cause).into()
        }
        None => error.into(),
    }
}

impl Running {
    /// Starts `partition`, with `memory` bytes for its operators and `spill_dir` for the rest.
    pub fn start(stage: &StagePlan, partition: usize, memory: usize, spill_dir: &Path) -> Result<Self> {
        let workspace =
            Workspace::new(stage.settings.config()?, memory, spill_dir).map_err(|error| failure(error, spill_dir))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        let stack = stage.nodes.saturating_mul(STACK_PER_NODE).min(MOST_STACK);
        let operators = with_stack(stack, || {
            let _inside = runtime.enter();
            Operators::start(stage, partition, memory, &workspace)
        })?;
        Ok(Self { operators, runtime, workspace, stack, measured_as: stage.measured_as, reading: None })
    }

    /// Runs until there is something for the caller to do. It blocks, so it must not run on a worker of a runtime.
    pub fn step(&mut self) -> Result<Step> {
        if let Some((input, since)) = self.reading.take()
            && let Some(meter) = self.operators.meters.iter().find(|meter| meter.input == Some(input))
        {
            meter.add_time(since.elapsed());
        }
        let step = async { tokio::time::timeout(LONGEST_STEP, self.operators.step(self.workspace.spill_dir())).await };
        let step = with_stack(self.stack, || self.runtime.block_on(step)).unwrap_or(Ok(Step::Busy))?;
        if let (Step::Wants(request), Some(_)) = (&step, self.measured_as) {
            self.reading = Some((request.input, Instant::now()));
        }
        Ok(step)
    }

    /// How much its operators have written to disk for want of memory.
    pub fn spilled_bytes(&self) -> u64 {
        self.operators.meters.iter().map(|meter| meter.spilled_bytes() as u64).sum()
    }

    /// What each operator did, if the statement is `EXPLAIN ANALYZE`.
    pub fn measurements(&self) -> Vec<Measurement> {
        self.operators.meters.iter().filter_map(|meter| Some(meter.read(self.measured_as?))).collect()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let Operators { rows, meters, router, .. } = &mut self.operators;
        with_stack(self.stack, || drop((rows.take(), std::mem::take(meters), router.take())));
    }
}

impl Operators {
    fn start(stage: &StagePlan, partition: usize, memory: usize, workspace: &Workspace) -> Result<Self> {
        let (sender, requests) = mpsc::unbounded_channel();
        let mut decoder = Decoder::new(&stage.pieces, workspace, Requests(sender), stage.measured_as.is_some());
        let plan = decoder.operator(stage.root, partition)?;
        let mut router = None;
        if let Some((keys, reducers)) = &stage.shuffle {
            let keys = keys.iter().map(|key| decoder.expression(*key, &plan.schema())).collect::<Result<_, _>>()?;
            router = Some(Router::new(keys, *reducers, workspace.batch_size(), memory)?);
        }
        let rows = Some(plan.execute(partition, workspace.context.clone())?);
        Ok(Self { rows, meters: decoder.meters, requests, router, ready: VecDeque::new() })
    }

    /// Dropping the future loses nothing.
    async fn step(&mut self, spill_dir: &Path) -> Result<Step> {
        loop {
            if let Some((reducer, batch)) = self.ready.pop_front() {
                return Ok(Step::Gives(reducer, Batch(batch)));
            }
            let Some(rows) = &mut self.rows else { return Ok(Step::Done) };
            let batch = tokio::select! {
                biased;
                batch = rows.next() => batch.transpose().map_err(|error| failure(error, spill_dir))?,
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
}

impl Router {
    fn new(keys: Vec<PhysicalExprRef>, reducers: usize, batch_size: usize, memory: usize) -> Result<Self> {
        Ok(Self {
            partitioner: BatchPartitioner::new_hash_partitioner(keys, reducers, Time::new())?,
            held: vec![Vec::new(); reducers],
            rows: 0,
            bytes: 0,
            most_rows: batch_size.saturating_mul(reducers),
            most_bytes: MOST_HELD_BYTES.min(memory / 16),
        })
    }

    /// Takes the next batch, or `None` after the last.
    fn route(&mut self, batch: Option<RecordBatch>, ready: &mut VecDeque<(usize, RecordBatch)>) -> Result<()> {
        if let Some(batch) = batch {
            self.rows += batch.num_rows();
            self.bytes += bytes_of(&batch)?;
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
