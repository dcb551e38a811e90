//! What the end-to-end tests share: the `howdah` program, the testbed, clusters of real processes, and reports.
//!
//! `tests/cli` drives the `howdah` program. `tests/cluster` runs closures of its own, on clusters that it uploads itself to.
//! `tests/site` does both, against the services that `scripts/testbed up --with` adds.

mod cluster;
mod files;
mod flaky;
mod hbase;
mod process;
mod recipe;
mod report;
mod secret;
mod testbed;
mod trials;

pub use cluster::Cluster;
pub use files::{Folder, files_under, word_counts, words};
pub use flaky::{CommitFault, FlakyS3};
pub use hbase::JavaHBase;
pub use process::{Process, Run, assert_mentions, children_of, eventually, howdah, howdah_program, is_alive};
pub use recipe::Recipe;
pub use report::{Attempt, Report, Stage};
pub use secret::{secret, with_secret};
pub use testbed::{hadoop, s3_endpoint, service_variable, testbed, unique};
pub use trials::prepare_drivers;

/// Has rustdoc compile the manual's Rust samples.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;
    #[doc = include_str!("../../docs/concepts.md")]
    struct Concepts;
    #[doc = include_str!("../../docs/copy.md")]
    struct Copying;
    #[doc = include_str!("../../docs/databases.md")]
    struct Databases;
    #[doc = include_str!("../../docs/first-job.md")]
    struct FirstJob;
    #[doc = include_str!("../../docs/hbase.md")]
    struct HBase;
    #[doc = include_str!("../../docs/hive.md")]
    struct Hive;
    #[doc = include_str!("../../docs/kerberos.md")]
    struct Kerberos;
    #[doc = include_str!("../../docs/parquet.md")]
    struct Parquet;
    #[doc = include_str!("../../docs/plugin.md")]
    struct Plugin;
    #[doc = include_str!("../../docs/porting.md")]
    struct Porting;
    #[doc = include_str!("../../docs/queries.md")]
    struct Queries;
    #[doc = include_str!("../../docs/security.md")]
    struct Security;
}
