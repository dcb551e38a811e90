//! What Howdah puts into Ballista's extension points. Nothing here opens a port or knows Howdah's own servers.
//!
//! | Part | Installed as |
//! |---|---|
//! | [`Codec`] | `override_physical_codec`, on both sides |
//! | [`Policy`] | `TaskDistributionPolicy::Custom`, with [`Policy::keep_time`] running beside the scheduler |
//! | [`Engine`], [`SharedShuffle`] | `override_execution_engine` |
//! | [`Connectors`], [`BlockPlanner`] | Parts of the session builder and the runtime producer |
//!
//! Each wraps or stands in for the stock part, so SQL jobs run beside RDD stages.

mod blocks;
mod codec;
mod connectors;
mod engine;
mod plan;
mod policy;
mod queue;
mod round;
mod shuffle;
mod slots;
mod stage;

pub(crate) use blocks::BlockPlanner;
pub(crate) use codec::Codec;
pub(crate) use connectors::Connectors;
pub(crate) use engine::{Engine, TaskRunner};
pub(crate) use plan::{RddExec, RddTask};
pub(crate) use policy::Policy;
pub(crate) use shuffle::SharedShuffle;
pub(crate) use stage::Stage;

/// Ballista's scheduler, with DataFusion's own plan encodings.
pub(crate) type BallistaScheduler = ballista_scheduler::scheduler_server::SchedulerServer<
    datafusion_proto::protobuf::LogicalPlanNode,
    datafusion_proto::protobuf::PhysicalPlanNode,
>;

/// The DataFusion session of every RDD stage. Its tasks need no SQL settings or functions, and skip their cost.
pub(crate) const RDD_SESSION: &str = "howdah-rdd";
