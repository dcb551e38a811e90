//! The shuffles of Ballista's SQL jobs in shared storage.
//!
//! Ballista's writers know only local disk, so a task copies each file they leave to one object, and later stages
//! read that. The local file stays until Ballista removes it, since clients fetch results from there.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::io::{self, Cursor};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::execution_plans::sort_shuffle::{ShuffleIndex, get_index_path};
use ballista_core::execution_plans::{ShuffleReaderExec, create_shuffle_path};
use ballista_core::serde::protobuf::{RuntimeStatsReport, ShuffleWritePartition, TaskColumnStats, WindowStateReport};
use ballista_core::serde::scheduler::PartitionLocation;
use ballista_executor::execution_engine::{ExecutionEngine, QueryStageExecutor};
use bytes::{Buf, BufMut, Bytes};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion::prelude::SessionConfig;
use futures::{StreamExt, TryStreamExt, stream};
use howdah_hadoop::{FilePath, FileSystems};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::io::ReaderStream;

use super::names::BallistaScheduler;

/// An object starts with a table of the start and end of each reducer's bytes.
const ENTRY_BYTES: u64 = 16;
const UPLOAD_CHUNK_BYTES: usize = 1 << 20;
const CONCURRENT_READS: usize = 8;
const CLEANUP_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub(crate) struct SharedShuffle {
    file_systems: FileSystems,
    folder: FilePath,
}

/// One of the files that a task leaves. A sorted one holds every reducer's rows, and any other one reducer's.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct File {
    id: Option<u64>,
    only_reducer: Option<usize>,
}

impl File {
    fn new(id: Option<u64>, is_sorted: bool, reducer: usize) -> Self {
        Self { id, only_reducer: (!is_sorted).then_some(reducer) }
    }
}

impl SharedShuffle {
    pub(crate) fn new(file_systems: FileSystems, dir: &FilePath) -> Self {
        Self { file_systems, folder: dir.join("howdah-ballista") }
    }

    pub(crate) fn engine(self, others: Arc<dyn ExecutionEngine>, executor: &str) -> Arc<dyn ExecutionEngine> {
        Arc::new(Engine { shuffle: self, others, executor: executor.to_owned() })
    }

    /// Removes each job's objects when it ends. Never returns.
    pub(crate) async fn remove_after_jobs(self, scheduler: BallistaScheduler, mut started: UnboundedReceiver<JobId>) {
        let mut jobs = HashSet::new();
        loop {
            tokio::time::sleep(CLEANUP_INTERVAL).await;
            jobs.extend(std::iter::from_fn(|| started.try_recv().ok()));
            let running = scheduler.state.task_manager.get_running_job_cache();
            let ended: Vec<JobId> = jobs.extract_if(|job| !running.contains_key(job)).collect();
            for folder in ended.iter().map(|job| self.folder.join(job.as_str())) {
                if let Err(error) = async { self.file_systems.get(&folder).await?.delete(&folder).await }.await {
                    tracing::warn!("cannot remove the shuffle files of a finished job: {error}");
                }
            }
        }
    }

    /// The executor is in the name because task numbers start again when a stage is rolled back.
    fn object(&self, job: &JobId, stage: usize, executor: &str, file: &File) -> FilePath {
        let reducer = file.only_reducer.map_or("all".into(), |reducer| reducer.to_string());
        self.folder.join(&format!("{job}/{stage}/{executor}-{}-{reducer}", file.id.unwrap_or_default()))
    }

    async fn upload(&self, local: &std::path::Path, is_sorted: bool, object: &FilePath) -> io::Result<()> {
        let data = tokio::fs::File::open(local).await?;
        let ranges = if is_sorted {
            let index = ShuffleIndex::read_from_file(&get_index_path(local)).map_err(io::Error::other)?;
            (0..index.partition_count()).map(|reducer| index.get_partition_range(reducer)).collect()
        } else {
            vec![(0, data.metadata().await?.len() as i64)]
        };
        let (mut table, base) = (Vec::new(), ranges.len() as u64 * ENTRY_BYTES);
        ranges.into_iter().flat_map(|(start, end)| [start, end]).for_each(|offset| table.put_u64(base + offset as u64));
        let mut writer = self.file_systems.get(object).await?.create(object, true).await?;
        writer.write(table.into()).await?;
        let mut chunks = ReaderStream::with_capacity(data, UPLOAD_CHUNK_BYTES);
        while let Some(chunk) = chunks.try_next().await? {
            writer.write(chunk).await?;
        }
        Ok(writer.finish().await?)
    }

