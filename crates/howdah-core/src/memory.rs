//! The memory budget. The cache takes at most half of an executor's memory, and its cores share the rest.

use crate::records::Cancellation;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// An executor's memory.
pub(crate) struct Pool {
    limit: usize,
    cores: usize,
    cached: AtomicUsize,
    working: AtomicUsize,
}

impl Pool {
    pub(crate) fn new(limit: usize, cores: usize) -> Arc<Self> {
        Arc::new(Self { limit, cores: cores.max(1), cached: 0.into(), working: 0.into() })
    }

    fn task_share(&self) -> usize {
        (self.limit - self.cached.load(Relaxed)) / self.cores
    }
}

/// Memory that holds cached blocks, given back on drop.
pub(crate) struct CacheLease {
    pool: Arc<Pool>,
    bytes: usize,
}

impl CacheLease {
    pub(crate) fn new(pool: &Arc<Pool>) -> Self {
        Self { pool: pool.clone(), bytes: 0 }
    }

    pub(crate) fn try_grow(&mut self, bytes: usize) -> bool {
        let room = (self.pool.limit / 2).min(self.pool.limit.saturating_sub(self.pool.working.load(Relaxed)));
        let grow = |cached: usize| Some(cached + bytes).filter(|total| *total <= room);
        let grown = self.pool.cached.fetch_update(Relaxed, Relaxed, grow).is_ok();
        self.bytes += if grown { bytes } else { 0 };
        grown
    }

    /// Whether `bytes` more could fit if everything else were evicted.
    pub(crate) fn could_grow(&self, bytes: usize) -> bool {
        self.bytes + bytes <= self.pool.limit / 2
    }
}

impl Drop for CacheLease {
    fn drop(&mut self) {
        self.pool.cached.fetch_sub(self.bytes, Relaxed);
    }
}

/// One task's share of memory, and the folder that takes what does not fit.
#[derive(Clone)]
pub struct Scratch(Arc<TaskScratch>);

struct TaskScratch {
    pool: Arc<Pool>,
    dir: PathBuf,
    reserved: AtomicUsize,
    spilled: AtomicU64,
    cancellation: Cancellation,
}

impl Scratch {
    pub(crate) fn new(pool: Arc<Pool>, dir: PathBuf, cancellation: Cancellation) -> Self {
        Self(Arc::new(TaskScratch { pool, dir, reserved: 0.into(), spilled: 0.into(), cancellation }))
    }

    /// The folder for what does not fit.
    pub fn dir(&self) -> &Path {
        &self.0.dir
    }

    pub(crate) fn cancellation(&self) -> &Cancellation {
        &self.0.cancellation
    }

    /// How many bytes the task may hold.
    pub fn share(&self) -> usize {
        self.0.pool.task_share()
    }

    pub(crate) fn reserve(&self) -> Reservation {
        Reservation { scratch: self.clone(), bytes: 0 }
    }

    /// Adds to the bytes that the task has spilled.
    pub fn count_spill(&self, bytes: u64) {
        self.0.spilled.fetch_add(bytes, Relaxed);
    }

    pub(crate) fn spilled(&self) -> u64 {
        self.0.spilled.load(Relaxed)
    }
}

/// The memory of one operator in a task, given back on drop.
pub(crate) struct Reservation {
    scratch: Scratch,
    bytes: usize,
}

impl Reservation {
    /// Whether the operator may hold `bytes` in all. If not, it must spill.
    #[inline]
    pub(crate) fn covers(&mut self, bytes: usize) -> bool {
        bytes <= self.bytes || self.try_grow(bytes)
    }

    /// An operator gets at most half of the task's share, so the one that reads its output has room too. It can
    /// always get an eighth, so it never spills in crumbs.
    #[cold]
    fn try_grow(&mut self, bytes: usize) -> bool {
        let share = self.scratch.share();
        let others = self.scratch.0.reserved.load(Relaxed) - self.bytes;
        let allowed = share.saturating_sub(others).clamp(share / 8, share / 2);
        if bytes <= allowed {
            self.set((bytes + bytes / 8).min(allowed));
        }
        bytes <= allowed
    }

    pub(crate) fn set(&mut self, bytes: usize) {
        for total in [&self.scratch.0.reserved, &self.scratch.0.pool.working] {
            total.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
        }
        self.bytes = bytes;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.set(0);
    }
}
