//! What runs programs on an executor: a child process for each application, and the service for what they write.

mod applications;
mod calls;
mod grpc;
mod membership;
mod output;
mod parent;
mod process;
mod site;
mod supervisor;

pub use grpc::routes;
pub use membership::{Launcher, LauncherOptions, Registrar, Session};
