//! Delay scheduling and partition grouping for Howdah, as state machines.
//!
//! [`Placement`] decides which of a stage's tasks runs in which free slot, [`coalesce`] groups partitions by host,
//! and [`allocation`] says where executors should be started. None does IO or reads a clock: time is an argument, so
//! their tests never sleep.

pub mod allocation;
mod coalesce;
mod host;
mod placement;
mod preference;

pub use coalesce::{Group, coalesce};
pub use host::{ExecutorSite, Host, same_host};
pub use placement::{Assignment, Placement};
pub use preference::{Locality, Preference, Waits};
