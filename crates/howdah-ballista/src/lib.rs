//! Howdah's plugin for Apache DataFusion Ballista, and the scheduler, executor and driver connection built with it.
//!
//! A driver's [`Cluster`] submits each stage as one Ballista job. The [`Scheduler`] places its tasks beside their
//! data, and each [`Executor`] hands them to a [`Worker`]. Task bodies and outcomes are opaque bytes here.
//!
//! | Folder | Job |
//! |---|---|
//! | `plugin` | What goes into Ballista's extension points: plan node, codec, policy, engine. It opens no port |
//! | [`ballista_55`] | Installs those parts in anyone's own Ballista scheduler, executor or client |
//! | `scheduler`, `executor` | Ballista's two servers with the plugin installed, and our services beside theirs |
//! | `driver` | The connection to a scheduler, and the clusters that a driver starts for itself |
//! | `net` | The secret, TLS, and our gRPC messages |

pub mod ballista_55;
mod driver;
mod error;
mod executor;
mod net;
mod plugin;
mod scheduler;
mod storage;
mod task;
mod work_folder;

pub use driver::{Cluster, ClusterOptions, Master, spawned_executor};
pub use error::{Error, Result};
pub use executor::{Executor, ExecutorOptions, Link};
pub use net::{Access, DEFAULT_TIMEOUT, Tls};
pub use scheduler::{Scheduler, SchedulerOptions};
pub use storage::file_systems;
pub use task::{
    ExecutorInfo, MAX_ANSWER_BYTES, MAX_BLOB_BYTES, MAX_BODY_BYTES, MAX_OUTCOME_BYTES, Slot, StageRequest, TaskEvent,
    TaskLaunch, TaskRequest, Worker,
};
