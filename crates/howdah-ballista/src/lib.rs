//! Howdah's plugin for Apache DataFusion Ballista.
//!
//! It gives SQL jobs HDFS, S3 and placement beside their blocks, and it lets the cluster run Howdah's programs: a driver
//! submits each stage as one Ballista job, and each executor runs the tasks in a child process.
//!
//! | Part | Job |
//! |---|---|
//! | [`ballista_55`] | Installs the plugin in a Ballista scheduler, executor or client |
//! | `plugin` | What goes into Ballista's extension points: plan node, codec, policy, engine |
//! | `service` | What a scheduler serves to programs: applications, stages, blobs and uploads |
//! | `launcher` | What an executor does for them: child processes, and serving their shuffles |

pub mod ballista_55;
mod launcher;
mod plugin;
mod service;
mod settings;
mod storage;
mod work_folder;

pub use howdah_protocol::net::{Access, Tls};
pub use howdah_protocol::{Error, Result};
pub use storage::file_systems;

/// What `howdah-server` puts together by itself, to have it all behind one port. None of it is stable.
#[doc(hidden)]
pub mod parts {
    pub use crate::launcher::{Launcher, LauncherOptions, Registrar, Session, routes as launcher_routes};
    pub use crate::plugin::{BallistaScheduler, Codec, Policy, RDD_SESSION};
    pub use crate::service::{Fleet, Hub, Load, routes as scheduler_routes};
}
