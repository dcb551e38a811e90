//! How a task's operators share its memory, and the folder that takes the rest.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use datafusion::common::{Result, human_readable_size, resources_err};
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation, UnboundedMemoryPool,
};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{DiskManager, TaskContext};
use datafusion::physical_plan::metrics::Count;
use datafusion::prelude::SessionConfig;

use super::spill_file::SpillFolder;
use crate::settings::FUNCTIONS;

/// With less than this, an operator would spill in crumbs.
const USEFUL_BYTES: usize = 8 << 20;
/// A task's batches get a row for each this many bytes of its memory, up to the usual size.
const BYTES_PER_BATCH_ROW: usize = 8 << 10;
const FEWEST_BATCH_ROWS: usize = 64;
/// Each run that is being merged has an open file.
const MOST_MERGED_RUNS: usize = 32;

/// The memory and the spill folder of a task, as one of its operators sees them.
#[derive(Clone)]
pub(crate) struct Workspace {
    pub(crate) context: Arc<TaskContext>,
    /// For DataFusion's operators that we run on rows which we have counted already.
    pub(super) uncounted: Arc<TaskContext>,
    /// The bytes that this operator has spilled.
    pub(super) spilled: Count,
    pool: Arc<Pool>,
    pub(super) folder: Arc<SpillFolder>,
}

impl Workspace {
    pub(crate) fn new(mut config: SessionConfig, memory: usize, spill_dir: &Path) -> Result<Self> {
        let rows = config.batch_size().min((memory / BYTES_PER_BATCH_ROW).max(FEWEST_BATCH_ROWS));
        let reserve = &mut config.options_mut().execution.sort_spill_reservation_bytes;
        *reserve = (*reserve).min(memory / 16);
        let config = config.with_batch_size(rows);
        let folder = Arc::new(SpillFolder::create(spill_dir)?);
        // The rest is for what operators do not count: batches on their way, and the shuffle's buffers.
        let pool = Arc::new(Pool { limit: memory / 4 * 3, used: 0.into(), spillers: 0.into() });
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(pool.clone())
            .with_disk_manager_builder(DiskManager::builder().with_temp_file_factory(folder.clone()))
            .with_max_spill_merge_fan_in(MOST_MERGED_RUNS)
            .build()?;
        let unbounded = RuntimeEnv { memory_pool: Arc::new(UnboundedMemoryPool::default()), ..runtime.clone() };
        let uncounted = TaskContext::default().with_session_config(config.clone()).with_runtime(Arc::new(unbounded));
        let context = TaskContext::from(&*FUNCTIONS).with_session_config(config).with_runtime(Arc::new(runtime));
        let (context, uncounted) = (Arc::new(context), Arc::new(uncounted));
        Ok(Self { context, uncounted, spilled: Count::new(), pool, folder })
    }

    pub(super) fn for_another_operator(&self) -> Self {
        Self { spilled: Count::new(), ..self.clone() }
    }

    pub(crate) fn spill_dir(&self) -> &Path {
        &self.folder.0
    }

    pub(crate) fn batch_size(&self) -> usize {
        self.context.session_config().batch_size()
    }

    pub(super) fn claim(&self, operator: &str) -> Claim {
        let reservation = MemoryConsumer::new(operator).with_can_spill(true).register(self.context.memory_pool());
        Claim { reservation, pool: self.pool.clone() }
    }
}

/// The memory of one of our own operators, given back on drop.
pub(super) struct Claim {
    reservation: MemoryReservation,
    pool: Arc<Pool>,
}

impl Claim {
    pub(super) fn allowance(&self) -> usize {
        self.pool.allowance(&self.reservation)
    }

    /// Whether the operator may hold `bytes` in all. If so, they are counted in place of what it held.
    pub(super) fn covers(&self, bytes: usize) -> bool {
        let fits = bytes <= self.allowance();
        if fits {
            self.reservation.resize(bytes);
        }
        fits
    }

    pub(super) fn release(&self) {
        self.reservation.free();
    }
}

/// Refuses only those who can answer by spilling, or who alone would take everything.
///
/// DataFusion's own pools also refuse an operator for what its neighbours hold, at points where it can only fail.
#[derive(Debug)]
struct Pool {
    limit: usize,
    used: AtomicUsize,
    spillers: AtomicUsize,
}

impl Pool {
    /// An operator that can spill gets at most half, since a table doubles before it asks, and spilling copies it.
    fn allowance(&self, reservation: &MemoryReservation) -> usize {
        if !reservation.consumer().can_spill() {
            return self.limit;
        }
        let others = self.used.load(Relaxed).saturating_sub(reservation.size());
        let least = (self.limit / (2 * self.spillers.load(Relaxed))).max(USEFUL_BYTES);
        self.limit.saturating_sub(others).max(least).min(self.limit / 2)
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "task"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.spillers.fetch_add(consumer.can_spill().into(), Relaxed);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.spillers.fetch_sub(consumer.can_spill().into(), Relaxed);
    }

    fn grow(&self, _: &MemoryReservation, bytes: usize) {
        self.used.fetch_add(bytes, Relaxed);
    }

    fn shrink(&self, _: &MemoryReservation, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        let (held, allowance) = (reservation.size(), self.allowance(reservation));
        // An operator that holds next to nothing has nothing to spill, and asks for a batch that exists already.
        if held + bytes > allowance && held > allowance / 4 {
            let (operator, allowance) = (reservation.consumer().name(), human_readable_size(allowance));
            return resources_err!("{operator} cannot keep within {allowance}");
        }
        self.grow(reservation, bytes);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.used.load(Relaxed)
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.limit)
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
