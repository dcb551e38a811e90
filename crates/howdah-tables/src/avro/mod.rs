//! Avro's container files. A block belongs to the split in which the sync marker before it starts.
//!
//! `arrow-avro` decodes and encodes the rows. The blocks around them are handled here, since it checks no sync marker,
//! bounds no size, and never returns from a block whose row count is too low.

mod codec;
mod conform;
mod container;
mod describe;
mod read;
mod resolve;
mod schema;
mod unions;
mod write;

pub(crate) use self::read::{ReadOptions, columns, read};
pub(crate) use self::resolve::{columns_of_schema, fetch_schema};
pub(crate) use self::write::{AvroWriter, WriteOptions};
