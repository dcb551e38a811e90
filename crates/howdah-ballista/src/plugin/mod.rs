//! What Howdah puts into Ballista's extension points. Nothing here opens a port or knows Howdah's own servers.
//!
//! | Part | Installed as |
//! |---|---|
//! | [`Codec`] | `override_physical_codec`, on both sides |
//! | [`Policy`] | `TaskDistributionPolicy::Custom`, with [`keep_offering`] running beside the scheduler |
//! | [`Engine`], [`SharedShuffle`] | `override_execution_engine` |
//! | [`Connectors`], [`BlockPlanner`] | Parts of the session builder and the runtime producer |
//!
//! Each wraps or stands in for the stock part, so SQL jobs run beside RDD stages.

mod blocks;
mod codec;
mod connectors;
mod engine;
mod names;
mod offers;
mod plan;
mod policy;
mod queue;
mod round;
mod shuffle;
mod slots;
mod stage;

pub(crate) use blocks::BlockPlanner;
pub use codec::Codec;
pub(crate) use connectors::Connectors;
pub(crate) use engine::{Engine, TaskRunner};
pub use names::{BallistaScheduler, RDD_SESSION};
pub(crate) use offers::{StockSender, keep_offering};
pub(crate) use plan::RddExec;
pub use policy::Policy;
pub(crate) use shuffle::SharedShuffle;
pub(crate) use stage::{Stage, StageEvents};
