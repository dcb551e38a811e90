//! The connector against the testbed's real servers. Their own clients write what it reads, and read what it wrote.

mod access;
mod filters;
mod ranges;
mod support;
mod types;
mod writes;
