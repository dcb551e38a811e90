//! Spark-style RDD programs on HDFS, S3 and local disk, with no JVM.
//!
//! This crate is what programs import: [`Context`], [`Rdd`], and the driver that cuts their lineage into stages.
//! Apache DataFusion Ballista supplies the cluster, and each task runs beside its block where it can.
//!
//! ```no_run
//! fn main() -> howdah::Result<()> {
//!     // Started by an executor, this serves tasks and never returns. It must come first.
//!     let context = howdah::init()?;
//!     context
//!         .text_file("hdfs:///books")
//!         .flat_map(|line| line.split_whitespace().map(str::to_owned).collect::<Vec<_>>())
//!         .map(|word| (word, 1u64))
//!         .reduce_by_key(|a, b| a + b)
//!         .map(|(word, count)| format!("{word}\t{count}"))
//!         .save_as_text_file("s3a://bucket/counts")
//! }
//! ```
//!
//! # Closures
//!
//! Executors run the driver's own binary, and find a closure by its type. A `move` closure may capture a [`Shared`]
//! value, a [`Broadcast`] or an [`Accumulator`], and may use `?` inside [`attempt`]:
//!
//! ```
//! let context = howdah::Context::local(2);
//! let factor = context.share(10)?;
//! assert_eq!(context.parallelize([1, 2], 2).map(move |x| x * *factor).collect()?, [10, 20]);
//! # Ok::<(), howdah::Error>(())
//! ```
//!
//! One that captures anything else does not build. `cargo check` alone misses a captured `Copy` value.
//!
//! ```compile_fail,E0080
//! let (context, factor) = (howdah::Context::local(2), 10);
//! let scaled = context.parallelize([1, 2], 2).map(move |x| x * factor);
//! ```
//!
//! Statics belong to one process: what the driver puts in one does not reach its executors.

/// Refuses closures that hold anything but handles. It stands in each public method, and only there, so that the
/// error is short and shows the caller's line.
macro_rules! refuse_captures {
    ($($closure:ty),+) => {
        $(let () = $crate::capture::Travels::<$closure>::CHECKED;)+
    };
}

mod accumulator;
mod backend;
mod broadcast;
mod builder;
mod capture;
mod context;
mod copy;
mod custom;
#[cfg(feature = "database")]
mod database;
mod driver;
mod executor;
#[cfg(feature = "hbase")]
pub mod hbase;
#[cfg(feature = "hive")]
mod hive;
mod location;
#[cfg(feature = "parquet")]
mod parquet;
mod partitioner;
mod rdd;
mod report;
mod roles;
#[cfg(feature = "parquet")]
mod rows;
#[cfg(feature = "parquet")]
mod save_rows;
mod sources;
mod spark_settings;
#[cfg(feature = "sql")]
mod sql;
mod task_context;
mod words;

pub use accumulator::Accumulator;
pub use broadcast::{Broadcast, BroadcastValue};
pub use builder::{Builder, init};
pub use capture::attempt;
pub use context::{Context, Swept};
pub use copy::{CopiedFile, CopyEvent, CopySummary, ExistingFiles, ExtraFile, FileCopy};
pub use custom::{CustomRdd, Dependency, Parent};
#[cfg(feature = "database")]
pub use database::{Database, WriteMode};
pub use executor::Executor;
pub use howdah_core::accumulate::Accumulate;
pub use howdah_core::capture::{Func, Shared};
pub use howdah_core::encoding::{Data, SelfDescribing};
pub use howdah_core::operators::{EmitKey, Emitter, Values};
pub use howdah_core::records::Records;
pub use howdah_core::{Error, ErrorKind, Result, StorageLevel};
/// Hadoop's side: settings, paths, file systems, codecs, and the traits for input and output formats.
pub use howdah_hadoop as hadoop;
pub use location::Location;
pub use partitioner::{HashPartitioner, IntoPartitioner, Partitioner, Partitioning, RangePartitioner};
pub use rdd::{Action, Key, LocalIterator, Number, Output, Pipe, Rdd, Stats};
pub use sources::{Line, Lines};
#[cfg(feature = "sql")]
pub use sql::{Rows, Sql, SqlSession, SqlValue};
pub use task_context::{TaskContext, TaskMetrics};
pub use words::for_each_word;
