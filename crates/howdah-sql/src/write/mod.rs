//! Writing files: the tasks' side, the driver's, and what the metastore is told.

mod delivery;
pub(crate) mod registry;
mod sink;

pub(crate) use delivery::Existing;
pub use delivery::{Delivery, Mode, Write};
pub use sink::{Sink, Written};
