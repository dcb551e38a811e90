//! HBase tables, for [`Context::hbase_table`](crate::Context::hbase_table) and
//! [`Rdd::save_to_hbase`](crate::Rdd::save_to_hbase). It needs the `hbase` feature.
//!
//! ```no_run
//! use howdah::hbase::{Put, Scan};
//!
//! let context = howdah::init()?;
//! context
//!     .hbase_table("visits", Scan::new().prefix("2026-").family("pages"))
//!     .map(|row| Put::new(row.key()).column("totals", "pages", row.cells().count().to_string()))
//!     .save_to_hbase("summaries")?;
//! # Ok::<(), howdah::Error>(())
//! ```

mod address;
mod read;
#[cfg(feature = "sql")]
pub(crate) mod sql;
mod write;

pub use howdah_hbase::{Cell, Cells, Delete, Mutation, Put, Row, Scan};
