//! The columns of serde structs.

pub(crate) mod schema;
