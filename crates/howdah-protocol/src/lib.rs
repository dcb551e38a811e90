//! What Howdah's drivers, servers and child processes say to each other, and how each end says it.
//!
//! `howdah` and the Ballista plugin know each other only through this crate. Task bodies and outcomes are opaque bytes
//! here. It is an implementation detail of those two, and nothing in it is stable.
//!
//! | Module | Job |
//! |---|---|
//! | [`proto`] | The messages and services, generated from `proto/howdah.proto` |
//! | [`net`] | The secret, TLS, and connections |
//! | [`driver`], [`child`] | The two ends that a user's program plays |
//! | [`artifacts`], [`folder`] | What is kept on disk: uploaded files, and each executor's work |
//! | [`tie`] | Binds the servers of a `local-cluster` to their driver |
//! | [`yarn`] | What a driver and the master of its YARN application agree on |

pub mod artifacts;
pub mod child;
pub mod driver;
mod error;
pub mod folder;
pub mod limits;
pub mod machine;
pub mod net;
mod task;
pub mod tie;
mod version;
pub mod yarn;

/// The messages and services.
#[allow(missing_docs, clippy::all, reason = "generated")]
pub mod proto {
    include!("generated/howdah.rs");
}

pub use error::{Error, Result};
pub use proto::ExecutorInfo;
pub use task::{Slot, StageRequest, TaskEvent, TaskRequest};
