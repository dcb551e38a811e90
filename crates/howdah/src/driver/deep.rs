//! Room on the stack for walking a long lineage.

/// Runs one step of a recursion over the lineage, which may be far deeper than the stack.
pub(crate) fn deep<R>(step: impl FnOnce() -> R) -> R {
    // The margin is wide because a step may run a whole job, as sorting does to take its sample.
    stacker::maybe_grow(1 << 20, 16 << 20, step)
}
