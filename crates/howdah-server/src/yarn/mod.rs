//! Starts a scheduler and its executors on YARN, for one application. These are the hidden `howdah yarn` commands.
//!
//! The application's master is the scheduler's process. It runs beside the driver: on the gateway in client
//! mode, and in the application's first container in cluster mode.
//!
//! | Module | Job |
//! |---|---|
//! | `client_mode`, `submission`, `cluster_mode`, `courier`, `container` | The life of each kind of process |
//! | `master`, `keeper`, `link` | Keeps the executors that the tasks need, and talks with the driver |
//! | `manager`, `session`, `messages` | YARN's protocols: a client's, and a master's |
//! | `staging`, `launch`, `outbox` | What goes to containers, and what comes back |

mod client_mode;
mod cluster_mode;
mod container;
mod courier;
mod keeper;
mod launch;
mod link;
mod manager;
mod master;
mod messages;
mod nodes;
mod outbox;
mod queue;
mod session;
mod settings;
mod staging;
mod submission;

pub use client_mode::serve_driver;
pub use cluster_mode::run_driver;
pub use container::Container;
pub use courier::run_courier;
pub use queue::{Queue, examine_queue};
pub use submission::submit;
