//! PostgreSQL, MySQL and MariaDB as sources and sinks for Howdah: ranges in, Arrow out, and the reverse.
//!
//! The driver makes a [`Plan`] of a [`Database`], and each task reads one [`Range`] with its [`Scan`]. A [`Write`] is
//! one transaction of the driver's. SQL and RDDs both go through this crate, and it knows neither of them.
//!
//! This is a seam with `howdah`. Programs use `howdah::Context::database_table`.

mod column;
mod connect;
mod connection;
mod database;
mod dialect;
mod error;
mod mysql;
mod postgres;
mod read;
mod relation;
mod rows;
mod server;
mod write;

pub use connect::MAX_CONNECTIONS;
pub use database::Database;
pub use dialect::Dialect;
pub use read::{Plan, Range, Reader, Request, Scan, Snapshot};
pub use relation::Relation;
pub use write::{Loaded, Write, WriteMode};
