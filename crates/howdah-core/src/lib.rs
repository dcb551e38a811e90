//! What runs inside a Howdah task: the closure registry, record encoding, the operators that combine, sort and
//! group within a memory budget, the cache, and the worker that an executor hands its tasks to.
//!
//! This crate is an implementation detail of `howdah`, which re-exports the few items that programs use.
//! Nothing else here is stable.

#[cfg(not(unix))]
compile_error!("Howdah needs Linux or macOS; on Windows, use WSL");
#[cfg(panic = "abort")]
compile_error!("Howdah ends a failed task by unwinding; remove `panic = \"abort\"` from the Cargo profile");

pub mod accumulate;
mod allocator;
mod application;
pub mod blocking;
mod blocks;
mod cache;
pub mod capture;
mod credentials;
pub mod described;
pub mod distinct;
pub mod encoding;
mod error;
pub mod folder;
pub mod footprint;
pub mod hash;
pub mod lineage;
pub mod memory;
pub mod network;
pub mod operators;
mod partition;
pub mod pipe;
pub mod position;
pub mod records;
pub mod registry;
pub mod settings;
pub mod shuffle;
mod storage_level;
pub mod task;
pub mod wire;
pub mod worker;

pub use error::{Error, ErrorKind, Result, classify};
pub use storage_level::StorageLevel;
