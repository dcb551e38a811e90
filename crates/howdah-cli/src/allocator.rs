//! The program's allocator.

use std::ffi::{c_int, c_long};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay`, for which the bindings have no name.
const PURGE_DELAY: c_int = 15;
const PROMPT_MILLISECONDS: c_long = 2;

unsafe extern "C" {
    fn mi_option_set(option: c_int, value: c_long);
}

/// Returns freed memory to the system at once if the command line sets a budget. An executor asks the same
/// of its children through their environment.
///
/// mimalloc otherwise keeps it for a second. That is quicker, but a job that spills frees several times its budget
/// in that time.
pub(crate) fn heed_budget() {
    if std::env::args_os().any(|arg| arg.to_string_lossy().contains("howdah.executor.memory=")) {
        // SAFETY: it stores a number in mimalloc's table of options, before this program starts any thread.
        unsafe { mi_option_set(PURGE_DELAY, PROMPT_MILLISECONDS) };
    }
}
