//! The RDDs that have no parent.

mod collection;
mod hadoop;
mod lines;

pub use lines::{Line, Lines};
