//! Keeps mimalloc, which `howdah` and new jobs use, from holding freed memory far beyond a budget that was set.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use libmimalloc_sys::{mi_collect, mi_option_set_default, mi_option_t};

/// `mi_option_purge_delay`, for which the bindings have no name.
const PURGE_DELAY: mi_option_t = 15;
/// A core that spills frees a small part of this in a millisecond.
const BUDGET_PER_MILLISECOND: u64 = 32 << 20;
/// Milliseconds. The longest is mimalloc's own choice, and saves the most page faults.
const SHORTEST: u64 = 2;
const LONGEST: u64 = 1000;
/// With a delay up to this, little is lost by returning all free memory after each task.
const TIGHT: u64 = 8;

static IS_TIGHT: AtomicBool = AtomicBool::new(false);

/// The smaller the budget, the sooner freed memory goes back to the system. `MIMALLOC_PURGE_DELAY` overrides this.
pub(crate) fn heed_budget(memory: u64, cores: usize) {
    let delay = (memory / cores.max(1) as u64 / BUDGET_PER_MILLISECOND).clamp(SHORTEST, LONGEST);
    IS_TIGHT.store(delay <= TIGHT, Relaxed);
    // SAFETY: it stores one word in mimalloc's table of options. A thread that reads it meanwhile may see either value.
    unsafe { mi_option_set_default(PURGE_DELAY, delay as _) };
}

/// The delay alone does not keep a tight budget in every run.
pub(crate) fn after_task() {
    if IS_TIGHT.load(Relaxed) {
        // SAFETY: it may be called at any time, on any thread.
        unsafe { mi_collect(true) };
    }
}
