//! The files that an application needs on every executor, named by their SHA-256.

mod digest;
mod store;
mod upload;

pub use digest::read_in_parts;
pub use store::{ArtifactStore, Held};
pub use upload::Upload;
