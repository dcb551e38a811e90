//! Queries with more rows than fit in memory, and with larger plans than people write.

mod memory;
mod plans;
