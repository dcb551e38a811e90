//! The RDDs that have no parent.

mod collection;
mod hadoop;
mod joined;
mod lines;
mod missing;
pub(crate) mod position;

pub use lines::{Line, Lines};
