//! The operators that hold many records, and so must spill.
//!
//! The order of their output depends on the order of their input alone, never on when they spilled. With shuffle
//! blocks read in map order, a partition that is computed again is the same record for record. That is what lets
//! `repartition`, `sample` and `zip_with_index` survive a partial rerun.

mod by_bytes;
mod by_hash;
mod combine;
mod emitter;
mod group;
mod join;
mod runs;
mod short_key;
mod short_table;
mod sort;
mod spool;
mod table;

pub use by_bytes::{first_bytes, key_bytes};
pub use combine::{Combiner, combine_fully, combine_partly};
pub use emitter::{EmitKey, Emitter, combine_emitted};
pub use group::{Groups, Values};
pub use join::{Joined, Side, cogroup, outer_join, unmatched};
pub use sort::sort_by_key;
pub use spool::{Replay, Spool};

/// Starts to load memory that is about to be read.
#[inline]
fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, and every x86-64 processor has the instruction.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}

/// Pushes to one of more lists than the processor can follow by itself.
#[inline]
fn push_to_one_of_many<T>(list: &mut Vec<T>, item: T) {
    const WRITE_AHEAD: usize = 128;
    prefetch(list.as_ptr_range().end.wrapping_byte_add(WRITE_AHEAD));
    list.push(item);
}

#[cfg(test)]
mod tests;
