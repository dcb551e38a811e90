//! Names that the plugin's parts share.

/// Ballista's scheduler, with DataFusion's own plan encodings.
pub type BallistaScheduler = ballista_scheduler::scheduler_server::SchedulerServer<
    datafusion_proto::protobuf::LogicalPlanNode,
    datafusion_proto::protobuf::PhysicalPlanNode,
>;

/// The DataFusion session of every RDD stage. Its tasks need no SQL settings or functions, and skip their cost.
pub const RDD_SESSION: &str = "howdah-rdd";
