//! HBase for Howdah, over its native RPC, with no JVM.
//!
//! A driver loads the [`Settings`], opens a [`Table`] and cuts a [`Scan`] into a [`Split`] for each region. Tasks
//! open the table from the same settings, and read a split or take a [`Writer`]. This is a seam with the `howdah`
//! crate; programs use `howdah::hbase`.

mod assembly;
mod cell;
mod connection;
mod failure;
mod filter;
mod keys;
#[cfg(feature = "tables")]
mod mapping;
mod messages;
mod meta;
mod mutation;
mod name;
mod registry;
mod scan;
mod scanner;
mod servers;
mod settings;
mod table;
mod token;
mod writer;
mod zookeeper;

pub use cell::{Cell, Cells, Row};
pub use keys::{KeyRange, printable};
#[cfg(feature = "tables")]
pub use mapping::Mapping;
pub use mutation::{Delete, Mutation, Put};
pub use name::TableName;
pub use scan::{Columns, Scan};
pub use scanner::{Reading, Scanner};
pub use settings::{Settings, site_file};
pub use table::{Cluster, Split, Table};
pub use writer::Writer;