    /// One reducer's rows from one task. Ballista retries a task only after an `io::Error`.
    async fn fetch(self, location: PartitionLocation) -> io::Result<Vec<RecordBatch>> {
        let (id, executor) = (&location.partition_id, &location.executor_meta.id);
        let file = File::new(location.file_id, location.is_sort_shuffle, id.partition_id);
        let object = self.object(&id.job_id, id.stage_id, executor, &file);
        let store = self.file_systems.get(&object).await?;
        let missing =
            || io::Error::other(format!("{object} is missing; give every executor the same howdah.shuffle.dir"));
        let version = store.status(&object).await?.ok_or_else(missing)?.file_version();
        let read = async |range: Range<u64>| -> howdah_hadoop::Result<Bytes> {
            datafusion::object_store::collect_bytes(store.read(&version, range).await?, None).await
        };
        let entry = if location.is_sort_shuffle { id.partition_id as u64 * ENTRY_BYTES } else { 0 };
        let mut entry = read(entry..entry + ENTRY_BYTES).await?;
        let block = read(entry.try_get_u64()?..entry.try_get_u64()?).await?;
        // A reducer's bytes are a run of whole IPC streams.
        let (mut block, mut batches) = (Cursor::new(block), Vec::new());
        while block.has_remaining() {
            for batch in StreamReader::try_new(&mut block, None).map_err(io::Error::other)? {
                batches.push(batch.map_err(io::Error::other)?);
            }
        }
        Ok(batches)
    }
}

struct Engine {
    shuffle: SharedShuffle,
    others: Arc<dyn ExecutionEngine>,
    executor: String,
}

impl ExecutionEngine for Engine {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        output_partitions: Vec<usize>,
        plan: Arc<dyn ExecutionPlan>,
        work_dir: &str,
        config: &SessionConfig,
    ) -> Result<Arc<dyn QueryStageExecutor>> {
        let plan = plan.transform(|node| match node.is::<ShuffleReaderExec>() {
            true => Ok(Transformed::yes(Arc::new(ReaderExec { stock: node, shuffle: self.shuffle.clone() }))),
            false => Ok(Transformed::no(node)),
        })?;
        let local = self.others.create_query_stage_exec(
            job.clone(),
            stage,
            task,
            output_partitions,
            plan.data,
            work_dir,
            config,
        )?;
        let (shuffle, executor, work_dir) = (self.shuffle.clone(), self.executor.clone(), work_dir.to_owned());
        Ok(Arc::new(Uploading { local, shuffle, executor, job, stage, work_dir }))
    }
}

#[derive(Debug)]
struct Uploading {
    local: Arc<dyn QueryStageExecutor>,
    shuffle: SharedShuffle,
    executor: String,
    job: JobId,
    stage: usize,
    work_dir: String,
}

#[async_trait]
impl QueryStageExecutor for Uploading {
    async fn execute_query_stage(&self, task: usize, context: Arc<TaskContext>) -> Result<Vec<ShuffleWritePartition>> {
        let written = self.local.execute_query_stage(task, context).await?;
        let folder = self.shuffle.folder.join(self.job.as_str());
        let closed = async { self.shuffle.file_systems.get(&folder).await?.create_private_dir(&folder).await };
        closed.await.map_err(io::Error::from)?;
        let files = written.iter().map(|it| File::new(it.file_id, it.is_sort_shuffle, it.partition_id as usize));
        for file in files.collect::<BTreeSet<_>>() {
            let (reducer, is_sorted) = (file.only_reducer.unwrap_or_default(), file.only_reducer.is_none());
            let local = create_shuffle_path(&self.work_dir, &self.job, self.stage, reducer, file.id, is_sorted)?;
            let object = self.shuffle.object(&self.job, self.stage, &self.executor, &file);
            self.shuffle.upload(&local, is_sorted, &object).await?;
        }
        Ok(written)
    }

    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        self.local.collect_plan_metrics()
    }

    fn collect_runtime_stats_reports(&self) -> Vec<RuntimeStatsReport> {
        self.local.collect_runtime_stats_reports()
    }

    fn collect_window_state_reports(&self) -> Result<Vec<WindowStateReport>> {
        self.local.collect_window_state_reports()
    }

    fn collect_column_stats(&self) -> Vec<TaskColumnStats> {
        self.local.collect_column_stats()
    }
}

impl fmt::Display for Uploading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.local, f)
    }
}

/// Stands in for Ballista's shuffle reader.
#[derive(Debug)]
struct ReaderExec {
    stock: Arc<dyn ExecutionPlan>,
    shuffle: SharedShuffle,
}

impl DisplayAs for ReaderExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SharedShuffleReaderExec: {}", self.shuffle.folder)
    }
}

impl ExecutionPlan for ReaderExec {
    fn name(&self) -> &str {
        "SharedShuffleReaderExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.stock.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    /// The scheduler expects as many sets of metrics as its own plan has.
    fn metrics(&self) -> Option<MetricsSet> {
        self.stock.metrics()
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let stock = self.stock.downcast_ref::<ShuffleReaderExec>().expect("it stands in for no other node");
        let (locations, shuffle) =
            (stock.partition[if stock.broadcast { 0 } else { partition }].clone(), self.shuffle.clone());
        let blocks =
            stream::iter(locations).map(move |location| shuffle.clone().fetch(location)).buffered(CONCURRENT_READS);
        let batches = blocks.map_ok(|batches| stream::iter(batches).map(io::Result::Ok)).try_flatten().err_into();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
