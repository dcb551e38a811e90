//! Ballista's scheduler and executor with Howdah's plugin, each behind one port that demands the cluster's secret.
//!
//! These are `howdah scheduler` and `howdah executor`. They run any program: its driver uploads it. [`yarn`]
//! starts them for one application.

mod executor;
mod runtime;
mod scheduler;
mod signals;
pub mod yarn;

pub use executor::{Executor, ExecutorOptions};
pub use scheduler::{Scheduler, SchedulerOptions};
